"""Sends requests to one Gitea server. What this package's comments say of Gitea's behaviour was seen on 1.25.5."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

import httpx2

from fleet.model.frozen import frozen
from fleet.trackers.api import MOST_PAGES, Api
from fleet.trackers.gitea import responses, site_of
from fleet.trackers.protocols import ArchivedError, Issue, Pull, RenamedError, TrackerError, TrackerFault

PAGE_SIZE = 50
_CACHED_FOR = 30.0
SCOPES = "write:repository, write:issue, read:user and read:organization"

QueuePart = Literal["issues", "pulls"]


@frozen
class QueueContents:
    """A repo's queued issues and open pull requests, as they were read together at `read_at`."""

    read_at: float
    labels: tuple[str, ...]
    issues: list[Issue]
    pulls: list[Pull] | None


class Session:
    """Carries all requests to one server, and caches the last read of each queue for its issues and pull requests."""

    service = "Gitea"

    def __init__(self, api: Api) -> None:
        """Use the API, whose root ends in `/api/v1`."""
        self.api = api
        self.site = site_of(api.root)
        self._cache: dict[str, dict[QueuePart, QueueContents]] = {}

    def cache(self, repo: str, queue: QueueContents, *parts: QueuePart) -> None:
        """Keep a read of the queue, to answer the next call for each of these parts. A write to the repo drops it."""
        self._cache[repo] = dict.fromkeys(parts, queue)

    def take_cached(self, repo: str, part: QueuePart) -> QueueContents | None:
        """Return the cached read for this part, if it is recent. It is given only once."""
        queue = self._cache.get(repo, {}).pop(part, None)
        return queue if queue and 0 <= self.api.clock() - queue.read_at < _CACHED_FOR else None

    def drop_cached(self, repo: str) -> None:
        self._cache.pop(repo, None)

    async def open_pulls(self, repo: str, about: Any) -> list[Pull] | None:
        """Read the open pull requests, or return None if the repo takes none. `about` is from `usable_repo`."""
        if not responses.has_pulls(about):
            return [] if responses.takes_pulls(about) else None
        return [responses.pull(item) for item in await self.counted_list(repo, "/pulls", {"state": "open"})]

    async def usable_repo(self, repo: str) -> Any:
        """Return what Gitea says about the repo. One that is gone or archived raises."""
        response = await self.send("GET", repo, "")
        if response.status_code == 404:
            message = f"{repo} is gone from {self.api.host}, or hidden from the token's user."
            raise TrackerError(
                TrackerFault.NOT_FOUND, f"{message} Give that user access, or remove it from the fleet file."
            )
        about = self.api.json(response)
        if about["archived"]:
            raise ArchivedError(repo)
        return about

    async def labels(self, repo: str) -> list[Any]:
        """Return the labels that the repo's issues can have: its own, then those of its organisation that we see."""
        return await self.uncounted_list(repo, "/labels") + (await self.org_labels(repo) or [])

    async def org_labels(self, repo: str) -> list[Any] | None:
        """Return the labels of the repo's organisation, or None if there may be some that we cannot list."""
        owner = repo.partition("/")[0]
        try:
            return await self.uncounted_list(repo, f"{self.api.root}/orgs/{owner}/labels")
        except TrackerError as error:
            if error.fault not in (TrackerFault.NOT_FOUND, TrackerFault.FORBIDDEN):
                raise
        # An organisation that is hidden from us is missing too. Only a person's repo answers 405 about its teams.
        return [] if (await self.send("GET", repo, "/teams")).status_code == 405 else None

    async def counted_list(self, repo: str, path: str, query: Mapping[str, str]) -> list[Any]:
        """Return all of a list that states its length.

        An item that leaves it between two pages makes us skip another, so it is read again if the length changes.
        """
        for _ in range(3):
            items: dict[int, Any] = {}
            totals = set()
            for page in range(1, MOST_PAGES + 1):
                found, total = await self.page(repo, path, query, page)
                items |= {item["id"]: item for item in found}
                totals.add(total)
                if not found or len(items) >= total or len(totals) > 1:
                    break
            else:
                raise self.api.too_many_pages()
            if totals == {len(items)}:
                return list(items.values())
        raise TrackerError(TrackerFault.UNREACHABLE, f"{repo} kept changing while it was being read. Try again later.")

    async def page(self, repo: str, path: str, query: Mapping[str, str], page: int) -> tuple[list[Any], int]:
        response = await self.send("GET", repo, path, params={**query, "limit": PAGE_SIZE, "page": page})
        return list(self.api.json(response)), int(response.headers["x-total-count"])

    async def uncounted_list(self, repo: str, path: str, *, first: Mapping[str, int] | None = None) -> list[Any]:
        """Return all of a list that has no `Link`, and no length to trust.

        A server may cap pages lower than we ask, so a short page is not the end.
        """
        items: dict[int, Any] = {}
        for page in range(1, MOST_PAGES + 1):
            query = {"limit": PAGE_SIZE, **(first if page == 1 and first is not None else {"page": page})}
            found = {item["id"]: item for item in await self.call("GET", repo, path, params=query) or ()}
            if found.keys() <= items.keys():
                return list(items.values())
            items |= found
        raise self.api.too_many_pages()

    async def call(self, method: str, repo: str, path: str, **options: Any) -> Any:
        return self.api.json(await self.send(method, repo, path, **options))

    async def send(self, method: str, repo: str, path: str, **options: Any) -> httpx2.Response:
        """Send one request about the repo and return the response. `path` is below the repo's, or a whole URL."""
        if method != "GET":
            self.drop_cached(repo)
        response = await self.api.send(method, path if "://" in path else f"/repos/{repo}{path}", **options)
        if response.is_redirect:
            moved = re.search(r"/api/v1/repos/([\w.-]+/[\w.-]+)", response.headers.get("location", ""))
            if not moved or moved[1] == repo:  # From http to https, say, or to a proxy's login page.
                raise TrackerError(
                    TrackerFault.REFUSED, f"{self.api.host} redirects to another address. Check api_url."
                )
            raise RenamedError(f"{repo} is now {moved[1]}. Change its url in the fleet file.", moved[1])
        if response.status_code == 423:
            raise ArchivedError(repo)
        if response.status_code == 403:
            remedy = f"Give the token's user write access to {repo}, and the token the scopes {SCOPES}."
            raise TrackerError(TrackerFault.FORBIDDEN, f"{self.api.failure(response)} {remedy}")
        return response


@contextmanager
def not_found_as_forbidden(repo: str) -> Iterator[None]:
    """Report a 404 as a lack of access. For the lists of a repo that is known to be there, that is what it means."""
    try:
        yield
    except TrackerError as error:
        if error.fault is not TrackerFault.NOT_FOUND:
            raise
        message = f"The token's user may not read the issues or pull requests of {repo}. Give it write access."
        raise TrackerError(TrackerFault.FORBIDDEN, message) from None
