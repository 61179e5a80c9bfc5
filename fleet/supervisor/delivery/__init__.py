"""Sending results out: branches, pull requests, and the status on each issue."""
