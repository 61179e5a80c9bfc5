"""`publish`"""

import click

from fleet.cli.options import config_options
from fleet.cli.output import say
from fleet.cli.view import complete_names
from fleet.model.config import Sources
from fleet.reporting.view import open_view
from fleet.supervisor import requests


@click.command()
@click.argument("name", metavar="TASK", shell_complete=complete_names)
@config_options
def publish(sources: Sources, name: str) -> None:
    """Release a change that is held back because it touches `protected_paths`."""
    with open_view(sources, write=True) as view, view.store.transaction():
        task = view.task(name)
        requests.release(view.store, task)
    say(f"The change of {task.name} is released. The supervisor pushes it, or else the next `run` does.")
