"""`task add`, `task list`, `task answer`, `task approve`, `task follow-up` and `task cancel`"""

from typing import BinaryIO

import click

from fleet.cli.options import config_options, json_option
from fleet.cli.output import say, say_json, say_table, warn
from fleet.cli.view import complete_names
from fleet.model.config import Sources
from fleet.model.errors import UsageError
from fleet.model.settings import WorkerKind
from fleet.model.tasks import Task, TaskState
from fleet.model.text import count, decode
from fleet.observe.integrity import lost_history
from fleet.policy.holds import describe
from fleet.reporting.formats.pull_state import pull_state_json
from fleet.reporting.formats.run_json import route_json
from fleet.reporting.view import View, open_view
from fleet.routing.doubt import with_question_gate
from fleet.supervisor.intake.routers import RouterCache
from fleet.trackers import local


@click.group()
def task() -> None:
    """Add, list, answer, approve, follow up and cancel tasks."""


@task.command()
@click.argument("repo", metavar="REPO", shell_complete=complete_names)
@click.argument("title")
@click.option("--body-file", type=click.File("rb"), help="The task's full text; - is stdin.")
@click.option("--label", "labels", multiple=True, help="Repeatable. priority:high goes first in its repo.")
@json_option
@config_options
def add(
    sources: Sources, repo: str, title: str, body_file: BinaryIO | None, labels: tuple[str, ...], as_json: bool
) -> None:
    """Add a task that needs no issue, and print its name."""
    from fleet.routing.directives import label_warnings

    body = read_body(body_file) if body_file else ""
    with open_view(sources, write=True) as view, view.store.transaction():
        warn(*(f"warning: {problem}" for problem in view.loaded.problems))
        found = view.config.find_repo(repo)
        warn(*(f"warning: {problem}" for problem in label_warnings(labels)))
        refuse_if_history_is_lost(view)
        added = local.LocalList(view.store).add(found, title, body, labels, view.store.now())
        added = RouterCache(view.store, view.store.now).route_local(added, view.config.routing)
        added = with_question_gate(added, view.config.routing)
        if added.gate and found.worker is WorkerKind.BUILTIN:
            warn(f"{added.name}: {added.gate_reason}")
        if found.worker is WorkerKind.AUTOSPEC_RUN:
            warn("warning: /autospec-run reads GitHub issues and is not given this task. Set `worker: builtin`.")
    if as_json:
        say_json(**task_json(added, added.visible_state, added.gate_reason))
    else:
        say(added.name)


@task.command("list")
@click.option("--repo", metavar="REPO", shell_complete=complete_names, help="Only this repo's.")
@json_option
@config_options
def list_tasks(sources: Sources, repo: str | None, as_json: bool) -> None:
    """List the tasks, each with the reason that it is where it is."""
    with open_view(sources) as view:
        name = repo and view.repo_name(repo)
        tasks = list(map(view.status().task, view.store.tasks.of(name) if name else view.store.tasks.all()))
        now = view.store.now()
    if as_json:
        say_json(tasks=[task_json(t.task, t.state, describe(t.why, now)) for t in tasks])
    elif tasks:
        rows: list[list[object]] = [
            [t.task.name, t.state, t.task.attempts, t.task.title, describe(t.why, now)] for t in tasks
        ]
        say_table(["Task", "State", "Failed", "Title", "Reason"], rows, wrap=2)
    else:
        warn("No tasks. Add one with `autospec-fleet task add REPO TITLE`.")


@task.command()
@click.argument("name", metavar="TASK", shell_complete=complete_names)
@config_options
def cancel(sources: Sources, name: str) -> None:
    """Cancel a task. A live run on it is ended, and its work saved."""
    from fleet.supervisor import requests

    with open_view(sources, write=True) as view, view.store.transaction():
        found = view.task(name)
        requests.cancel(view.store, view.state, found)
    if found.approved_split:
        go_on = "Its queued issues go on until each is cancelled."
        say(go_on if found.has_issue else "Its subtasks that had not ended are cancelled with it.")
    say(f"{found.name} is cancelled. `autospec-fleet retry {found.name}` brings it back.")


@task.command()
@click.argument("name", metavar="TASK", shell_complete=complete_names)
@click.argument("reply", metavar="CHOICE")
@config_options
def answer(sources: Sources, name: str, reply: str) -> None:
    """Answer the question that holds a task, by a choice's number or name."""
    from fleet.supervisor import requests

    with open_view(sources, write=True) as view, view.store.transaction():
        found = view.task(name)
        choice = requests.answer(view.store, found, reply)
    say(f"{found.name} goes ahead as {choice}.")


@task.command()
@click.argument("name", metavar="TASK", shell_complete=complete_names)
@config_options
def approve(sources: Sources, name: str) -> None:
    """File the subtasks that a task's agent proposed. `why` shows them."""
    from fleet.supervisor.conversation import approval

    with open_view(sources, write=True) as view, view.store.transaction():
        found = view.task(name)
        refuse_if_history_is_lost(view)
        split = approval.approve(view.store, view.config.find_repo(found.repo), found, "the operator")
        routers = RouterCache(view.store, view.store.now)
        added = [each for key in split.keys if (each := view.store.tasks.find(found.repo, key))]
        names = [routers.route_local(each, view.config.routing).name for each in added]
    say(*names or [f"{found.name} is approved. The supervisor files {count(len(split.subtasks), 'issue')} for it."])


@task.command("follow-up")
@click.argument("name", metavar="TASK", shell_complete=complete_names)
@click.argument("text")
@config_options
def follow_up(sources: Sources, name: str, text: str) -> None:
    """Ask for one more round on a published task. TEXT says what it is to do."""
    from fleet.supervisor import requests

    with open_view(sources, write=True) as view, view.store.transaction():
        found = view.task(name)
        requests.request_round(view.store, found, text)
    say(f"{found.name} gets another round, which adds commits to {found.branch}.")


def refuse_if_history_is_lost(view: View) -> None:
    if lost := lost_history(view.store, view.state, view.config):
        raise UsageError(f"{lost} A new task could take an old one's name. See `autospec-fleet status` first.")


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
