"""`publish`"""

from pathlib import Path

import click

from fleet.cli.options import config_options
from fleet.cli.output import say
from fleet.cli.view import complete_names
from fleet.model.config import Sources
from fleet.model.hand_in import HandedIn
from fleet.policy.hand_in import refuse_if_busy_or_done
from fleet.reporting.view import open_view
from fleet.supervisor import requests
from fleet.workspace.hand_in import fetch_from_person


@click.command()
@click.argument("name", metavar="TASK", shell_complete=complete_names)
@click.option(
    "--from",
    "folder",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Take the commit that this clone is on, in place of the saved work.",
)
@config_options
def publish(sources: Sources, name: str, folder: Path | None) -> None:
    """Check and publish saved or hand-finished work, with no agent.

    It also releases a change that is held back because it touches `protected_paths`.
    """
    with open_view(sources, write=True) as view:
        task, work = view.task(name), None
        if folder:  # Outside the transaction, which would hold up the supervisor for as long as git copies.
            refuse_if_busy_or_done(task)
            commit = fetch_from_person(view.config.find_repo(task.repo).checkout, folder)
            work = HandedIn(commit, view.config.node_id, is_by_hand=True)
        with view.store.transaction():
            task = view.task(name)
            message = requests.hand_in(view.store, task, work) if work else requests.release(view.store, task)
    say(f"{message} The supervisor does that, or else the next `run`.")
