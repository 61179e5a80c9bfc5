"""`retry`"""

import click

from fleet.cli.options import config_options
from fleet.cli.output import say
from fleet.cli.view import complete_names
from fleet.model.config import Sources
from fleet.model.errors import UsageError
from fleet.operations import retries


@click.command()
@click.argument("names", metavar="TASK|REPO...", nargs=-1, shell_complete=complete_names)
@click.option(
    "--all",
    "everything",
    is_flag=True,
    help="Retry every task and repo that is parked, held or waiting after a failure.",
)
@config_options
def retry(sources: Sources, names: tuple[str, ...], everything: bool) -> None:
    """Try tasks again. Each gets all its attempts back, and the holds on it and its repo are lifted.

    Given a repo, it only lifts that repo's hold. If one name is wrong, nothing is retried.
    """
    if bool(names) == everything:
        raise UsageError("name the tasks or repos to retry, or give --all, but not both.")
    say(*retries.retry(sources, None if everything else names))
