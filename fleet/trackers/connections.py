"""Opens the fleet's connections to its trackers, one for each server or an app's owner, and keeps them for reuse."""

import os
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

import anyio

from fleet.harness.environment import credential_values
from fleet.model.config import Config
from fleet.model.frozen import frozen
from fleet.model.holds import Hold, Scope
from fleet.model.settings import Repo, Server, TrackerKind
from fleet.model.tasks import Task
from fleet.process.clock import Clock
from fleet.store.store import Store
from fleet.trackers.adapter import adapter_for, token_for
from fleet.trackers.admin import Labels
from fleet.trackers.apps import App, app_for, has_app, owner_of
from fleet.trackers.known_repos import KnownRepos
from fleet.trackers.local import LocalList, PlainGit
from fleet.trackers.protocols import CodeHost, IssueSource, IssueTracker, RemoteIssueSource, TrackerError, TrackerFault
from fleet.trackers.pull_reader import RemoteCodeHost

if TYPE_CHECKING:
    import httpx2

    from fleet.trackers.api import Api
    from fleet.trackers.downloads import Downloader

DEADLINE_FACTOR = 2
"""How long a whole request may take, in multiples of git_timeout."""
LANDING_FACTOR = 4
"""How long a write that timed out is given to land, in multiples of git_timeout. A retry could duplicate it."""


@frozen
class Connection:
    api: "Api"
    issues: RemoteIssueSource
    host: RemoteCodeHost | None
    """None on a server that keeps only issues."""

    @property
    def labels(self) -> Labels:
        """What defines the labels of the server's issues."""
        if self.host:
            return self.host.admin
        assert isinstance(self.issues, IssueTracker)
        return self.issues


class Connections(AsyncExitStack):
    """Connects to each server when it is first needed. Use it with `async with`.

    A fleet with only local tasks never loads the HTTP client.
    """

    def __init__(self, store: Store, clock: Clock) -> None:
        super().__init__()
        self._store = store
        self._clock = clock
        self._known_repos = KnownRepos()
        self._connections: dict[tuple[Server, str | None], Connection] = {}
        self._http_clients: dict[Server, httpx2.AsyncClient] = {}
        self._repo_locks: dict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._found_tokens: set[str] = set()
        self._apps: set[App] = set()

    @property
    def tokens(self) -> set[str]:
        """Every token that was found or that an app was given, so that none can be published."""
        return self._found_tokens.union(*(app.tokens for app in self._apps))

    @property
    def secrets(self) -> list[str]:
        """The values to keep out of everything that is pushed or posted: `tokens`, and this process's credentials."""
        return [*self.tokens, *credential_values(os.environ)]

    @asynccontextmanager
    async def forge(self, config: Config, repo: Repo) -> AsyncIterator[tuple[RemoteIssueSource, RemoteCodeHost]]:
        """Yield the clients of the repo's forge. Its issues are not the repo's tasks if those are kept elsewhere."""
        async with self.server(config, _server(repo, repo.tracker), repo) as connection:
            assert connection.host
            yield connection.issues, connection.host

    @asynccontextmanager
    async def issues(self, config: Config, repo: Repo, task: Task | None = None) -> AsyncIterator[RemoteIssueSource]:
        """Yield the client of the server that has the repo's issues or, given a task, that task's issue."""
        async with self.server(config, _issue_server(repo, task), repo) as connection:
            yield connection.issues

    async def forge_issues(self, config: Config, repo: Repo) -> IssueSource | None:
        """Return the reader of the forge's own issues, if the repo has a forge. Call it within `code_host`."""
        if not repo.has_forge:
            return None
        async with self.forge(config, repo) as (issues, _):
            return issues

    @asynccontextmanager
    async def code_host(self, config: Config, repo: Repo) -> AsyncIterator[CodeHost]:
        """Yield the code host of any repo, with or without a forge."""
        if repo.has_forge:
            async with self.forge(config, repo) as (_, host):
                yield host
        else:
            yield PlainGit()

    @asynccontextmanager
    async def visit(
        self, config: Config, repo: Repo, task: Task | None = None
    ) -> AsyncIterator[tuple[IssueSource, CodeHost]]:
        """Yield the issue source and the code host of any repo, with or without a server, during the repo's turn.

        Given a task, the source is that task's.
        """
        async with self.turn(repo), self.code_host(config, repo) as host:
            if (task.source if task else repo.source) is TrackerKind.LOCAL:
                yield LocalList(self._store), host
                return
            async with self.issues(config, repo, task) as issues:
                yield issues, host

    @asynccontextmanager
    async def server(
        self, config: Config, server: Server, repo: Repo | None = None, *, owner: str = ""
    ) -> AsyncIterator[Connection]:
        """Yield the connection to a server, which need not have any of the fleet's repos.

        An app has one for each owner: that of `repo`, or else `owner`.
        """
        self._known_repos.update(config.repos, repo)
        async with self._open(config, server, repo.name if repo else owner) as connection:
            yield connection

    async def downloader(self, config: Config, repo: Repo, task: Task) -> "Downloader":
        """Return what fetches the attachments of the task's issue."""
        from fleet.trackers.downloads import Downloader

        server = _issue_server(repo, task)
        async with self.server(config, server, repo) as connection:
            authorization = await connection.api.live_authorization()
        site = adapter_for(server.kind).site_of(server.api_url)
        return Downloader(self._http_clients[server], site, authorization, DEADLINE_FACTOR * config.git_timeout)

    def turn(self, repo: Repo) -> anyio.Lock:
        """The lock that keeps two of our jobs from acting on the same reading of a repo."""
        return self._repo_locks[repo.name]

    def forget_login(self, repo: Repo) -> None:
        """Drop the connections to the repo's servers after a refusal, so that a renewed token is found."""
        for server in repo.servers:
            self._connections.pop((server, _app_owner(server, repo.name)), None)

    @asynccontextmanager
    async def _open(self, config: Config, server: Server, name: str) -> AsyncIterator[Connection]:
        """Yield the connection for a repo's or an owner's name.

        A rate limit that the server reports is kept as a hold, for the next cron tick to obey too.
        """
        owner = _app_owner(server, name)
        if (server, owner) not in self._connections:
            connecting = self._connect(config, server) if owner is None else self._connect_as_app(config, server, owner)
            self._connections.setdefault((server, owner), await connecting)
        connection, host = self._connections[server, owner], adapter_for(server.kind).host_of(server.api_url)
        api, limited = connection.api, host if owner is None else f"{host}/{owner}"
        if (hold := self._store.holds.get(Scope.TRACKER, limited, TrackerFault.RATE_LIMITED)) and hold.until:
            api.not_before = max(api.not_before, hold.until)
        obeyed = api.not_before
        try:
            yield connection
        finally:
            if api.not_before > obeyed:
                detail = "it asked for no more requests for now."
                self._store.holds.place(
                    Hold(Scope.TRACKER, limited, TrackerFault.RATE_LIMITED, detail, self._clock(), api.not_before)
                )

    async def _connect_as_app(self, config: Config, server: Server, owner: str) -> Connection:
        self._apps.add(app := app_for(server, config.repos.values(), os.environ, DEADLINE_FACTOR * config.git_timeout))
        client, visit = await self._http_client(config, server), partial(self._open, config, server)
        return app.connect(owner, client, self._clock, self._known_repos, visit)

    async def _connect(self, config: Config, server: Server) -> Connection:
        adapter, deadline = adapter_for(server.kind), DEADLINE_FACTOR * config.git_timeout
        token = await token_for(server, config.repos.values(), os.environ)
        self._found_tokens.add(token)

        from fleet.trackers.api import Api

        client = await self._http_client(config, server)
        api = Api(client, server.api_url, adapter.authorization(token), self._clock, deadline)
        return Connection(api, *adapter.connect(api, self._known_repos))

    async def _http_client(self, config: Config, server: Server) -> "httpx2.AsyncClient":
        from fleet.trackers.api import new_client

        if server not in self._http_clients:
            self._http_clients[server] = await self.enter_async_context(new_client(config.git_timeout))
        return self._http_clients[server]


def poll_group(repo: Repo) -> str:
    """Return a name that the repos which are polled together share: those with one server, and one token for it."""
    owner = _app_owner(repo.server_of(repo.tracker), repo.name)
    return (repo.polled_at or "") + ("" if owner is None else f" {owner}")


def by_server(repos: Iterable[Repo]) -> dict[str, list[Repo]]:
    """Group the repos that are polled together."""
    groups = defaultdict(list)
    for repo in repos:
        groups[poll_group(repo)].append(repo)
    return groups


def _app_owner(server: Server | None, name: str) -> str | None:
    """Return the owner whose token an app would use for a repo's or an owner's name, or None if there is no app."""
    return owner_of(name) if has_app(server, os.environ) else None


def _issue_server(repo: Repo, task: Task | None) -> Server:
    return (task and task.server_in(repo)) or _server(repo, task.source if task else repo.source)


def _server(repo: Repo, kind: TrackerKind) -> Server:
    if server := repo.server_of(kind):
        return server
    key = "api_url" if kind is repo.tracker else "issues"
    raise TrackerError(TrackerFault.NOT_FOUND, f"the config does not say where its {kind} server is. Set `{key}`.")
