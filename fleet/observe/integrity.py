"""Noticing state that cannot be trusted: a folder that was copied, and a database that has lost runs.

Either would have work paid for twice, so the fleet then does nothing until a person runs `resume`.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from fleet.model.config import Config
from fleet.model.folders import StateFolder
from fleet.model.runs import run_id_prefix
from fleet.model.text import count
from fleet.observe.heartbeat import Heartbeat
from fleet.policy.snapshot import Halt
from fleet.process.files import read_record
from fleet.store.store import Store

_MOST_NAMED = 10
_RUN_ID = re.compile(r"[0-9]{8}-[0-9]{6}-[0-9a-f]{8}")


def check_integrity(store: Store, state: StateFolder, config: Config) -> Halt | None:
    """Why nothing may be done with this state, if that is so."""
    # With a shared database a copy is how a second node is set up, and its own node_id keeps the two apart.
    if not store.node and (original := copied_from(state)):
        problem = (
            f"this folder is a copy of the fleet in {original.path.parent}, whose tasks it would run again. "
            "It does nothing until `autospec-fleet resume` makes it a fleet of its own."
        )
    elif problem := lost_history(store, state, config) or "":
        problem += (
            " Nothing starts, since tasks would be paid for twice. Restore the database from a backup, "
            "or run `autospec-fleet resume` to rebuild it from the run folders."
        )
    return Halt(problem, needs_resume=True, is_total=True) if problem else None


def lost_history(store: Store, state: StateFolder, config: Config) -> str | None:
    """What shows that the database was emptied, deleted or rolled back, as a sentence."""
    name = config.database or state.database
    if unknown := unknown_runs(store, state, config):
        more = f" and {len(unknown) - _MOST_NAMED} earlier" if len(unknown) > _MOST_NAMED else ""
        named = ", ".join(unknown[-_MOST_NAMED:]) + more
        return f"{name} has no record of {count(len(unknown), 'run')} in {state.runs}: {named}."
    is_emptied = state.emptied_database.exists() or (state.database.exists() and state.database.stat().st_size == 0)
    is_still_empty = is_emptied and not store.node and store.retention.is_empty()  # A backup may have been restored.
    return f"{name} was found empty, so its tasks are lost." if is_still_empty else None


def unknown_runs(store: Store, state: StateFolder, config: Config) -> list[str]:
    """The ids of the runs that had a worker here but are not in the store. Those deleted for their age do not count."""
    oldest = max(run_id_prefix(max(store.now() - config.keep_history, 0)), store.retention.last_forgotten_run())
    try:
        names = {name for name in os.listdir(state.runs) if name > oldest and _RUN_ID.fullmatch(name)}  # noqa: PTH208
    except FileNotFoundError:
        return []
    missing = sorted(store.runs.unknown_ids(names))
    # A run is admitted before its worker has a log. So the store is asked again last, in case that has just happened.
    return [name for name in missing if state.run(name).log("worker").exists() and not store.runs.get(name)]


def copied_from(state: StateFolder) -> StateFolder | None:
    """The state folder that this one is a copy of. None if it is where it always was, or has only been moved."""
    if (last := _last_location(state)) is None:
        return None
    if state.copy_marker.exists():
        return last
    with suppress(OSError):
        if not last.path.samefile(state.path) and (last.location.exists() or last.heartbeat.exists()):
            return last
    return None


def _last_location(state: StateFolder) -> StateFolder | None:
    with suppress(FileNotFoundError):
        if recorded := os.fsdecode(state.location.read_bytes()):
            return StateFolder(Path(recorded))
    heartbeat = read_record(state.heartbeat, Heartbeat)  # A fleet last supervised by 0.1.0 has only this.
    return heartbeat.sources.state if heartbeat else None
