"""Gitea's REST API as a forge. What the comments say of its habits was seen on 1.25.5."""

import functools
import re
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import aclosing
from typing import Any, Concatenate, ParamSpec, TypeVar
from urllib.parse import quote

import anyio
import httpx2

from fleet.trackers.api import MOST_PAGES, Api
from fleet.trackers.gitea import responses
from fleet.trackers.protocols import (
    Issue,
    IssueEvent,
    IssueHistory,
    Listing,
    Proposal,
    Pull,
    QueueVersion,
    TrackerError,
    TrackerFault,
)

_PAGE = 50
_REPOS_AT_ONCE = 4
_LISTING_KEPT_FOR = 30.0
_WRITES = ("write", "admin", "owner")
_SCOPES = "write:repository, write:issue, read:user and read:organization"

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _checked(
    method: Callable[Concatenate["Gitea", _P], Coroutine[Any, Any, _T]],
) -> Callable[Concatenate["Gitea", _P], Coroutine[Any, Any, _T]]:
    """An answer of the wrong shape is the server's trouble, and no reason to crash."""

    @functools.wraps(method)
    async def checked(self: "Gitea", /, *arguments: _P.args, **options: _P.kwargs) -> _T:
        try:
            return await method(self, *arguments, **options)
        except responses.MALFORMED as error:
            message = f"{self._api.host} did not answer as Gitea does ({self._api.quote(repr(error))}). Check api_url."
            raise TrackerError(TrackerFault.REFUSED, message) from None

    return checked


class Gitea:
    def __init__(self, api: Api) -> None:
        """The API's root ends in `/api/v1`."""
        self._api = api
        self._login: str | None = None
        self._kept: dict[str, tuple[float, tuple[str, ...], Listing]] = {}

    async def queue_versions(self, repos: Mapping[str, Sequence[str]]) -> dict[str, QueueVersion | TrackerError]:
        found: dict[str, QueueVersion | TrackerError] = {}
        waiting = iter(repos)

        async def work() -> None:
            for repo in waiting:
                try:
                    found[repo] = await self._glance(repo, repos[repo])
                except TrackerError as error:
                    found[repo] = error

        async with anyio.create_task_group() as group:
            for _ in range(_REPOS_AT_ONCE):
                group.start_soon(work)
        return {repo: found[repo] for repo in repos}

    @_checked
    async def listing(self, repo: str, labels: Sequence[str]) -> Listing:
        if kept := self._kept.pop(repo, None):
            at, kept_labels, listing = kept
            if kept_labels == tuple(labels) and 0 <= self._api.clock() - at < _LISTING_KEPT_FOR:
                return listing
        return await self._list(repo, labels)

    @_checked
    async def past_issues(self, repo: str, most: int) -> list[Issue]:
        found: list[Any] = []
        for page in range(1, MOST_PAGES + 1):
            items, total = await self._page(repo, "/issues", {"state": "all", "type": "issues"}, page)
            found += items
            if not items or len(found) >= min(total, most):
                break
        return [responses.issue(item) for item in found[:most]]

    @_checked
    async def issue(self, repo: str, number: int) -> Issue | None:
        response = await self._send("GET", repo, f"/issues/{number}")
        if response.status_code == 404:
            # It says the same when the repo is gone, or its issues are off or hidden from us.
            await self._usable(repo)
            await self._call("GET", repo, "/issues", params={"type": "issues", "limit": 1})
            return None
        return responses.issue(self._api.json(response))

    @_checked
    async def history(self, repo: str, number: int) -> IssueHistory:
        # Asked for by the page, the timeline drops references that we may not see, so that a short or empty page is
        # not the last, and an outsider could hide an edit behind one. With no page named it comes whole.
        events = await self._uncounted(repo, f"/issues/{number}/timeline", first={})
        comments = await self._call("GET", repo, f"/issues/{number}/comments")
        # A label's event has the body "1" if it was added, and no label if that was deleted since.
        labellings = [e for e in events if e["type"] == "label" and e["body"] == "1" and e["label"]]
        edits = [responses.act(event) for event in events if event["type"] == "change_title"]
        return IssueHistory(
            labellings=responses.in_order([responses.act(event, event["label"]["name"]) for event in labellings]),
            edits=responses.in_order(edits + await self._body_edits(repo, number)),
            comments=responses.in_order([responses.act(comment, comment["body"]) for comment in comments]),
        )

    @_checked
    async def blockers(self, repo: str, number: int) -> list[str]:
        try:
            found = await self._uncounted(repo, f"/issues/{number}/dependencies")
        except TrackerError as error:
            if error.fault is not TrackerFault.NOT_FOUND:
                raise
            if (await self._usable(repo))["internal_tracker"]["enable_issue_dependencies"]:
                raise
            return []
        return [f"{item['repository']['full_name']}#{item['number']}" for item in found if item["state"] == "open"]

    @_checked
    async def may_triage(self, repo: str, login: str) -> bool:
        """False too where Gitea will not let our token tell a reader from a writer; see `_is_writer_in_org`."""
        # Only a repo's admin may ask this, and it says "none" of someone who may write through a team.
        stated = await self._if_allowed(f"/repos/{repo}/collaborators/{quote(login, safe='')}/permission")
        if stated and stated["permission"] in _WRITES:
            return True
        if login.casefold() not in {user["login"].casefold() for user in await self._call("GET", repo, "/assignees")}:
            return False
        teams = await self._send("GET", repo, "/teams")
        # A person's repo has no teams, and there only writers can be assigned.
        return teams.status_code == 405 or await self._is_writer_in_org(repo, login, self._api.json(teams))

    @_checked
    async def login(self) -> str:
        self._login = self._login or responses.string((await self._api.call("GET", "/user"))["login"])
        return self._login

    @_checked
    async def relabel(self, repo: str, number: int, *, add: Sequence[str], remove: Sequence[str]) -> None:
        # All by id: adding an unknown name is a silent success, and removing by name is refused.
        present = (await self._call("GET", repo, f"/issues/{number}"))["labels"] or []
        if absent := {name.casefold(): name for name in add if not responses.named(present, [name])}.values():
            known = await self._uncounted(repo, "/labels") + (await self._org_labels(repo) or [])
            ids = []
            for name in absent:
                new = {"name": name, "color": "#ededed"}
                ids.append(
                    (responses.named(known, [name]) or [await self._call("POST", repo, "/labels", json=new)])[0]["id"]
                )
            await self._call("POST", repo, f"/issues/{number}/labels", json={"labels": ids})
        for label in responses.named(present, remove):
            await self._call("DELETE", repo, f"/issues/{number}/labels/{label['id']}")

    @_checked
    async def put_comment(self, repo: str, number: int, marker: str, text: str) -> None:
        login = await self.login()
        for comment in await self._call("GET", repo, f"/issues/{number}/comments"):
            if responses.author(comment) == login and comment["body"].startswith(marker):
                if comment["body"] != text:
                    await self._call("PATCH", repo, f"/issues/comments/{comment['id']}", json={"body": text})
                return
        await self._call("POST", repo, f"/issues/{number}/comments", json={"body": text})

    @_checked
    async def find_pull(self, repo: str, branch: str, *, after: int = 0) -> Pull | None:
        # `?head=` is ignored, and `/pulls/BASE/HEAD` needs the base and gives any one of several.
        if not responses.has_pulls(await self._usable(repo)):
            return None
        for pull in await self._open_pulls(repo):
            if pull.branch == branch:
                return pull
        newest_first: Any = self._api.pages(f"/repos/{repo}/pulls", params={"state": "all", "limit": _PAGE})
        async with aclosing(newest_first):
            async for item in newest_first:
                if (pull := responses.pull(item)).branch == branch:
                    return pull
                if pull.number < after:
                    break
        return None

    @_checked
    async def open_pull(self, repo: str, proposal: Proposal) -> Pull:
        wanted = {
            "head": proposal.branch,
            "base": proposal.base_branch,
            "title": responses.pull_title(proposal),
            "body": proposal.body,
        }
        return responses.pull(await self._call("POST", repo, "/pulls", json=wanted))

    @_checked
    async def update_pull(self, repo: str, number: int, proposal: Proposal) -> None:
        await self._call(
            "PATCH", repo, f"/pulls/{number}", json={"title": responses.pull_title(proposal), "body": proposal.body}
        )

    @_checked
    async def _glance(self, repo: str, labels: Sequence[str]) -> QueueVersion:
        # With no ETags, and times in whole seconds, nothing less than the listing shows every change.
        self._kept.pop(repo, None)
        at = self._api.clock()
        listing = await self._list(repo, labels)
        # This shows a pull request that came and went between two glances, and a blocker that was closed.
        closed = await self._send("GET", repo, "/issues", params={"state": "closed", "limit": 1})
        self._api.json(closed)
        self._kept[repo] = (at, tuple(labels), listing)
        return QueueVersion(responses.digest(listing, closed.headers["x-total-count"]), is_empty=listing == Listing())

    async def _list(self, repo: str, labels: Sequence[str]) -> Listing:
        about = await self._usable(repo)
        try:
            found = await self._candidates(repo, labels) if labels else []
            pulls = await self._open_pulls(repo) if responses.has_pulls(about) else []
        except TrackerError as error:
            if error.fault is not TrackerFault.NOT_FOUND:
                raise
            message = f"The token's user may not read the issues or pull requests of {repo}. Give it write access."
            raise TrackerError(TrackerFault.FORBIDDEN, message) from None
        wanted = {
            item["number"]: item
            for item in found
            if responses.named(item["labels"], labels) and not item["pull_request"]
        }
        issues = tuple(responses.issue(wanted[number]) for number in sorted(wanted))
        return Listing(issues, tuple(pulls), takes_pulls=about["has_pull_requests"] and not about["mirror"])

    async def _candidates(self, repo: str, labels: Sequence[str]) -> list[Any]:
        """The open issues with these labels, and maybe others.

        The filter is dropped for an unknown name, and misses issues when two labels share a name. So it is used only
        where it saves requests, and only for names that it is sure to get right.
        """
        everything = {"state": "open", "type": "issues"}
        first, total = await self._page(repo, "/issues", everything, 1)
        if len(first) >= total:
            return first
        own = [label["name"] for label in responses.named(await self._uncounted(repo, "/labels"), labels)]
        shared = await self._org_labels(repo)
        is_plain = len(own) == len({name.casefold() for name in own}) and not any("," in name for name in own)
        if not is_plain or shared is None or responses.named(shared, labels):
            return await self._counted(repo, "/issues", everything)
        return [item for name in own for item in await self._counted(repo, "/issues", everything | {"labels": name})]

    async def _open_pulls(self, repo: str) -> list[Pull]:
        return [responses.pull(item) for item in await self._counted(repo, "/pulls", {"state": "open"})]

    async def _org_labels(self, repo: str) -> list[Any] | None:
        """None if there may be some that we cannot list."""
        owner = repo.partition("/")[0]
        try:
            return await self._uncounted(repo, f"{self._api.root}/orgs/{owner}/labels")
        except TrackerError as error:
            if error.fault not in (TrackerFault.NOT_FOUND, TrackerFault.FORBIDDEN):
                raise
        # An organisation that is hidden from us is missing too. Only a person's repo answers 405 about its teams.
        return [] if (await self._send("GET", repo, "/teams")).status_code == 405 else None

    async def _body_edits(self, repo: str, number: int) -> list[IssueEvent]:
        """The API has no trace of them but `updated_at`, which every later comment and label overwrites.

        The web page's "edited" menu has them all, but takes no token, so it answers only where anyone may read.
        """
        site = self._api.root.removesuffix("/api/v1")
        response = await self._api.send("GET", f"{site}/{repo}/issues/{number}/content-history/list?comment_id=0")
        if response.is_server_error:
            raise self._api.failure(response)
        if response.is_success and (edits := responses.revisions(response)) is not None:
            return edits
        return [IssueEvent(None, responses.moment((await self._call("GET", repo, f"/issues/{number}"))["updated_at"]))]

    async def _is_writer_in_org(self, repo: str, login: str, teams: list[Any]) -> bool:
        """For someone who can be assigned: a writer, or in a team that may read pull requests or write to anything.

        Where the repo has such a lesser team we need proof, and Gitea shows a team only to its members and to owners.
        """
        writers = [team for team in teams if responses.grants(team, ("repo.issues", "repo.code"), _WRITES)]
        others = [team for team in teams if team not in writers]
        if not any(
            responses.grants(t, t["units_map"], _WRITES) or responses.grants(t, ["repo.pulls"], ["read"])
            for t in others
        ):
            return True
        org, person = repo.partition("/")[0], quote(login, safe="")
        if (role := await self._if_allowed(f"/users/{person}/orgs/{org}/permissions")) and role["is_owner"]:
            return True
        for team in writers:
            if await self._if_allowed(f"/teams/{team['id']}/members/{person}"):
                return True
        # Someone outside the organisation is in no team. A 404 proves that only if we can see its members at all.
        us = await self._api.send("GET", f"/orgs/{org}/members/{await self.login()}")
        them = await self._api.send("GET", f"/orgs/{org}/members/{person}")
        return (us.status_code, them.status_code) == (204, 404)

    async def _usable(self, repo: str) -> Any:
        """What Gitea says about the repo, unless that is a reason to leave it alone."""
        response = await self._send("GET", repo, "")
        if response.status_code == 404:
            message = f"{repo} is gone from {self._api.host}, or hidden from the token's user."
            raise TrackerError(
                TrackerFault.NOT_FOUND, f"{message} Give that user access, or remove it from the fleet file."
            )
        about = self._api.json(response)
        if about["archived"]:
            raise _archived(repo)
        if not about["has_issues"] or about.get("external_tracker"):
            message = f"{repo} has Gitea's issues turned off. Turn them on in its settings, or use another tracker."
            raise TrackerError(TrackerFault.NO_ISSUES, message)
        return about

    async def _counted(self, repo: str, path: str, query: Mapping[str, str]) -> list[Any]:
        """A list that states its length. An item that leaves it between two pages makes us skip another, so check."""
        for _ in range(3):
            items: dict[int, Any] = {}
            totals = set()
            for page in range(1, MOST_PAGES + 1):
                found, total = await self._page(repo, path, query, page)
                items |= {item["id"]: item for item in found}
                totals.add(total)
                if not found or len(items) >= total or len(totals) > 1:
                    break
            else:
                raise self._endless()
            if totals == {len(items)}:
                return list(items.values())
        raise TrackerError(TrackerFault.UNREACHABLE, f"{repo} kept changing while it was being read. Try again later.")

    async def _page(self, repo: str, path: str, query: Mapping[str, str], page: int) -> tuple[list[Any], int]:
        response = await self._send("GET", repo, path, params={**query, "limit": _PAGE, "page": page})
        return list(self._api.json(response)), int(response.headers["x-total-count"])

    async def _uncounted(self, repo: str, path: str, *, first: Mapping[str, int] | None = None) -> list[Any]:
        """A list with no `Link`, and no length to trust. A server may cap pages lower, so a short one is no end."""
        items: dict[int, Any] = {}
        for page in range(1, MOST_PAGES + 1):
            query = {"limit": _PAGE, **(first if page == 1 and first is not None else {"page": page})}
            found = {item["id"]: item for item in await self._call("GET", repo, path, params=query) or ()}
            if found.keys() <= items.keys():
                return list(items.values())
            items |= found
        raise self._endless()

    async def _if_allowed(self, path: str) -> Any:
        response = await self._api.send("GET", path)
        return None if response.status_code in (403, 404) or response.is_redirect else self._api.json(response)

    async def _call(self, method: str, repo: str, path: str, **options: Any) -> Any:
        return self._api.json(await self._send(method, repo, path, **options))

    async def _send(self, method: str, repo: str, path: str, **options: Any) -> httpx2.Response:
        """`path` is below the repo's, or a whole URL."""
        if method != "GET":
            self._kept.pop(repo, None)
        response = await self._api.send(method, path if "://" in path else f"/repos/{repo}{path}", **options)
        if response.is_redirect:
            moved = re.search(r"/api/v1/repos/([\w.-]+/[\w.-]+)", response.headers.get("location", ""))
            if not moved or moved[1] == repo:  # From http to https, say, or to a proxy's login page.
                raise TrackerError(
                    TrackerFault.REFUSED, f"{self._api.host} redirects to another address. Check api_url."
                )
            raise TrackerError(TrackerFault.RENAMED, f"{repo} is now {moved[1]}. Change its name in the fleet file.")
        if response.status_code == 423:
            raise _archived(repo)
        if response.status_code == 403:
            remedy = f"Give the token's user write access to {repo}, and the token the scopes {_SCOPES}."
            raise TrackerError(TrackerFault.FORBIDDEN, f"{self._api.failure(response)} {remedy}")
        return response

    def _endless(self) -> TrackerError:
        return TrackerError(TrackerFault.REFUSED, f"{self._api.host} gave more than {MOST_PAGES} pages.")


def _archived(repo: str) -> TrackerError:
    return TrackerError(TrackerFault.ARCHIVED, f"{repo} is archived. Unarchive it, or remove it from the fleet file.")
