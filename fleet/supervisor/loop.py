"""The supervisor admits work; each run looks after itself."""

import logging
import math
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from fleet.model.errors import DatabaseDownError, FleetError, explain
from fleet.model.holds import PUSH_FAILED
from fleet.model.tasks import TaskState
from fleet.observe.heartbeat import Heartbeat
from fleet.observe.snapshot import observe
from fleet.policy.decisions import Code, Decision, Snapshot
from fleet.policy.plan import plan
from fleet.process.clock import Clock
from fleet.process.files import write_record
from fleet.process.locks import is_held
from fleet.process.stopfile import StopMode
from fleet.process.suiteflag import forward_stop
from fleet.reporting.concerns import Concern, concerns, node_concern
from fleet.reporting.notifications.notifier import Notifier
from fleet.reporting.status import node_problems
from fleet.store.store import Store
from fleet.supervisor import suite_lines
from fleet.supervisor.actions import Actions
from fleet.supervisor.announcements import Announcements
from fleet.supervisor.cluster.broadcasts import obey_broadcast
from fleet.supervisor.cluster.membership import Membership, renewal_interval
from fleet.supervisor.control_state import ControlState
from fleet.supervisor.jobs import JobKind, Jobs
from fleet.supervisor.runs.stopping import request_stop
from fleet.supervisor.uptime import UptimeRecorder
from fleet.supervisor.wakeup import Wakeup
from fleet.trackers.connections import Connections

log = logging.getLogger(__name__)

_PAUSE_AFTER_ERROR = 5.0


class Mode(Enum):
    ONCE = auto()
    """One pass. What it launches is left to a later supervisor."""
    DRAIN = auto()
    """Until nothing is running or can start."""
    DAEMON = auto()
    """Until it is stopped."""
    STAY = auto()
    """Until it is signalled: a stop only makes it idle."""


class Supervisor:
    def __init__(
        self, store: Store, control: ControlState, forges: Connections, mode: Mode, group: TaskGroup, clock: Clock
    ) -> None:
        self._store = store
        self._control = control
        self._state = control.sources.state
        self._membership = Membership(store, self._state, is_one_pass=mode is Mode.ONCE)
        self._refresh_membership()
        self._mode = Mode.ONCE if control.stop and mode is not Mode.STAY else mode
        self._clock = clock
        self.wakeup = Wakeup()
        self._jobs = Jobs(group, on_end=self.wakeup.ring, on_error=self._handle_error)
        self._actions = Actions(store, control, forges, self._jobs, clock)
        self._inherited = {run.id for run in store.runs.here()}
        self._parked_before = self._parked()
        self._snapshot = Snapshot(control.config)
        self._decisions: list[Decision] = []
        self._planned_at = 0.0
        self._polled_at: float | None = None
        self._error: str | None = None
        self._ticked_at = time.monotonic()
        self._announcements = Announcements()
        self._uptime = UptimeRecorder(store, is_one_pass=self._mode is Mode.ONCE)
        self._notifier = Notifier(self._state)

    async def run(self) -> int:
        """Tick until there is a reason to exit, and return the exit code."""
        self._announce()
        try:
            return await self._tick_until_finished()
        finally:
            self._membership.leave()

    async def _tick_until_finished(self) -> int:
        while not self._control.leave_now:
            try:
                self.tick()
            except Exception as error:
                await self._handle_error(error)
            if self._is_finished():
                return 1 if self._error or (self._mode is Mode.DRAIN and self._parked() - self._parked_before) else 0
            locks = [self._state.run(run.id).lock for run in self._snapshot.here]
            await self.wakeup.sleep(self._time_to_next_tick(), unless=partial(self._something_changed, locks))
        return 0

    def tick(self) -> None:
        self._refresh_membership()
        self._pass_stop_on()
        self._collect()
        self._snapshot = self._observe()
        self._decisions = plan(self._snapshot, self._planned_at)
        self._announcements.obstacles(self._decisions, self._snapshot)
        for decision in self._decisions:
            self._actions.carry_out(decision, self._control.config)
        self._poll_if_due()
        self._actions.clean_up_if_due(self._snapshot)
        self._uptime.note(self._snapshot, self._clock())
        self._notifier.review(self._store, self._control.config, self._concerns(), self._clock())
        self._beat()
        self._ticked_at = time.monotonic()

    def _refresh_membership(self) -> None:
        self._control.refresh()
        if self._store.node:
            obey_broadcast(self._store, self._state)
            self._control.refresh()
            self._membership.renew(self._control.config, node_problems(self._state, self._control.loaded))

    def _concerns(self) -> Iterator[Concern]:
        for problem in node_problems(self._state, self._control.loaded):
            yield node_concern(self._control.config.node_id, problem)
        yield from concerns(self._snapshot, self._decisions, self._planned_at)

    def _pass_stop_on(self) -> None:
        if self._control.end_runs or self._control.draining:
            mode = StopMode.IMMEDIATE if self._control.end_runs else StopMode.GRACEFUL
            for run in self._store.runs.here():
                request_stop(self._state.run(run.id), mode)
        self._announcements.forwarding(forward_stop(self._state, time.time()))

    def _collect(self) -> None:
        # A pass that collected its own quick runs would free their slots, and never end.
        runs = [run for run in self._store.runs.here() if self._mode is not Mode.ONCE or run.id in self._inherited]
        self._actions.collect(runs, self._control.config)

    def _observe(self) -> Snapshot:
        if self._mode is not Mode.ONCE or not self._planned_at:
            self._planned_at = self._clock()  # Time stands still for one pass, so it tries nothing twice.
        control = self._control
        return observe(
            self._store,
            self._state,
            control.config,
            self._planned_at,
            starting=self._actions.starting,
            halted=control.halted,
            is_stopping=control.is_stopping,
        )

    def _poll_if_due(self) -> None:
        if self._polled_at is not None:
            winding_down = self._mode is Mode.ONCE or (self._mode is Mode.DRAIN and not self._has_work())
            if winding_down or self._time_to_next_poll() > 0:
                return
        self._polled_at = time.monotonic()
        if self._control.config.control:
            self._jobs.start(JobKind.CONTROL, "", self._follow_control_repo)
        else:
            self._actions.poller.poll(replace(self._snapshot, starting=self._actions.starting))

    async def _follow_control_repo(self) -> None:
        """Before the other polls, because it says which repos there are."""
        await self._control.follow_control_repo()
        self._control.refresh()
        self._actions.poller.poll(self._observe())

    def _is_finished(self) -> bool:
        if self._control.draining or (self._control.stop and self._mode is not Mode.STAY):
            waits_for_runs = self._mode is not Mode.ONCE and self._snapshot.here and not self._error
            looks_for_idle_runs = self._snapshot.here and self._jobs.any_of(JobKind.CONTROL, JobKind.PROBE)
            return not (
                waits_for_runs
                or looks_for_idle_runs
                or self._jobs.any_of(JobKind.SETTLE, JobKind.PUBLISH, JobKind.SHOW)
            )
        if self._mode in (Mode.DAEMON, Mode.STAY):
            return False
        if self._error:
            return True
        return not self._jobs.any_of(*JobKind) and (self._mode is Mode.ONCE or not self._has_work())

    def _parked(self) -> set[tuple[str, str | None]]:
        return {(task.name, task.run_id) for task in self._store.tasks.open() if task.state is TaskState.PARKED}

    def _has_work(self) -> bool:
        """On any node: a run there may end with more to do here."""
        snapshot = self._snapshot
        return bool(snapshot.live or snapshot.orphans) or any(
            decision.code in (Code.BACKOFF, Code.STARTING)
            or (decision.code is Code.UNKNOWN and decision.repo not in snapshot.queues and bool(snapshot.job_claims))
            for decision in self._decisions
        )

    def _something_changed(self, locks: list[Path]) -> bool:
        """The news that rings no bell: another node's, an edited file, and a worker that was killed."""
        return self._store.has_news() or self._control.are_outdated() or not all(map(is_held, locks))

    def _time_to_next_poll(self) -> float:
        return (self._polled_at or 0) + self._control.config.poll_interval - time.monotonic()

    def _time_to_next_tick(self) -> float:
        now, poll = self._clock(), self._time_to_next_poll()
        ends = [*(d.until for d in self._decisions), *(hold.until for hold in self._snapshot.holds.values())]
        ends += [run.lease_ends_at for run in self._snapshot.live if not self._control.config.owns(run)]
        waits = [end - now for end in ends if end and end > self._planned_at and self._mode is not Mode.ONCE]
        if self._store.node:
            waits.append(renewal_interval(self._control.config))
        return min([poll if poll > 0 else self._control.config.poll_interval, *waits])

    def _announce(self) -> None:
        self._beat()
        self._store.holds.expire(PUSH_FAILED, self._clock())  # Pushing is free, so every pass tries it.
        adopted = [run for run in self._store.runs.here() if is_held(self._state.run(run.id).lock)]
        for run in adopted:
            if not run.task:
                suite_lines.already_live(run.repo)
        obstacle = self._notifier.obstacle(self._control.config)
        if self._mode is not Mode.ONCE:
            self._announcements.supervising(self._control.config, adopted)
            if obstacle:
                log.warning("no notification can be sent: %s", obstacle, extra={"event": "error"})

    def _beat(self) -> None:
        beat = Heartbeat(
            pid=os.getpid(),
            sources=self._control.sources,
            at=self._clock(),
            monotonic=time.monotonic(),
            interval=self._control.config.poll_interval,
            stays=self._mode is Mode.STAY,
            halted=None if self._control.stop else self._control.halted,
            starting=self._actions.starting,
            error=self._error,
        )
        write_record(self._state.heartbeat, beat, durable=False)

    async def _handle_error(self, error: Exception) -> None:
        """A daemon reports the error and tries again shortly. So does a drain, for a lease, if the database is down."""
        self._error = explain(error) or repr(error)
        is_a_bug = not isinstance(error, FleetError | OSError)
        log.error("%s", self._error, exc_info=error if is_a_bug else None, extra={"event": "error"})
        with suppress(OSError):
            self._beat()
        self._notifier.failing(self._control.config, self._error, self._clock())
        config = self._control.config
        may_pass = isinstance(error, DatabaseDownError) and time.monotonic() - self._ticked_at < config.lease
        waits = self._mode in (Mode.DAEMON, Mode.STAY) or (self._mode is Mode.DRAIN and may_pass)
        if waits and not self._control.draining:
            await anyio.sleep(min(_PAUSE_AFTER_ERROR, renewal_interval(config) if config.database else math.inf))
            self._error = None
            self.wakeup.ring()
