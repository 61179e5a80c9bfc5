"""What came of bringing a checkout up to date."""

from enum import StrEnum

from fleet.model.frozen import frozen


class SyncState(StrEnum):
    CLONED = "cloned"
    UPDATED = "updated"
    CURRENT = "current"
    EMPTY = "empty"

    DIRTY_CHECKOUT = "dirty_checkout"
    DIVERGED = "diverged"
    BUSY = "busy"

    AUTH_FAILED = "auth_failed"
    CLONE_FAILED = "clone_failed"
    FETCH_FAILED = "fetch_failed"
    PATH_OCCUPIED = "path_occupied"


FAILED = frozenset({SyncState.AUTH_FAILED, SyncState.CLONE_FAILED, SyncState.FETCH_FAILED, SyncState.PATH_OCCUPIED})


@frozen
class Synced:
    state: SyncState
    detail: str | None = None
    base: str | None = None
    """The remote's tip, now in the checkout's objects. Known even when the checkout was left alone."""
    branches: frozenset[str] | None = None
    """The names of the remote's branches, if it was asked."""
    branch: str = ""
