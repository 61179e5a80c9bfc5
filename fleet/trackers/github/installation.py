"""Acts as a GitHub App's installation for one owner, which has its own token, repos, permissions and rate limits."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import field
from itertools import groupby
from typing import TYPE_CHECKING, Any

import httpx2

from fleet.model.frozen import frozen
from fleet.model.units import MINUTE
from fleet.process.clock import Clock
from fleet.trackers.admin import HostedRepo, MissingRight
from fleet.trackers.api import MOST_PAGES, Api
from fleet.trackers.apps import Visit, owner_of
from fleet.trackers.connections import Connection
from fleet.trackers.github.admin import GitHubAdmin
from fleet.trackers.github.issues import GitHubIssues
from fleet.trackers.github.permissions import missing_permissions
from fleet.trackers.github.pulls import GitHubPulls
from fleet.trackers.github.responses import typed
from fleet.trackers.github.transport import Transport
from fleet.trackers.known_repos import KnownRepos
from fleet.trackers.protocols import Issue, NoIssuesError, QueueVersion, TrackerError, TrackerFault
from fleet.trackers.tokens import bearer

if TYPE_CHECKING:
    from fleet.trackers.github.app import GitHubApp

RECHECK_AFTER = 5 * MINUTE
"""How long we believe what GitHub said about where the app is installed."""
_UNSEEN = (TrackerFault.NOT_FOUND, TrackerFault.FORBIDDEN)


@frozen
class InstallationToken:
    """An installation token, and what it allows."""

    token: str = field(repr=False)
    issued_at: float
    life: float
    permissions: Mapping[str, str]
    covers_all_repos: bool
    is_replacement: bool
    """Whether it was asked for because the one before was refused."""

    def is_within(self, part_of_life: float, now: float) -> bool:
        """Return whether it is younger than that. If our clock has been set back, its age is unknown."""
        return 0 <= now - self.issued_at < part_of_life * self.life


class InstallationApi(Api):
    """Sends each request with a live token, and once more with a new one if that is refused."""

    def __init__(self, client: httpx2.AsyncClient, app: "GitHubApp", owner: str, clock: Clock) -> None:
        super().__init__(client, app.api_url, "", clock, app.deadline)
        self._app = app
        self._owner = owner

    async def grant(self, refused: str | None = None) -> InstallationToken:
        self.obey_rate_limit()
        try:
            grant = await self._app.grant(self._owner, refused)
        except TrackerError as error:
            self.not_before = max(self.not_before, error.retry_at or 0)  # So that it is kept for the next cron tick.
            raise
        self.authorization = bearer(grant.token)
        return grant

    async def live_authorization(self) -> str:
        return bearer(await self._app.token(self._owner))

    async def send(self, method: str, path: str, **options: Any) -> httpx2.Response:
        token = (await self.grant()).token
        response = await super().send(method, path, **options)
        is_refused = response.status_code == 401 or (response.status_code == 403 and "suspended" in response.text)
        # A request that was refused has changed nothing, so even a write may be repeated.
        if is_refused and (await self.grant(token)).token != token:
            return await super().send(method, path, **options)
        return response


class InstallationAdmin(GitHubAdmin):
    def __init__(self, transport: Transport, api: InstallationApi, repos: KnownRepos) -> None:
        super().__init__(transport)
        self._api = api
        self._repos = repos
        self._selected: set[str] = set()
        self._listed_at = float("-inf")

    async def repos_of(self, owner: str) -> list[HostedRepo]:
        with self._transport.parsing():
            return [HostedRepo(typed(r["clone_url"], str), r["archived"], r["fork"]) for r in await self._listed()]

    async def missing_rights(self, repo: str, *, may_probe: bool) -> list[MissingRight]:
        if not await self.covers(repo):
            return [_not_installed(repo)]
        grant, settings = await self._api.grant(), self._repos.get(repo)
        if any(right.is_needed for right in missing_permissions(grant.permissions, repo, settings)):
            grant = await self._api.grant(grant.token)  # A token keeps the permissions that it was issued with.
        return missing_permissions(grant.permissions, repo, settings)

    async def covers(self, repo: str) -> bool:
        """Return whether the app is installed on this repo of the owner's. Reading a public one would not tell."""
        if (await self._api.grant()).covers_all_repos:
            return True
        if not 0 <= self._api.clock() - self._listed_at < RECHECK_AFTER:
            with self._transport.parsing():
                self._selected = {listed["full_name"].casefold() for listed in await self._listed()}
            self._listed_at = self._api.clock()
        return repo.casefold() in self._selected

    async def _listed(self) -> list[Any]:
        repos: list[Any] = []
        for page in range(1, MOST_PAGES + 1):
            response = await self._transport.send(
                "GET", "/installation/repositories", params={"per_page": 100, "page": page}
            )
            repos += typed(self._transport.json(response)["repositories"], list)
            if "next" not in response.links:
                return repos
        raise self._api.too_many_pages()


class InstallationIssues(GitHubIssues):
    def __init__(self, transport: Transport, owner: str, admin: InstallationAdmin, visit: Visit) -> None:
        super().__init__(transport)
        self._owner = owner
        self._admin = admin
        self._visit = visit

    async def queue_versions(self, repos: Mapping[str, Sequence[str]]) -> dict[str, QueueVersion | TrackerError]:
        """Another owner's repo is asked for only to learn whether it has moved here, which only this token can tell."""
        found: dict[str, QueueVersion | TrackerError] = {}
        for _, names in groupby(sorted(repos, key=owner_of), owner_of):
            found |= await super().queue_versions({name: repos[name] for name in names})
        for repo in (repo for repo in found if owner_of(repo) == self._owner):
            try:
                found[repo] = await self._explained(repo, found[repo])
            except TrackerError as error:
                return found | dict.fromkeys(repos, error)
        return found

    async def issue(self, repo: str, key: str) -> Issue | None:
        """Any installation reads a public repo. Another owner's private one takes that owner's token."""
        try:
            return await super().issue(repo, key)
        except TrackerError as error:
            if error.fault in _UNSEEN and owner_of(repo) != self._owner:
                with suppress(TrackerError):  # Trouble with that owner must not pass for trouble with this one.
                    async with self._visit(owner_of(repo)) as other:
                        return await other.issues.issue(repo, key)
            raise

    async def _explained(self, repo: str, found: QueueVersion | TrackerError) -> QueueVersion | TrackerError:
        """Return what was found, or else the reason that the installation cannot work on the repo."""
        fault = found.fault if isinstance(found, TrackerError) and not isinstance(found, NoIssuesError) else None
        if fault not in (None, *_UNSEEN):
            return found
        if not await self._admin.covers(repo):
            missing = [_not_installed(repo)]
        elif fault is TrackerFault.FORBIDDEN:
            missing = [right for right in await self._admin.missing_rights(repo, may_probe=False) if right.is_needed]
        else:
            return found
        return TrackerError(TrackerFault.FORBIDDEN, f"{missing[0].problem} {missing[0].remedy}") if missing else found


def connect_installation(
    app: "GitHubApp", owner: str, client: httpx2.AsyncClient, clock: Clock, repos: KnownRepos, visit: Visit
) -> Connection:
    api = InstallationApi(client, app, owner, clock)
    transport = Transport(api)
    admin = InstallationAdmin(transport, api, repos)
    issues = InstallationIssues(transport, owner, admin, visit)
    return Connection(api, issues, GitHubPulls(transport, issues, admin))


def _not_installed(repo: str) -> MissingRight:
    return MissingRight(
        f"the GitHub App is not installed on {repo}, or that repo has moved or is gone.",
        f"Add it under Repository access, where the settings of {repo.partition('/')[0]} list the app.",
    )
