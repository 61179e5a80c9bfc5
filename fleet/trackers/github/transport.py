"""Requests to GitHub at the pace that it asks for: one at a time, a second between writes, none without points."""

from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from email.utils import parsedate_to_datetime
from typing import Any

import anyio
import httpx2

from fleet.model.frozen import frozen
from fleet.model.units import MINUTE
from fleet.trackers.api import Api
from fleet.trackers.protocols import TrackerError, TrackerFault

Sleep = Callable[[float], Awaitable[None]]

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_WRITE_GAP = 1.0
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


class TooHeavyError(TrackerError):
    """The query ran out of time or resources. A smaller one may not."""


class UnknownFieldError(TrackerError):
    """The server's schema is older than the query."""


@frozen
class GraphqlResponse:
    data: Any
    errors: Sequence[Any]
    """Those that spoil only a part of the data. Each has a path."""
    read_after: float
    """By the server's clock, nothing in the data was read before this."""


class Transport:
    def __init__(self, api: Api, sleep: Sleep) -> None:
        self._api = api
        self._sleep = sleep
        self._graphql_url = api.root.removesuffix("/v3") + "/graphql"
        self._lock = anyio.Lock()
        self._last_write = float("-inf")
        self._recent: deque[tuple[float, float]] = deque()
        """When each request of the last minute ended, and how long it took."""

    async def send(self, method: str, path: str, **options: Any) -> httpx2.Response:
        async with self._turn(writes=method != "GET"):
            return await self._send(method, path, **options)

    async def call(self, method: str, path: str, **options: Any) -> Any:
        return self.json(await self.send(method, path, **options))

    def json(self, response: httpx2.Response) -> Any:
        if response.status_code == 403 and "was archived" in response.text:
            raise TrackerError(TrackerFault.ARCHIVED, f"{self._api.failure(response)} Unarchive it to let work go on.")
        if response.is_redirect:
            message = f"{self._api.failure(response)} If the repo was renamed, change its url in the config."
            raise TrackerError(TrackerFault.RENAMED, message)
        return self._api.json(response)

    async def pages(self, path: str, **params: str) -> list[Any]:
        async with self._turn(writes=False):
            return [item async for item in self._api.pages(path, headers=_HEADERS, params={"per_page": 100, **params})]

    async def graphql(self, query: str, variables: Mapping[str, object]) -> GraphqlResponse:
        """Raises for an error that spoils the whole answer."""
        async with self._turn(writes=query.startswith("mutation")):
            began = self._api.clock()
            response = await self._send("POST", self._graphql_url, json={"query": query, "variables": variables})
            took = self._api.clock() - began
            if response.status_code in (502, 504):
                raise TooHeavyError(TrackerFault.UNREACHABLE, str(self._api.failure(response)))
            if response.is_redirect or response.status_code in (404, 410):
                # This address names no repo, so these must not pass for one that was renamed or deleted.
                raise TrackerError(TrackerFault.REFUSED, f"{self._api.failure(response)} Check api_url.")
            document = self._api.json(response)
            errors = document.get("errors") or []
            # Still in our turn, or a request that is waiting for it would go out before the limit is noted.
            if any(error.get("type") in ("RATE_LIMITED", "RATE_LIMIT") for error in errors):
                raise self._api.note_rate_limit(response)
        for error in errors:
            failure = self.failure(error)
            if isinstance(failure, TooHeavyError) or not error.get("path") or not document.get("data"):
                raise failure
        date = response.headers.get("date")
        return GraphqlResponse(
            document["data"], errors, parsedate_to_datetime(date).timestamp() - took if date else began
        )

    def failure(self, error: Mapping[str, Any]) -> TrackerError:
        """One entry of a GraphQL answer's `errors`."""
        kind, words = error.get("type", ""), str(error.get("message"))
        message = f"{self._api.host} answered: {self._api.quote(words)}."
        if kind in ("RESOURCE_LIMITS_EXCEEDED", "MAX_NODE_LIMIT_EXCEEDED") or (not kind and "timeout" in words):
            return TooHeavyError(TrackerFault.UNREACHABLE, message)
        if (error.get("extensions") or {}).get("code") == "undefinedField":
            return UnknownFieldError(TrackerFault.REFUSED, message)
        return TrackerError(_FAULTS.get(kind, TrackerFault.REFUSED), message)

    async def _send(self, method: str, path: str, **options: Any) -> httpx2.Response:
        response = await self._api.send(method, path, headers=_HEADERS, **options)
        if response.headers.get("x-ratelimit-remaining") == "0":
            # This answer is good, but it took the last point, and GitHub may ban a client that asks on.
            self._api.note_rate_limit(response)
        return response

    @asynccontextmanager
    async def _turn(self, *, writes: bool) -> AsyncIterator[None]:
        async with self._lock:
            if self._api.clock() < self._api.not_before:
                yield  # The request is about to be refused unsent, so there is nothing to wait for or to count.
                return
            if (wait := self._wait(writes)) > 0:
                await self._sleep(wait)
            began = self._api.clock()
            try:
                yield
            finally:
                ended = self._api.clock()
                self._recent.append((ended, max(ended - began, _LEAST_CHARGE)))
                if writes:
                    self._last_write = ended

    def _wait(self, writes: bool) -> float:
        """Each wait is capped, since the wall clock may have been set back."""
        now = self._api.clock()
        wait = min(self._last_write + _WRITE_GAP - now, _WRITE_GAP) if writes else 0.0
        busy = sum(took for _, took in self._recent)
        while self._recent and (busy > _BUSY_SECONDS_A_MINUTE or self._recent[0][0] + MINUTE <= now):
            ended, took = self._recent.popleft()
            busy -= took
            wait = max(wait, min(ended + MINUTE - now, MINUTE))
        return wait
