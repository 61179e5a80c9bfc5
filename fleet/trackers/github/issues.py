"""Reads and updates GitHub's issues. Queues are read through GraphQL, which can batch; writes use REST's own budget."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from fleet.model.units import show_time
from fleet.trackers.api import issue_number, number_in
from fleet.trackers.batches import TooHeavyError
from fleet.trackers.github import queries, responses
from fleet.trackers.github.comments import read_comments
from fleet.trackers.github.transport import (
    GraphqlResponse,
    Transport,
    UnknownFieldError,
    path_segment,
    repo_path,
)
from fleet.trackers.labels import spellings
from fleet.trackers.protocols import Issue, IssueComment, IssueHistory, QueueVersion, TrackerError
from fleet.trackers.tokens import bearer

_LARGEST_BATCH = 70
"""Each repo has two connections, and GitHub rounds fewer than 150 of them to one point."""
_BATCHES_BEFORE_GROWING = 5
_EVERY_WORKFLOW = "github-actions[bot]"
"""The login of the token of GitHub Actions. A workflow that labels or files issues for anyone has it too."""


class GitHubIssues:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._login: str | None = None
        self._batch_size = _LARGEST_BATCH
        self._good_batches = 0

    async def queue_versions(self, repos: Mapping[str, Sequence[str]]) -> dict[str, QueueVersion | TrackerError]:
        found: dict[str, QueueVersion | TrackerError] = {}
        waiting = list(repos)
        failed_alone = False
        while batch := waiting[: self._batch_size]:
            try:
                found |= await self._batch_versions({repo: repos[repo] for repo in batch})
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

    async def queued_issues(self, repo: str, labels: Sequence[str]) -> list[Issue]:
        assigned: dict[str, Any] = {}

        async def query(variables: Mapping[str, object]) -> GraphqlResponse:
            answer = await self._transport.graphql(queries.QUEUED_ISSUES, variables)
            about = self._transport.repository(repo, answer)
            assigned.update(about["assigned"])
            pulls = about["pulls"]
            if responses.takes_pulls(about) and not pulls["pageInfo"]["hasNextPage"]:
                self._transport.cache_pulls(repo, [responses.listed_pull(node) for node in pulls["nodes"]])
            return answer

        with self._transport.parsing():
            nodes, read_after = await self._transport.repo_nodes(repo, "issues", query, _label_filter(repo, labels))
            issues = [await self._issue(repo, node, read_after) for node in nodes]
            people = {str(node["number"]): responses.assignees(node) for node in assigned["nodes"]}
            otherwise = None if assigned["pageInfo"]["hasNextPage"] else ()
            issues = [replace(issue, assignees=people.get(issue.key, otherwise)) for issue in issues]
        wanted = {label.casefold() for label in labels}
        return [issue for issue in issues if wanted & {label.casefold() for label in issue.labels}]

    async def past_issues(self, repo: str, most: int) -> list[Issue]:
        found: list[Issue] = []
        cursor = None
        with self._transport.parsing():
            while len(found) < most:
                answer = await self._transport.graphql(
                    queries.PAST_ISSUES, {**queries.repo_variables(repo), "issues": cursor}
                )
                page = self._transport.repository(repo, answer)["issues"]
                found += [await self._issue(repo, node, answer.read_after) for node in page["nodes"]]
                if not page["nodes"] or not page["pageInfo"]["hasNextPage"]:
                    break
                cursor = page["pageInfo"]["endCursor"]
        return found[:most]

    async def issue(self, repo: str, key: str) -> Issue | None:
        number = number_in(key)
        if number is None or number >= 2**31:
            return None  # People type anything after "Depends on #", and GraphQL would refuse the whole query.
        with self._transport.parsing():
            answer = await self._transport.graphql(queries.ISSUE, {**queries.repo_variables(repo), "number": number})
            faults = [(error.get("type"), error["path"]) for error in answer.errors]
            if faults == [("NOT_FOUND", ["repository", "issueOrPullRequest"])]:
                responses.check_has_issues(repo, answer.data["repository"])
                return None
            return await self._issue(
                repo, self._transport.repository(repo, answer)["issueOrPullRequest"], answer.read_after
            )

    async def history(self, repo: str, key: str) -> IssueHistory:
        number = issue_number(repo, key)
        with self._transport.parsing():
            page = partial(self._issue_part, queries.HISTORY, "issue", repo, number)
            first = await page({})
            return responses.history(
                first, **await self._transport.all_nodes(first, page, "events", "edits", "comments")
            )

    async def blockers(self, repo: str, key: str) -> list[str]:
        number = issue_number(repo, key)
        with self._transport.parsing():
            page = partial(self._issue_part, queries.BLOCKERS, "issue", repo, number)
            try:
                nodes = (await self._transport.all_nodes(await page({}), page, "blockedBy"))["blockedBy"]
            except UnknownFieldError:
                return []
            return [f"{n['repository']['nameWithOwner']}#{n['number']}" for n in nodes if n["state"] == "OPEN"]

    async def may_triage(self, repo: str, login: str) -> bool:
        if login.endswith("[bot]"):  # The route below answers `none` for every app, whatever it may do.
            return login != _EVERY_WORKFLOW and login == await self.login()
        response = await self._transport.send(
            "GET", f"{repo_path(repo)}/collaborators/{path_segment(login)}/permission"
        )
        if response.status_code == 404:
            return False
        with self._transport.parsing():
            access = self._transport.json(response)
            # `permission` folds triage into read. A custom role has its own name, and shows its base in `permissions`.
            rights = (access.get("user") or {}).get("permissions") or {}
            is_triager = access.get("role_name") == "triage" or rights.get("triage") is True
            return access["permission"] in ("admin", "write") or is_triager

    async def login(self) -> str:
        if self._login is None:
            with self._transport.parsing():
                # REST's /user refuses an app's token.
                login = responses.typed((await self._transport.query(queries.LOGIN, {}))["viewer"]["login"], str)
            # Only an installation's token starts so. Without the suffix, the name could be a person's.
            is_app = self._transport.api.authorization.startswith(bearer("ghs_"))
            self._login = responses.bot_login(login) if is_app else login
        return self._login

    async def relabel(self, repo: str, key: str, *, add: Sequence[str], remove: Sequence[str]) -> None:
        number = issue_number(repo, key)
        path = f"{repo_path(repo)}/issues/{number}/labels"
        with self._transport.parsing():
            # Reads are plentiful and writes are not.
            present = {label["name"].casefold(): label["name"] for label in await self._transport.pages(path)}
            if lacking := [name for name in add if name.casefold() not in present]:
                await self._transport.call("POST", path, json={"labels": lacking})
            for name in (present[name.casefold()] for name in remove if name.casefold() in present):
                response = await self._transport.send("DELETE", f"{path}/{path_segment(name)}")
                if response.status_code != 404:
                    self._transport.json(response)

    async def comments(self, repo: str, key: str) -> list[IssueComment]:
        return await read_comments(self._transport, repo, key, self.login)

    async def put_comment(self, repo: str, key: str, marker: str, text: str) -> None:
        number = issue_number(repo, key)
        path, login = f"{repo_path(repo)}/issues/{number}/comments", await self.login()
        with self._transport.parsing():
            ours = [
                (f"{repo_path(repo)}/issues/comments/{responses.typed(comment['id'], int)}", comment["body"])
                for comment in await self._transport.pages(path)
                if (comment["user"] or {}).get("login") == login and comment["body"].startswith(marker)
            ]
            if not ours:
                await self._transport.call("POST", path, json={"body": text})
            elif ours[0][1] != text:
                await self._transport.call("PATCH", ours[0][0], json={"body": text})
            for duplicate, _ in ours[1:]:
                await self._transport.call("DELETE", duplicate)

    async def create_issue(self, repo: str, title: str, body: str) -> str:
        with self._transport.parsing():
            created = await self._transport.call(
                "POST", f"{repo_path(repo)}/issues", json={"title": title, "body": body}
            )
            return str(responses.typed(created["number"], int))

    async def own_issues(self, repo: str, since: float) -> dict[str, str]:
        login, path = await self.login(), f"{repo_path(repo)}/issues"
        with self._transport.parsing():
            # Not the search API, whose index lags behind a write.
            return {
                str(responses.typed(item["number"], int)): responses.typed(item["body"] or "", str)
                for item in await self._transport.pages(path, state="all", creator=login, since=show_time(since) or "")
                if "pull_request" not in item and (item["user"] or {}).get("login") == login
            }

    async def _batch_versions(self, batch: Mapping[str, Sequence[str]]) -> dict[str, QueueVersion | TrackerError]:
        variables = {
            f"r{index}{name}": value
            for index, (repo, labels) in enumerate(batch.items())
            for name, value in _label_filter(repo, labels).items()
        }
        with self._transport.parsing():
            answer = await self._transport.graphql(queries.versions(len(batch)), variables)
        found: dict[str, QueueVersion | TrackerError] = {}
        for index, repo in enumerate(batch):
            try:
                with self._transport.parsing():
                    node = self._transport.repository(repo, answer, f"r{index}")
                    found[repo] = responses.queue_version(repo, node, answer.read_after)
            except TrackerError as error:
                found[repo] = error
        return found

    async def _issue_part(self, query: str, field: str, repo: str, number: int, cursors: Mapping[str, str]) -> Any:
        answer = await self._transport.graphql(query, {**queries.repo_variables(repo), "number": number, **cursors})
        return self._transport.repository(repo, answer)[field]

    async def _issue(self, repo: str, node: Any, read_after: float) -> Issue:
        page = partial(self._issue_part, queries.LABELS, "issueOrPullRequest", repo, node["number"])
        return responses.issue(node, (await self._transport.all_nodes(node, page, "labels"))["labels"], read_after)


def _label_filter(repo: str, labels: Sequence[str]) -> dict[str, object]:
    # The filter has been reported to mind letter case, unlike the rest of GitHub. It takes any of its labels, so the
    # usual spellings are free, where asking how each repo spells them would cost a connection.
    return {**queries.repo_variables(repo), "labels": spellings(labels)}
