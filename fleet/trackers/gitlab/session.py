"""Sends requests to one GitLab server. Reads use GraphQL, which can batch and names editors. Writes use REST."""

import re
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

import httpx2

from fleet.model.frozen import frozen
from fleet.model.units import MINUTE
from fleet.trackers.api import MOST_PAGES, Api, server_time
from fleet.trackers.batches import TooHeavyError
from fleet.trackers.gitlab.paths import ProjectPaths, awaits_deletion, encoded
from fleet.trackers.gitlab.queries import PAID_FIELDS, Query
from fleet.trackers.gitlab.quick_actions import inert
from fleet.trackers.gitlab.roster import Rosters
from fleet.trackers.known_repos import KnownRepos
from fleet.trackers.parsing import string
from fleet.trackers.protocols import RenamedError, RequestTimeoutError, TrackerError, TrackerFault

_INTERPRETED = ("body", "description")
"""The parameters in which GitLab looks for quick actions."""
_BLOCKED = " blocked "
"""The one paid field that a query can do without."""
_SIGNS_OF_AGE = ("undefinedField", "argumentNotAccepted", "argumentLiteralsIncompatible")
_SUCCESSES_BEFORE_GROWING = 3
_MOVES_KEPT_FOR = 15 * MINUTE
_RIGHTS = "Give the token the scope `api`, and its account the role Developer"


class PaidFieldError(TrackerError):
    """The query has a field that Community Edition lacks."""


@frozen
class Project:
    """One project's part of a GraphQL answer."""

    repo: str
    node: Any
    read_after: float
    """A time, by the server's clock, before which nothing in it was read."""


class Session:
    service = "GitLab"

    def __init__(self, api: Api, repos: KnownRepos) -> None:
        """Use the API, whose root ends in `/api/v4`."""
        self.api = api
        self.paths = ProjectPaths(api.root, repos)
        self.rosters = Rosters(api.clock)
        self.writes: Counter[str] = Counter()
        """How many writes to each repo have ended. What was read at another count may be out of date."""
        self._login: str | None = None
        self._is_community = False
        self._moves: dict[str, tuple[float, str | None]] = {}

    async def login(self) -> str:
        self._login = self._login or string(self.api.json(await self.send("GET", "/user"))["username"])
        return self._login

    async def send(self, method: str, path: str, **options: Any) -> httpx2.Response:
        response = await self.api.send(method, path, **options)
        if response.headers.get("ratelimit-remaining") == "0":  # This answer is good, but the next would not be.
            reset = response.headers.get("ratelimit-reset", "")
            self.api.note_rate_limit(response, float(reset) if reset.isdecimal() else None)
        return response

    def address(self, repo: str, path: str) -> str:
        """Return the REST address of something in the repo."""
        return f"/projects/{encoded(self.paths.path_of(repo))}{path}"

    async def get(self, repo: str, path: str) -> Any:
        return await self._json(repo, await self.send("GET", self.address(repo, path)))

    async def get_all(self, path: str, **params: str) -> list[Any]:
        return [item async for item in self.api.pages(path, params={"per_page": 100, **params})]

    async def write(self, method: str, repo: str, path: str, **fields: Any) -> Any:
        """Send a write and return its answer. Every text that the fleet posts passes here, and is made inert."""
        fields |= {name: inert(fields[name]) for name in _INTERPRETED if name in fields}
        try:
            return await self._json(repo, await self.send(method, self.address(repo, path), json=fields or None))
        finally:
            self.writes[repo] += 1

    async def project(self, query: Query, repo: str, **variables: object) -> Project:
        """Ask about one repo. One that is renamed, gone or hidden raises."""
        found = (await self._query(query, [repo], variables))[repo]
        if isinstance(found, TrackerError):
            raise found
        return found

    async def projects(
        self, query: Query, repos: Sequence[str], **variables: object
    ) -> dict[str, Project | TrackerError]:
        """Ask about many repos, in as few requests as the server allows. Each gets its answer or its own error."""
        found: dict[str, Project | TrackerError] = {}
        waiting, size, successes, failed_alone = list(repos), query.most_projects, 0, False
        while batch := waiting[:size]:
            try:
                found |= await self._query(query, batch, variables)
                failed_alone, successes = False, successes + 1
                if successes % _SUCCESSES_BEFORE_GROWING == 0:
                    size = min(size * 2, query.most_projects)
            except TrackerError as error:
                # One repo that fails alone may be at fault. With two in a row it is the server.
                if not isinstance(error, TooHeavyError) or (failed_alone and len(batch) == 1):
                    return found | dict.fromkeys(waiting, error)
                if len(batch) > 1:
                    size, successes = len(batch) // 2, 0
                    continue
                found[batch[0]], failed_alone = error, True
            del waiting[: len(batch)]
        return found

    async def pages(self, query: Query, first: Project, *place: str, **variables: object) -> AsyncIterator[Any]:
        """Yield every item of the list at `place` in a project, asking `query` for the pages after the first."""
        node, has_items = first.node, False
        for _ in range(MOST_PAGES):
            for name in place:
                if (node := node[name]) is None:
                    message = f"{first.repo} has no such issue, merge request or pipeline that the token can see."
                    raise TrackerError(TrackerFault.NOT_FOUND, message)
            for item in node["nodes"]:
                has_items = True
                yield item
            if not node["pageInfo"]["hasNextPage"]:
                if node.get("count") and not has_items:  # GitLab drops what the token may not read, with no error.
                    message = f"{first.repo} has issues or merge requests that the token may not read. {_RIGHTS}."
                    raise TrackerError(TrackerFault.FORBIDDEN, message)
                return
            after = string(node["pageInfo"]["endCursor"])
            node = (await self.project(query, first.repo, after=after, **variables)).node
        raise self.api.too_many_pages()

    async def whole(self, query: Query, repo: str, *place: str, **variables: object) -> tuple[Project, list[Any]]:
        """Return the first answer about the repo, and every item of the list at `place` in it."""
        first = await self.project(query, repo, **variables)
        return first, [item async for item in self.pages(query, first, *place, **variables)]

    async def _query(
        self, query: Query, repos: Sequence[str], variables: Mapping[str, object]
    ) -> dict[str, Project | TrackerError]:
        paths, began = {repo: self.paths.path_of(repo) for repo in repos}, self.api.clock()
        response, data = await self._graphql(query.text, {**query.variables_for(list(paths.values())), **variables})
        answered_at = server_time(response)
        read_after = answered_at - (self.api.clock() - began) if answered_at else began
        nodes = {node["fullPath"].casefold(): node for name in query.lists for node in data[name]["nodes"]}
        found: dict[str, Project | TrackerError] = {}
        for repo, path in paths.items():
            node = nodes.get(path.casefold())
            found[repo] = Project(repo, node, read_after) if node else await self._why_missing(repo)
            if node and "projectMembers" in node:
                self.rosters.keep(repo, node["projectMembers"])
        return found

    async def _graphql(self, query: str, variables: Mapping[str, object]) -> tuple[httpx2.Response, Any]:
        """Send a query, and return the response and its data. Any error raises, since it leaves a gap in the data."""
        if self._is_community:
            query = query.replace(_BLOCKED, " ")
        url = self.api.root.removesuffix("/v4") + "/graphql"
        try:
            response = await self.send("POST", url, json={"query": query, "variables": variables})
        except RequestTimeoutError as error:
            raise TooHeavyError(error.fault, str(error)) from None
        if response.is_server_error:
            raise TooHeavyError(TrackerFault.UNREACHABLE, str(self.api.failure(response)))
        if response.is_redirect or response.status_code in (404, 410):
            # This address names no repo, so these must not pass for one that was renamed or deleted.
            raise TrackerError(TrackerFault.REFUSED, f"{self.api.failure(response)} Check api_url.")
        document = self.api.json(response)
        if errors := document.get("errors"):
            failure = self._failure(errors[0])
            if isinstance(failure, PaidFieldError) and _BLOCKED in query:
                self._is_community = True
                return await self._graphql(query, variables)
            raise failure
        if document["data"]["currentUser"] is None:
            raise TrackerError(TrackerFault.NO_LOGIN, f"{self.api.host} did not accept the token. {_RIGHTS}.")
        self._login = string(document["data"]["currentUser"]["username"])
        return response, document["data"]

    def _failure(self, error: Any) -> TrackerError:
        message = f"{self.api.host} answered: {self.api.quote(error['message'])}."
        about = error.get("extensions") or {}
        if about.get("code") == "undefinedField" and about.get("fieldName") in PAID_FIELDS:
            return PaidFieldError(TrackerFault.REFUSED, message)
        if about.get("code") in _SIGNS_OF_AGE:
            return TrackerError(TrackerFault.REFUSED, f"{message} Upgrade that GitLab to 18.8 or later.")
        if re.search(r"(?i)timeout|timed out|internal server error|max complexity", error["message"]):
            return TooHeavyError(TrackerFault.UNREACHABLE, message)
        return TrackerError(TrackerFault.REFUSED, message)

    async def _json(self, repo: str, response: httpx2.Response) -> Any:
        if response.is_redirect or response.status_code == 405:  # The second is for a write to a project that moved.
            raise await self._why_missing(repo, otherwise=f"{self.api.failure(response)} Check api_url.")
        if response.status_code == 403:
            raise TrackerError(TrackerFault.FORBIDDEN, f"{self.api.failure(response)} {_RIGHTS} in {repo}.")
        return self.api.json(response)

    async def _why_missing(self, repo: str, otherwise: str | None = None) -> TrackerError:
        """Return the error for a project that is not at its path."""
        if (now := await self._moved_to(self.paths.path_of(repo))) and not awaits_deletion(now):
            return RenamedError(f"{repo} is now {now}. Change its url in the fleet file.", self.paths.name_of(now))
        if otherwise:
            return TrackerError(TrackerFault.REFUSED, otherwise)
        message = f"{repo} is gone from {self.api.host}, or hidden from the token's account."
        return TrackerError(TrackerFault.NOT_FOUND, f"{message} Grant access, or remove it from the fleet file.")

    async def _moved_to(self, path: str) -> str | None:
        """Return the project's new path, if it has one. Only REST tells, one by one, so the answer is kept a while."""
        if path in self._moves and 0 <= self.api.clock() - self._moves[path][0] < _MOVES_KEPT_FOR:
            return self._moves[path][1]
        response = await self.send("GET", f"/projects/{encoded(path)}")
        if moved := re.search(r"/api/v4(/projects/[0-9]+)", response.headers.get("location", "")):
            response = await self.send("GET", moved[1])
        if response.is_redirect:  # From http to https, say, or to a proxy's login page.
            raise TrackerError(TrackerFault.REFUSED, f"{self.api.failure(response)} Check api_url.")
        now = path if response.status_code in (403, 404) else string(self.api.json(response)["path_with_namespace"])
        self._moves[path] = self.api.clock(), None if now.casefold() == path.casefold() else now
        return self._moves[path][1]
