"""Decides how a task is to be done, and what the agent is told."""
