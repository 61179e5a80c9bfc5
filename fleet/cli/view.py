"""Access to routing, names and queues that only the commands need."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from fleet.cli.options import DEFAULT_FLEET_FILE, sources_from
from fleet.model.config import Config, Sources
from fleet.model.errors import ConfigError, FleetError, no_fleet_file
from fleet.model.routing import Routing
from fleet.model.settings import Repo
from fleet.reporting.view import open_view
from fleet.store.store import Store


@contextmanager
def open_routing(sources: Sources, *, write: bool = False) -> Iterator[tuple[Routing, Store]]:
    """Yield the routing settings and the store.

    With no fleet file, those are the default settings and whatever has been learned in this folder.
    """
    config = None
    if sources.fleet_file.exists():
        from fleet.config.load import load

        config = load(sources, needs_repos=False)
    elif sources.fleet_file.name != DEFAULT_FLEET_FILE:
        raise ConfigError(no_fleet_file(sources.fleet_file))
    if write:
        sources.state.create()
    with Store.of(sources.state, config, create=write) as store:
        yield config.routing if config else Routing(), store


def complete_names(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Shell completions: the names of repos, tasks and campaigns, as far as the parameter's metavar allows them."""
    names: list[str] = []
    sources = sources_from(ctx.params.get("config") or Path(DEFAULT_FLEET_FILE), ctx.params.get("node_config"))
    with suppress(FleetError, OSError), open_view(sources) as view:
        if "REPO" in (parameter.metavar or ""):
            names += view.config.repos
        if "TASK" in (parameter.metavar or ""):
            names += [task.name for task in view.store.tasks.open()]
        if "CAMPAIGN" in (parameter.metavar or ""):
            names += [campaign.name for campaign in view.store.campaigns.all()]
    return [name for name in names if name.startswith(typed)]


def safe_to_read(sources: Sources, config: Config) -> list[Repo]:
    """Repos whose queue can be read with no write to a forge, or with a program that the user named just now."""
    is_named = sources.overrides.queue_bin or sources.machine.queue_bin
    return [repo for repo in config.watched() if is_named or not config.probe_for(repo)]


def read_queues(store: Store, config: Config, repos: list[Repo]) -> None:
    if repos:
        from fleet.supervisor.intake.probing import read_now

        read_now(store, config, repos, store.now)
