"""Reading queues: from a forge, or for some autospec-run repos through a program."""

from collections.abc import Sequence
from functools import partial

import anyio

from fleet.model.config import Config
from fleet.model.queues import Queue
from fleet.model.routes import Route
from fleet.model.routing import TaskText
from fleet.model.settings import Repo
from fleet.model.units import MINUTE
from fleet.process.clock import Clock
from fleet.store.store import Store
from fleet.supervisor.intake.watch import QueueWatcher
from fleet.supervisor.isolation import describe_item_error
from fleet.trackers.connections import Connections, by_server
from fleet.trackers.suite_probe import probe

_MAX_CONCURRENT = 8
_TIMEOUT_FACTOR = 4
"""How long a probe may be silent, in multiples of git_timeout. The suite reads every issue before it prints."""
_STALE_CLAIM = 5 * MINUTE


class Prober:
    def __init__(self, store: Store, connections: Connections, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._offered_at: dict[str, float] = {}
        self.watcher = QueueWatcher(store, connections, clock)

    async def read(self, config: Config, repos: Sequence[Repo], *, refresh: bool = False) -> None:
        async with anyio.create_task_group() as group:
            for same_server in by_server(repo for repo in repos if not config.probe_for(repo)).values():
                group.start_soon(partial(self.watcher.poll, config, same_server, refresh=refresh))
            group.start_soon(self._read_by_program, config, [repo for repo in repos if config.probe_for(repo)])

    async def ask(self, program: str, config: Config, repo: Repo) -> Queue:
        def route(text: TaskText) -> Route:
            return self.watcher.routers.router(config.routing).route(text)

        try:
            return await probe(program, repo, _TIMEOUT_FACTOR * config.git_timeout, self._clock, route)
        except Exception as error:
            return Queue(repo.name, self._clock(), error=describe_item_error(error))

    async def requeue_stale_claims(self, config: Config, repos: Sequence[Repo]) -> None:
        """Give the suite the chance to requeue claims that no live run of ours accounts for. It writes to GitHub."""
        queues, live = self._store.queues.all(), {run.repo for run in self._store.runs.live()}
        for repo in repos:
            is_claimed = repo.name in queues and queues[repo.name].claimed and repo.name not in live
            is_due = self._clock() - self._offered_at.get(repo.name, 0) >= _STALE_CLAIM
            if is_claimed and is_due and (program := config.confirming_probe_for(repo)):
                self._offered_at[repo.name] = self._clock()
                if (await self.ask(program, config, repo)).batch:
                    await self.watcher.poll(config, [repo], refresh=True)

    async def _read_by_program(self, config: Config, repos: list[Repo]) -> None:
        waiting, queues = iter(repos), []

        async def work() -> None:
            for repo in waiting:
                queues.append(await self.ask(config.probe_for(repo) or "", config, repo))

        async with anyio.create_task_group() as group:
            for _ in range(_MAX_CONCURRENT):
                group.start_soon(work)
        # Saved together, so that the order of launches is the fair one and not that of the replies.
        for queue in queues:
            self._store.queues.save(queue)


def read_now(store: Store, config: Config, repos: Sequence[Repo], clock: Clock) -> None:
    """Read the repos' queues once. It is for commands, which run outside any event loop."""

    async def read() -> None:
        async with Connections(store, clock) as connections:
            await Prober(store, connections, clock).read(config, repos, refresh=True)

    anyio.run(read)
