"""Tasks, and where each one stands."""

from dataclasses import field
from enum import StrEnum

from fleet.model.frozen import frozen
from fleet.model.routes import Route, RouteHints
from fleet.model.settings import TrackerKind

BRANCH_PREFIX = "fleet/task-"


class TaskState(StrEnum):
    READY = "ready"
    BLOCKED = "blocked"
    HELD = "held"
    RUNNING = "running"
    PUBLISHING = "publishing"
    PUBLISHED = "published"
    DONE = "done"
    PARKED = "parked"
    CANCELLED = "cancelled"


class Gate(StrEnum):
    """Why a forge's issue keeps its task from going on. The tracker owns this, as we own the state."""

    BLOCKED = "blocked"
    WAITING = "waiting"
    UNTRUSTED = "untrusted"
    CLAIMED = "claimed"
    WITHDRAWN = "withdrawn"
    ASKED = "asked"
    """Never stored: it follows from the task's route and the config."""


@frozen
class Task:
    """A task without its body, which only a launch needs."""

    repo: str
    number: int
    title: str
    labels: tuple[str, ...] = ()
    state: TaskState = TaskState.READY
    attempts: int = 0
    """Runs charged to the task since it was added or last retried."""
    not_before: float = 0.0
    reason: str | None = None
    run_id: str | None = None
    """Its latest run."""
    pull: int | None = None
    pull_url: str | None = None
    past_pull: int = 0
    """Pull requests up to this number ended before the last `retry`, and no longer count."""
    tracker: TrackerKind = TrackerKind.LOCAL
    gate: Gate | None = None
    gate_reason: str | None = None
    version: str | None = None
    """The issue's, when it was last examined."""
    seal: str | None = None
    """Which text was approved, and when."""
    shown: str | None = None
    """What the issue's label and comment were last set to."""
    route: Route | None = None
    """As last worked out. A launch works it out again."""
    spent_usd: float = 0.0
    """Since it was added or last retried, estimates included."""
    steering: RouteHints = field(default_factory=RouteHints)

    @property
    def visible_state(self) -> TaskState:
        """With the gate taken into account."""
        if self.gate is None or self.state not in (TaskState.READY, TaskState.PUBLISHING, TaskState.PARKED):
            return self.state
        if self.gate is Gate.WITHDRAWN:
            return TaskState.CANCELLED
        if self.state is TaskState.PARKED:
            return self.state
        return TaskState.HELD if self.gate in (Gate.UNTRUSTED, Gate.ASKED) else TaskState.BLOCKED

    @property
    def is_done_but_queued(self) -> bool:
        """Its issue was reopened, or was not closed by the merge."""
        return self.state is TaskState.DONE and self.tracker is not TrackerKind.LOCAL and self.gate is None

    @property
    def name(self) -> str:
        return f"{self.repo}#{self.number}"

    @property
    def branch(self) -> str:
        return f"{BRANCH_PREFIX}{self.number}"
