"""GitHub and GitHub Enterprise. Queues are read through GraphQL, which can batch; the rest uses REST's own budget."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any
from urllib.parse import quote

import anyio

from fleet.trackers.api import MOST_PAGES, Api
from fleet.trackers.github import queries, responses
from fleet.trackers.github.transport import GraphqlResponse, Sleep, TooHeavyError, Transport, UnknownFieldError
from fleet.trackers.protocols import (
    Issue,
    IssueHistory,
    Listing,
    Proposal,
    Pull,
    PullState,
    QueueVersion,
    TrackerError,
    TrackerFault,
)

DRAFT_PREFIX = "[Draft] "
"""Starts the title of what should be a draft, where the repo's plan has none."""

_LARGEST_BATCH = 50
_BATCHES_BEFORE_GROWING = 5
_SMALLEST_PAGE = 10


class GitHub:
    def __init__(self, api: Api, *, sleep: Sleep = anyio.sleep) -> None:
        self._api = api
        self._transport = Transport(api, sleep)
        self._reading = partial(responses.well_formed, api.host)
        self._login: str | None = None
        self._has_dependencies = True
        self._batch_size = _LARGEST_BATCH
        self._good_batches = 0

    async def queue_versions(self, repos: Mapping[str, Sequence[str]]) -> dict[str, QueueVersion | TrackerError]:
        found: dict[str, QueueVersion | TrackerError] = {}
        waiting = list(repos)
        failed_alone = False
        while batch := waiting[: self._batch_size]:
            try:
                found |= await self._glance({repo: repos[repo] for repo in batch})
            except TrackerError as error:
                # One repo that fails alone may be at fault. With two in a row it is the server.
                if not isinstance(error, TooHeavyError) or (failed_alone and len(batch) == 1):
                    self._batch_size = _LARGEST_BATCH if len(batch) == 1 else self._batch_size
                    return found | dict.fromkeys(waiting, error)
                self._good_batches = 0
                self._batch_size = len(batch) // 2 or _LARGEST_BATCH
                if len(batch) > 1:
                    continue
                found[batch[0]], failed_alone = error, True
            else:
                failed_alone = False
                self._good_batches += 1
                if self._good_batches % _BATCHES_BEFORE_GROWING == 0:
                    self._batch_size = min(self._batch_size * 2, _LARGEST_BATCH)
            del waiting[: len(batch)]
        return found

    async def listing(self, repo: str, labels: Sequence[str]) -> Listing:
        size, moments = 100, []

        async def page(cursors: Mapping[str, str]) -> Any:
            nonlocal size
            try:
                answer = await self._ask_about_issues(
                    queries.listing, {**_filter(repo, labels), "size": size, **cursors}
                )
            except TooHeavyError:
                if (size := size // 2) < _SMALLEST_PAGE:
                    raise
                return await page(cursors)
            moments.append(answer.read_after)
            node = self._repository(repo, answer)
            responses.check_health(repo, node)
            return node

        with self._reading():
            nodes = await self._whole(await page({}), page, "issues", "pulls")
            issues = [await self._issue(repo, node, moments[0]) for node in nodes["issues"]]
            wanted = {label.casefold() for label in labels}
            return Listing(
                tuple(issue for issue in issues if wanted & {label.casefold() for label in issue.labels}),
                tuple(responses.listed_pull(node) for node in nodes["pulls"]),
            )

    async def past_issues(self, repo: str, most: int) -> list[Issue]:
        found: list[Issue] = []
        cursor = None
        with self._reading():
            while len(found) < most:
                answer = await self._transport.graphql(queries.PAST_ISSUES, {**_names(repo), "issues": cursor})
                page = self._repository(repo, answer)["issues"]
                found += [await self._issue(repo, node, answer.read_after) for node in page["nodes"]]
                if not page["nodes"] or not page["pageInfo"]["hasNextPage"]:
                    break
                cursor = page["pageInfo"]["endCursor"]
        return found[:most]

    async def issue(self, repo: str, number: int) -> Issue | None:
        if number >= 2**31:
            return None  # People type anything after "Depends on #", and GraphQL would refuse the whole query.
        with self._reading():
            answer = await self._ask_about_issues(queries.issue, {**_names(repo), "number": number})
            faults = [(error.get("type"), error["path"]) for error in answer.errors]
            if faults == [("NOT_FOUND", ["repository", "issueOrPullRequest"])]:
                responses.check_has_issues(repo, answer.data["repository"])
                return None
            return await self._issue(repo, self._repository(repo, answer)["issueOrPullRequest"], answer.read_after)

    async def history(self, repo: str, number: int) -> IssueHistory:
        with self._reading():
            page = partial(self._issue_part, queries.HISTORY, "issue", repo, number)
            first = await page({})
            return responses.history(first, **await self._whole(first, page, "events", "edits", "comments"))

    async def blockers(self, repo: str, number: int) -> list[str]:
        with self._reading():
            page = partial(self._issue_part, queries.BLOCKERS, "issue", repo, number)
            try:
                nodes = (await self._whole(await page({}), page, "blockedBy"))["blockedBy"]
            except UnknownFieldError:
                return []
            return [f"{n['repository']['nameWithOwner']}#{n['number']}" for n in nodes if n["state"] == "OPEN"]

    async def may_triage(self, repo: str, login: str) -> bool:
        response = await self._transport.send("GET", f"{_path(repo)}/collaborators/{_segment(login)}/permission")
        if response.status_code == 404:
            return False
        with self._reading():
            access = self._transport.json(response)
            # `permission` folds triage into read. A custom role has its own name, and shows its base in `permissions`.
            rights = (access.get("user") or {}).get("permissions") or {}
            is_triager = access.get("role_name") == "triage" or rights.get("triage") is True
            return access["permission"] in ("admin", "write") or is_triager

    async def login(self) -> str:
        if self._login is None:
            with self._reading():
                # REST's /user refuses an app's token.
                self._login = responses.typed((await self._ask(queries.LOGIN, {}))["viewer"]["login"], str)
        return self._login

    async def relabel(self, repo: str, number: int, *, add: Sequence[str], remove: Sequence[str]) -> None:
        path = f"{_path(repo)}/issues/{number}/labels"
        with self._reading():
            # Reads are plentiful and writes are not.
            present = {label["name"].casefold(): label["name"] for label in await self._transport.pages(path)}
            if lacking := [name for name in add if name.casefold() not in present]:
                await self._transport.call("POST", path, json={"labels": lacking})
            for name in (present[name.casefold()] for name in remove if name.casefold() in present):
                response = await self._transport.send("DELETE", f"{path}/{_segment(name)}")
                if response.status_code != 404:
                    self._transport.json(response)

    async def put_comment(self, repo: str, number: int, marker: str, text: str) -> None:
        path, login = f"{_path(repo)}/issues/{number}/comments", await self.login()
        with self._reading():
            for comment in await self._transport.pages(path):
                if (comment["user"] or {}).get("login") == login and comment["body"].startswith(marker):
                    if comment["body"] != text:
                        place = f"{_path(repo)}/issues/comments/{responses.typed(comment['id'], int)}"
                        await self._transport.call("PATCH", place, json={"body": text})
                    return
            await self._transport.call("POST", path, json={"body": text})

    async def find_pull(self, repo: str, branch: str, *, after: int = 0) -> Pull | None:
        with self._reading():
            items = await self._transport.pages(
                f"{_path(repo)}/pulls", state="all", head=f"{_names(repo)['owner']}:{branch}"
            )
            ours = [pull for pull in map(responses.rest_pull, items) if pull.branch == branch]
            return max(ours, key=lambda pull: (pull.state is PullState.OPEN, pull.number), default=None)

    async def open_pull(self, repo: str, proposal: Proposal) -> Pull:
        path = f"{_path(repo)}/pulls"
        fields = {"head": proposal.branch, "base": proposal.base_branch, "title": proposal.title, "body": proposal.body}
        response = await self._transport.send("POST", path, json={**fields, "draft": proposal.is_draft})
        if proposal.is_draft and response.status_code == 422 and "draft pull requests are not" in response.text.lower():
            # A refusal, so nothing was opened, and this is no retry.
            response = await self._transport.send("POST", path, json={**fields, "title": _as_draft(proposal.title)})
        with self._reading():
            if response.status_code == 422:
                # Its own message is only "Validation Failed".
                details = self._api.quote(" ".join(map(_detail, response.json().get("errors", ()))))
                raise TrackerError(TrackerFault.REFUSED, f"{self._api.failure(response)} {details}".strip())
            return responses.rest_pull(self._transport.json(response))

    async def update_pull(self, repo: str, number: int, proposal: Proposal) -> None:
        path = f"{_path(repo)}/pulls/{number}"
        with self._reading():
            pull, title = await self._transport.call("GET", path), proposal.title
            if pull.get("draft", False) != proposal.is_draft:
                try:
                    await self._ask(
                        queries.MAKE_DRAFT if proposal.is_draft else queries.MAKE_READY, {"id": pull["node_id"]}
                    )
                except TrackerError as error:
                    # A plan without drafts shows as a lack of permission.
                    if not proposal.is_draft or error.fault not in (TrackerFault.FORBIDDEN, TrackerFault.REFUSED):
                        raise
                    title = _as_draft(title)
            if (pull["title"], pull["body"] or "") != (title, proposal.body):
                await self._transport.call("PATCH", path, json={"title": title, "body": proposal.body})

    async def _glance(self, batch: Mapping[str, Sequence[str]]) -> dict[str, QueueVersion | TrackerError]:
        variables = {
            f"r{index}{name}": value
            for index, (repo, labels) in enumerate(batch.items())
            for name, value in _filter(repo, labels).items()
        }
        with self._reading():
            answer = await self._transport.graphql(queries.glance(len(batch)), variables)
        found: dict[str, QueueVersion | TrackerError] = {}
        for index, repo in enumerate(batch):
            try:
                with self._reading():
                    node = self._repository(repo, answer, f"r{index}")
                    responses.check_health(repo, node)
                    found[repo] = responses.glance(node, answer.read_after)
            except TrackerError as error:
                found[repo] = error
        return found

    def _repository(self, repo: str, answer: GraphqlResponse, alias: str = "repository") -> Any:
        """One repo's part of an answer, if no error touches it."""
        for error in answer.errors:
            if error["path"][0] != alias:
                continue
            failure = self._transport.failure(error)
            if failure.fault is TrackerFault.NOT_FOUND and len(error["path"]) == 1:
                message = f"{repo} was deleted, or the token cannot see it. Check its url, and the token's access."
                raise TrackerError(TrackerFault.NOT_FOUND, message)
            if failure.fault is TrackerFault.FORBIDDEN:
                message = f"{failure} Give the token access to the issues and pull requests of {repo}."
                raise TrackerError(TrackerFault.FORBIDDEN, message)
            raise failure
        return answer.data[alias]

    async def _ask(self, query: str, variables: Mapping[str, object]) -> Any:
        answer = await self._transport.graphql(query, variables)
        if answer.errors:
            raise self._transport.failure(answer.errors[0])
        return answer.data

    async def _ask_about_issues(self, query: Callable[..., str], variables: Mapping[str, object]) -> GraphqlResponse:
        if self._has_dependencies:
            try:
                return await self._transport.graphql(query(dependencies=True), variables)
            except UnknownFieldError as error:
                if "issueDependenciesSummary" not in str(error):
                    raise
                self._has_dependencies = False  # An older Enterprise Server.
        return await self._transport.graphql(query(dependencies=False), variables)

    async def _issue_part(self, query: str, field: str, repo: str, number: int, cursors: Mapping[str, str]) -> Any:
        answer = await self._transport.graphql(query, {**_names(repo), "number": number, **cursors})
        return self._repository(repo, answer)[field]

    async def _issue(self, repo: str, node: Any, read_after: float) -> Issue:
        page = partial(self._issue_part, queries.LABELS, "issueOrPullRequest", repo, node["number"])
        return responses.issue(node, (await self._whole(node, page, "labels"))["labels"], read_after)

    async def _whole(
        self, node: Any, page: Callable[[Mapping[str, str]], Awaitable[Any]], *connections: str
    ) -> dict[str, list[Any]]:
        """Every item of these connections of `node`. `page` asks again, given a cursor named after each."""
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
        raise TrackerError(TrackerFault.REFUSED, f"{self._api.host} gave more than {MOST_PAGES} pages.")


def _names(repo: str) -> dict[str, str]:
    owner, _, name = repo.partition("/")
    return {"owner": owner, "name": name}


def _filter(repo: str, labels: Sequence[str]) -> dict[str, object]:
    # The filter has been reported to mind letter case, unlike the rest of GitHub. It takes any of its labels, so the
    # usual spellings are free, where asking how each repo spells them would cost a connection.
    cases = (str, str.lower, str.upper, str.capitalize, str.title)
    return {**_names(repo), "labels": sorted({case(label) for label in labels for case in cases})}


def _path(repo: str) -> str:
    return "/repos/" + "/".join(map(_segment, _names(repo).values()))


def _segment(text: str) -> str:
    # A label may be called "..", which would otherwise climb the path.
    return quote(text, safe="") if text.strip(".") else "%2E" * len(text)


def _as_draft(title: str) -> str:
    return (DRAFT_PREFIX + title)[:256]


def _detail(error: Any) -> str:
    return error if isinstance(error, str) else error.get("message") or f"{error.get('field')} is {error.get('code')}."
