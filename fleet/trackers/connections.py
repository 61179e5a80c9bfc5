"""Opens the fleet's connections to its forges, one for each server, and keeps them for reuse."""

import os
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

import anyio

from fleet.model.config import Config
from fleet.model.errors import FleetError
from fleet.model.holds import Hold, Scope
from fleet.model.proxies import check_proxy_variables
from fleet.model.settings import Repo, TrackerKind
from fleet.model.tasks import Task
from fleet.process.clock import Clock
from fleet.store.store import Store
from fleet.trackers.adapter import adapter_for, token_for
from fleet.trackers.local import LocalList, PlainGit
from fleet.trackers.protocols import CodeHost, IssueSource, RemoteIssueSource, TrackerError, TrackerFault
from fleet.trackers.pull_reader import RemoteCodeHost

if TYPE_CHECKING:
    import httpx2

    from fleet.trackers.api import Api
    from fleet.trackers.downloads import Downloader

Clients = tuple[RemoteIssueSource, RemoteCodeHost]

DEADLINE_FACTOR = 2
"""How long a whole request may take, in multiples of git_timeout."""
LANDING_FACTOR = 4
"""How long a write that timed out is given to land, in multiples of git_timeout. A retry could duplicate it."""


class Connections(AsyncExitStack):
    """Connects to each server when it is first needed. Use it with `async with`.

    A fleet with no forge never loads the HTTP client.
    """

    def __init__(self, store: Store, clock: Clock) -> None:
        super().__init__()
        self._store = store
        self._clock = clock
        self._servers: dict[str, tuple[Clients, Api]] = {}
        self._http_clients: dict[str, httpx2.AsyncClient] = {}
        self._downloaders: dict[str, Downloader] = {}
        self._repo_locks: dict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self.tokens: set[str] = set()
        """Every token that was found, so that none can be published."""

    @asynccontextmanager
    async def server(self, config: Config, repo: Repo) -> AsyncIterator[Clients]:
        """Yield the issue source and the code host of the repo's server.

        A rate limit that the server reports is kept as a hold, for the next cron tick to obey too.
        """
        if not repo.api_url:
            raise TrackerError(
                TrackerFault.NOT_FOUND, f"the config does not say where its {repo.tracker} is. Set `api_url`."
            )
        clients = await self.clients(config, repo.tracker, repo.api_url)
        _, api = self._servers[repo.api_url]
        host = adapter_for(repo.tracker).host_of(repo.api_url)
        if (hold := self._store.holds.get(Scope.TRACKER, host, TrackerFault.RATE_LIMITED)) and hold.until:
            api.not_before = max(api.not_before, hold.until)
        obeyed = api.not_before
        try:
            yield clients
        finally:
            if api.not_before > obeyed:
                detail = "it asked for no more requests for now."
                self._store.holds.place(
                    Hold(Scope.TRACKER, host, TrackerFault.RATE_LIMITED, detail, self._clock(), api.not_before)
                )

    @asynccontextmanager
    async def visit(
        self, config: Config, repo: Repo, task: Task | None = None
    ) -> AsyncIterator[tuple[IssueSource, CodeHost]]:
        """Yield the issue source and the code host of any repo, with or without a server, during the repo's turn.

        Given a task, the source is that task's.
        """
        async with self.turn(repo):
            if not repo.has_forge:
                yield LocalList(self._store), PlainGit()
                return
            async with self.server(config, repo) as (issues, host):
                yield LocalList(self._store) if task and not task.has_issue else issues, host

    async def clients(self, config: Config, kind: TrackerKind, api_url: str) -> Clients:
        """Return the clients of a server, which need not have any of the fleet's repos."""
        if api_url not in self._servers:
            self._servers.setdefault(api_url, await self._connect(config, kind, api_url))
        return self._servers[api_url][0]

    def downloader(self, repo: Repo) -> "Downloader":
        """Return what fetches attachments from the repo's server, which must have been visited."""
        return self._downloaders[repo.api_url or ""]

    def turn(self, repo: Repo) -> anyio.Lock:
        """The lock that keeps two of our jobs from acting on the same reading of a repo."""
        return self._repo_locks[repo.name]

    def forget_login(self, repo: Repo) -> None:
        """Drop the connection to the repo's server after a refusal, so that a renewed token is found."""
        self._servers.pop(repo.api_url or "", None)

    async def _connect(self, config: Config, kind: TrackerKind, api_url: str) -> "tuple[Clients, Api]":
        adapter = adapter_for(kind)
        token = await token_for(kind, api_url, config.repos.values(), os.environ)
        self.tokens.add(token)

        import httpx2

        from fleet.trackers.api import Api
        from fleet.trackers.downloads import Downloader

        if api_url not in self._http_clients:
            try:
                check_proxy_variables(os.environ)
            except FleetError as error:
                raise TrackerError(TrackerFault.UNREACHABLE, str(error)) from None
            self._http_clients[api_url] = await self.enter_async_context(httpx2.AsyncClient(timeout=config.git_timeout))
        client, deadline = self._http_clients[api_url], DEADLINE_FACTOR * config.git_timeout
        self._downloaders[api_url] = Downloader(client, adapter.site_of(api_url), token, deadline)
        api = Api(client, api_url, token, self._clock, deadline)
        return adapter.connect(api), api


def by_server(repos: Iterable[Repo]) -> dict[str, list[Repo]]:
    """Group the repos by their `api_url`."""
    groups = defaultdict(list)
    for repo in repos:
        groups[repo.api_url or ""].append(repo)
    return groups
