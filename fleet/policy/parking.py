"""Why a task is parked, in words that are safe to publish. Its stored reason may quote an agent, a log or a path."""

from fleet.model.routes import ParkCause
from fleet.model.runs import Outcome
from fleet.model.subtasks import Split
from fleet.model.tasks import Task, TaskState
from fleet.model.text import count

_FAILURES: dict[str | None, str] = {
    Outcome.VERIFY_FAILED: "the change did not pass the repo's checks",
    Outcome.NO_CHANGE: "the agent changed nothing",
    Outcome.GAVE_UP: "the agent gave up",
    Outcome.AGENT_FAILED: "the agent ended with an error",
    Outcome.TIMED_OUT: "the run took too long",
    Outcome.STALLED: "the agent stopped responding",
    Outcome.LOST: "the run was lost",
}


_CAUSES = {
    ParkCause.ATTEMPTS: "it has used all of its attempts",
    ParkCause.MAX_USD: "it has used the money that one task may spend",
    ParkCause.PROMPT_TOO_LONG: "its text is too long for the model",
    ParkCause.SECRET: "its change holds what looks like a secret, and was not pushed",
    ParkCause.HAND_IN_FAILED: "the work that was handed in did not pass its checks",
    ParkCause.PULL_IN_THE_WAY: "an earlier task's pull request is still open on its branch",
    ParkCause.WORK_LOST: "the fleet lost track of its last run, or of that run's work",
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


def why_parked(task: Task) -> str:
    """A clause that says why the fleet will not go on with a parked task by itself."""
    if _was_closed(task):
        return f"{task.pull_url} was closed without being merged"
    if task.hints.park_cause is ParkCause.AGENT_ASKED:
        problem = task.hints.split_problem or "it lists no subtasks"
        return f"the agent finds it too large for one change, but {problem}"
    if task.hints.park_cause is None:
        return "it has used up its attempts or its money, or its work was lost"
    return _CAUSES[task.hints.park_cause]


def _was_closed(task: Task) -> bool:
    """Whether the task was parked because its pull request was closed. For 0.1.0, having one shows that."""
    cause = task.hints.park_cause
    return cause is ParkCause.PULL_CLOSED if cause else task.has_current_pull
