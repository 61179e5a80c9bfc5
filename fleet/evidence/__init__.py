"""What a change does to a repo's tests, and the cached checks of its base."""
