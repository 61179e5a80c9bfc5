"""The supervisor's side of a run: starting, stopping, collecting and cleaning up."""
