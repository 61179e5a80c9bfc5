"""Finding out what has changed elsewhere: in the queues, and on the remotes that a task waits for."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial

import anyio

from fleet.model.config import Config
from fleet.model.holds import Scope, fingerprint
from fleet.model.settings import Repo
from fleet.model.sync import SyncState
from fleet.model.tasks import Gate, Task, TaskState
from fleet.policy.snapshot import Snapshot
from fleet.store.store import Store
from fleet.supervisor.conversation.listener import Listener
from fleet.supervisor.intake.after_sync import apply_sync, hold_repo
from fleet.supervisor.intake.former_source import dropped
from fleet.supervisor.intake.probing import Prober
from fleet.supervisor.isolation import Isolation
from fleet.supervisor.jobs import JobKind, Jobs
from fleet.trackers.connections import by_server, poll_group
from fleet.trackers.remotes import remote_of
from fleet.workspace.sync import synced

_POLLS_CLAIMED = 1.2
"""A little more than one, so that a node keeps the job, and its caches, for as long as it ticks."""


class Poller:
    def __init__(
        self,
        store: Store,
        config: Config,
        prober: Prober,
        listener: Listener,
        jobs: Jobs,
        isolation: Isolation,
        remotes: anyio.Semaphore,
    ) -> None:
        self._store = store
        self._prober = prober
        self._listener = listener
        self._jobs = jobs
        self._remotes = remotes
        self._isolation = isolation
        self._unread = {poll_group(repo) for repo in config.watched() if repo.polled_at}
        self._failed: set[tuple[str, str]] = set()
        """Each kind of job and repo for which this node's last try failed. The fault may be its login or network."""

    def is_unread(self, repo: Repo) -> bool:
        """Whether we know its queue only from an earlier supervisor, and so must choose no task from it."""
        return bool(self._unread) and poll_group(repo) in self._unread

    def poll(self, snapshot: Snapshot) -> None:
        self._read_queues(snapshot)
        if snapshot.is_stopping:
            self._unread.clear()
            return
        self._drop_unpolled(snapshot)
        for task in snapshot.tasks:  # A new rule or correction may have settled the doubt.
            if task.gate is Gate.ASKED and not task.has_issue:
                self._start(
                    Scope.TASK, task.name, "routing it", snapshot.config, partial(self._reroute, task, snapshot.config)
                )
        for repo in self._awaited_remotes(snapshot):
            self._start(
                Scope.REPO, repo.name, "syncing it", snapshot.config, partial(self._sync, repo, snapshot.config)
            )

    def read_queue(self, name: str, config: Config) -> None:
        """Read one repo's queue now, without waiting for the next poll."""
        if repos := [repo for repo in config.watched() if repo.name == name]:
            self._jobs.start(JobKind.PROBE, name, partial(self._read, name, repos, config))

    def _drop_unpolled(self, snapshot: Snapshot) -> None:
        """Withdraw the issues of a plain git repo that has lost `issues`. No read of its queue is left to do that."""
        for task in snapshot.tasks:
            repo = snapshot.config.repos.get(task.repo) if task.issue_id else None
            if repo and not repo.has_server and (ended := dropped(task)) and ended != task:
                self._store.tasks.save_issue(ended, self._store.now())

    def _start(self, scope: Scope, name: str, doing: str, config: Config, work: Callable[[], Awaitable[None]]) -> None:
        self._jobs.start(JobKind.POLL, name, partial(self._isolation.attempt, scope, name, doing, config, work))

    def _read_queues(self, snapshot: Snapshot) -> None:
        config, live = snapshot.config, {run.repo for run in snapshot.live}
        busy = live | {task.repo for task in snapshot.tasks if task.state is TaskState.PUBLISHED}
        watched = [
            repo
            for repo in config.watched(busy)
            if config.is_for_us(repo) and (repo.name in live or not snapshot.is_stopping)
        ]
        ours = by_server(self._claim("poll", watched, config))
        # Another node keeps the rest up to date. Their job reads nothing, but its end brings the next tick.
        for server in {*ours, *self._unread}:
            self._jobs.start(JobKind.PROBE, server, partial(self._read, server, ours.get(server, []), config))

    def _awaited_remotes(self, snapshot: Snapshot) -> Iterator[Repo]:
        """The repos in which we wait for a branch to be merged or a base to be fixed."""
        config, holds = snapshot.config, [hold for hold in snapshot.holds if hold.base]
        published = (task for task in snapshot.tasks if task.state is TaskState.PUBLISHED)
        waiting = {task.repo for task in published if task.pull is None} | {h.repo for h in holds}
        # A parallel repo may have a run all night, and its held tasks should not wait for the last.
        parallel = {repo.name for repo in config.repos.values() if repo.is_parallel}
        waiting -= ({run.repo for run in snapshot.live} - parallel) | snapshot.starting.keys()
        repos = [repo for repo in map(config.repos.get, waiting) if repo and repo.enabled and config.is_for_us(repo)]
        held_here = {hold.repo for hold in holds if hold.scope is Scope.REPO}  # No other node can lift those.
        yield from (repo for repo in repos if repo.name in held_here)
        yield from self._claim("sync", [repo for repo in repos if repo.name not in held_here], config)

    def _claim(self, what: str, repos: list[Repo], config: Config) -> Iterator[Repo]:
        """Claim the job for these repos, and yield those that no other node is polling.

        A job that failed here is tried again without a claim. Waiting for a timeout takes up most of an interval, so
        a node that can do the job would otherwise seldom find it free.
        """
        claims = self._store.job_claims
        for name, group in _groups(what, repos).items():
            if self._has_failed(what, group):
                is_ours = name not in claims.of_others()
                claims.give_up(name)
            else:
                is_ours = claims.claim(name, _POLLS_CLAIMED * config.poll_interval)
            if is_ours:
                yield from group

    def _has_failed(self, what: str, repos: list[Repo]) -> bool:
        return all((what, repo.name) in self._failed for repo in repos)

    def _note_try(self, what: str, repo: Repo, *, has_failed: bool) -> None:
        if has_failed and self._store.node:
            self._failed.add((what, repo.name))
        else:
            self._failed.discard((what, repo.name))

    async def _read(self, server: str, repos: list[Repo], config: Config) -> None:
        await self._prober.read(config, repos)
        if repos and self._store.node:
            self._hand_on_if_unreadable(repos)  # At once, since reading the comments would only time out too.
        await self._listener.poll(config, repos)
        self._unread.discard(server)
        if repos and self._store.node:
            self._store.notify_nodes()
        await self._prober.requeue_stale_claims(config, repos)

    def _hand_on_if_unreadable(self, repos: list[Repo]) -> None:
        """Let another node poll the repos that this one cannot read."""
        queues = self._store.queues.all()
        for repo in repos:
            self._note_try("poll", repo, has_failed=repo.name in queues and bool(queues[repo.name].error))
        for name, group in _groups("poll", repos).items():
            if self._has_failed("poll", group):
                self._store.job_claims.give_up(name)

    async def _reroute(self, task: Task, config: Config) -> None:
        self._prober.watcher.routers.route_local(replace(task, gate=None, gate_reason=None), config.routing)

    async def _sync(self, repo: Repo, config: Config) -> None:
        async with self._remotes:
            published = self._store.tasks.published_without_pull(repo.name)
            async with synced(repo, remote_of(config, repo)) as (result, _):
                self._note_try("sync", repo, has_failed=not result.base and result.state is not SyncState.BUSY)
                if result.base:
                    await apply_sync(self._store, repo, result, published)
                elif result.state is not SyncState.BUSY:
                    hold_repo(self._store, config, repo, result, self._store.now())


def _groups(what: str, repos: list[Repo]) -> dict[str, list[Repo]]:
    """The repos, grouped by the name of their job. Every node that may poll a repo puts it in the same group."""
    groups = defaultdict(list)
    for repo in repos:
        groups[poll_group(repo), repo.nodes, repo.profile].append(repo)
    return {f"{what} {fingerprint(sorted(repo.name for repo in group))}": group for group in groups.values()}
