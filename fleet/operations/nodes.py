"""Stopping and resuming this node, another or all of them, and lifting a profile's hold."""

from collections.abc import Iterator

from fleet.model.config import Config, Sources
from fleet.model.errors import ConfigError, DatabaseDownError, FleetError, UsageError
from fleet.model.text import count, one_line, suggest
from fleet.observe.runs import with_latest_result
from fleet.observe.snapshot import observe, peers
from fleet.policy.holds import describe_hold
from fleet.process.locks import is_held
from fleet.process.stopfile import StopMode, stop_text
from fleet.reporting.view import config_in_force, open_view
from fleet.store.store import Store
from fleet.supervisor import requests, stops
from fleet.supervisor.cluster.broadcasts import broadcast
from fleet.supervisor.runs.stopping import request_stop


def stop(sources: Sources, mode: StopMode, *, all_nodes: bool = False) -> Iterator[str]:
    """Stop this node or all of them, without waiting. This node is stopped even if an error follows."""
    state = sources.state
    if forwarded := stops.stop(state, mode):
        yield forwarded
    with _store(sources, config_if_valid(sources, is_needed=all_nodes)) as store:
        if all_nodes and store.node:
            broadcast(store, state, mode)
        own = stops.own_runs(store, state)
        if mode is StopMode.IMMEDIATE:
            for run in own:
                request_stop(state.run(run.id))  # Holds even if `resume` follows before the worker has looked.
        runs = store.runs.live() if all_nodes else own
    if live := sum(not with_latest_result(run, state).outcome for run in runs):
        yield f"Stopping ({mode}): {count(live, 'run')} to {'end' if mode is StopMode.IMMEDIATE else 'finish'}."


def resume(sources: Sources, *, all_nodes: bool = False) -> Iterator[str]:
    yield from (accepted := stops.accept_stored_state(sources))
    if all_nodes and _resume_all(sources):
        yield (
            "Resumed. Every node resumes when it next reads the database. "
            "One whose supervisor has exited needs `autospec-fleet run`."
        )
    elif not (stops.resume(sources.state) or accepted):
        yield "The fleet was not stopped."
    elif is_held(sources.state.supervisor_lock):
        yield "Resumed."
    else:
        yield "Resumed. Work starts at the next `autospec-fleet run`."


def is_another_node(sources: Sources, name: str) -> bool:
    return name != config_in_force(sources).node_id


def order_peer(sources: Sources, name: str, mode: StopMode | None) -> list[str]:
    """Tell another node to stop or, with no mode, to resume."""
    with open_view(sources, write=True) as view:
        now = view.store.now()
        known = [peer.name for peer in peers(view.store, now)]
        if name not in known:
            raise UsageError(f'unknown node "{one_line(name)}". {suggest(name, [view.config.node_id, *known])}')
        view.store.nodes.broadcast(mode and stop_text(mode, now), now, name)
    if mode:
        return [f"Node {name} stops ({mode}) when it next reads the database."]
    return [
        f"Node {name} resumes when it next reads the database. "
        "If its supervisor has exited, it needs `autospec-fleet run`."
    ]


def resume_profile(sources: Sources, name: str, *, everywhere: bool = False) -> Iterator[str]:
    with open_view(sources, write=True) as view:
        profile, now = view.profile(name), view.store.now()
        lifted = requests.resume_profile(view.store, profile, everywhere=everywhere)
        limit = observe(view.store, sources.state, view.config, now).hold_on(profile, now, needs_skill=True)
    if lifted:
        yield f"Lifted the hold on the {' and the '.join(lifted)}."
    if limit:
        yield f"`resume` does not lift a limit that the config sets: {describe_hold(limit, now, view.config)}"
    elif not lifted:
        yield f"The profile {name} was not held."


def config_if_valid(sources: Sources, *, is_needed: bool = False) -> Config | None:
    try:
        return config_in_force(sources)
    except ConfigError as error:
        if is_needed:
            raise FleetError(
                f"{error}\nOnly this node is stopped, since the other nodes cannot be reached without a valid config."
            ) from None
        return None


def _store(sources: Sources, config: Config | None) -> Store:
    try:
        return Store.of(sources.state, config)
    except DatabaseDownError as error:
        raise FleetError(f"{error}\nThis node and its workers are stopping, but no other node has been told.") from None


def _resume_all(sources: Sources) -> bool:
    """Lift the stop on every node. Returns False if there are no other nodes."""
    with open_view(sources, write=True) as view:
        if view.store.node:
            broadcast(view.store, view.state, None)
            stops.resume(view.state)
        return view.store.node is not None
