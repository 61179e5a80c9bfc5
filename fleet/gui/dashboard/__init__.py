"""The dashboard, and the health and metrics routes beside it."""
