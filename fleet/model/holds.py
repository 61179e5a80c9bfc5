"""Holds: recorded reasons why something may not start."""

import zlib
from enum import StrEnum

from fleet.model import codec
from fleet.model.frozen import frozen
from fleet.model.runs import Shortage

PUSH_FAILED = "push_failed"
BRANCH_TAKEN = "branch_taken"
NO_PROGRESS = "no_progress"
RATE_LIMITED = "rate_limited"
INTERRUPTED = "interrupted"
UNREADABLE = "unreadable"
BUDGET = "budget"
BUDGET_IN_USE = "budget_in_use"
RESERVE = "reserve"
PAUSED = "paused"

LIMITS = {
    BUDGET: "its budget is raised in `accounts`",
    BUDGET_IN_USE: "one of its runs ends",
    RESERVE: "its reserve is lowered in `accounts`",
}
"""Holds that are never stored, since they follow from the config and the books, each with what ends it early."""


class Scope(StrEnum):
    TASK = "task"
    REPO = "repo"
    PROFILE = "profile"
    ACCOUNT = "account"
    TRACKER = "tracker"


@frozen
class Hold:
    """An expired hold is kept until a success clears it, so that the next one can last longer."""

    scope: Scope
    name: str
    cause: str
    """The outcome, sync state or publishing fault that placed it."""
    detail: str
    since: float
    until: float | None = None
    """None: until a person lifts it."""
    strikes: int = 1
    settings: str | None = None
    """A fingerprint of the config that failed. The hold lapses when that config changes."""
    base: str | None = None
    """The commit that failed. The hold is lifted when the base moves."""
    queue: str | None = None
    """The signature of the queue that a run left as it was. The hold lapses when the queue changes."""
    lacking: Shortage | None = None

    @property
    def repo(self) -> str:
        """For a hold on a task or a repo."""
        return self.name.rpartition("#")[0] if self.scope is Scope.TASK else self.name

    def in_force(self, now: float) -> bool:
        return self.until is None or now < self.until


def fingerprint(record: object) -> str:
    return f"{zlib.crc32(codec.dumps(record).encode()):08x}"
