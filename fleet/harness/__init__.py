"""Turns a profile into the program that does the work, and builds that program's environment."""
