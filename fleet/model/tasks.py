"""Tasks, where each one stands, and the change that it has published."""

import os
import re
from dataclasses import field
from enum import IntEnum, StrEnum

from fleet.model.codec import added
from fleet.model.follow_up import FollowUp, PullStatus, Round, Signal
from fleet.model.frozen import frozen
from fleet.model.routes import Route, TaskHints
from fleet.model.settings import Repo, Server, TrackerKind
from fleet.model.subtasks import Split

URGENT_LABEL = "priority:high"
LOCAL_KEY_PREFIX = "local-"
"""What sets the key of a local task on a forge apart from the numbers of its issues."""
TEAM_KEY = r"[0-9]{0,3}[A-Z][A-Z0-9]{0,9}"
"""A regular expression for what stands before the number in a key such as `ENG-123`."""


def is_issue_key(key: str) -> bool:
    """Return whether the key names a team and a number, and so means the same in every repo."""
    return re.fullmatch(rf"{TEAM_KEY}-[0-9]{{1,9}}", key) is not None


def as_reference(key: str) -> str:
    """Return the issue's key as people write it in a sentence: `#7`, but `ENG-123`."""
    return key if is_issue_key(key) else f"#{key}"


class Priority(IntEnum):
    """A lower one goes first."""

    URGENT = 1
    HIGH = 2
    MEDIUM = 3
    LOW = 4
    NONE = 5


class TaskState(StrEnum):
    """`blocked` and `held` are only shown, never stored. `policy/transitions.py` has the moves between the others."""

    READY = "ready"
    BLOCKED = "blocked"
    HELD = "held"
    RUNNING = "running"
    PUBLISHING = "publishing"
    PUBLISHED = "published"
    DONE = "done"
    PARKED = "parked"
    SPLIT = "split"
    """Its subtasks were approved. They do the work, and it gets no more runs."""
    CANCELLED = "cancelled"


ENDED = (TaskState.DONE, TaskState.CANCELLED)
_NOT_IN_LINE = (TaskState.PARKED, TaskState.SPLIT)


class Gate(StrEnum):
    """Why a task's issue keeps it from going on. The issue source decides the gate, and the fleet decides the state."""

    BLOCKED = "blocked"
    WAITING = "waiting"
    UNTRUSTED = "untrusted"
    NEW = "new"
    """Its issue is too new to tell whether it needs an approval."""
    CLAIMED = "claimed"
    COVERED = "covered"
    """A person is assigned to the issue, or has a pull request open for it."""
    AMBIGUOUS = "ambiguous"
    """The config gives the issue to more than one repo."""
    WITHDRAWN = "withdrawn"
    UNREADABLE = "unreadable"
    CANARY = "canary"
    """Its campaign tries other repos first, and has not been resumed."""
    ASKED = "asked"
    """The route has an open question. This gate is never stored, since it follows from the route and the config."""


@frozen
class Change:
    """What a task has on its code host: a branch and, except on plain git, a pull request."""

    branch: str
    head: str | None = None
    """The commit that the fleet last pushed. None if it found the pull request but has no record of the push."""
    pull: int | None = None
    pull_url: str | None = None
    past_pull: int = 0
    """Pull requests up to this number ended before the last `retry`, and no longer count."""
    is_merged: bool = False
    follow_up: FollowUp = field(default_factory=FollowUp)
    status: PullStatus | None = None
    """Only `save_status` stores this, and only `add_request` stores `requests`, so no transition can undo either."""
    requests: tuple[Signal, ...] = ()
    """The rounds that people have asked for, answered or not."""

    @property
    def current_status(self) -> PullStatus | None:
        """How the pull request stands, unless it has not been read since our last push."""
        return self.status if self.status and self.status.pushed == self.head else None


@frozen
class Task:
    """One piece of work for one repo. Its body is left in the store, since only a launch needs it."""

    repo: str
    """The repo that the work is for."""
    key: str
    """What its source calls it, such as `7` or `ENG-123`."""
    title: str
    labels: tuple[str, ...] = ()
    id: str = field(default_factory=lambda: os.urandom(8).hex())
    """What runs and changes refer to. Unlike the name, it stays the same when the repo changes its tracker."""
    source: TrackerKind = TrackerKind.LOCAL
    state: TaskState = TaskState.READY
    attempts: int = 0
    """Runs charged to the task since it was added or last retried."""
    not_before: float = 0.0
    reason: str | None = None
    """What brought it into its state."""
    run_id: str | None = None
    """Its latest run."""
    change: Change | None = None
    gate: Gate | None = None
    gate_reason: str | None = None
    version: str | None = None
    """The version of the issue when it was last examined."""
    approved_digest: str | None = None
    """Which text of the issue was approved, and when."""
    posted_status: str | None = None
    """What the issue's label and comment were last set to."""
    route: Route | None = None
    """The route as it was last worked out. A launch works it out again."""
    spent_usd: float = 0.0
    """What its runs have cost since it was added or last retried, estimates included."""
    hints: TaskHints = field(default_factory=TaskHints)
    tracker: TrackerKind | None = None
    """The tracker that its repo had when it was added. None means its source."""
    campaign: str | None = None
    """The name of its campaign, which is also its key."""
    profile: str | None = None
    """The profile that it was given, in place of its tier's and its repo's."""
    priority: Priority = added(Priority.NONE)
    """The priority that trusted people gave its issue."""
    issue_id: str | None = added(None)
    """What identifies its issue on an issue tracker, where an issue can move to another key or another repo."""
    issue_api_url: str | None = added(None)
    """The API of that tracker, for when the config no longer says."""

    @property
    def name(self) -> str:
        return f"{self.repo}#{self.key}"

    @property
    def order(self) -> tuple[int, str]:
        """A sort key that puts older tasks first, so that `9` comes before `10`."""
        return len(self.key), self.key

    @property
    def rank(self) -> Priority:
        """The priority by which it stands in line. The urgent label counts as a high one."""
        return min(self.priority, Priority.HIGH) if self.is_urgent else self.priority

    @property
    def team(self) -> str | None:
        """The key of its issue's team, on an issue tracker."""
        return self.key.partition("-")[0] if self.has_issue and is_issue_key(self.key) else None

    def server_in(self, repo: Repo) -> Server | None:
        """The server that has its issue."""
        return repo.server_of(self.source) or (Server(self.source, self.issue_api_url) if self.issue_api_url else None)

    def is_from_former_source(self, repo: Repo) -> bool:
        """Whether its repo has gained or lost `issues` since it was added."""
        return self.has_issue and self.source is not repo.source

    @property
    def has_started(self) -> bool:
        return bool(self.run_id or self.change)

    @property
    def holds_its_issue(self) -> bool:
        """Whether its work is under way or in review, so that no other task may start on the same issue."""
        is_under_way = self.visible_state in (TaskState.RUNNING, TaskState.PUBLISHING, TaskState.PUBLISHED)
        return is_under_way or self.awaits_completion

    @property
    def branch(self) -> str | None:
        """The branch that has its work, once that has been pushed."""
        return self.change.branch if self.change else None

    def branch_in(self, repo: Repo) -> str:
        """The branch that its work goes to. One that was pushed keeps its name if `branch_prefix` changes."""
        return self.branch or repo.task_branch(self.key)

    def is_on_tracker(self, tracker: TrackerKind) -> bool:
        """Whether it was added under this tracker. Its key and its pull request mean nothing on another."""
        return (self.tracker or self.source) is tracker

    @property
    def is_merged(self) -> bool:
        return self.change is not None and self.change.is_merged

    @property
    def pull(self) -> int | None:
        return self.change.pull if self.change else None

    @property
    def has_current_pull(self) -> bool:
        """Whether it has a pull request, other than one that a `retry` has left behind."""
        return self.change is not None and (self.pull or 0) > self.change.past_pull

    @property
    def pull_url(self) -> str | None:
        return self.change.pull_url if self.change else None

    @property
    def round(self) -> Round | None:
        """The follow-up round that is under way."""
        return self.change.follow_up.round if self.change else None

    @property
    def has_issue(self) -> bool:
        """Whether people follow it on a server, and not only through our commands."""
        return self.source is not TrackerKind.LOCAL

    @property
    def approved_split(self) -> Split | None:
        return self.hints.split if self.hints.split and self.hints.split.approved_by else None

    @property
    def is_done_by_subtasks(self) -> bool:
        return self.state is TaskState.DONE and self.approved_split is not None

    @property
    def is_urgent(self) -> bool:
        return URGENT_LABEL in map(str.lower, self.labels)

    @property
    def may_fix_base(self) -> bool:
        """Whether a person wants it run even though the tests are known to fail on the base."""
        return self.is_urgent or self.hints.was_retried

    @property
    def visible_state(self) -> TaskState:
        """The state with the gate taken into account."""
        if self.gate is None or self.state not in (TaskState.READY, TaskState.PUBLISHING, *_NOT_IN_LINE):
            return self.state
        if self.gate is Gate.WITHDRAWN:
            return TaskState.CANCELLED
        if self.state in _NOT_IN_LINE:
            return self.state
        is_held = self.gate in (Gate.UNTRUSTED, Gate.AMBIGUOUS, Gate.ASKED, Gate.CANARY)
        return TaskState.HELD if is_held else TaskState.BLOCKED

    @property
    def needed_no_change(self) -> bool:
        """Whether it is done because its last run changed nothing, as only a campaign's task can be."""
        is_unchanged = self.hints.last_outcome == "no_change" and not self.is_merged
        return bool(self.campaign) and self.state is TaskState.DONE and is_unchanged

    @property
    def awaits_completion(self) -> bool:
        """Whether its merge is yet to close its issue, which on an issue tracker is the fleet's job."""
        return self.state is TaskState.DONE and self.is_merged and self.hints.closes_from is not None

    @property
    def is_done_but_queued(self) -> bool:
        """Whether its issue was reopened, or was not closed by the merge."""
        return self.state is TaskState.DONE and self.has_issue and self.gate is None and not self.awaits_completion
