"""Defines what the fleet needs from an issue source and from a code host. A forge such as GitHub is both.

`repo` is a repo's name in the fleet, such as `owner/name`, and `key` is an issue's key in its source. Every method
either gives a whole answer or raises TrackerError: a partial list would pass for proof that an issue was closed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import field
from enum import StrEnum
from typing import Protocol, runtime_checkable

from fleet.model.attachments import Attachment
from fleet.model.errors import FleetError
from fleet.model.frozen import frozen
from fleet.model.tasks import Priority
from fleet.trackers.admin import Labels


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


SERVER_FAULTS = (TrackerFault.NO_LOGIN, TrackerFault.RATE_LIMITED, TrackerFault.UNREACHABLE)
"""The faults that every other repo on the same server would have too."""
TRANSIENT_FAULTS = (TrackerFault.RATE_LIMITED, TrackerFault.UNREACHABLE)
"""The faults that usually pass by themselves."""


_MOST_UNANSWERED = 2


def is_server_failing(faults: Sequence[TrackerFault]) -> bool:
    """Return whether these failures of one poll are the server's. A few unanswered requests may be their items'."""
    is_down = faults.count(TrackerFault.UNREACHABLE) > _MOST_UNANSWERED
    return is_down or TrackerFault.NO_LOGIN in faults or TrackerFault.RATE_LIMITED in faults


class TrackerError(FleetError):
    """A call to a tracker failed. The message says what happened and the way out, and never holds a token."""

    def __init__(self, fault: TrackerFault, message: str, *, retry_at: float | None = None) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_at = retry_at
        """The time before which the server asked for no more requests, if it did."""


class RenamedError(TrackerError):
    """The repo has another name now, and the forge said which."""

    def __init__(self, message: str, new_name: str) -> None:
        super().__init__(TrackerFault.RENAMED, message)
        self.new_name = new_name


class ArchivedError(TrackerError):
    def __init__(self, repo: str) -> None:
        super().__init__(TrackerFault.ARCHIVED, f"{repo} is archived. Unarchive it, or remove it from the fleet file.")


class NoIssuesError(TrackerError):
    """The repo's issues are turned off, so its queue has only pull requests. `version` covers those."""

    def __init__(self, message: str, version: "QueueVersion") -> None:
        super().__init__(TrackerFault.NO_ISSUES, message)
        self.version = version


class RequestTimeoutError(TrackerError):
    """We stopped waiting for an answer. The server may still act on the request."""


class OutsiderAccess(StrEnum):
    """What a person without triage access can do to an issue that someone else wrote."""

    NONE = "none"
    EDIT = "edit"
    """They may be able to edit its text, and its history then shows that."""
    FULL = "full"
    """They may be able to edit, label and move it, and its history may not show all of that."""


@frozen
class Issue:
    key: str
    """What identifies the issue within its repo or source, such as `7` or `ENG-123`."""
    title: str
    body: str
    labels: tuple[str, ...]
    author: str | None
    """The author's login, or None for a deleted account."""
    is_open: bool = True
    version: str = ""
    """A value that changes when the issue does."""
    may_have_blockers: bool = True
    """False if the source says that the issue has no blockers, which saves asking."""
    was_queued_by_hand: bool = False
    """Whether the operator added it with a command. If so, neither its labels nor its text can hold it back."""
    assignees: tuple[str, ...] | None = ()
    """The logins of those assigned to it, or None if a listing left them out. `issue` never does."""
    attachments: tuple[Attachment, ...] = ()
    """The files that the source lists apart from the text."""
    obstacle: str | None = None
    """Why the source itself keeps it from being worked on, and the way out."""
    outsider_access: OutsiderAccess = OutsiderAccess.NONE
    priority: Priority = Priority.NONE
    id: str | None = None
    """What identifies it on an `IssueTracker`, whatever its key becomes."""
    repos: tuple[str, ...] | None = None
    """The repos that the config gives it to, sorted. None if the config does not choose the asking repo's issues."""
    stage: str | None = None
    """A value that changes each time it moves to another state of an `IssueTracker`'s workflow."""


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
    """The branch that it comes from, or None for a fork, where anyone may use one of our branch names."""
    author: str | None = field(default=None, compare=False)
    """Who opened it. Only `open_pulls` is sure to give this and `closes`."""
    closes: tuple[str, ...] = field(default=(), compare=False)
    """The issues that it says it fixes, as `closed_issues` gives them."""
    title: str = field(default="", compare=False, repr=False)
    """Its title, without a prefix that marks a draft. Only `find_pull` is sure to give this and `body`."""
    body: str = field(default="", compare=False, repr=False)


@frozen
class QueueVersion:
    """A summary of a repo's queued issues and open pull requests, so that a poll can skip a needless read."""

    version: str
    """A value that changes when `queued_issues` or `open_pulls` would give another answer."""
    may_have_issues: bool = True
    """False only if `queued_issues` would give an empty list."""
    may_have_pulls: bool = True
    """False only if `open_pulls` would give an empty list. It stays True where that would give None."""

    @property
    def is_empty(self) -> bool:
        """Return whether both reads would find nothing."""
        return not (self.may_have_issues or self.may_have_pulls)


@frozen
class IssueEvent:
    """One thing that someone did to an issue."""

    actor: str | None
    """The login of whoever did it, or None if the source does not say."""
    at: float
    text: str = ""
    """The label that was added, or the comment as it now stands."""
    attachments: tuple[Attachment, ...] = ()
    """The files that the source lists apart from a comment's text."""


@frozen
class IssueComment:
    """A comment on an issue, or in the conversation of a pull request."""

    id: str
    author: str | None
    """The login of whoever wrote it, or None for a deleted account or an app other than the fleet's own."""
    at: float
    text: str
    editors: tuple[str | None, ...] = ()
    """Everyone who has edited it. None stands for an app, or for someone whom the source cannot name."""


@frozen
class PriorityChange:
    actor: str | None
    priority: Priority


@frozen
class IssueHistory:
    """What was done to an issue. Each list is whole, and oldest first."""

    labellings: tuple[IssueEvent, ...] = ()
    edits: tuple[IssueEvent, ...] = ()
    """The edits of the title or the body. One that cannot be ruled out is listed, at the latest possible time."""
    comments: tuple[IssueEvent, ...] = ()
    priorities: tuple[PriorityChange, ...] = ()
    """Each priority that it has had, starting with its author's."""
    may_lag: bool = False
    """Whether an outsider's edit could be in the text before it is listed here."""
    unrecorded_until: float | None = None
    """The time up to which an outsider may have changed it and left no record, if that cannot be ruled out."""
    is_new: bool = False
    """Whether that time may not have passed yet, so that it is too early to ask for an approval."""


@frozen
class Proposal:
    """The pull request that the fleet wants to exist."""

    branch: str
    base_branch: str
    title: str
    body: str
    is_draft: bool


class People(Protocol):
    """Knows the accounts on one server."""

    async def may_triage(self, repo: str, login: str) -> bool:
        """Return whether the person has triage access or more. A stranger has none, nor has a deleted account."""

    async def login(self) -> str:
        """Return the login of the account that the fleet acts as."""


class Threads(People, Protocol):
    """Reads and writes the comments of issues, or else those of pull requests, whose numbers are then the keys."""

    async def comments(self, repo: str, key: str) -> list[IssueComment]:
        """Return every comment of the thread, oldest first."""

    async def put_comment(self, repo: str, key: str, marker: str, text: str) -> None:
        """Edit the comment of our own login's that starts with `marker`, or else add one. `text` starts with it.

        A request that timed out can land after its retry, so any later comment of that kind is deleted.
        """


class IssueSource(People, Protocol):
    """Reads the issues that tasks come from. Every source can do this, the local list included."""

    async def issue(self, repo: str, key: str) -> Issue | None:
        """Return the issue, or None if it was deleted or moved, or never existed.

        Where the two share their numbers, a pull request's reads as an issue, open until merged or closed.
        """

    async def past_issues(self, repo: str, most: int) -> list[Issue]:
        """Return up to `most` of the newest issues, open or closed, whatever their labels."""

    async def history(self, repo: str, key: str) -> IssueHistory:
        """Return who labelled, edited and commented on the issue, and when."""

    async def blockers(self, repo: str, key: str) -> list[str]:
        """Return the open issues that the source itself records as blocking this one, each as `owner/name#7`."""


class RemoteIssueSource(IssueSource, Threads, Protocol):
    """Polls the issues on one server, with one token, and shows each task's status there."""

    async def queue_versions(self, repos: Mapping[str, Sequence[str]]) -> dict[str, QueueVersion | TrackerError]:
        """Return the version of every repo's queue, given each repo's labels, as cheaply as the server allows.

        A repo that is renamed, archived, gone, forbidden or without issues gets its own error, and spares the rest.
        """

    async def queued_issues(self, repo: str, labels: Sequence[str]) -> list[Issue]:
        """Return every open issue that has any of the labels, in any letter case. No pull request is among them."""

    async def relabel(self, repo: str, key: str, *, add: Sequence[str], remove: Sequence[str]) -> None:
        """Add and remove the issue's labels, and create any that the repo lacks. Repeating it changes nothing."""

    async def create_issue(self, repo: str, title: str, body: str) -> str:
        """Open an issue with no labels, and return its key.

        It is never retried here, since a reply may be lost after the server has acted.
        """

    async def own_issues(self, repo: str, since: float) -> dict[str, str]:
        """Return the body, by key, of each issue that our own login opened since then, open or closed, newest first.

        Older ones may be among them.
        """


@runtime_checkable
class IssueTracker(RemoteIssueSource, Labels, Protocol):
    """A source that is apart from the code. It knows nothing of pull requests unless it is told."""

    async def has_team(self, key: str) -> bool:
        """Return whether there is a team whose issues have keys that start with this one."""

    async def create_subtask(self, repo: str, parent: str, title: str, body: str) -> str:
        """Do as `create_issue` does, and put the new issue where `parent` is."""

    async def link(self, key: str, url: str, title: str) -> None:
        """Show a link on the issue, unless it has one to that address."""

    async def complete(self, key: str, stage: str) -> bool:
        """Close the issue as completed, if its `stage` is still this one. Return whether that was done."""


class CodeHost(Protocol):
    """Finds, opens and updates the pull requests for branches that have been pushed."""

    @property
    def threads(self) -> Threads | None:
        """The conversations of its pull requests, and the people in them. None if the host has no such thing."""

    async def open_pulls(self, repo: str) -> list[Pull] | None:
        """Return every open pull request, or None if the repo takes no pull requests."""

    async def find_pull(self, repo: str, branch: str, *, issue: str | None = None) -> Pull | None:
        """Return the open pull request from this branch of the repo itself, or else the latest in any state.

        `issue` is the key of the task's issue, and only a hint: where issues and pull requests share their numbers,
        the search may end at that number. A key that is no number is ignored.
        """

    async def open_pull(self, repo: str, proposal: Proposal) -> Pull | None:
        """Open a pull request, or return None if the host has no such thing.

        It is never retried here, since a reply may be lost after the host has acted.
        """

    async def update_pull(self, repo: str, number: int, proposal: Proposal, *, keeps_body: bool = False) -> None:
        """Set the pull request's title, whether it is a draft and, unless `keeps_body`, its body."""

    async def label_pull(self, repo: str, number: int, label: str) -> None:
        """Add a label to the pull request, and create it if the repo lacks it. Repeating it changes nothing."""

    async def ask_review(self, repo: str, number: int, reviewer: str) -> None:
        """Ask a person, or a team written as `org/team`, for a review. It raises if the host did not ask them."""
