"""The fleet's connections to its forges."""

import os
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

import anyio

from fleet.model.config import Config
from fleet.model.holds import Hold, Scope
from fleet.model.settings import Repo, TrackerKind
from fleet.process.clock import Clock
from fleet.store.store import Store
from fleet.trackers.protocols import Forge, TrackerFault
from fleet.trackers.tokens import find_token, host_of

if TYPE_CHECKING:
    import httpx2

    from fleet.trackers.api import Api


class Forges(AsyncExitStack):
    """Use it with `async with`. A fleet with no forge never loads the HTTP client."""

    def __init__(self, store: Store, clock: Clock) -> None:
        super().__init__()
        self._store = store
        self._clock = clock
        self._servers: dict[str, tuple[Forge, Api]] = {}
        self._clients: dict[str, httpx2.AsyncClient] = {}
        self._turns: dict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self.tokens: set[str] = set()
        """Every one that was found, so that none can be published."""

    @asynccontextmanager
    async def server(self, config: Config, repo: Repo) -> AsyncIterator[Forge]:
        """The repo's forge. A rate limit that it reports is kept as a hold, for the next cron tick to obey too."""
        assert repo.api_url
        if repo.api_url not in self._servers:
            self._servers.setdefault(repo.api_url, await self._connect(config, repo))
        forge, api = self._servers[repo.api_url]
        host = host_of(repo.api_url)
        if (hold := self._store.holds.get(Scope.TRACKER, host)) and hold.until:
            api.not_before = max(api.not_before, hold.until)
        obeyed = api.not_before
        try:
            yield forge
        finally:
            if api.not_before > obeyed:
                detail = "it asked for no more requests for now."
                self._store.holds.place(
                    Hold(Scope.TRACKER, host, TrackerFault.RATE_LIMITED, detail, self._clock(), api.not_before)
                )

    @asynccontextmanager
    async def visit(self, config: Config, repo: Repo) -> AsyncIterator[Forge]:
        """One visit to a repo at a time, so that no two of our jobs act on the same reading of it."""
        async with self._turns[repo.name], self.server(config, repo) as forge:
            yield forge

    def forget_login(self, repo: Repo) -> None:
        """After a refusal, so that a token that the user has renewed is found."""
        self._servers.pop(repo.api_url or "", None)

    async def _connect(self, config: Config, repo: Repo) -> "tuple[Forge, Api]":
        assert repo.api_url
        others = (other for other in config.repos.values() if other.tracker is repo.tracker)
        hosts = {host_of(other.api_url or "") for other in (repo, *others)}
        token = await find_token(repo.tracker, host_of(repo.api_url), hosts, os.environ)
        self.tokens.add(token)

        import httpx2

        from fleet.trackers.api import Api
        from fleet.trackers.gitea.client import Gitea
        from fleet.trackers.github.client import GitHub

        if repo.api_url not in self._clients:
            self._clients[repo.api_url] = await self.enter_async_context(httpx2.AsyncClient(timeout=config.git_timeout))
        api = Api(self._clients[repo.api_url], repo.api_url, token, self._clock)
        return GitHub(api) if repo.tracker is TrackerKind.GITHUB else Gitea(api), api


def by_server(repos: Iterable[Repo]) -> dict[str, list[Repo]]:
    groups = defaultdict(list)
    for repo in repos:
        groups[repo.api_url or ""].append(repo)
    return groups
