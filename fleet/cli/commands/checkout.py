"""`checkout`"""

import shlex
from pathlib import Path

import anyio
import click

from fleet.cli.options import config_options, json_option
from fleet.cli.output import say, say_json, warn
from fleet.cli.view import complete_names
from fleet.model.config import Sources
from fleet.model.errors import FleetError
from fleet.model.settings import Repo
from fleet.model.tasks import Task, TaskState
from fleet.reporting.latest_work import latest_work
from fleet.reporting.view import View, open_view
from fleet.trackers.remotes import remote_of
from fleet.workspace.repository import Repository
from fleet.workspace.take_over import SAVED_BRANCH, clone_for_person

_CONTENTS = {
    "published": "the published work of {}",
    "saved": "the saved work of {}",
    "base": "only the code of the base branch, since {} has no work yet",
}


@click.command()
@click.argument("name", metavar="TASK", shell_complete=complete_names)
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@json_option
@config_options
def checkout(sources: Sources, name: str, folder: Path | None, as_json: bool) -> None:
    """Clone a task's latest work, to finish it by hand.

    DIR must be new or empty. For org/api#7 it defaults to api-7.
    """
    with open_view(sources) as view:
        task = view.task(name)
        config, repo = view.config, view.config.find_repo(task.repo)
        saved = _saved_commit(view, repo, task)
    folder = (folder or Path(f"{repo.name.rpartition('/')[2]}-{task.key}")).absolute()
    found = anyio.run(clone_for_person, repo, task, saved, folder, remote_of(config, repo))
    if found.has_saved_branch:
        warn(f"The branch {SAVED_BRANCH} has more saved work, which lacks the newest commits of {found.branch}.")
    if task.visible_state in (TaskState.READY, TaskState.RUNNING):
        warn(f"The fleet is still working on this task. `autospec-fleet task cancel {task.name}` stops that.")
    if as_json:
        say_json(task=task.name, path=folder, branch=found.branch, commit=found.commit, source=found.source)
        return
    say(f"{folder} has {_CONTENTS[found.source].format(task.name)}, on the branch {found.branch}.")
    say(f"Commit there, then run `autospec-fleet publish {task.name} --from {shlex.quote(str(folder))}`.")


def _saved_commit(view: View, repo: Repo, task: Task) -> str | None:
    """The commit of the task's latest work, if this node has it. Raises FleetError if the remote has none either."""
    run = latest_work(view.store, task)
    if run is None or Repository(repo.checkout).resolve(run.commit_id or ""):
        return run.commit_id if run else None
    where = "is no longer in the checkout" if view.config.owns(run) else f"is on node {run.node}, so run this there"
    if not task.change:
        raise FleetError(f"the work of {task.name} {where}.")
    if not run.branch:
        warn(f"warning: the saved work of run {run.id} {where}. This clone has only what was published.")
    return None
