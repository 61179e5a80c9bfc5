"""A verdict for each test that `verify` runs, with the command left as the user wrote it."""
