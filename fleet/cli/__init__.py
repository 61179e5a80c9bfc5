"""The command line: its entry point, shared options and output."""
