"""Defines what every tracker's adapter provides, and finds the adapter for a `TrackerKind`.

Loading a config imports the adapters, so an adapter imports the HTTP client only in `connect`.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Protocol

from fleet.model.address import Address
from fleet.model.settings import FORGES, Repo, Server, TrackerKind, WorkerKind
from fleet.trackers.known_repos import KnownRepos
from fleet.trackers.protocols import RemoteIssueSource
from fleet.trackers.pull_reader import RemoteCodeHost

if TYPE_CHECKING:
    from fleet.trackers.api import Api


class TrackerAdapter(Protocol):
    """All that is particular to one kind of server. It is a subpackage of this one, named after its `TrackerKind`."""

    DEFAULT_HOSTS: Collection[str]
    """The hosts that its makers run. Repos there use this tracker when the config names none."""
    TOKEN_VARIABLES: str
    """A regular expression that matches the whole name of each variable that may hold a token."""

    def api_url(self, address: Address, configured: str | None) -> str | None:
        """Return the root of the API for a repo, given its `api_url` setting. Return None if neither gives a clue."""

    def host_of(self, api_url: str) -> str:
        """Return the server's name as people write it. Tokens and rate limits belong to this name."""

    def site_of(self, api_url: str) -> str:
        """Return the root of the site that serves attachments. On a forge it has the web pages and git too."""

    def issue_page(self, api_url: str, repo: Repo, key: str) -> str:
        """Return the address at which people read the issue."""

    async def find_token(self, host: str, hosts: Collection[str], env: Mapping[str, str]) -> str:
        """Return the token for `host`, or raise TrackerError with the remedy.

        `hosts` are all the fleet's servers of this kind. A token that may be meant for another is never returned.
        """

    def authorization(self, token: str) -> str:
        """Return the value of the `Authorization` header that carries the token."""

    def login_programs(self, worker: WorkerKind, env: Mapping[str, str]) -> dict[str, str]:
        """Return each program that a service with this environment needs for its login, and what needs it."""

    def connect(self, api: "Api", repos: KnownRepos) -> tuple[RemoteIssueSource, RemoteCodeHost | None]:
        """Return the clients for the server's issues and, on a forge, for its pull requests. It sends no request."""


def adapter_for(kind: TrackerKind) -> TrackerAdapter:
    """Return the adapter of one of `REMOTE_TRACKERS`. The local list has none."""
    adapter: TrackerAdapter = import_module(f"fleet.trackers.{kind}")
    return adapter


async def token_for(server: Server, repos: Iterable[Repo], env: Mapping[str, str]) -> str:
    """Return the token for one server of a fleet with these repos, or raise TrackerError with the remedy."""
    adapter = adapter_for(server.kind)
    return await adapter.find_token(adapter.host_of(server.api_url), hosts_of(server, repos), env)


def hosts_of(server: Server, repos: Iterable[Repo]) -> set[str]:
    """Return the server's host, and those of the other servers of its kind that the repos use."""
    servers = {server, *filter(None, (repo.server_of(server.kind) for repo in repos))}
    return {adapter_for(server.kind).host_of(each.api_url) for each in servers}


def default_tracker(host: str | None) -> TrackerKind:
    """Return the tracker for a repo on this host whose config names none."""
    return next((kind for kind in FORGES if host in adapter_for(kind).DEFAULT_HOSTS), TrackerKind.LOCAL)


def is_token_of(kind: TrackerKind, variable_name: str) -> bool:
    """Return whether the variable may hold the tracker's token. It matches by prefix, to cover `GH_TOKEN_OLD` too."""
    return bool(re.match(adapter_for(kind).TOKEN_VARIABLES, variable_name))
