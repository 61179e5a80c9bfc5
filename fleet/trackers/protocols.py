"""What the fleet needs from a forge. GitHub and Gitea each provide it; rules and trust are the same for both.

`repo` is always `owner/name`. Every method either gives a whole answer or raises TrackerError: a partial listing
would pass for proof that an issue was closed.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Protocol

from fleet.model.errors import FleetError
from fleet.model.frozen import frozen


class TrackerFault(StrEnum):
    NO_LOGIN = "no_login"
    RATE_LIMITED = "rate_limited"
    RENAMED = "renamed"
    ARCHIVED = "archived"
    NOT_FOUND = "not_found"
    NO_ISSUES = "no_issues"
    NO_PULLS = "no_pulls"
    FORBIDDEN = "forbidden"
    UNREACHABLE = "unreachable"
    REFUSED = "refused"


class TrackerError(FleetError):
    """A call to a tracker failed. The message says what happened and the way out, and never holds a token."""

    def __init__(self, fault: TrackerFault, message: str, *, retry_at: float | None = None) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_at = retry_at
        """The forge asked for no more requests before this time."""


@frozen
class Issue:
    number: int
    title: str
    body: str
    labels: tuple[str, ...]
    author: str | None
    """None for a deleted account."""
    is_open: bool = True
    version: str = ""
    """Changes when the issue does."""
    may_have_blockers: bool = True
    """False if the forge says that it has none, which saves asking."""


class PullState(StrEnum):
    OPEN = "open"
    MERGED = "merged"
    CLOSED = "closed"


@frozen
class Pull:
    number: int
    url: str
    state: PullState
    branch: str | None
    """None if it comes from a fork, where anyone may use one of our branch names."""


@frozen
class Listing:
    issues: tuple[Issue, ...] = ()
    """Every open issue that has any of the labels. No pull request is among them."""
    pulls: tuple[Pull, ...] = ()
    """Every open pull request."""
    takes_pulls: bool = True


@frozen
class QueueVersion:
    version: str
    """Changes when the listing does."""
    is_empty: bool = False
    """The listing would hold nothing."""


@frozen
class IssueEvent:
    """Something that someone did to an issue."""

    actor: str | None
    """None if the forge does not say."""
    at: float
    text: str = ""
    """The label that was added, or the comment as it now stands."""


@frozen
class IssueHistory:
    """Each list is whole, and oldest first."""

    labellings: tuple[IssueEvent, ...] = ()
    edits: tuple[IssueEvent, ...] = ()
    """Of the title or the body. Where the forge cannot rule one out, there is one, at the latest possible time."""
    comments: tuple[IssueEvent, ...] = ()


@frozen
class Proposal:
    branch: str
    base_branch: str
    title: str
    body: str
    is_draft: bool


class Forge(Protocol):
    """One server, with one token."""

    async def queue_versions(self, repos: Mapping[str, Sequence[str]]) -> dict[str, QueueVersion | TrackerError]:
        """The cheapest way to tell which listings changed, given each repo's labels. It answers for every repo.

        A repo that is renamed, archived, gone, forbidden or without issues gets its own error, and spares the rest.
        """

    async def listing(self, repo: str, labels: Sequence[str]) -> Listing:
        """Labels match in any letter case."""

    async def past_issues(self, repo: str, most: int) -> list[Issue]:
        """The newest, open or closed, whatever their labels."""

    async def issue(self, repo: str, number: int) -> Issue | None:
        """None if it was deleted or moved. A pull request's number reads as an issue, open until merged or closed."""

    async def history(self, repo: str, number: int) -> IssueHistory: ...

    async def blockers(self, repo: str, number: int) -> list[str]:
        """The open issues that the forge itself records as blocking this one, as `owner/name#7`."""

    async def may_triage(self, repo: str, login: str) -> bool:
        """Whether the person has triage access or more. False for a stranger, or an account that is gone."""

    async def login(self) -> str:
        """Whose token it is."""

    async def relabel(self, repo: str, number: int, *, add: Sequence[str], remove: Sequence[str]) -> None:
        """Creates a label that the repo lacks. Repeating it changes nothing."""

    async def put_comment(self, repo: str, number: int, marker: str, text: str) -> None:
        """Edit the comment of our own login's that starts with `marker`, or else add one. `text` starts with it."""

    async def find_pull(self, repo: str, branch: str, *, after: int = 0) -> Pull | None:
        """The open pull request from this branch of the repo itself, or else the latest in any state.

        The search may end at the number `after`.
        """

    async def open_pull(self, repo: str, proposal: Proposal) -> Pull:
        """Sent once and never retried here, since a reply may be lost after the forge has acted."""

    async def update_pull(self, repo: str, number: int, proposal: Proposal) -> None:
        """Its title, its body, and whether it is a draft."""
