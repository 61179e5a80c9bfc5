"""What `scripts/bench` runs. docs/design/performance.md has the method and the figures."""
