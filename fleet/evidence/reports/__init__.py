"""Gets a result for each test that `verify` runs, without the user having to change that command."""
