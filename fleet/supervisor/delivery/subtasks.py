"""Filing approved subtasks as issues, each once, through crashes, lost replies and other nodes.

No forge can make a request to create an issue idempotent. So the store reserves each request before it is sent, and a
request whose outcome is unknown is repeated only after it has had time to land and its marker is still not found. An
issue gets the queue's label only once its key is stored, so even one that lands later than that is never worked on.
"""

import logging
from dataclasses import replace

from fleet.model.config import Config
from fleet.model.holds import Scope
from fleet.model.runs import run_id_time
from fleet.model.subtasks import Split
from fleet.model.tasks import Task, TaskState
from fleet.model.units import DAY
from fleet.policy import transitions
from fleet.policy.subtasks import listed
from fleet.store.store import Store
from fleet.trackers.connections import DEADLINE_FACTOR, LANDING_FACTOR, Connections
from fleet.trackers.protocols import IssueTracker, RemoteIssueSource, TrackerError, TrackerFault
from fleet.trackers.subtasks import issue_text

log = logging.getLogger(__name__)

_MAY_HAVE_ACTED = (TrackerFault.UNREACHABLE, TrackerFault.REFUSED)


async def file_subtasks(store: Store, connections: Connections, task: Task, config: Config) -> None:
    """Create and then queue the task's subtasks, from wherever an earlier try stopped."""
    repo = config.repos[task.repo]
    async with connections.turn(repo), connections.issues(config, repo, task) as source:
        filer = _Filer(store, source, task, (DEADLINE_FACTOR + LANDING_FACTOR) * config.git_timeout)
        if await filer.create(connections.secrets) and await filer.queue(repo.label):
            store.holds.lift(Scope.TASK, task.name)
            fields = {"event": "split", "task": task.name}
            log.info("%s: filed %s.", task.name, listed(filer.split.keys), extra=fields)


class _Filer:
    """Each step returns False if the task was cancelled meanwhile, or another node has taken over."""

    def __init__(self, store: Store, source: RemoteIssueSource, task: Task, landing_time: float) -> None:
        assert task.hints.split
        self._store = store
        self._source = source
        self._task = task
        self._landing_time = landing_time
        self.split: Split = task.hints.split

    async def create(self, secrets: list[str]) -> bool:
        existing = await self._existing()
        for index in range(len(self.split.keys), len(self.split.subtasks)):
            key = existing.get(index) or await self._create_one(index, secrets)
            if not key or not self._save(replace(self.split, keys=(*self.split.keys, key), reserved_until=0.0)):
                return False
        return True

    async def queue(self, label: str) -> bool:
        for key in self.split.keys[self.split.queued :]:
            if not self._save(self.split):
                return False
            if await self._source.issue(self._task.repo, key):  # One that a person has deleted stays so.
                await self._source.relabel(self._task.repo, key, add=[label], remove=[])
            if not self._save(replace(self.split, queued=self.split.queued + 1)):
                return False
        return True

    async def _create_one(self, index: int, secrets: list[str]) -> str | None:
        title, body = issue_text(self.split, index, self._task.key, secrets)
        if not self._save(replace(self.split, reserved_until=self._store.now() + self._landing_time)):
            return None
        try:
            if isinstance(self._source, IssueTracker):
                return await self._source.create_subtask(self._task.repo, self._task.key, title, body)
            return await self._source.create_issue(self._task.repo, title, body)
        except TrackerError as error:
            if error.fault not in _MAY_HAVE_ACTED:
                self._save(replace(self.split, reserved_until=0.0))
            elif key := (await self._existing()).get(index):
                return key
            raise

    async def _existing(self) -> dict[int, str]:
        """The key of each subtask that the forge has, by its index."""
        since = run_id_time(self.split.run_id) - DAY  # The forge has a clock of its own.
        bodies = await self._source.own_issues(self._task.repo, since)
        indexes = range(len(self.split.subtasks))
        return {i: key for key, body in bodies.items() for i in indexes if body.startswith(self.split.marker(i))}

    def _save(self, split: Split) -> bool:
        """Store the progress, unless what is stored is no longer what we last saw."""
        with self._store.transaction():
            task = self._store.tasks.get(self._task.id)
            if not task or task.state is not TaskState.SPLIT or task.hints.split != self.split:
                return False
            self._store.tasks.advance(task, transitions.with_split(task, split))
        self.split = split
        return True
