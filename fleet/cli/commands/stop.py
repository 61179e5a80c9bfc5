"""`stop`"""

import click

from fleet.cli.options import config_options, require_fleet
from fleet.cli.output import say
from fleet.model.config import Config, Sources
from fleet.model.errors import ConfigError, DatabaseDownError, FleetError, UsageError
from fleet.model.runs import Run
from fleet.model.tasks import TaskState
from fleet.model.text import count
from fleet.process.stopfile import StopMode
from fleet.reporting.view import config_in_force
from fleet.store.store import Store
from fleet.supervisor import requests
from fleet.supervisor.cluster.broadcasts import broadcast, wait_for_peers
from fleet.supervisor.runs.stopping import request_stop


@click.command()
@click.option("--graceful", is_flag=True, help="Let the live runs finish. This is the default.")
@click.option("--immediate", is_flag=True, help="End the live runs, and save their work.")
@click.option("--no-wait", is_flag=True, help="Return at once, instead of when the runs are gone.")
@click.option("--all-nodes", is_flag=True, help="Stop every node that shares the database.")
@config_options
def stop(sources: Sources, graceful: bool, immediate: bool, no_wait: bool, all_nodes: bool) -> None:
    """Start nothing more until `resume`. It needs no supervisor, and no valid config."""
    if graceful and immediate:
        raise UsageError("--graceful and --immediate exclude each other. Choose one.")
    require_fleet(sources)
    state = sources.state
    mode = StopMode.IMMEDIATE if immediate else StopMode.GRACEFUL
    if forwarded := requests.stop(state, mode):
        say(forwarded)
    config = _config(sources, is_needed=all_nodes)
    with _store(sources, config) as store:
        if all_nodes and store.node:
            broadcast(store, state, mode)
        if immediate:
            for run in requests.own_runs(store, state):
                request_stop(state.run(run.id))  # Holds even if `resume` follows before the worker has looked.
        if live := store.runs.live() if all_nodes else requests.own_runs(store, state):
            say(f"Stopping ({mode}): {count(len(live), 'run')} to {'end' if immediate else 'finish'}.")
        resume = f"`autospec-fleet resume{' --all-nodes' * bool(all_nodes and store.node)}`"
        if no_wait:
            say(f"Nothing more will start until {resume}.")
            return
        if not requests.wait_until_stopped(store, state, mode, config, _say_ended):
            raise FleetError("the stop was lifted before the runs were gone.")
        if all_nodes and store.node:
            say(*(f"node {name} has not answered; it stops at its next tick." for name in wait_for_peers(store, state)))
        say(f"Stopped. Nothing will start until {resume}.")
        if unpushed := [task.name for task in store.tasks.open() if task.state is TaskState.PUBLISHING]:
            say(f"Finished but not pushed yet: {', '.join(unpushed)}. `autospec-fleet run --once` does that.")


def _config(sources: Sources, *, is_needed: bool) -> Config | None:
    try:
        return config_in_force(sources)
    except ConfigError as error:
        if is_needed:
            raise FleetError(f"{error}\nOnly this node is stopped, since the config names the others.") from None
        return None


def _store(sources: Sources, config: Config | None) -> Store:
    try:
        return Store.of(sources.state, config)
    except DatabaseDownError as error:
        raise FleetError(f"{error}\nThis node is stopped, and its workers obey; no other node has been told.") from None


def _say_ended(run: Run) -> None:
    say(f"{run.subject}: {run.outcome}" + (f"; its work is in {run.rescue_ref}" if run.rescue_ref else ""))
