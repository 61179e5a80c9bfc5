"""Carrying out what the planner decided. Slow work becomes a background job, and no action's failure stops another."""

import logging
from collections.abc import Awaitable, Callable
from functools import partial

import anyio
from anyio.to_thread import run_sync

from fleet.model.config import Config
from fleet.model.holds import Scope
from fleet.model.tasks import Task
from fleet.policy import transitions
from fleet.policy.decisions import (
    Abort,
    Action,
    Dismiss,
    EndReview,
    EndSplit,
    FileSubtasks,
    Park,
    PostStatus,
    Publish,
    Reclaim,
    Reply,
    Start,
    WindDown,
    job_name,
)
from fleet.policy.snapshot import Snapshot
from fleet.process.stopfile import StopMode
from fleet.store.store import Store
from fleet.supervisor.control_state import ControlState
from fleet.supervisor.conversation.listener import Listener
from fleet.supervisor.delivery.issue_status import post_status
from fleet.supervisor.delivery.publish import Publisher
from fleet.supervisor.delivery.reply import post_reply
from fleet.supervisor.delivery.subtasks import file_subtasks
from fleet.supervisor.intake.polling import Poller
from fleet.supervisor.intake.probing import Prober
from fleet.supervisor.isolation import Isolation
from fleet.supervisor.jobs import JobKind, Jobs
from fleet.supervisor.runs.collect import reclaim
from fleet.supervisor.runs.consequences import count_interruption
from fleet.supervisor.runs.garbage import GarbageCollector, gc_is_due
from fleet.supervisor.runs.starting import Starter
from fleet.supervisor.runs.stopping import dismiss, request_stop
from fleet.trackers.connections import Connections
from fleet.workspace.sync import AT_ONCE

log = logging.getLogger(__name__)


class Actions:
    def __init__(
        self, store: Store, control: ControlState, connections: Connections, jobs: Jobs, isolation: Isolation
    ) -> None:
        self._store = store
        self._state = control.sources.state
        self._connections = connections
        self._jobs = jobs
        self._isolation = isolation
        self._remotes = anyio.Semaphore(AT_ONCE)
        prober = Prober(store, connections, store.now)
        listener = Listener(store, self._state, connections)
        self.poller = Poller(store, control.config, prober, listener, jobs, isolation, self._remotes)
        self.starter = Starter(store, control, connections, prober)
        self._publisher = Publisher(store, self._state, connections)
        self.starting: dict[str, str] = {}
        """The repos that are being synced for a launch, with their profiles."""

    def carry_out(self, action: Action, config: Config) -> None:
        try:
            self._dispatch(action, config)
        except Exception as error:
            self._isolation.hold(*_subject(action), action.code, config, error)

    def clean_up_if_due(self, snapshot: Snapshot) -> None:
        async def clean_up() -> None:
            self._store.retention.forget(self._store.now() - snapshot.config.keep_history)
            collector = GarbageCollector(self._store, self._state, snapshot.config)
            self._store.runs.mark_discarded(*await run_sync(collector.sweep))

        if not snapshot.is_stopping and gc_is_due(self._state, is_urgent=bool(snapshot.low_disk)):
            self._jobs.start(JobKind.CLEAN, "", clean_up)

    def _dispatch(self, action: Action, config: Config) -> None:
        def in_background(kind: JobKind, name: str, doing: str, work: Callable[[], Awaitable[object]]) -> bool:
            return self._jobs.start(
                kind, name, partial(self._isolation.attempt, *_subject(action), doing, config, work)
            )

        def post(task: Task, name: str, doing: str, work: Callable[[], Awaitable[object]]) -> None:
            claimed = partial(self._on_one_node, job_name(type(action), task.name), config, work)
            in_background(JobKind.POST, name, doing, claimed)

        context = self._store, self._state, self._connections
        match action:
            case Start() if action.task and self.poller.is_unread(config.repos[action.repo]):
                pass
            case Start():
                if in_background(JobKind.START, action.repo, "starting a run", partial(self._start, action, config)):
                    self.starting[action.repo] = action.profile.name
            case Publish(task=task):
                in_background(JobKind.PUBLISH, task.id, "publishing", partial(self._publish, task, config))
            case PostStatus(task=task):
                post(task, task.id, "posting its status", partial(post_status, *context, action, config))
            case Reply(task=task):
                post(task, f"{task.id} reply", "replying", partial(post_reply, *context, task, config))
            case FileSubtasks(task=task):
                post(task, f"{task.id} subtasks", "filing subtasks", partial(self._file, task, config))
            case EndSplit(task=task):
                in_background(JobKind.SETTLE, task.id, "ending it", partial(self._end_split, action))
            case Park():
                self._park(action, config)
            case EndReview(task=task):
                in_background(JobKind.SETTLE, task.id, "ending its review", partial(self._end_review, action))
            case Abort():
                self._abort(action, config)
            case WindDown(run=run):
                request_stop(self._state.run(run.id), StopMode.GRACEFUL)
            case Dismiss(run=run):
                dismiss(self._state.run(run.id))
            case Reclaim(run=run):
                in_background(JobKind.SETTLE, run.id, "reclaiming a run", partial(self._reclaim, action))

    async def _on_one_node(self, job: str, config: Config, work: Callable[[], Awaitable[object]]) -> None:
        """Do the work, unless another node has claimed the same job."""
        with self._store.job_claims.doing(job, _claim_duration(config)) as is_ours:
            if is_ours:
                await work()

    async def _start(self, action: Start, config: Config) -> None:
        try:
            await self._on_one_node(job_name(Start, action.repo), config, partial(self.starter.start, config, action))
        finally:
            del self.starting[action.repo]

    async def _file(self, task: Task, config: Config) -> None:
        await file_subtasks(self._store, self._connections, task, config)
        self.poller.read_queue(task.repo, config)  # A drain would otherwise end before it saw them.

    async def _end_split(self, action: EndSplit) -> None:
        self._store.tasks.advance(action.task, transitions.split_ended(action.task, action.reason))

    async def _reclaim(self, action: Reclaim) -> None:
        reclaim(self._store, action.run, action.reason, self._store.now())

    async def _end_review(self, action: EndReview) -> None:
        self._store.tasks.advance(action.task, transitions.review_ended(action.task, action.reason))

    async def _publish(self, task: Task, config: Config) -> None:
        async with self._remotes:
            await self._publisher.publish(task, config)

    def _abort(self, action: Abort, config: Config) -> None:
        folder = self._state.run(action.run.id)
        if not folder.stop.exists():
            request_stop(folder)
            if action.task and (repo := config.repos.get(action.task.repo)):
                how = "its issue was closed, unlabelled or paused"
                count_interruption(self._store, action.task, how, repo.max_attempts, self._store.now())

    def _park(self, action: Park, config: Config) -> None:
        task, reason = action.task, action.reason
        if run := next((run for run in reversed(self._store.runs.of_task(task)) if run.rescue_ref), None):
            where = f", on node {run.node}" if config.database else ""
            reason += f" `autospec-fleet diff {task.name}` shows its work{where}."
        if self._store.tasks.advance(task, transitions.parked(task, action.cause, reason)):
            log.warning("%s: %s", task.name, reason, extra={"event": "parked", "task": task.name})


def _subject(action: Action) -> tuple[Scope, str]:
    """What to hold if the action fails."""
    if action.task:
        return Scope.ISSUE if isinstance(action, PostStatus) else Scope.TASK, action.task.name
    return Scope.REPO, action.repo


def _claim_duration(config: Config) -> float:
    """How long a claim on a job lasts. After that another node may repeat the job, in case ours has died."""
    return min(config.lease, 2 * config.git_timeout)
