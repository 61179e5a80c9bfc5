"""A `stop` or a `resume` from another node. Each node obeys once, by writing or removing its own stop file."""

import time
from contextlib import suppress
from pathlib import Path

from fleet.model.folders import StateFolder
from fleet.observe.snapshot import peers
from fleet.process.files import write_atomically
from fleet.process.stopfile import StopMode, read_stop, stop_text
from fleet.store.store import Store
from fleet.supervisor import stops


def broadcast(store: Store, state: StateFolder, mode: StopMode | None) -> None:
    """Tell every node to stop or, with no mode, to resume. This node has already done it."""
    with store.transaction():
        store.nodes.broadcast(mode and stop_text(mode, store.now()), store.now())
        latest = store.nodes.latest_broadcast(store.node)
        store.notify_nodes()
    write_atomically(state.obeyed, repr(latest and latest.at))


def wait_for_peers(store: Store, state: StateFolder) -> list[str]:
    """Wait for the other nodes to stop, and return the names of those that have not answered.

    The wait lasts until their runs have ended or lost their leases, and those that tick have obeyed.
    """
    while True:
        now = store.now()
        unresponsive = [peer for peer in peers(store, now) if not (peer.stop or peer.has_left)]
        gone = {peer.name for peer in peers(store, now) if peer.is_gone(now)}  # An upgrade extends their leases.
        is_busy = any((run.lease_ends_at or 0) > now and run.node not in gone for run in store.runs.live())
        if not state.stop.exists() or not (is_busy or any(p.is_ticking and not p.is_silent(now) for p in unresponsive)):
            return [peer.name for peer in unresponsive]
        time.sleep(0.5)


def obey_broadcast(store: Store, state: StateFolder) -> None:
    latest = store.nodes.latest_broadcast(store.node) if store.node else None
    with suppress(FileNotFoundError):
        if latest and state.obeyed.read_text() == repr(latest.at):
            return
    if latest is None:
        return
    given_at = time.time() - (store.now() - latest.at)
    stop = read_stop(state.stop)
    if not latest.stop and not _is_newer(state.stop, given_at):
        stops.lift_stop(state)
    elif latest.stop and not _is_newer(state.resumed, given_at) and not (stop and stop.mode is StopMode.IMMEDIATE):
        write_atomically(state.stop, latest.stop)
    write_atomically(state.obeyed, repr(latest.at))


def _is_newer(path: Path, moment: float) -> bool:
    """Whether the file changed after `moment`. What was done on this node since a broadcast outranks it."""
    return path.exists() and path.stat().st_mtime > moment
