"""Keeping the store's picture of each forge current: glance at many repos, and read only those that changed."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fleet.model.config import Config
from fleet.model.errors import FleetError
from fleet.model.fit import misfit
from fleet.model.holds import fingerprint
from fleet.model.queues import Queue
from fleet.model.settings import Repo, WorkerKind
from fleet.model.tasks import BRANCH_PREFIX, Gate, Task, TaskState
from fleet.model.units import HOUR
from fleet.process.clock import Clock
from fleet.routing.effort import most_thinking
from fleet.store.store import Store
from fleet.supervisor.intake.issues import Intake, by_labels
from fleet.supervisor.intake.routers import RouterCache
from fleet.trackers.connections import Connections
from fleet.trackers.protocols import (
    CodeHost,
    IssueSource,
    Pull,
    PullState,
    QueueVersion,
    RemoteIssueSource,
    TrackerError,
    TrackerFault,
)
from fleet.trackers.pulls import follow, has_ended_since_retry, task_with
from fleet.trackers.showing import CLAIM_LABEL

log = logging.getLogger(__name__)

IDLE_POLLS = 5
"""An idle repo of a large fleet is glanced at once in so many polls."""

WAITING_POLLS = 15
"""A repo that waits for an issue outside its queue is read once in so many polls, changed or not."""

SMALL_FLEET = 250
"""Up to so many repos on one server are all glanced at in every poll."""


class Watcher:
    def __init__(self, store: Store, forges: Connections, clock: Clock) -> None:
        self._store = store
        self._forges = forges
        self._clock = clock
        self._began = clock()
        self.routers = RouterCache(store, clock)

    async def poll(self, config: Config, repos: Sequence[Repo], *, refresh: bool = False) -> None:
        """`repos` share one server. It only reads, and what it cannot read becomes unknown, with the reason."""
        last, now = self._store.queues.all(), self._clock()
        due = repos if refresh else _due(repos, last, now)
        try:
            async with self._forges.server(config, repos[0]) as (forge, _):
                glances = await forge.queue_versions({repo.name: _labels(repo) for repo in due})
        except TrackerError as error:
            glances = dict.fromkeys((repo.name for repo in due), error)

        unchanged = []
        for repo in due:
            glance, before = glances[repo.name], last.get(repo.name)
            if isinstance(glance, TrackerError):
                self.fail(repo, glance)
            elif before and not refresh and self._is_current(before, _version(glance, repo, config), glance, config):
                unchanged.append(replace(before, observed_at=now))
            else:
                try:
                    async with self._forges.visit(config, repo) as (forge, host):
                        await self._read(forge, host, config, repo, glance, before, refresh=refresh)
                except TrackerError as error:
                    self.fail(repo, error)
                except FleetError:
                    raise
                except Exception as error:  # Anyone can write an issue, and none may stop the other repos.
                    log.exception("%s: its queue could not be read.", repo.name, extra={"event": "error"})
                    self.fail(repo, TrackerError(TrackerFault.REFUSED, f"a bug ({type(error).__name__}); see the log."))
        with self._store.transaction():
            for queue in unchanged:
                self._store.queues.save(queue)

    def fail(self, repo: Repo, error: TrackerError) -> None:
        if error.fault is TrackerFault.NO_LOGIN:
            self._forges.forget_login(repo)
        words = f"on node {self._store.node}, {error}" if self._store.node else str(error)
        self._store.queues.save(Queue(repo.name, self._clock(), error=words, trouble=error.fault.value))

    def _is_current(self, before: Queue, version: str, glance: QueueVersion, config: Config) -> bool:
        """A glance misses a dependency that closes, and may miss an edit, so some reads are made regardless."""
        age = self._clock() - before.read_at
        if before.waiting and (before.read_at < self._began or age >= WAITING_POLLS * config.poll_interval):
            return False
        return before.version == version and (glance.is_empty or 0 <= age < HOUR)

    async def _read(
        self,
        forge: RemoteIssueSource,
        host: CodeHost,
        config: Config,
        repo: Repo,
        glance: QueueVersion,
        before: Queue | None,
        *,
        refresh: bool,
    ) -> None:
        now, version = self._clock(), _version(glance, repo, config)
        issues = await forge.queued_issues(repo.name, _labels(repo)) if glance.may_have_issues else []
        pulls = await host.open_pulls(repo.name) if glance.may_have_pulls else []
        intake = Intake(forge, repo, self.routers, config.routing, issues)
        if repo.worker is WorkerKind.AUTOSPEC_RUN:
            tasks = await intake.all({}, refresh=True)
        elif pulls is None:
            message = f"{repo.name} is a mirror or has pull requests turned off, so no work could be handed in."
            raise TrackerError(TrackerFault.NO_PULLS, message)
        elif self._store.tasks.archive_previous_tracker(repo.name, repo.tracker):
            # An author who is given access changes nothing in the issue, so each hour's first read asks again.
            # So does the first with a new config.
            refresh = refresh or (before is not None and before.read_at // HOUR != now // HOUR)
            refresh = refresh or (before is not None and before.version.split()[-1:] != version.split()[-1:])
            tasks = await self._update_tasks(forge, host, repo, intake, pulls, refresh=refresh)
            pulls = [pull for pull in pulls if (pull.branch or "").startswith(BRANCH_PREFIX)]
        else:
            return
        is_changed = before is not None and before.version not in ("", version)
        changed_at = now if is_changed else before.changed_at if before else 0.0
        queue = _queue_of(tasks, repo, config, now)
        self._store.queues.save(
            replace(
                queue,
                waiting=intake.waiting_on_the_unlisted(),
                open_prs=len(pulls or ()),
                version=version,
                changed_at=changed_at,
            )
        )

    async def _update_tasks(
        self, forge: IssueSource, host: CodeHost, repo: Repo, intake: Intake, pulls: list[Pull], *, refresh: bool
    ) -> list[Task]:
        known = {task.number: task for task in self._store.tasks.of(repo.name)}
        tasks = await intake.all(known, refresh=refresh)
        for number in known.keys() - {task.number for task in tasks}:
            task = known[number]
            if task.state is TaskState.RUNNING:  # Pages shift while they are read, and this would end a run.
                tasks.append(by_labels(task, await forge.issue(repo.name, str(number)), repo))
            else:
                tasks.append(replace(task, gate=Gate.WITHDRAWN, gate_reason="the issue was closed or unlabelled."))
        # Before the gates are saved: if it fails, the next read must find the same change again.
        open_pulls = {pull.number for pull in pulls}
        for task in tasks:
            if task.pull:
                await self._follow_pull(host, task, known[task.number], is_listed=task.pull in open_pulls)
        with self._store.transaction():
            for task in tasks:
                if task != known.get(task.number):
                    self._store.tasks.note(task, self._clock())
        return tasks

    async def _follow_pull(self, host: CodeHost, task: Task, before: Task, *, is_listed: bool) -> None:
        was_closed = task.state is TaskState.PUBLISHED and not is_listed
        was_reopened = task.state is TaskState.PARKED and is_listed and task.pull != task.past_pull
        # After a `retry`, a `cancel` or a reopening that no poll saw, only the issue's closing tells of a merge.
        is_idle = task.state in (TaskState.READY, TaskState.PARKED, TaskState.CANCELLED)
        may_be_merged = is_idle and task.gate is Gate.WITHDRAWN and before.gate is not Gate.WITHDRAWN
        if not (was_closed or was_reopened or may_be_merged):
            return
        pull = await host.find_pull(task.repo, task.branch, issue=str(task.number))
        if pull and (
            was_reopened or pull.state is PullState.MERGED or (was_closed and has_ended_since_retry(task, pull))
        ):
            followed = task_with(task, pull)
            if follow(self._store, task, followed):
                log.info("%s: %s", task.name, followed.reason, extra={"event": followed.state, "task": task.name})


def _labels(repo: Repo) -> tuple[str, str]:
    return repo.label, CLAIM_LABEL


def _version(glance: QueueVersion, repo: Repo, config: Config) -> str:
    """With the config that the reading depends on, less what differs from node to node."""
    profile = config.profiles.get(repo.profile or "")
    settings = (replace(repo, checkout=Path(), max_memory=None), profile and (profile.ctx, profile.reasoning))
    return f"{glance.version} {fingerprint((*settings, config.routing))}"


def _due(repos: Sequence[Repo], last: dict[str, Queue], now: float) -> Sequence[Repo]:
    """Every active repo, and the idle ones in turn."""
    if len(repos) <= SMALL_FLEET:
        return repos
    idle = sorted(
        (last[repo.name] for repo in repos if _is_idle(last.get(repo.name), now)), key=lambda q: q.observed_at
    )
    resting = {queue.repo for queue in idle[math.ceil(len(idle) / IDLE_POLLS) :]}
    return [repo for repo in repos if repo.name not in resting]


def _is_idle(queue: Queue | None, now: float) -> bool:
    if queue is None or queue.error:
        return False
    return not (queue.ready or queue.blocked or queue.claimed) and now - queue.changed_at > HOUR


def _queue_of(tasks: list[Task], repo: Repo, config: Config, now: float) -> Queue:
    profile = config.profiles.get(repo.profile or "")
    gates = Counter(task.gate for task in tasks)
    ready = [task for task in tasks if not task.gate and not (profile and misfit(profile, task.labels))]
    claimed = [task.number for task in tasks if task.gate is Gate.CLAIMED]
    return Queue(
        repo.name,
        now,
        ready=len(ready),
        blocked=len(tasks) - len(ready) - len(claimed) - gates[Gate.WITHDRAWN],
        claimed=len(claimed),
        batch=min(len(ready), 1),
        signature=fingerprint(sorted((*(task.number for task in ready), *claimed))),
        read_at=now,
        thinking=most_thinking(task.route for task in ready),
    )
