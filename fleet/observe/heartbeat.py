"""Whether a supervisor is running, which its lock shows, and whether it is healthy, which its heartbeat shows."""

import time
from dataclasses import field
from enum import StrEnum

from fleet.model.config import Sources
from fleet.model.folders import StateFolder
from fleet.model.frozen import frozen
from fleet.model.units import show_duration
from fleet.observe.starts import RunInvocation
from fleet.process.files import read_record
from fleet.process.locks import is_held
from fleet.process.table import TABLE
from fleet.store.migrate import latest_format

MISSED_TICKS = 3
"""After missing this many ticks, a supervisor or a node counts as silent."""
_SHORTEST_PATIENCE = 10.0


@frozen
class Heartbeat:
    """`supervisor.json`, rewritten at each tick."""

    pid: int
    sources: Sources
    at: float
    monotonic: float
    """Staleness is judged by this clock, which neither a suspend nor a change of the time moves."""
    interval: float
    stays: bool = False
    halted: str | None = None
    starting: dict[str, str] = field(default_factory=dict)
    error: str | None = None
    store_format: int = 1
    """The database format that this supervisor's release uses."""
    invocation: RunInvocation | None = None
    """How it was started. 0.1.0 does not say."""


class Health(StrEnum):
    RUNNING = "running"
    ABSENT = "absent"
    UNHEALTHY = "unhealthy"


@frozen
class SupervisorHealth:
    health: Health
    heartbeat: Heartbeat | None
    """The last one written, even if by a supervisor that is gone."""
    complaint: str | None = None

    @property
    def present(self) -> Heartbeat | None:
        return None if self.health is Health.ABSENT else self.heartbeat


def check_supervisor(state: StateFolder) -> SupervisorHealth:
    checkup = _check(state)
    if checkup.health is Health.UNHEALTHY:
        time.sleep(0.25)  # One that has only just taken the lock has not replaced the last heartbeat yet.
        return _check(state)
    return checkup


def _check(state: StateFolder) -> SupervisorHealth:
    held = is_held(state.supervisor_lock)
    beat = read_record(state.heartbeat, Heartbeat)
    if not held:
        return SupervisorHealth(Health.ABSENT, beat)
    complaint = (
        _complaint(beat) if beat else f"a supervisor holds {state.supervisor_lock} but has never reported on itself."
    )
    return SupervisorHealth(Health.UNHEALTHY if complaint else Health.RUNNING, beat, complaint)


def _complaint(beat: Heartbeat) -> str | None:
    who = f"the supervisor (pid {beat.pid})"
    remedy = "End it with `kill -9`, and start `autospec-fleet run` again; its workers carry on."
    if (process := TABLE.get(beat.pid)) and process.is_frozen:
        return f"{who} is suspended. Wake it with `kill -CONT {beat.pid}`."
    if beat.store_format < latest_format():
        restart = (
            f"Replace it: run `autospec-fleet service install`, or `kill -USR2 {beat.pid}` and `autospec-fleet run`."
        )
        return f"{who} is of an earlier release, and cannot use the upgraded database. {restart} Its workers carry on."
    silence = time.monotonic() - beat.monotonic
    if silence > max(MISSED_TICKS * beat.interval, _SHORTEST_PATIENCE):
        return f"{who} has been silent for {show_duration(silence)}. {remedy}"
    return beat.error and f"{who} keeps failing: {beat.error}"
