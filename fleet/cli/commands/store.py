"""`store copy`"""

from contextlib import closing

import click

from fleet.cli.options import config_options, json_option
from fleet.cli.output import say, say_json
from fleet.model.config import Sources
from fleet.model.errors import UsageError
from fleet.model.text import count
from fleet.process.locks import is_held
from fleet.reporting.view import config_in_force
from fleet.store.store import Store, connect
from fleet.store.transfer import export_to_shared, load_in_memory


@click.group()
def store() -> None:
    """Move this node's history into a shared database."""


@store.command()
@click.option(
    "--to",
    "url",
    metavar="URL",
    required=True,
    help="The URL of a PostgreSQL database that has no tasks or runs yet. Leave the password out.",
)
@json_option
@config_options
def copy(sources: Sources, url: str, as_json: bool) -> None:
    """Copy all of this node's history, in one transaction. The SQLite file stays as it is."""
    url, config, path = _checked(url), config_in_force(sources), sources.state.database
    if not path.exists():
        raise UsageError(f"{path} does not exist, so there is nothing to copy. Just set `database` in the node file.")
    if is_held(sources.state.supervisor_lock):
        raise UsageError("a supervisor is running here. End it with `autospec-fleet stop`, and stop its service.")
    with closing(load_in_memory(path)) as source:
        if live := Store(source).runs.live():
            raise UsageError(
                f"{path} has {count(len(live), 'live run')}, which cannot be moved to a shared database. "
                "Let `autospec-fleet stop` finish first, with no `database` in the node file."
            )
        with closing(connect(url)) as target:
            rows = export_to_shared(source, target, url, config.node_id)
    if as_json:
        say_json(database=url, node_id=config.node_id, rows=rows)
        return
    say(f"Copied {count(rows['tasks'], 'task')} and {count(rows['runs'], 'run')} to {url}. {path} is unchanged.")
    if config.database != url:
        say(f"Next, put `database: {url}` in {sources.node_file}. Until then this node goes on using SQLite.")
    start = "`autospec-fleet run --resume`" if sources.state.stop.exists() else "`autospec-fleet run`"
    say(f"Start this node with {start}, keeping its node_id, {config.node_id}.")
    say("Give each other node the same `database` and a node_id of its own, and check it with `autospec-fleet doctor`.")


def _checked(url: str) -> str:
    from pydantic import TypeAdapter, ValidationError

    from fleet.config.values import Database

    try:
        return TypeAdapter[str](Database).validate_python(url)
    except ValidationError as error:  # Its own text would repeat the URL, password and all.
        raise UsageError(f"--to {error.errors()[0]['ctx']['error']}") from None
