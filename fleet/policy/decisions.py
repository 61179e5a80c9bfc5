"""What the planner gives back: an action, or the reason for none."""

from enum import StrEnum
from typing import ClassVar

from fleet.model.frozen import frozen
from fleet.model.holds import Hold
from fleet.model.routes import ParkCause
from fleet.model.runs import Run, RunKind
from fleet.model.settings import Profile
from fleet.model.tasks import Task


class Code(StrEnum):
    """The reasons to wait, apart from a hold's cause, a gate and a task's state. Scripts rely on them."""

    # About a repo, and so about every task that is in line there.
    RUNNING = "running"
    STARTING = "starting"
    PUBLISHING = "publishing"
    IDLE = "idle"
    UNKNOWN = "unknown"
    DISABLED = "disabled"
    UNSUPPORTED = "unsupported"
    NO_PROFILE = "no_profile"
    NOT_ON_NODE = "not_on_node"
    STOPPED = "stopped"
    PR_LIMIT = "pr_limit"
    NO_SLOT = "no_slot"
    PROFILE_FULL = "profile_full"
    ACCOUNT_FULL = "account_full"
    PROBING = "probing"
    OFF_HOURS = "off_hours"
    LOW_DISK = "low_disk"
    UNLISTED = "unlisted"
    # About one task.
    BACKOFF = "backoff"
    IN_LINE = "in_line"
    MISFIT = "misfit"
    ELSEWHERE = "elsewhere"
    STILL_QUEUED = "still_queued"
    AWAITING_QUIET = "awaiting_quiet"
    ROUNDS_USED = "rounds_used"
    MAX_USD = "max_usd"
    # Nothing is in the way, and a supervisor has yet to act.
    READY = "ready"
    ENDED = "ended"
    NO_SUPERVISOR = "no_supervisor"
    UNHEALTHY = "unhealthy"


CONFIG_FAULTS = frozenset({Code.UNSUPPORTED, Code.NO_PROFILE})
"""Faults in the config, which no amount of waiting fixes."""


@frozen
class Waiting:
    """Why a task or a repo is not moving, and what changes that. Every command, page and comment shows this."""

    code: str
    """A `Code`, a hold's cause, a gate or a task's state."""
    reason: str
    until: float | None = None
    """When it clears by itself."""
    clears_when: str | None = None
    """An event that clears it, as a clause."""
    command: str | None = None
    """The command that clears it now."""
    needs_you: bool = False
    """Whether it lasts until a person acts."""
    is_shared: bool = False
    """Whether the cause lies with the repo, a profile, an account or the node, and not with the one task."""
    is_local: bool = False
    """Whether it applies only to this node, so that another may still take the work."""
    hold: Hold | None = None


@frozen
class Start:
    """Sync the repo's checkout and launch a run."""

    code: ClassVar[str] = "start"
    repo: str
    reason: str
    task: Task | None
    kind: RunKind
    profile: Profile
    fallback_from: str | None = None
    """The profile that was wanted, if that one is held."""


@frozen
class TaskAction:
    task: Task
    reason: str
    code: ClassVar[str]

    @property
    def repo(self) -> str:
        return self.task.repo


class Publish(TaskAction):
    """Push the task's finished work, and open or update its pull request."""

    code = "publish"


@frozen
class Park(TaskAction):
    """Leave a task that has used up its allowance until a person retries it."""

    code = "park"
    cause: ParkCause


class EndReview(TaskAction):
    """Go on to publish a change whose review or revision cannot be had."""

    code = "end_review"


class FileSubtasks(TaskAction):
    """Create and queue the issues of the task's approved list."""

    code = "file_subtasks"


class EndSplit(TaskAction):
    """End a local task whose subtasks have all ended."""

    code = "end_split"


class Reply(TaskAction):
    """Say on the pull request what came of a follow-up round."""

    code = "reply"


@frozen
class PostStatus(TaskAction):
    """Set the label and the comment on the task's issue."""

    code = "show"
    label: str | None
    text: str
    status: str
    """What to store as the task's `posted_status` afterwards."""


@frozen
class RunAction:
    run: Run
    reason: str
    task: Task | None = None
    code: ClassVar[str]

    @property
    def repo(self) -> str:
        return self.run.repo


class Abort(RunAction):
    """End a run at once, and save its work. It has a `task` if a change to that task's issue is the cause."""

    code = "abort"


class WindDown(RunAction):
    """Ask a suite run to finish its present issue and take no other."""

    code = "wind_down"


class Dismiss(RunAction):
    """End a suite run that has nothing to do."""

    code = "dismiss"


class Reclaim(RunAction):
    """Record another node's run as lost, because its lease has ended."""

    code = "reclaim"


Action = Start | TaskAction | RunAction
Decision = Start | Publish | Park | EndReview | Reply | FileSubtasks | EndSplit | Waiting
"""What the planner decides for one task."""


def job_name(action: type[Action], subject: str) -> str:
    """The name under which a node claims an action, so that no other node repeats it."""
    return f"{action.code} {subject}"
