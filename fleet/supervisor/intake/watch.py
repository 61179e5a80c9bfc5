"""Keeping the store's picture of each forge current: ask for many repos' versions, and read only those that changed."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from fleet.model.config import Config
from fleet.model.errors import explain
from fleet.model.fit import misfit
from fleet.model.holds import fingerprint
from fleet.model.queues import Queue, queue_signature
from fleet.model.settings import Repo, WorkerKind
from fleet.model.tasks import Gate, Task, TaskState, is_issue_key
from fleet.model.units import HOUR
from fleet.policy import transitions
from fleet.process.clock import Clock
from fleet.routing.effort import most_thinking
from fleet.store.store import Store
from fleet.supervisor.intake.former_source import follow_former_issue
from fleet.supervisor.intake.issues import Intake, with_gate
from fleet.supervisor.intake.other_work import OtherWork
from fleet.supervisor.intake.pulls import PullWatcher
from fleet.supervisor.intake.routers import RouterCache
from fleet.supervisor.intake.subtasks import end_finished_parents
from fleet.supervisor.intake.versions import as_tracker_error, queue_labels, queue_versions
from fleet.trackers.connections import Connections
from fleet.trackers.protocols import (
    CodeHost,
    Issue,
    IssueSource,
    Pull,
    PullState,
    QueueVersion,
    RemoteIssueSource,
    TrackerError,
    TrackerFault,
)

log = logging.getLogger(__name__)

IDLE_POLLS = 5
"""An idle repo of a large fleet is checked once in so many polls."""

WAITING_POLLS = 15
"""A repo that waits for an issue outside its queue is read once in so many polls, changed or not."""

SMALL_FLEET = 250
"""Up to so many repos on one server are all checked in every poll."""


class QueueWatcher:
    def __init__(self, store: Store, connections: Connections, clock: Clock) -> None:
        self._store = store
        self._connections = connections
        self._clock = clock
        self._began = clock()
        self._before_limit: dict[str, Queue] = {}
        """Each queue as it was last stored, other than by a rate limit."""
        self._pulls = PullWatcher(store, connections, clock)
        self.routers = RouterCache(store, clock)

    async def poll(self, config: Config, repos: Sequence[Repo], *, refresh: bool = False) -> None:
        """Update the queues of repos on one server. One that cannot be read becomes unknown, with the reason."""
        last, now = self._store.queues.all(), self._clock()
        due = repos if refresh else _due(repos, last, now)
        versions = await queue_versions(self._store, self._connections, config, due, last)
        unchanged = []
        for repo in due:
            version, before = versions[repo.name], self._last_reading(repo, last.get(repo.name))
            if isinstance(version, TrackerError):
                self.fail(repo, version)
            elif before and not refresh and self._is_current(before, version, repo, config):
                unchanged.append(replace(before, observed_at=now))
            else:
                try:
                    async with (
                        self._connections.turn(repo),
                        self._connections.issues(config, repo) as source,
                        self._connections.code_host(config, repo) as host,
                    ):
                        await self._read(source, host, config, repo, version, before, refresh=refresh)
                except Exception as error:  # Anyone can write an issue, and none may stop the other repos.
                    self.fail(repo, as_tracker_error(error))
        with self._store.transaction():
            for queue in unchanged:
                self._store.queues.save(queue)
        unreadable = {name for name, version in versions.items() if isinstance(version, TrackerError)}
        # A refresh is what commands such as `status` ask for, and they must not write to a forge.
        await self._pulls.poll(config, [repo for repo in repos if repo.name not in unreadable], dry_run=refresh)

    def fail(self, repo: Repo, error: TrackerError) -> None:
        if error.fault is TrackerFault.NO_LOGIN:
            self._connections.forget_login(repo)
        words = f"on node {self._store.node}, {error}" if self._store.node else str(error)
        self._store.queues.save(Queue(repo.name, self._clock(), error=words, trouble=error.fault.value))

    def _last_reading(self, repo: Repo, stored: Queue | None) -> Queue | None:
        """The stored queue or, if a rate limit replaced it, the one before.

        Otherwise each limit would have every queue read again, and a read larger than the limit would never end.
        """
        if stored and stored.trouble == TrackerFault.RATE_LIMITED:
            return self._before_limit.get(repo.name, stored)
        if stored:
            self._before_limit[repo.name] = stored
        return stored

    def _is_current(self, before: Queue, found: QueueVersion, repo: Repo, config: Config) -> bool:
        """Whether the last read still holds. A version can miss a change, so some reads are made anyway."""
        age = self._clock() - before.read_at
        if before.waiting and (before.read_at < self._began or age >= WAITING_POLLS * config.poll_interval):
            return False
        return before.version == _version(found, repo, config) and (found.is_empty or 0 <= age < HOUR)

    async def _read(
        self,
        source: RemoteIssueSource,
        host: CodeHost,
        config: Config,
        repo: Repo,
        found: QueueVersion,
        before: Queue | None,
        *,
        refresh: bool,
    ) -> None:
        now, version = self._clock(), _version(found, repo, config)
        self._store.repo_urls.record([repo])
        issues = await source.queued_issues(repo.name, queue_labels(repo)) if found.may_have_issues else []
        pulls = await host.open_pulls(repo.name) if found.may_have_pulls else []
        others = OtherWork(self._store, source, host, repo, pulls or ())
        forge = await self._connections.forge_issues(config, repo)
        intake = Intake(source, repo, self.routers, config.routing, others, issues, forge=forge)
        if repo.worker is WorkerKind.AUTOSPEC_RUN:
            tasks = await intake.all({}, refresh=True)
        elif pulls is None:
            message = (
                f"{repo.name} is a mirror or has pull requests turned off, so the fleet could not open any there. "
                "Turn them on, or use another repo."
            )
            raise TrackerError(TrackerFault.NO_PULLS, message)
        elif self._store.tasks.archive_previous_tracker(repo.name, repo.tracker):
            # An author who is given access changes nothing in the issue, so each hour's first read asks again.
            # So does the first with a new config.
            refresh = refresh or (before is not None and before.read_at // HOUR != now // HOUR)
            refresh = refresh or (before is not None and before.version.split()[-1:] != version.split()[-1:])
            self._follow_new_keys(repo, issues)
            update = partial(self._update_tasks, source, host, config, repo, intake, pulls)
            tasks = await update(refresh=refresh)
            if any(task.state is TaskState.SPLIT for task in tasks):
                of_source = [task for task in self._store.tasks.of(repo.name) if task.source is repo.source]
                await end_finished_parents(self._store, source, of_source)
            if intake.waits_for_merged_work():  # This very read found the merge.
                tasks = await update(refresh=False)
            self._note_issue_versions(tasks, issues)
            pushed, prefix = {task.branch for task in tasks}, repo.task_branch("")
            pulls = [
                pull for pull in pulls if pull.branch and (pull.branch in pushed or pull.branch.startswith(prefix))
            ]
        else:
            return
        is_changed = before is not None and before.version not in ("", version)
        changed_at = now if is_changed else before.changed_at if before else 0.0
        queue = _queue_of([task for task in tasks if task.has_issue], repo, config, now)
        former = sum(task.is_from_former_source(repo) and task.gate is not Gate.WITHDRAWN for task in tasks)
        numbers = {pull.number for pull in pulls or ()}
        # What failed is read again at the next poll, and so is a pull request that ended while its round was live.
        is_unfinished = intake.failures or any(_has_withdrawn_round(t) and t.pull not in numbers for t in tasks)
        self._store.queues.save(
            replace(
                queue,
                waiting=intake.waiting_on_the_unlisted() + former,
                open_prs=len(pulls or ()),
                newest_pr=max(numbers, default=0),
                version="" if is_unfinished else version,
                changed_at=changed_at,
            )
        )

    def _follow_new_keys(self, repo: Repo, issues: list[Issue]) -> None:
        """Keep the task of an issue that has come back under another key, as it does from another team."""
        keys = {issue.id: issue.key for issue in issues if issue.id}
        for task in self._store.tasks.of(repo.name) if keys else ():
            if task.issue_id in keys and (key := keys[task.issue_id]) != task.key:
                self._store.tasks.change_key(task, key)
                log.info("%s: its issue is now %s", task.name, key, extra={"task": task.name})

    def _note_issue_versions(self, tasks: list[Task], issues: list[Issue]) -> None:
        """Record which issues may have new comments. Comments on a task that never ran are not commands."""
        versions = {issue.key: issue.version for issue in issues}
        with self._store.transaction():
            for task in tasks:
                if task.key in versions and task.has_started:
                    self._store.conversations.note_version(task, task.key, versions[task.key])

    async def _update_tasks(
        self,
        source: IssueSource,
        host: CodeHost,
        config: Config,
        repo: Repo,
        intake: Intake,
        pulls: list[Pull],
        *,
        refresh: bool,
    ) -> list[Task]:
        known = {task.key: task for task in self._store.tasks.of(repo.name)}
        listed = {task.key: task for task in await intake.all(known, refresh=refresh)}
        open_pulls, tasks = {pull.number: pull for pull in pulls}, []
        for key, before in (listed | known).items():
            try:
                if before.is_from_former_source(repo):
                    task = await follow_former_issue(self._store, self._connections, config, repo, before)
                else:
                    task = listed.get(key) or await _unlisted(source, before, repo)
                if task.state is TaskState.PUBLISHED and task.pull in open_pulls:
                    self._note_what_it_closes(task, open_pulls[task.pull])
                if task.pull or task.state is TaskState.PUBLISHING:  # A lost reply may hide that it has one.
                    await self._follow_pull(host, repo, task, before, is_listed=task.pull in open_pulls)
            except Exception as error:  # Its gate is not saved, so that the next read finds the same change again.
                task = intake.set_aside(before, error)
                log.warning(
                    "%s: could not be brought up to date: %s", task.name, explain(error), extra={"event": "error"}
                )
            tasks.append(task)
        with self._store.transaction():
            for task in tasks:
                if task != known.get(task.key):
                    self._store.tasks.save_issue(task, self._clock())
        return tasks

    def _note_what_it_closes(self, task: Task, pull: Pull) -> None:
        """Let the issue stay open if a person has taken `Closes` out of the pull request."""
        if task.hints.closes_from and task.team and not any(map(is_issue_key, pull.closes)):
            self._store.tasks.advance(task, transitions.closing_nothing(task))

    async def _follow_pull(self, host: CodeHost, repo: Repo, task: Task, before: Task, *, is_listed: bool) -> None:
        is_stranded = task.state is TaskState.PUBLISHING and _has_withdrawn_round(task)
        was_closed = (task.state is TaskState.PUBLISHED or is_stranded) and not is_listed
        was_reopened = (
            task.state is TaskState.PARKED and is_listed and task.change and task.pull != task.change.past_pull
        )
        # After a `retry`, a `cancel` or a reopening that no poll saw, only the issue's closing tells of a merge.
        is_idle = task.state in (TaskState.READY, TaskState.PUBLISHING, TaskState.PARKED, TaskState.CANCELLED)
        may_be_merged = is_idle and task.gate is Gate.WITHDRAWN and before.gate is not Gate.WITHDRAWN
        if not task.has_issue:  # Nothing tells of its merge, so each read asks. Work that is paid for is published.
            may_be_merged = is_idle and task.state is not TaskState.PUBLISHING and not is_listed
        if not (was_closed or was_reopened or may_be_merged):
            return
        pull = await host.find_pull(task.repo, task.branch_in(repo), issue=task.key)
        if pull and (
            was_reopened
            or (pull.state is PullState.MERGED and (task.pull or transitions.has_ended_since_retry(task, pull)))
            or (was_closed and transitions.has_ended_since_retry(task, pull))
        ):
            followed = transitions.with_pull(task, pull)
            if self._store.tasks.advance(task, followed):
                log.info("%s: %s", task.name, followed.reason, extra={"event": followed.state, "task": task.name})


def _has_withdrawn_round(task: Task) -> bool:
    """Whether its issue has gone during a round. That is never published, so publishing would not notice a merge."""
    return bool(task.round) and task.gate is Gate.WITHDRAWN and task.state in (TaskState.RUNNING, TaskState.PUBLISHING)


async def _unlisted(source: IssueSource, task: Task, repo: Repo) -> Task:
    """Withdraw a task whose issue was not listed. Pages can shift, so a running task's issue is read first."""
    if not task.has_issue:
        return task
    if task.state is TaskState.RUNNING:
        return with_gate(task, await source.issue(repo.name, task.key), repo)
    how = "closed, moved" if task.issue_id else "closed"
    return replace(task, gate=Gate.WITHDRAWN, gate_reason=f"the issue was {how} or unlabelled.")


def _version(found: QueueVersion, repo: Repo, config: Config) -> str:
    """The queue's version together with the config that the reading depends on, less what differs from node to node."""
    profile = config.profiles.get(repo.profile or "")
    settings = (replace(repo, checkout=Path(), max_memory=None), profile and (profile.ctx, profile.reasoning))
    return f"{found.version} {fingerprint((*settings, config.routing))}"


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
    claimed = [task.key for task in tasks if task.gate is Gate.CLAIMED]
    return Queue(
        repo.name,
        now,
        ready=len(ready),
        blocked=len(tasks) - len(ready) - len(claimed) - gates[Gate.WITHDRAWN],
        claimed=len(claimed),
        batch=min(len(ready), 1),
        signature=queue_signature((*(task.key for task in ready), *claimed)),
        read_at=now,
        thinking=most_thinking(task.route for task in ready),
    )
