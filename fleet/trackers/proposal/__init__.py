"""Writes the text of a pull request. It does no I/O, and starts at `compose.propose`."""

from fleet.trackers.proposal.references import escape_references

__all__ = ["escape_references"]
