"""Retrying the tasks and repos that are named, or all that are stuck."""

from collections.abc import Sequence

from fleet.model.config import Sources
from fleet.model.errors import UsageError
from fleet.model.holds import Scope
from fleet.model.runs import Outcome
from fleet.model.tasks import Gate, Task, TaskState
from fleet.model.text import one_line
from fleet.policy.decisions import Waiting
from fleet.policy.tasks import retry_command
from fleet.reporting.status import Status
from fleet.reporting.view import View, open_view
from fleet.supervisor import requests


def retry(sources: Sources, names: Sequence[str] | None, *, only_stuck: bool = False) -> list[str]:
    """Retry those that are named or, given None, all that are stuck. If one name is wrong, nothing is retried.

    With `only_stuck`, a name is wrong unless it is stuck. It may have been chosen from a list that is out of date.
    """
    with open_view(sources, write=True) as view:
        chosen = dict.fromkeys(stuck(view.status()) if names is None else names)
        if only_stuck and (freed := chosen.keys() - stuck(view.status())):
            raise UsageError(f"{one_line(min(freed)[:200])} is not waiting for a retry now, so nothing was retried.")
        with view.store.transaction():
            messages = [
                _retry_task(view, name) if view.means_a_task(name) else _retry_repo(view, name) for name in chosen
            ]
    return messages or ["Nothing is waiting for a retry."]


def stuck(status: Status) -> list[str]:
    """The names of the held repos, and of the tasks that a retry would free."""
    repos = [hold.repo for hold in status.holds if hold.scope is Scope.REPO or hold.cause == Outcome.BASE_RED]
    tasks = [row.task.name for row in map(status.task, status.snapshot.tasks) if is_stuck(row.task, row.why)]
    return [*dict.fromkeys(name for name in repos if name and name in status.config.repos), *tasks]


def is_stuck(task: Task, why: Waiting) -> bool:
    """Whether the task may be retried along with others.

    A task that met a red base is freed through its repo. Retried by name, each would pay to meet that base again.
    """
    return why.command == retry_command(task) and why.code != Outcome.BASE_RED and not _needs_naming(task)


def _retry_repo(view: View, name: str) -> str:
    repo = view.repo_name(name)
    was_held = requests.retry_repo(view.store, view.state, repo)
    return f"The hold on {repo} is lifted." if was_held else f"{repo} was not held."


def _retry_task(view: View, name: str) -> str:
    before = view.task(name)
    task = requests.retry(view.store, view.state, before)
    if task.state is TaskState.SPLIT:
        return f"{task.name} goes on through its subtasks, and gets no run of its own."
    message = f"{task.name} is {task.state}, with a fresh count of attempts."
    if before.state is TaskState.PUBLISHED or (before.round and not task.round):
        message += f" It will start over and replace {task.branch}, or build on that if a person has added to it."
    if task.gate is Gate.CANARY:
        message += f" But {task.gate_reason}"
    return message


def _needs_naming(task: Task) -> bool:
    """Whether a retry would undo a person's decision or replace published work, which `--all` never does."""
    awaits_round = task.round is not None and task.state is not TaskState.PUBLISHING
    is_settled = task.visible_state in (TaskState.PUBLISHED, TaskState.DONE, TaskState.CANCELLED)
    return task.has_current_pull or awaits_round or is_settled
