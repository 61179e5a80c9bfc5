"""Looking through a change, before it is pushed, for secrets and protected paths."""
