"""Sends requests at the pace that GitHub asks for: one at a time, a second between writes, none without points."""

from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from typing import Any
from urllib.parse import quote

import anyio
import httpx2

from fleet.model.frozen import frozen
from fleet.model.units import MINUTE
from fleet.trackers.api import MOST_PAGES, Api, server_time
from fleet.trackers.batches import TooHeavyError
from fleet.trackers.github import queries, responses
from fleet.trackers.parsing import MALFORMED
from fleet.trackers.protocols import Pull, TrackerError, TrackerFault

Sleep = Callable[[float], Awaitable[None]]

HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_SMALLEST_PAGE = 10
_WRITE_GAP = 1.0
_PULLS_CACHED_FOR = 5.0
# GitHub allows a user 60 s of GraphQL time a minute, and their agents and other nodes need some of it.
_BUSY_SECONDS_A_MINUTE = 45.0
# However fast the answers come, this keeps us to half of the 900 REST requests allowed in a minute.
_LEAST_CHARGE = 0.1
_FAULTS = {
    "NOT_FOUND": TrackerFault.NOT_FOUND,
    "FORBIDDEN": TrackerFault.FORBIDDEN,
    "INSUFFICIENT_SCOPES": TrackerFault.FORBIDDEN,
    "SERVICE_UNAVAILABLE": TrackerFault.UNREACHABLE,
    "INTERNAL": TrackerFault.UNREACHABLE,
}


class UnknownFieldError(TrackerError):
    """The server's schema is older than the query."""


@frozen
class GraphqlResponse:
    data: Any
    errors: Sequence[Any]
    """The errors that spoil only a part of the data. Each has a path."""
    read_after: float
    """A time, by the server's clock, before which nothing in the data was read."""


class Transport:
    """Carries all requests to one server, so that its issues and its pull requests share one pace."""

    def __init__(self, api: Api, sleep: Sleep = anyio.sleep) -> None:
        self.api = api
        self._sleep = sleep
        self._graphql_url = api.root.removesuffix("/v3") + "/graphql"
        self._lock = anyio.Lock()
        self._last_write = float("-inf")
        self._recent: deque[tuple[float, float]] = deque()
        """When each request of the last minute ended, and how long it took."""
        self._cached_pulls: tuple[str, float, list[Pull]] | None = None
        self._unknown_fields: list[str] = []

    def cache_pulls(self, repo: str, pulls: list[Pull]) -> None:
        """Keep the open pull requests that came with the last answer. The next request, of any kind, drops them."""
        self._cached_pulls = repo, self.api.clock(), pulls

    def take_cached_pulls(self, repo: str) -> list[Pull] | None:
        """Return the repo's open pull requests if they have only just been read. They are given only once."""
        if self._cached_pulls is None:
            return None
        (cached_repo, read_at, pulls), self._cached_pulls = self._cached_pulls, None
        return pulls if cached_repo == repo and 0 <= self.api.clock() - read_at < _PULLS_CACHED_FOR else None

    async def send(self, method: str, path: str, **options: Any) -> httpx2.Response:
        async with self._paced(writes=method != "GET"):
            return await self._send(method, path, **options)

    async def call(self, method: str, path: str, **options: Any) -> Any:
        return self.json(await self.send(method, path, **options))

    def json(self, response: httpx2.Response) -> Any:
        if response.status_code == 403 and "was archived" in response.text:
            raise TrackerError(TrackerFault.ARCHIVED, f"{self.api.failure(response)} Unarchive it to let work go on.")
        if response.is_redirect:
            message = f"{self.api.failure(response)} If the repo was renamed, change its url in the fleet file."
            raise TrackerError(TrackerFault.RENAMED, message)
        return self.api.json(response)

    async def pages(self, path: str, **params: str) -> list[Any]:
        async with self._paced(writes=False):
            return [item async for item in self.api.pages(path, headers=HEADERS, params={"per_page": 100, **params})]

    async def graphql(self, query: str, variables: Mapping[str, object]) -> GraphqlResponse:
        """Send a GraphQL query and return its response. An error that spoils the whole answer raises.

        Those of `NEWER_FIELDS` that the server turns out to lack are left out, from then on.
        """
        for field in self._unknown_fields:
            query = query.replace(field, "")
        try:
            return await self._graphql(query, variables)
        except UnknownFieldError as error:
            unknown = [field for field in queries.NEWER_FIELDS if field in query and field.split()[0] in str(error)]
            if not unknown:
                raise
        self._unknown_fields += unknown
        return await self.graphql(query, variables)

    async def _graphql(self, query: str, variables: Mapping[str, object]) -> GraphqlResponse:
        async with self._paced(writes=query.startswith("mutation")):
            began = self.api.clock()
            response = await self._send("POST", self._graphql_url, json={"query": query, "variables": variables})
            took = self.api.clock() - began
            if response.status_code in (502, 504):
                raise TooHeavyError(TrackerFault.UNREACHABLE, str(self.api.failure(response)))
            if response.is_redirect or response.status_code in (404, 410):
                # This address names no repo, so these must not pass for one that was renamed or deleted.
                raise TrackerError(TrackerFault.REFUSED, f"{self.api.failure(response)} Check api_url.")
            document = self.api.json(response)
            errors = document.get("errors") or []
            # Still under the lock, or a request that is waiting for it would go out before the limit is noted.
            if any(error.get("type") in ("RATE_LIMITED", "RATE_LIMIT") for error in errors):
                raise self.api.note_rate_limit(response)
        for error in errors:
            failure = self.failure(error)
            if isinstance(failure, TooHeavyError) or not error.get("path") or not document.get("data"):
                raise failure
        answered_at = server_time(response)
        return GraphqlResponse(document["data"], errors, answered_at - took if answered_at else began)

    def repository(self, repo: str, answer: GraphqlResponse, alias: str = "repository") -> Any:
        """Return one repo's part of an answer. An error that touches that part raises."""
        for error in answer.errors:
            if error["path"][0] != alias:
                continue
            failure = self.failure(error)
            if failure.fault is TrackerFault.NOT_FOUND and len(error["path"]) == 1:
                message = f"{repo} was deleted, or the token cannot see it. Check its url, and the token's access."
                raise TrackerError(TrackerFault.NOT_FOUND, message)
            if failure.fault is TrackerFault.FORBIDDEN:
                message = f"{failure} Give the token access to the issues and pull requests of {repo}."
                raise TrackerError(TrackerFault.FORBIDDEN, message)
            raise failure
        return answer.data[alias]

    async def query(self, query: str, variables: Mapping[str, object]) -> Any:
        """Send a GraphQL query and return its data. Any error raises."""
        answer = await self.graphql(query, variables)
        if answer.errors:
            raise self.failure(answer.errors[0])
        return answer.data

    async def repo_nodes(
        self,
        repo: str,
        connection: str,
        query: Callable[[Mapping[str, object]], Awaitable[GraphqlResponse]],
        variables: Mapping[str, object],
    ) -> tuple[list[Any], float]:
        """Return every item of a repo's connection, and the first page's `read_after`.

        A page that is too heavy is asked for again at half the size. A repo that cannot be worked on raises.
        """
        size, read_times = 100, []

        async def page(cursors: Mapping[str, str]) -> Any:
            nonlocal size
            try:
                answer = await query({**variables, "size": size, **cursors})
            except TooHeavyError:
                if (size := size // 2) < _SMALLEST_PAGE:
                    raise
                return await page(cursors)
            read_times.append(answer.read_after)
            node = self.repository(repo, answer)
            responses.check_health(repo, node)
            return node

        return (await self.all_nodes(await page({}), page, connection))[connection], read_times[0]

    async def all_nodes(
        self, node: Any, page: Callable[[Mapping[str, str]], Awaitable[Any]], *connections: str
    ) -> dict[str, list[Any]]:
        """Return every item of these connections of `node`. `page` asks again, given a cursor named after each."""
        items: dict[str, list[Any]] = {name: [] for name in connections}
        cursors: dict[str, str] = {}
        for _ in range(MOST_PAGES):
            for name in connections:
                items[name] += responses.typed(node[name]["nodes"], list)
                # One that has ended keeps its cursor, and so gives empty pages while the others go on.
                if cursor := node[name]["pageInfo"]["endCursor"]:
                    cursors[name] = cursor
            if not any(responses.typed(node[name]["pageInfo"]["hasNextPage"], bool) for name in connections):
                return items
            node = await page(cursors)
        raise self.api.too_many_pages()

    def parsing(self) -> AbstractContextManager[None]:
        return parsing(self.api)

    def failure(self, error: Mapping[str, Any]) -> TrackerError:
        """Return the exception for one entry of a GraphQL answer's `errors`."""
        kind, words = error.get("type", ""), str(error.get("message"))
        message = f"{self.api.host} answered: {self.api.quote(words)}."
        if kind in ("RESOURCE_LIMITS_EXCEEDED", "MAX_NODE_LIMIT_EXCEEDED") or (not kind and "timeout" in words):
            return TooHeavyError(TrackerFault.UNREACHABLE, message)
        if (error.get("extensions") or {}).get("code") == "undefinedField":
            return UnknownFieldError(TrackerFault.REFUSED, message)
        return TrackerError(_FAULTS.get(kind, TrackerFault.REFUSED), message)

    async def _send(
        self, method: str, path: str, headers: Mapping[str, str] | None = None, **options: Any
    ) -> httpx2.Response:
        response = await self.api.send(method, path, headers={**HEADERS, **(headers or {})}, **options)
        if response.headers.get("x-ratelimit-remaining") == "0":
            # This answer is good, but it took the last point, and GitHub may ban a client that asks on.
            self.api.note_rate_limit(response)
        return response

    @asynccontextmanager
    async def _paced(self, *, writes: bool) -> AsyncIterator[None]:
        async with self._lock:
            self._cached_pulls = None
            if self.api.clock() < self.api.not_before:
                yield  # The request is about to be refused unsent, so there is nothing to wait for or to count.
                return
            if (wait := self._wait(writes)) > 0:
                await self._sleep(wait)
            began = self.api.clock()
            try:
                yield
            finally:
                ended = self.api.clock()
                self._recent.append((ended, max(ended - began, _LEAST_CHARGE)))
                if writes:
                    self._last_write = ended

    def _wait(self, writes: bool) -> float:
        """Return the seconds to wait before a request. It is capped, since the wall clock may have been set back."""
        now = self.api.clock()
        wait = min(self._last_write + _WRITE_GAP - now, _WRITE_GAP) if writes else 0.0
        busy = sum(took for _, took in self._recent)
        while self._recent and (busy > _BUSY_SECONDS_A_MINUTE or self._recent[0][0] + MINUTE <= now):
            ended, took = self._recent.popleft()
            busy -= took
            wait = max(wait, min(ended + MINUTE - now, MINUTE))
        return wait


@contextmanager
def parsing(api: Api) -> Iterator[None]:
    """Turn an answer of the wrong shape into a TrackerError. Whatever reads an answer does so in here."""
    try:
        yield
    except MALFORMED as error:
        message = f"{api.host} gave an answer that is not GitHub's ({type(error).__name__}). Check api_url."
        raise TrackerError(TrackerFault.REFUSED, message) from None


def repo_path(repo: str) -> str:
    """Return the repo's path in the REST API."""
    return "/repos/" + "/".join(map(path_segment, repo.split("/", 1)))


def path_segment(text: str) -> str:
    """Escape the text for use as one segment of a URL's path."""
    # A label may be called "..", which would otherwise climb the path.
    return quote(text, safe="") if text.strip(".") else "%2E" * len(text)
