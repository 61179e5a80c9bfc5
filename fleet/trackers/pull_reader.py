"""Defines what the fleet reads of an open pull request: its head, its reviews and its checks."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Protocol

from fleet.model.follow_up import CiState, ReviewState
from fleet.model.frozen import frozen
from fleet.trackers.admin import ForgeAdmin
from fleet.trackers.protocols import CodeHost, Pull, Threads, TrackerError

PullKey = tuple[str, int]
"""A repo's name and a pull request's number."""


@frozen
class PullSummary:
    """What is cheap to learn of a pull request in every poll."""

    pull: Pull
    head: str
    base: str
    """The commit at the tip of its base branch."""
    base_branch: str
    version: str
    """A value that changes with each comment, review and push."""
    conflicts: bool | None = None
    may_conflict: bool = False
    """The forge will not merge it and does not say why, so only git can tell whether it conflicts."""
    may_have_reviews: bool = True
    ci: CiState | None = None
    """The forge's own verdict on the checks, if it gives one. It may say `failing` before they have all ended."""
    checks_version: str = ""
    """A value that changes when the checks do, as far as the summary shows that."""


@frozen
class Remark:
    """The body of a review, or one of its inline comments."""

    id: str
    author: str | None
    at: float
    """When it was submitted or last edited."""
    text: str
    path: str | None = None
    line: int | None = None
    is_resolved: bool = False
    was_edited: bool = False


@frozen
class Review:
    body: Remark
    verdict: ReviewState
    comments: tuple[Remark, ...] = ()


class CheckState(Enum):
    PENDING = auto()
    PASSED = auto()
    FAILED = auto()
    INCONCLUSIVE = auto()
    """It did not pass, for a reason that says little about the code. It was cancelled, for example."""


@frozen
class CiCheck:
    name: str
    state: CheckState
    at: float
    """When it ended, or 0 if that is not known."""
    summary: str = ""
    job: str | None = None
    """What identifies its job, if the forge's own CI ran it."""


class PullReader(Protocol):
    """Reads the pull requests on one server."""

    async def summaries(self, pulls: Sequence[PullKey]) -> dict[PullKey, PullSummary | TrackerError]:
        """Summarise the pull requests as cheaply as the server allows. One that cannot be read gets its own error.

        One is left out while the server has yet to catch up with a push to it.
        """

    async def reviews(self, repo: str, number: int) -> list[Review]:
        """Return the reviews that were submitted and not dismissed, oldest first."""

    async def editors(self, remark: Remark) -> set[str | None]:
        """Return everyone who has edited a remark that `was_edited`. None stands for someone unknown."""

    async def checks(self, repo: str, commit: str) -> list[CiCheck]:
        """Return the latest result of each check on the commit that the token may see."""

    async def log(self, repo: str, check: CiCheck) -> str:
        """Return the end of the check's log, not yet redacted, or "" if the forge has none for us."""

    async def rerun_once(self, repo: str, check: CiCheck, *, dry_run: bool) -> bool:
        """Run a failed check again, unless that was done before or cannot be. Return whether a new result is due."""


class RemoteCodeHost(CodeHost, Protocol):
    """A code host on a server, where pull requests are reviewed and checked."""

    @property
    def threads(self) -> Threads: ...

    @property
    def reader(self) -> PullReader: ...

    @property
    def admin(self) -> ForgeAdmin: ...
