"""`publish`"""

from pathlib import Path

import click

from fleet.cli.options import config_options
from fleet.cli.output import say
from fleet.cli.view import complete_names
from fleet.model.config import Sources
from fleet.operations import tasks


@click.command()
@click.argument("name", metavar="TASK", shell_complete=complete_names)
@click.option(
    "--from",
    "folder",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Publish the commit that is checked out in this clone, instead of the saved work.",
)
@config_options
def publish(sources: Sources, name: str, folder: Path | None) -> None:
    """Check and publish saved or hand-finished work, with no agent.

    It also releases a change that is held back because it touches `protected_paths`.
    """
    say(*tasks.publish(sources, name, folder))
