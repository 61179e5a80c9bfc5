"""A repo's queue as it was last seen. For the autospec-run worker, which picks its own issues, it is all we keep."""

from collections.abc import Iterable

from fleet.model.frozen import frozen
from fleet.model.holds import fingerprint
from fleet.model.routes import Thinking


@frozen
class Queue:
    repo: str
    observed_at: float
    ready: int = 0
    blocked: int = 0
    claimed: int = 0
    conflicts: int = 0
    batch: int = 0
    """How many issues could be started now."""
    signature: str = ""
    """A fingerprint of the issues still to do. It ignores claims, or claiming and crashing would pass for progress."""
    error: str | None = None
    """Why the probe failed, if it did. The counts then mean nothing."""
    unclaimed_since: float | None = None
    """Since when every probe has found no issue claimed."""
    empty_since: float | None = None
    """Since when every probe has found none claimed and none to start."""
    trouble: str | None = None
    """The kind of `error`, if a forge gave it."""
    open_prs: int | None = None
    newest_pr: int | None = None
    """The highest number among those, or 0. A pull request with a higher one was opened after they were counted."""
    waiting: int = 0
    """How many of the blocked wait for an issue outside the queue."""
    version: str = ""
    """The forge's version of the issue list when the issues were last read, at `read_at`."""
    read_at: float = 0.0
    changed_at: float = 0.0
    thinking: Thinking | None = None
    """The highest thinking level that any ready issue calls for."""


def queue_signature(keys: Iterable[str]) -> str:
    """A fingerprint of the issues in a queue. Numbers go in as numbers, which keeps stored signatures valid."""
    return fingerprint([int(key) if key.isdecimal() else key for key in sorted(keys, key=lambda key: (len(key), key))])
