"""The page of a task or a run: its story, checks, logs and diff."""
