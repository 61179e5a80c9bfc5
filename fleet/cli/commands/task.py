"""`task add`, `task list`, `task answer`, `task approve`, `task follow-up` and `task cancel`"""

from typing import BinaryIO

import click

from fleet.cli.options import config_options, json_option
from fleet.cli.output import say, say_json, say_table, warn
from fleet.cli.view import complete_names
from fleet.model.config import Sources
from fleet.model.errors import UsageError
from fleet.model.tasks import Task, TaskState
from fleet.model.text import decode
from fleet.operations import new_tasks
from fleet.policy.holds import describe
from fleet.reporting.formats.pull_state import pull_state_json
from fleet.reporting.formats.run_json import route_json
from fleet.reporting.view import open_view
from fleet.trackers import local


@click.group()
def task() -> None:
    """Add, list, answer, approve, follow up and cancel tasks."""


@task.command()
@click.argument("repo", metavar="REPO", shell_complete=complete_names)
@click.argument("title")
@click.option("--body-file", type=click.File("rb"), help="A file with the task's full text, or - for stdin.")
@click.option(
    "--label",
    "labels",
    multiple=True,
    help="A label for the task. Can be repeated. With priority:high it goes first in its repo.",
)
@json_option
@config_options
def add(
    sources: Sources, repo: str, title: str, body_file: BinaryIO | None, labels: tuple[str, ...], as_json: bool
) -> None:
    """Add a task that needs no issue, and print its name."""
    added = new_tasks.add(sources, repo, title, read_body(body_file) if body_file else "", labels, warn)
    if as_json:
        say_json(**task_json(added, added.visible_state, added.gate_reason))
    else:
        say(added.name)


@task.command("list")
@click.option("--repo", metavar="REPO", shell_complete=complete_names, help="List only this repo's tasks.")
@json_option
@config_options
def list_tasks(sources: Sources, repo: str | None, as_json: bool) -> None:
    """List the tasks, with the state of each and the reason for it."""
    with open_view(sources) as view:
        name = repo and view.repo_name(repo)
        found = list(map(view.status().task, view.store.tasks.of(name) if name else view.store.tasks.all()))
        now = view.store.now()
    if as_json:
        say_json(tasks=[task_json(t.task, t.state, describe(t.why, now)) for t in found])
    elif found:
        rows: list[list[object]] = [
            [t.task.name, t.state, t.task.attempts, t.task.title, describe(t.why, now)] for t in found
        ]
        say_table(["Task", "State", "Failed", "Title", "Reason"], rows, wrap=2)
    else:
        warn("No tasks. Add one with `autospec-fleet task add REPO TITLE`.")


@task.command()
@click.argument("name", metavar="TASK", shell_complete=complete_names)
@config_options
def cancel(sources: Sources, name: str) -> None:
    """Cancel a task. A live run on it is ended, and its work saved."""
    from fleet.operations import tasks

    say(*tasks.cancel(sources, name))


@task.command()
@click.argument("name", metavar="TASK", shell_complete=complete_names)
@click.argument("reply", metavar="CHOICE|TEXT")
@config_options
def answer(sources: Sources, name: str, reply: str) -> None:
    """Answer the question that a task is waiting on. `why` shows it.

    Answer the agent's question in your own words. Answer a question about the task's route with one of its choices.
    """
    from fleet.operations import tasks

    say(*tasks.answer(sources, name, reply))


@task.command()
@click.argument("name", metavar="TASK", shell_complete=complete_names)
@config_options
def approve(sources: Sources, name: str) -> None:
    """Create the subtasks that a task's agent proposed. `why` shows them."""
    from fleet.operations import tasks

    say(*tasks.approve(sources, name))


@task.command("follow-up")
@click.argument("name", metavar="TASK", shell_complete=complete_names)
@click.argument("text")
@config_options
def follow_up(sources: Sources, name: str, text: str) -> None:
    """Ask the agent for more changes to a published task. TEXT says what to change."""
    from fleet.operations import tasks

    say(*tasks.follow_up(sources, name, text))


def read_body(file: BinaryIO) -> str:
    data = file.read(local.MAX_BODY_BYTES + 1)
    if len(data) > local.MAX_BODY_BYTES:
        raise UsageError(f"{file.name}: is larger than {local.MAX_BODY_BYTES // 10**6} MB. Shorten the task.")
    try:
        return decode(data)
    except ValueError:
        raise UsageError(f"{file.name}: is not a text file. Save it as UTF-8.") from None


def task_json(task: Task, state: TaskState, reason: str | None) -> dict[str, object]:
    return {
        "task": task.name,
        "title": task.title,
        "labels": task.labels,
        "state": state,
        "attempts": task.attempts,
        "reason": reason,
        "pull_request": task.pull_url,
        "pull_request_state": pull_state_json(task),
        "route": task.route and route_json(task.route),
    }
