"""Keeping what `setup` made in one clone, and putting it into others."""
