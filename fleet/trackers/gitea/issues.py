"""Reads and updates Gitea's issues, through its REST API."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from fleet.model.units import show_time
from fleet.trackers.api import MOST_PAGES, issue_number, number_in
from fleet.trackers.batches import ask_each
from fleet.trackers.gitea import responses
from fleet.trackers.gitea.comments import read_comments, read_revisions
from fleet.trackers.gitea.session import QueueContents, Session, not_found_as_forbidden
from fleet.trackers.parsing import digest, parses_responses, string, timestamp
from fleet.trackers.protocols import (
    Issue,
    IssueComment,
    IssueEvent,
    IssueHistory,
    NoIssuesError,
    QueueVersion,
    TrackerError,
    TrackerFault,
)

_WRITES = ("write", "admin", "owner")


class GiteaIssues:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._api = session.api
        self._login: str | None = None

    async def queue_versions(self, repos: Mapping[str, Sequence[str]]) -> dict[str, QueueVersion | TrackerError]:
        return await ask_each(repos, lambda repo: self._queue_version(repo, repos[repo]))

    @parses_responses
    async def queued_issues(self, repo: str, labels: Sequence[str]) -> list[Issue]:
        queue = self.session.take_cached(repo, "issues")
        if queue is None or queue.labels != tuple(labels):
            # The pull requests are asked for next, and reading them now saves a second request about the repo.
            queue = await self._read_queue(repo, labels)
            self.session.cache(repo, queue, "pulls")
        return queue.issues

    @parses_responses
    async def past_issues(self, repo: str, most: int) -> list[Issue]:
        found: list[Any] = []
        for page in range(1, MOST_PAGES + 1):
            items, total = await self.session.page(repo, "/issues", {"state": "all", "type": "issues"}, page)
            found += items
            if not items or len(found) >= min(total, most):
                break
        return [responses.issue(item) for item in found[:most]]

    @parses_responses
    async def issue(self, repo: str, key: str) -> Issue | None:
        if (number := number_in(key)) is None:
            return None
        response = await self.session.send("GET", repo, f"/issues/{number}")
        if response.status_code == 404:
            # It says the same when the repo is gone, or its issues are off or hidden from us.
            await self._repo_with_issues(repo)
            await self.session.call("GET", repo, "/issues", params={"type": "issues", "limit": 1})
            return None
        return responses.issue(self._api.json(response))

    @parses_responses
    async def history(self, repo: str, key: str) -> IssueHistory:
        number = issue_number(repo, key)
        # Asked for by the page, the timeline drops references that we may not see, so that a short or empty page is
        # not the last, and an outsider could hide an edit behind one. With no page named it comes whole.
        events = await self.session.uncounted_list(repo, f"/issues/{number}/timeline", first={})
        comments = await self.session.call("GET", repo, f"/issues/{number}/comments")
        # A label's event has the body "1" if it was added, and no label if that was deleted since.
        labellings = [e for e in events if e["type"] == "label" and e["body"] == "1" and e["label"]]
        edits = [responses.event(event) for event in events if event["type"] == "change_title"]
        return IssueHistory(
            labellings=responses.in_order([responses.event(event, event["label"]["name"]) for event in labellings]),
            edits=responses.in_order(edits + await self._body_edits(repo, number)),
            comments=responses.in_order([responses.event(comment, comment["body"]) for comment in comments]),
        )

    @parses_responses
    async def blockers(self, repo: str, key: str) -> list[str]:
        number = issue_number(repo, key)
        try:
            found = await self.session.uncounted_list(repo, f"/issues/{number}/dependencies")
        except TrackerError as error:
            if error.fault is not TrackerFault.NOT_FOUND:
                raise
            if (await self._repo_with_issues(repo))["internal_tracker"]["enable_issue_dependencies"]:
                raise
            return []
        return [f"{item['repository']['full_name']}#{item['number']}" for item in found if item["state"] == "open"]

    @parses_responses
    async def may_triage(self, repo: str, login: str) -> bool:
        """Return whether the person may write to the repo.

        It is False too where Gitea will not let our token tell a reader from a writer; see `_is_writer_in_org`.
        """
        # Only a repo's admin may ask this, and it says "none" of someone who may write through a team.
        stated = await self._if_allowed(f"/repos/{repo}/collaborators/{quote(login, safe='')}/permission")
        if stated and stated["permission"] in _WRITES:
            return True
        if login.casefold() not in {
            user["login"].casefold() for user in await self.session.call("GET", repo, "/assignees")
        }:
            return False
        teams = await self.session.send("GET", repo, "/teams")
        # A person's repo has no teams, and there only writers can be assigned.
        return teams.status_code == 405 or await self._is_writer_in_org(repo, login, self._api.json(teams))

    @parses_responses
    async def login(self) -> str:
        self._login = self._login or string((await self._api.call("GET", "/user"))["login"])
        return self._login

    @parses_responses
    async def relabel(self, repo: str, key: str, *, add: Sequence[str], remove: Sequence[str]) -> None:
        number = issue_number(repo, key)
        # All by id: adding an unknown name is a silent success, and removing by name is refused.
        present = (await self.session.call("GET", repo, f"/issues/{number}"))["labels"] or []
        if absent := {name.casefold(): name for name in add if not responses.named(present, [name])}.values():
            known = await self.session.labels(repo)
            ids = []
            for name in absent:
                new = {"name": name, "color": "#ededed"}
                found = responses.named(known, [name]) or [await self.session.call("POST", repo, "/labels", json=new)]
                ids.append(found[0]["id"])
            await self.session.call("POST", repo, f"/issues/{number}/labels", json={"labels": ids})
        for label in responses.named(present, remove):
            await self.session.call("DELETE", repo, f"/issues/{number}/labels/{label['id']}")

    @parses_responses
    async def comments(self, repo: str, key: str) -> list[IssueComment]:
        return await read_comments(self.session, repo, key)

    @parses_responses
    async def put_comment(self, repo: str, key: str, marker: str, text: str) -> None:
        number = issue_number(repo, key)
        login = await self.login()
        comments = await self.session.call("GET", repo, f"/issues/{number}/comments")
        ours = [each for each in comments if responses.author(each) == login and each["body"].startswith(marker)]
        if not ours:
            await self.session.call("POST", repo, f"/issues/{number}/comments", json={"body": text})
        elif ours[0]["body"] != text:
            await self.session.call("PATCH", repo, f"/issues/comments/{ours[0]['id']}", json={"body": text})
        for duplicate in ours[1:]:
            await self.session.call("DELETE", repo, f"/issues/comments/{duplicate['id']}")

    @parses_responses
    async def create_issue(self, repo: str, title: str, body: str) -> str:
        return responses.issue(
            await self.session.call("POST", repo, "/issues", json={"title": title, "body": body})
        ).key

    @parses_responses
    async def own_issues(self, repo: str, since: float) -> dict[str, str]:
        login = await self.login()
        query = {"state": "all", "type": "issues", "created_by": login, "since": show_time(since) or ""}
        issues = map(responses.issue, await self.session.counted_list(repo, "/issues", query))
        return {issue.key: issue.body for issue in issues if issue.author == login}

    @parses_responses
    async def _queue_version(self, repo: str, labels: Sequence[str]) -> QueueVersion:
        # With no ETags, and times in whole seconds, nothing less than the whole queue shows every change.
        self.session.drop_cached(repo)
        try:
            queue = await self._read_queue(repo, labels)
        except TrackerError as error:
            if error.fault is not TrackerFault.NO_ISSUES:
                raise
            with not_found_as_forbidden(repo):
                pulls = await self.session.open_pulls(repo, await self.session.usable_repo(repo))
            raise NoIssuesError(str(error), QueueVersion(digest([], pulls), may_have_issues=False)) from None
        # This shows a pull request that came and went between two polls, and a blocker that was closed.
        closed = await self.session.send("GET", repo, "/issues", params={"state": "closed", "limit": 1})
        self._api.json(closed)
        self.session.cache(repo, queue, "issues", "pulls")
        version = digest(queue.issues, queue.pulls, closed.headers["x-total-count"])
        return QueueVersion(version, may_have_issues=bool(queue.issues), may_have_pulls=queue.pulls != [])

    async def _read_queue(self, repo: str, labels: Sequence[str]) -> QueueContents:
        read_at = self._api.clock()
        about = await self._repo_with_issues(repo)
        with not_found_as_forbidden(repo):
            found = await self._candidates(repo, labels) if labels else []
            pulls = await self.session.open_pulls(repo, about)
        wanted = {
            item["number"]: item
            for item in found
            if responses.named(item["labels"], labels) and not item["pull_request"]
        }
        issues = [responses.issue(wanted[number]) for number in sorted(wanted)]
        return QueueContents(read_at, tuple(labels), issues, pulls)

    async def _repo_with_issues(self, repo: str) -> Any:
        """Return what Gitea says about the repo. One that is gone, archived or without issues raises."""
        about = await self.session.usable_repo(repo)
        if not about["has_issues"] or about.get("external_tracker"):
            message = f"{repo} has Gitea's issues turned off. Turn them on in its settings, or use another tracker."
            raise TrackerError(TrackerFault.NO_ISSUES, message)
        return about

    async def _candidates(self, repo: str, labels: Sequence[str]) -> list[Any]:
        """Return the open issues with these labels, and maybe others.

        The filter is dropped for an unknown name, and misses issues when two labels share a name. So it is used only
        where it saves requests, and only for names that it is sure to get right.
        """
        everything = {"state": "open", "type": "issues"}
        first, total = await self.session.page(repo, "/issues", everything, 1)
        if len(first) >= total:
            return first
        own = [label["name"] for label in responses.named(await self.session.uncounted_list(repo, "/labels"), labels)]
        shared = await self.session.org_labels(repo)
        is_plain = len(own) == len({name.casefold() for name in own}) and not any("," in name for name in own)
        if not is_plain or shared is None or responses.named(shared, labels):
            return await self.session.counted_list(repo, "/issues", everything)
        return [
            item
            for name in own
            for item in await self.session.counted_list(repo, "/issues", everything | {"labels": name})
        ]

    async def _body_edits(self, repo: str, number: int) -> list[IssueEvent]:
        """Return the edits of the issue's body. Where those are hidden, its last change of any kind counts as one."""
        if (edits := await read_revisions(self.session, repo, number)) is not None:
            return edits
        return [IssueEvent(None, timestamp((await self.session.call("GET", repo, f"/issues/{number}"))["updated_at"]))]

    async def _is_writer_in_org(self, repo: str, login: str, teams: list[Any]) -> bool:
        """Return whether someone who can be assigned issues in an organisation's repo may also write to it.

        Such a person is a writer, or in a team that may read pull requests or write to anything. Where the repo has
        such a lesser team we need proof, and Gitea shows a team only to its members and to owners.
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

    async def _if_allowed(self, path: str) -> Any:
        response = await self._api.send("GET", path)
        return None if response.status_code in (403, 404) or response.is_redirect else self._api.json(response)
