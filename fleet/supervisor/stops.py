"""Stopping and resuming this node, with or without a supervisor."""

import time
from collections.abc import Callable
from contextlib import suppress

from fleet.model.config import Config, Sources
from fleet.model.errors import ConfigError, StoreError
from fleet.model.folders import StateFolder
from fleet.model.runs import Result, Run, RunKind
from fleet.observe.heartbeat import Health, check_supervisor
from fleet.observe.integrity import check_integrity, copied_from
from fleet.observe.runs import Liveness, inspect_run
from fleet.observe.snapshot import observe
from fleet.policy.upkeep import dismiss_idle_runs
from fleet.process import wakeup_pipe
from fleet.process.stopfile import StopMode, read_stop, write_stop
from fleet.process.suiteflag import forward_stop
from fleet.reporting.view import open_view
from fleet.store.store import Store
from fleet.supervisor.cluster.membership import renew_leases, renewal_interval
from fleet.supervisor.isolation import describe_item_error
from fleet.supervisor.runs.collect import record, set_aside
from fleet.supervisor.runs.restore import accept_state
from fleet.supervisor.runs.stopping import dismiss, ignores_stop, request_stop, settle

_POLL = 0.1


def stop(state: StateFolder, mode: StopMode) -> str | None:
    """Stop this node. That needs only a file, so it works even if the store cannot be opened.

    Returns what was done about the suite's stop flag, if anything was.
    """
    state.create()
    earlier = read_stop(state.stop)
    if not earlier or earlier.mode is not StopMode.IMMEDIATE:
        write_stop(state.stop, mode, time.time())
    wakeup_pipe.notify(state.wakeup_pipe)
    return forward_stop(state, time.time())


def own_runs(store: Store, state: StateFolder) -> list[Run]:
    """The runs that a stop in this folder may end: not those of a node with the same id, nor of a copy's original."""
    original = copied_from(state)
    runs = (run for run in store.runs.here() if not store.node or state.run(run.id).path.exists())
    return [run for run in runs if not (original and original.run(run.id).path.exists())]


def wait_until_stopped(
    store: Store, state: StateFolder, mode: StopMode, config: Config | None, on_end: Callable[[Run], None]
) -> bool:
    """Wait for the workers to exit, and the supervisor unless it stays. Returns False if the stop is lifted first."""
    watched: set[str] = set()
    next_probe = 0.0
    while read_stop(state.stop):
        # Before the runs are read: a supervisor that is gone by now can have launched nothing since.
        supervisor_health = check_supervisor(state)
        supervisor = supervisor_health.heartbeat if supervisor_health.health is Health.RUNNING else None
        live = own_runs(store, state)
        for run in live:
            if mode is StopMode.IMMEDIATE:
                request_stop(state.run(run.id))
            if not supervisor:
                _collect(store, state, run)
        if config and not supervisor and time.monotonic() >= next_probe:
            if store.node and live:
                renew_leases(store, state, config)
            _dismiss_idle_runs(store, state, config, {run.repo for run in live if run.kind is RunKind.SUITE})
            next_probe = time.monotonic() + renewal_interval(config)
        for run in filter(None, map(store.runs.get, sorted(watched - {run.id for run in live}))):
            on_end(run)
        watched = {run.id for run in live}
        if not live and (not supervisor or supervisor.stays):
            return True
        time.sleep(_POLL)
    return False


def resume(state: StateFolder) -> bool:
    """Lift the stop at a person's request. Returns False if the fleet was not stopped."""
    if state.path.exists():
        with suppress(OSError):
            state.resumed.touch()
    return lift_stop(state)


def accept_stored_state(sources: Sources) -> list[str]:
    """Go on with a copied folder or a database that lost runs. Returns a sentence for each thing that was done.

    A stop can be lifted without a valid config or a working database, so this does nothing if it lacks either.
    """
    with suppress(ConfigError, StoreError):
        with open_view(sources) as view:
            is_distrusted = check_integrity(view.store, view.state, view.config) is not None
        if is_distrusted:
            with open_view(sources, write=True) as view:
                return accept_state(view.store, view.state, view.config)
    return []


def lift_stop(state: StateFolder) -> bool:
    was_stopped = state.stop.exists()
    state.stop.unlink(missing_ok=True)
    for marker in state.suite_runs.glob("*"):  # A supervisor that was draining may be gone.
        state.run(marker.name).drain.unlink(missing_ok=True)
    forward_stop(state, time.time())
    wakeup_pipe.notify(state.wakeup_pipe)
    return was_stopped


def _collect(store: Store, state: StateFolder, run: Run) -> None:
    folder = state.run(run.id)
    try:
        found = inspect_run(folder)
        if isinstance(found, Result):
            record(store, run, folder, found, store.now())
        elif found is Liveness.LOST or ignores_stop(folder):
            settle(run, folder)
    except Exception as error:
        set_aside(store, run, folder, describe_item_error(error), store.now())


def _dismiss_idle_runs(store: Store, state: StateFolder, config: Config, repos: set[str]) -> None:
    """End the idle autospec-run workers, as a supervisor would. They would sleep through a graceful stop."""
    if not repos:
        return
    from fleet.supervisor.intake.probing import read_now

    read_now(store, config, [repo for repo in config.watched(repos) if repo.name in repos], store.now)
    for action in dismiss_idle_runs(observe(store, state, config, store.now(), is_stopping=True)):
        dismiss(state.run(action.run.id))
