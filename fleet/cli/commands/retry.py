"""`retry`"""

import click

from fleet.cli.options import config_options
from fleet.cli.output import say
from fleet.cli.view import complete_names
from fleet.model.config import Sources
from fleet.reporting.view import open_view
from fleet.supervisor import requests


@click.command()
@click.argument("name", metavar="TASK|REPO", shell_complete=complete_names)
@config_options
def retry(sources: Sources, name: str) -> None:
    """Refill a task's attempts and lift the holds on it and its repo.

    Given a repo, it only lifts that repo's hold.
    """
    with open_view(sources, write=True) as view, view.store.transaction():
        if "#" in name:
            task = requests.retry(view.store, sources.state, view.task(name))
            message = f"{task.name} is {task.state}, with all its attempts."
        else:
            repo = view.repo_name(name)
            was_held = requests.retry_repo(view.store, sources.state, repo)
            message = f"The hold on {repo} is lifted." if was_held else f"{repo} was not held."
    say(message)
