"""Why a task is parked, in words that are safe to publish. Its stored reason may quote an agent, a log or a path."""

from fleet.model.runs import Outcome
from fleet.model.subtasks import Split
from fleet.model.tasks import Task, TaskState
from fleet.model.text import count
from fleet.policy.hand_in import NOT_PUBLISHED
from fleet.trackers.labels import HOLDS_A_SECRET

_FAILURES: dict[str | None, str] = {
    Outcome.VERIFY_FAILED: "the change did not pass the repo's checks",
    Outcome.NO_CHANGE: "the agent changed nothing",
    Outcome.GAVE_UP: "the agent gave up",
    Outcome.AGENT_FAILED: "the agent ended with an error",
    Outcome.TIMED_OUT: "the run took too long",
    Outcome.STALLED: "the agent stopped responding",
    Outcome.LOST: "the run was lost",
}


def awaits_reply(task: Task) -> bool:
    """Whether the task is parked on a question of its agent's."""
    return task.state is TaskState.PARKED and task.hints.last_outcome == Outcome.ASKED and not _was_closed(task)


def proposed_split(task: Task) -> Split | None:
    """The list of subtasks that the task is parked on, if any."""
    is_current = task.state is TaskState.PARKED and task.hints.last_outcome == Outcome.SPLIT and not _was_closed(task)
    return task.hints.split if is_current else None


def failed_attempts(task: Task) -> str:
    """Sentences on the attempts that failed, with a space before them, or nothing if none did."""
    if not task.attempts:
        return ""
    how = _FAILURES.get(task.hints.last_outcome)
    return f" {count(task.attempts, 'attempt')} failed." + (f" In the last, {how}." if how else "")


def why_parked(task: Task, reason: str) -> str:
    """A clause that says why the fleet will not go on by itself. `reason` is the one that the operator is given."""
    if _was_closed(task):
        return f"{task.pull_url} was closed without being merged"
    if reason.startswith(HOLDS_A_SECRET):
        return "its change holds what looks like a secret, and was not pushed"
    if reason.startswith(NOT_PUBLISHED):
        return "the work that was handed in did not pass its checks"
    if task.hints.last_outcome == Outcome.SPLIT:
        problem = task.hints.split_problem or "it lists no subtasks"
        return f"the agent finds it too large for one change, but {problem}"
    if reason.startswith("parked after using"):
        return "it has used the money that one task may spend"
    if reason.startswith("parked after"):
        return "it has used all of its attempts"
    return "the fleet lost track of its last run, or of that run's work"


def _was_closed(task: Task) -> bool:
    return bool(task.pull_url and (task.reason or "").startswith(task.pull_url))
