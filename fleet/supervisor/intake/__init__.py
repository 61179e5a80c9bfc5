"""Bringing outside changes into the store: issues, queues, remotes and the control repo."""
