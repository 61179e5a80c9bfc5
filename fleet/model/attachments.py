"""The files that people attach to an issue."""

from dataclasses import field

from fleet.model.frozen import frozen


@frozen
class Attachment:
    name: str
    url: str
    """Where it is. A path alone is one on the forge's site."""
    content: bytes | None = field(default=None, repr=False)
    """The file, once it has been fetched."""
    problem: str | None = None
    """Why the agent does not get it, in words that are safe to publish."""
