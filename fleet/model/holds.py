"""Holds: recorded reasons why something may not start."""

import zlib
from dataclasses import replace
from enum import StrEnum

from fleet.model import codec
from fleet.model.frozen import frozen
from fleet.model.runs import MissingResource, Outcome
from fleet.model.units import CLOCK_TOLERANCE, DAY

PUSH_FAILED = "push_failed"
CHANGE_REFUSED = "change_refused"
BRANCH_TAKEN = "branch_taken"
PROTECTED = "protected"
NO_PROGRESS = "no_progress"
RATE_LIMITED = "rate_limited"
INTERRUPTED = "interrupted"
UNREADABLE = "unreadable"
POST_FAILED = "post_failed"
ERROR = "error"
BUDGET = "budget"
BUDGET_IN_USE = "budget_in_use"
RESERVE = "reserve"
PAUSED = "paused"

LIMITS = {
    BUDGET: "its budget is raised in `accounts`",
    BUDGET_IN_USE: "one of the account's runs ends",
    RESERVE: "its reserve is lowered in `accounts`",
}
"""Holds that are never stored, since they follow from the config and the spending, each with what ends it early."""


class Scope(StrEnum):
    TASK = "task"
    REPO = "repo"
    PROFILE = "profile"
    ACCOUNT = "account"
    TRACKER = "tracker"
    ISSUE = "issue"
    """The scope of the label and comment on a task's issue. A hold on them keeps no work from starting."""


PER_NODE = (Scope.PROFILE, Scope.REPO)
"""The scopes in which a hold binds only the node that placed it, since each has its own logins and checkouts."""


@frozen
class Hold:
    """One cause that keeps one thing from starting.

    It stays after its back-off ends, until a success clears it. So its error is still shown, and a repeat waits longer.
    """

    scope: Scope
    name: str
    cause: str
    """The outcome, sync state or publishing fault that placed it."""
    detail: str
    since: float
    until: float | None = None
    """When the back-off ends. None means that only a person lifts it."""
    failures: int = 1
    settings: str | None = None
    """A fingerprint of the config that failed. The hold lapses when that config changes."""
    base: str | None = None
    """The commit that failed. The hold is lifted when the base moves."""
    queue: str | None = None
    """The signature of the queue that a run left as it was. The hold lapses when the queue changes."""
    lacking: MissingResource | None = None

    @property
    def repo(self) -> str:
        """The repo that a hold on a repo, a task or an issue belongs to."""
        return self.name if self.scope is Scope.REPO else self.name.rpartition("#")[0]

    def in_force(self, now: float) -> bool:
        return self.until is None or now < self.until

    def redated(self, now: float) -> "Hold":
        """The hold as it stands if a clock that was ahead gave it its dates: it then lasts for a day at most."""
        if self.since > now + CLOCK_TOLERANCE:
            return replace(self, since=now, until=self.until and now + min(self.until - self.since, DAY))
        has_stated_end = self.cause in (PAUSED, Outcome.USAGE_LIMIT)  # A back-off is never longer than a day.
        is_too_long = self.until and self.until > now + DAY + CLOCK_TOLERANCE and not has_stated_end
        return replace(self, until=now) if is_too_long else self


def fingerprint(record: object) -> str:
    return f"{zlib.crc32(codec.dumps(record).encode()):08x}"
