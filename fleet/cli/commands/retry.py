"""`retry`"""

import click

from fleet.cli.options import config_options
from fleet.cli.output import say
from fleet.cli.view import complete_names
from fleet.model.config import Sources
from fleet.model.errors import UsageError
from fleet.model.holds import Scope
from fleet.model.runs import Outcome
from fleet.model.tasks import Task, TaskState
from fleet.policy.tasks import retry_command
from fleet.reporting.status import Status
from fleet.reporting.view import open_view
from fleet.supervisor import requests


@click.command()
@click.argument("names", metavar="TASK|REPO...", nargs=-1, shell_complete=complete_names)
@click.option("--all", "everything", is_flag=True, help="Every task and repo that is parked, held or backing off.")
@config_options
def retry(sources: Sources, names: tuple[str, ...], everything: bool) -> None:
    """Refill tasks' attempts and lift the holds on them and their repos.

    Given a repo, it only lifts that repo's hold. If one name is wrong, nothing is retried.
    """
    if bool(names) == everything:
        raise UsageError("name the tasks or repos to retry, or give --all, but not both.")
    with open_view(sources, write=True) as view:
        chosen = names or _stuck(view.status())
        with view.store.transaction():
            messages = [requests.retry_named(view, name) for name in dict.fromkeys(chosen)]
    say(*messages or ["Nothing is waiting for a retry."])


def _stuck(status: Status) -> list[str]:
    """The names of the held repos, and of the tasks that a retry would free.

    A task that met a red base is freed through its repo. Retried by name, each would pay to meet that base again.
    """
    repos = [hold.repo for hold in status.holds if hold.scope is Scope.REPO or hold.cause == Outcome.BASE_RED]
    tasks = [
        row.task.name
        for row in map(status.task, status.snapshot.tasks)
        if row.why.command == retry_command(row.task)
        and row.why.code != Outcome.BASE_RED
        and not _needs_naming(row.task)
    ]
    return [*(name for name in repos if name and name in status.config.repos), *tasks]


def _needs_naming(task: Task) -> bool:
    """Whether a retry would undo a person's decision or replace published work, which `--all` never does."""
    has_pull = task.change is not None and (task.pull or 0) > task.change.past_pull
    return has_pull or task.visible_state in (TaskState.PUBLISHED, TaskState.DONE, TaskState.CANCELLED)
