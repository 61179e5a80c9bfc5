"""How a task's pull request stands, as JSON and in words."""

from fleet.model.follow_up import CiState, ReviewState
from fleet.model.tasks import Task
from fleet.model.text import count

_CI = {
    CiState.NONE: "no CI",
    CiState.PENDING: "CI pending",
    CiState.PASSING: "CI passing",
    CiState.FAILING: "CI failing",
}
_REVIEW = {
    ReviewState.NONE: "no review",
    ReviewState.APPROVED: "approved",
    ReviewState.CHANGES_REQUESTED: "changes requested",
}
_CONFLICTS = {True: "conflicts with its base", False: "no conflicts", None: "conflicts not checked yet"}


def pull_state_json(task: Task) -> dict[str, object] | None:
    """The state of the task's pull request, or None if it has none. What is unread since our last push is null."""
    if not (task.change and task.pull):
        return None
    status = task.change.current_status
    return {
        "ci": status and status.ci,
        "review": status and status.review,
        "conflicts": status and status.conflicts,
        "rounds": task.change.follow_up.rounds,
    }


def pull_state_in_words(task: Task) -> str | None:
    """A phrase such as "CI failing, approved, no conflicts". None without a pull request, or once it is merged."""
    if not (task.change and task.pull) or task.change.is_merged:
        return None
    status, rounds = task.change.current_status, task.change.follow_up.rounds
    parts = [_CI[status.ci], _REVIEW[status.review], _CONFLICTS[status.conflicts]] if status else ["not read yet"]
    return ", ".join([*parts, count(rounds, "follow-up round")] if rounds else parts)
