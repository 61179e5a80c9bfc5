"""Carrying out what the planner decided, and collecting what comes of it."""

import logging
import shlex
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import anyio
from anyio.to_thread import run_sync

from fleet.model.config import Config
from fleet.model.folders import RunFolder
from fleet.model.runs import Result, Run
from fleet.model.settings import Profile
from fleet.model.tasks import Task, TaskState
from fleet.observe.runs import Liveness, inspect_run
from fleet.policy.decisions import Code, Decision, Snapshot, job_name
from fleet.process.clock import Clock
from fleet.process.stopfile import StopMode
from fleet.store.store import Store
from fleet.supervisor.control_state import ControlState
from fleet.supervisor.delivery.issue_status import StatusPoster
from fleet.supervisor.delivery.publish import Publisher
from fleet.supervisor.intake.polling import Poller
from fleet.supervisor.intake.probing import Prober
from fleet.supervisor.jobs import JobKind, Jobs
from fleet.supervisor.runs.collect import reclaim, record
from fleet.supervisor.runs.consequences import count_interruption
from fleet.supervisor.runs.garbage import GarbageCollector, gc_is_due
from fleet.supervisor.runs.starting import Starter
from fleet.supervisor.runs.stopping import dismiss, ignores_stop, request_stop, settle
from fleet.trackers.connections import Connections
from fleet.workspace.sync import AT_ONCE

log = logging.getLogger(__name__)


class Actions:
    def __init__(self, store: Store, control: ControlState, forges: Connections, jobs: Jobs, clock: Clock) -> None:
        self._store = store
        self._state = control.sources.state
        self._jobs = jobs
        self._clock = clock
        self._remotes = anyio.Semaphore(AT_ONCE)
        prober = Prober(store, forges, clock)
        self.poller = Poller(store, control.config, prober, jobs, self._remotes, clock)
        self._starter = Starter(store, control, forges, prober, clock)
        self._publisher = Publisher(store, self._state, forges, clock)
        self._status_poster = StatusPoster(store, self._state, forges, clock)
        self.starting: dict[str, str] = {}

    def collect(self, runs: Iterable[Run], config: Config) -> None:
        self._starter.launcher.reap()
        for run in runs:
            folder = self._state.run(run.id)
            found = inspect_run(folder)
            if isinstance(found, Result):
                record(self._store, run, folder, found, self._clock())
                if not run.task:  # At once, so that a run which moved its queue is not taken for one that did not.
                    self.poller.read_queue(run.repo, config)
            elif found is Liveness.LOST or ignores_stop(folder):
                self._jobs.start(JobKind.SETTLE, run.id, partial(run_sync, settle, run, folder))

    def carry_out(self, decision: Decision, config: Config) -> None:
        match decision:
            case Decision(code=Code.START, task=Task()) if self.poller.is_unread(config.repos[decision.repo]):
                pass
            case Decision(code=Code.START, profile=Profile() as profile):
                start = partial(self._start, config, decision)
                if self._jobs.start(JobKind.START, decision.repo, start):
                    self.starting[decision.repo] = profile.name
            case Decision(code=Code.PUBLISH, task=Task() as task):
                self._jobs.start(JobKind.PUBLISH, task.name, partial(self._publish, task, config))
            case Decision(code=Code.PARK, task=Task() as task):
                self._park(task, decision.reason, config)
            case Decision(code=Code.DISMISS, run_id=str() as run_id):
                dismiss(self._state.run(run_id))
            case Decision(code=Code.WIND_DOWN, run_id=str() as run_id):
                request_stop(self._state.run(run_id), StopMode.GRACEFUL)
            case Decision(code=Code.ABORT, task=Task() as task, run_id=str() as run_id):
                self._abort(task, self._state.run(run_id), config)
            case Decision(code=Code.ABORT, run_id=str() as run_id):
                request_stop(self._state.run(run_id))
            case Decision(code=Code.RECLAIM, run_id=str() as run_id):
                self._jobs.start(JobKind.SETTLE, run_id, partial(self._reclaim, run_id, decision.reason))
            case Decision(code=Code.SHOW, task=Task() as task) if self._status_poster.is_due(task):
                self._jobs.start(JobKind.SHOW, task.name, partial(self._show, task, config))

    def clean_up_if_due(self, snapshot: Snapshot) -> None:
        async def clean_up() -> None:
            self._store.retention.forget(self._clock() - config.keep_history)
            await run_sync(GarbageCollector(self._store, self._state, config).sweep)

        config = snapshot.config
        if not snapshot.is_stopping and gc_is_due(self._state, is_urgent=bool(snapshot.low_disk)):
            self._jobs.start(JobKind.CLEAN, "", clean_up)

    async def _start(self, config: Config, decision: Decision) -> None:
        try:
            with self._store.job_claims.doing(job_name(Code.START, decision.repo), _claim_duration(config)) as is_ours:
                if is_ours:
                    await self._starter.start(config, decision)
        finally:
            del self.starting[decision.repo]

    async def _show(self, task: Task, config: Config) -> None:
        with self._store.job_claims.doing(job_name(Code.SHOW, task.name), _claim_duration(config)) as is_ours:
            if is_ours:
                await self._status_poster.show(task, config)

    async def _reclaim(self, run_id: str, why: str) -> None:
        reclaim(self._store, run_id, why, self._clock())

    async def _publish(self, task: Task, config: Config) -> None:
        async with self._remotes:
            await self._publisher.publish(task, config)

    def _abort(self, task: Task, folder: RunFolder, config: Config) -> None:
        if not folder.stop.exists():
            request_stop(folder)
            if repo := config.repos.get(task.repo):
                how = "its issue was closed, unlabelled or paused"
                count_interruption(self._store, task, how, repo.max_attempts, self._clock())

    def _park(self, task: Task, reason: str, config: Config) -> None:
        history = reversed(self._store.runs.history(task.repo, task.number))
        if run := next((run for run in history if run.rescue_ref), None):
            checkout = shlex.quote(str(config.repos[task.repo].checkout)) if config.owns(run) else "CHECKOUT"
            where = f", on node {run.node}" if config.database else ""
            reason += f" `git -C {checkout} diff HEAD...{run.rescue_ref}` shows its work{where}."
        if self._store.tasks.advance(task, replace(task, state=TaskState.PARKED, reason=reason)):
            log.warning("%s: %s", task.name, reason, extra={"event": "parked", "task": task.name})


def _claim_duration(config: Config) -> float:
    """After this another node may repeat it, in case ours has died."""
    return min(config.lease, 2 * config.git_timeout)
