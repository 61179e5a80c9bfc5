"""Tasks, where each one stands, and the change that it has published."""

import os
from dataclasses import field
from enum import StrEnum

from fleet.model.follow_up import FollowUp, PullStatus, Round, Signal
from fleet.model.frozen import frozen
from fleet.model.routes import Route, RouteHints
from fleet.model.settings import Repo, TrackerKind
from fleet.model.subtasks import Split

URGENT_LABEL = "priority:high"
LOCAL_KEY_PREFIX = "local-"
"""What sets the key of a local task on a forge apart from the numbers of its issues."""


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


_NOT_IN_LINE = (TaskState.PARKED, TaskState.SPLIT)


class Gate(StrEnum):
    """Why a task's issue keeps it from going on. The issue source decides the gate, and the fleet decides the state."""

    BLOCKED = "blocked"
    WAITING = "waiting"
    UNTRUSTED = "untrusted"
    CLAIMED = "claimed"
    COVERED = "covered"
    """A person is assigned to the issue, or has a pull request open for it."""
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
    hints: RouteHints = field(default_factory=RouteHints)
    tracker: TrackerKind | None = None
    """The tracker that its repo had when it was added. None means its source."""
    campaign: str | None = None
    """The name of its campaign, which is also its key."""
    profile: str | None = None
    """The profile that it was given, in place of its tier's and its repo's."""

    @property
    def name(self) -> str:
        return f"{self.repo}#{self.key}"

    @property
    def order(self) -> tuple[int, str]:
        """A sort key that puts older tasks first, so that `9` comes before `10`."""
        return len(self.key), self.key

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
    def pull(self) -> int | None:
        return self.change.pull if self.change else None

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
        return TaskState.HELD if self.gate in (Gate.UNTRUSTED, Gate.ASKED, Gate.CANARY) else TaskState.BLOCKED

    @property
    def needed_no_change(self) -> bool:
        """Whether it is done because its last run changed nothing, as only a campaign's task can be."""
        is_merged = self.change is not None and self.change.is_merged
        return (
            bool(self.campaign)
            and self.state is TaskState.DONE
            and self.hints.last_outcome == "no_change"
            and not is_merged
        )

    @property
    def is_done_but_queued(self) -> bool:
        """Whether its issue was reopened, or was not closed by the merge."""
        return self.state is TaskState.DONE and self.has_issue and self.gate is None
