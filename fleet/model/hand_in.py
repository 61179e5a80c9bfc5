"""Work that a person has asked to have checked and published as it is."""

from fleet.model.frozen import frozen

NO_AGENT = "(no agent)"
"""The profile and the account of a run that only checks such work. No hold or budget has this name."""


@frozen
class HandedIn:
    commit: str
    node: str
    """The node whose checkout has the commit."""
    is_by_hand: bool
    """Whether it has a person's commits, which no later run may push over."""
