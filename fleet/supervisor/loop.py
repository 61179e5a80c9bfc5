"""The supervisor's loop. It admits work, and each run looks after itself."""

import logging
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from functools import partial

import anyio
from anyio.abc import TaskGroup
from anyio.lowlevel import checkpoint

from fleet.model.errors import DatabaseDownError, FleetError, explain
from fleet.model.folders import RunFolder
from fleet.model.holds import BRANCH_TAKEN, CHANGE_REFUSED, POST_FAILED, PUSH_FAILED
from fleet.model.runs import Run, RunKind
from fleet.model.tasks import TaskState
from fleet.observe.heartbeat import Heartbeat
from fleet.observe.integrity import check_integrity
from fleet.observe.snapshot import observe
from fleet.observe.starts import this_invocation
from fleet.policy.decisions import Code, Waiting
from fleet.policy.issue_status import status_updates
from fleet.policy.plan import plan
from fleet.policy.snapshot import Halt, Snapshot
from fleet.process.files import write_record
from fleet.process.locks import is_held
from fleet.process.stopfile import StopMode
from fleet.process.suiteflag import forward_stop
from fleet.reporting.concerns import Concern, concerns, node_concern
from fleet.reporting.notifications.notifier import Notifier
from fleet.reporting.status import node_problems
from fleet.store.migrate import latest_format
from fleet.store.store import Store
from fleet.supervisor import suite_lines
from fleet.supervisor.actions import Actions
from fleet.supervisor.announcements import Announcements
from fleet.supervisor.cluster.broadcasts import obey_broadcast
from fleet.supervisor.cluster.membership import Membership, renewal_interval
from fleet.supervisor.control_state import ControlState
from fleet.supervisor.isolation import Isolation
from fleet.supervisor.jobs import JobKind, Jobs
from fleet.supervisor.open_files import OpenFiles
from fleet.supervisor.runs.collector import Collector
from fleet.supervisor.runs.restore import record_location
from fleet.supervisor.runs.stopping import request_stop
from fleet.supervisor.schedules import due_schedules, fire_due_schedules
from fleet.supervisor.uptime import UptimeRecorder
from fleet.supervisor.wakeup import Wakeup
from fleet.trackers.connections import Connections

log = logging.getLogger(__name__)

_PAUSE_AFTER_ERROR = 5.0
_REPLACED = "%s was moved, deleted or replaced, so this supervisor exits. Live runs carry on, and the next adopts them."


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
        self, store: Store, control: ControlState, connections: Connections, mode: Mode, group: TaskGroup
    ) -> None:
        self._store = store
        self._control = control
        self._state = control.sources.state
        self._open_files = OpenFiles(self._state.supervisor_lock, *([] if store.node else [self._state.database]))
        self._integrity_fault: Halt | None = None
        """Why the stored state cannot be trusted, if that is so."""
        self._membership = Membership(store, self._state, is_one_pass=mode is Mode.ONCE)
        self._read_controls()
        self._mode = Mode.ONCE if control.stop and mode is not Mode.STAY else mode
        self.wakeup = Wakeup()
        self._jobs = Jobs(group, on_end=self.wakeup.set, on_error=self._handle_error)
        self._isolation = Isolation(store)
        self._collector = Collector(store, self._state, self._jobs, self._isolation)
        self._actions = Actions(store, control, connections, self._jobs, self._isolation)
        self._inherited = {run.id for run in store.runs.here()}
        self._parked_before = self._parked()
        self._plan = plan(Snapshot(replace(control.config, repos={})), now=0.0)
        self._polled_at: float | None = None
        self._schedule_due_since: float | None = None
        self._error: str | None = None
        self._ticked_at = time.monotonic()
        self._announcements = Announcements()
        self._uptime = UptimeRecorder(store, is_one_pass=self._mode is Mode.ONCE)
        self._notifier = Notifier(self._state)

    async def run(self) -> int:
        """Tick until there is a reason to exit, and return the exit code."""
        self._begin()
        try:
            while not self._control.leave_now:
                if replaced := self._open_files.replaced():
                    log.error(_REPLACED, replaced, extra={"event": "error"})
                    return 1
                try:
                    self.tick()
                except Exception as error:
                    await self._handle_error(error)
                if self._is_finished():
                    return self._exit_code()
                workers = list(
                    map(self._actions.starter.launcher.liveness_check, self._awaited(self._plan.snapshot.here))
                )
                await self.wakeup.sleep(self._time_to_next_tick(), unless=partial(self._something_changed, workers))
            return 0
        finally:
            self._membership.leave()

    def tick(self) -> None:
        self._read_controls()
        config = self._control.config
        self._integrity_fault = check_integrity(self._store, self._state, config)
        if not self._integrity_fault:
            self._forward_stop()
            self._collect()
        now = self._plan.now if self._mode is Mode.ONCE and self._plan.now else self._store.now()
        self._start_due_schedules(now)
        self._plan = plan(self._observe(now), now)  # One pass keeps its first `now`, so it tries nothing twice.
        self._announcements.obstacles(self._plan)
        if not self._integrity_fault:
            for action in (*self._plan.actions, *status_updates(self._plan)):
                self._actions.carry_out(action, config)
            self._poll_if_due()
            self._actions.clean_up_if_due(self._plan.snapshot)
        self._uptime.note(self._plan.snapshot, self._store.now())
        self._notifier.review(self._store, config, self._concerns(), self._store.now())
        self._write_heartbeat()
        self._ticked_at = time.monotonic()

    def _read_controls(self) -> None:
        """Take in a new config, a stop and an order to all nodes, and renew this node's leases."""
        self._control.refresh()
        if self._store.node:
            obey_broadcast(self._store, self._state)
            self._control.refresh()
            self._membership.renew(self._control.config, self._problems())

    def _problems(self) -> list[str]:
        return node_problems(self._state, self._control.loaded, self._integrity_fault)

    def _concerns(self) -> Iterator[Concern]:
        yield from (node_concern(self._control.config.node_id, problem) for problem in self._problems())
        yield from concerns(self._plan)

    def _forward_stop(self) -> None:
        if self._control.end_runs or self._control.draining:
            mode = StopMode.IMMEDIATE if self._control.end_runs else StopMode.GRACEFUL
            for run in self._store.runs.here():
                request_stop(self._state.run(run.id), mode)
        self._announcements.forwarding(forward_stop(self._state, time.time()))

    def _collect(self) -> None:
        def on_recorded(run: Run) -> None:
            # At once, so that a run which moved its queue is not taken for one that did not.
            if run.kind is RunKind.SUITE:
                self._actions.poller.read_queue(run.repo, self._control.config)

        self._actions.starter.launcher.reap()
        self._store.correct_future_dates()
        # A pass that collected its own quick runs would free their slots, and never end.
        runs = [run for run in self._store.runs.here() if self._mode is not Mode.ONCE or run.id in self._inherited]
        self._collector.collect(runs, self._control.config, on_recorded)

    def _start_due_schedules(self, now: float) -> None:
        """Start the schedules that are due, but poll first.

        Since the last poll, which from cron may be a day old, a merge may have freed a repo that would be skipped,
        or the control repo may have dropped the schedule.
        """
        control, config = self._control, self._control.config
        # With `--repo` the other repos would miss their turn, so that occurrence is left to a whole pass.
        may_fire = not (self._integrity_fault or control.halt or control.sources.overrides.repos)
        if not (may_fire and due_schedules(self._store, config, now)):
            self._schedule_due_since = None
        elif self._schedule_due_since is None:
            self._schedule_due_since, self._polled_at = time.monotonic(), None
            # The poll may find nothing to read. This job's end then brings the next tick.
            self._jobs.start(JobKind.POLL, "", checkpoint)
        elif (
            not self._jobs.any_of(JobKind.CONTROL, JobKind.PROBE, JobKind.POLL, JobKind.START)  # A start syncs too.
            or time.monotonic() - self._schedule_due_since >= config.poll_interval
        ):
            fire_due_schedules(self._store, config, now)

    def _observe(self, now: float) -> Snapshot:
        control, starting = self._control, self._actions.starting
        halt = self._integrity_fault or control.halt
        return observe(
            self._store, self._state, control.config, now, starting=starting, halt=halt, is_stopping=control.is_stopping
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
            self._actions.poller.poll(replace(self._plan.snapshot, starting=self._actions.starting))

    async def _follow_control_repo(self) -> None:
        """Read the control repo and then poll, because it says which repos there are."""
        await self._control.follow_control_repo()
        self._control.refresh()
        self._actions.poller.poll(self._observe(self._plan.now))

    def _awaited(self, runs: Sequence[Run]) -> list[Run]:
        """Those of the runs whose end this supervisor could record."""
        return [] if self._integrity_fault else [run for run in runs if run.id not in self._collector.stuck]

    def _is_finished(self) -> bool:
        if self._control.draining or (self._control.stop and self._mode is not Mode.STAY):
            here = self._awaited(self._plan.snapshot.here)
            waits_for_runs = self._mode is not Mode.ONCE and here and not self._error
            looks_for_idle_runs = here and self._jobs.any_of(JobKind.CONTROL, JobKind.PROBE)
            return not (
                waits_for_runs
                or looks_for_idle_runs
                or self._jobs.any_of(JobKind.SETTLE, JobKind.PUBLISH, JobKind.POST)
            )
        if self._mode in (Mode.DAEMON, Mode.STAY):
            return False
        if self._error:
            return True
        return not self._jobs.any_of(*JobKind) and (self._mode is Mode.ONCE or not self._has_work())

    def _exit_code(self) -> int:
        if self._error or (self._isolation.failures and self._mode in (Mode.ONCE, Mode.DRAIN)):
            return 1
        return int(self._mode is Mode.DRAIN and bool(self._parked() - self._parked_before))

    def _parked(self) -> set[tuple[str, str | None]]:
        return {(task.id, task.run_id) for task in self._store.tasks.open() if task.state is TaskState.PARKED}

    def _has_work(self) -> bool:
        """Whether work is under way or due on any node. A run elsewhere may end with more to do here."""
        snapshot = self._plan.snapshot
        if any(decision.code is Code.AWAITING_QUIET for decision in self._plan.tasks.values()):
            return True
        return bool(self._awaited([*snapshot.live, *snapshot.orphans])) or any(
            decision.code in (Code.BACKOFF, Code.STARTING, Code.PUBLISHING)
            or (decision.code is Code.UNKNOWN and repo not in snapshot.queues and bool(snapshot.job_claims))
            for repo, decision in self._plan.repos.items()
        )

    def _something_changed(self, workers: Sequence[Callable[[], bool]]) -> bool:
        """Whether something happened that wakes nobody: another node wrote, a file was edited, or a worker died."""
        try:
            is_outdated = self._control.is_outdated() or self._open_files.replaced() is not None
            return self._store.was_notified() or is_outdated or not all(is_alive() for is_alive in workers)
        except OSError:
            return True  # The tick runs into it too, and reports it.

    def _time_to_next_poll(self) -> float:
        return (self._polled_at or 0) + self._control.config.poll_interval - time.monotonic()

    def _time_to_next_tick(self) -> float:
        snapshot, now, poll = self._plan.snapshot, self._store.now(), self._time_to_next_poll()
        ends = [decision.until for decision in self._plan.repos.values() if isinstance(decision, Waiting)]
        # A repo that is running may have room for a task whose wait ends.
        waiting = (decision for decision in self._plan.tasks.values() if isinstance(decision, Waiting))
        ends += [decision.until for decision in waiting if decision.code in (Code.BACKOFF, Code.PROBING)]
        ends += [hold.until for hold in snapshot.holds]
        ends += [run.lease_ends_at for run in snapshot.live if not self._control.config.owns(run)]
        ends += [schedule.next_due(self._plan.now) for schedule in self._control.config.schedules]
        waits = [end - now for end in ends if end and end > self._plan.now and self._mode is not Mode.ONCE]
        if self._store.node:
            waits.append(renewal_interval(self._control.config))
        return min([poll if poll > 0 else self._control.config.poll_interval, *waits])

    def _begin(self) -> None:
        record_location(self._state)  # Before the heartbeat, which is all that an older release left of it.
        self._write_heartbeat()
        # These cost nothing, so every supervisor tries them.
        for cause in (PUSH_FAILED, CHANGE_REFUSED, BRANCH_TAKEN, POST_FAILED):
            self._store.holds.expire(cause, self._store.now())
        adopted = [run for run in self._store.runs.here() if _is_alive(self._state.run(run.id))]
        for run in adopted:
            if run.kind is RunKind.SUITE:
                suite_lines.already_live(run.repo)
        obstacle = self._notifier.obstacle(self._control.config)
        if self._mode is not Mode.ONCE:
            self._announcements.supervising(self._control.config, adopted)
            if obstacle:
                log.warning("no notification can be sent: %s", obstacle, extra={"event": "error"})

    def _write_heartbeat(self) -> None:
        halt = None if self._control.stop else self._control.halt
        beat = Heartbeat(
            pid=os.getpid(),
            sources=self._control.sources,
            at=self._store.now(),
            monotonic=time.monotonic(),
            interval=self._control.config.poll_interval,
            stays=self._mode is Mode.STAY,
            halted=halt.reason if halt else None,
            starting=self._actions.starting,
            error=self._error,
            store_format=latest_format(),
            invocation=this_invocation(),
        )
        write_record(self._state.heartbeat, beat, durable=False)

    async def _handle_error(self, error: Exception) -> None:
        """Report an error of the whole node. A daemon tries again shortly, as does a drain with no database."""
        self._error = explain(error) or repr(error)
        is_a_bug = not isinstance(error, FleetError | OSError)
        log.error("%s", self._error, exc_info=error if is_a_bug else None, extra={"event": "error"})
        if self._open_files.replaced():
            self.wakeup.set()
            return
        with suppress(OSError):
            self._write_heartbeat()
        self._notifier.failing(self._control.config, self._error, self._store.now())
        config = self._control.config
        may_pass = isinstance(error, DatabaseDownError) and time.monotonic() - self._ticked_at < config.lease
        waits = self._mode in (Mode.DAEMON, Mode.STAY) or (self._mode is Mode.DRAIN and may_pass)
        if waits and not self._control.draining:
            await anyio.sleep(min(_PAUSE_AFTER_ERROR, renewal_interval(config) if config.database else math.inf))
            self._error = None
            self.wakeup.set()


def _is_alive(folder: RunFolder) -> bool:
    with suppress(OSError):  # Collecting the run will say what is wrong with it.
        return is_held(folder.lock)
    return False
