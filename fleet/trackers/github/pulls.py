"""Finds, opens and updates GitHub's pull requests."""

from collections.abc import Mapping
from typing import Any

from fleet.trackers.api import review_request
from fleet.trackers.github import queries, responses
from fleet.trackers.github.admin import GitHubAdmin
from fleet.trackers.github.issues import GitHubIssues
from fleet.trackers.github.pull_reader import GitHubPullReader
from fleet.trackers.github.transport import GraphqlResponse, Transport, repo_path
from fleet.trackers.protocols import Proposal, Pull, PullState, TrackerError, TrackerFault


class GitHubPulls:
    def __init__(
        self, transport: Transport, threads: GitHubIssues | None = None, admin: GitHubAdmin | None = None
    ) -> None:
        self._transport = transport
        self._api = transport.api
        self.threads = threads or GitHubIssues(transport)
        """The client for issues, which serves pull requests by their numbers too."""
        self.reader = GitHubPullReader(transport)
        self.admin = admin or GitHubAdmin(transport)

    async def open_pulls(self, repo: str) -> list[Pull] | None:
        if (cached := self._transport.take_cached_pulls(repo)) is not None:
            return cached
        takes_pulls = True

        async def query(variables: Mapping[str, object]) -> GraphqlResponse:
            nonlocal takes_pulls
            answer = await self._transport.graphql(queries.OPEN_PULLS, variables)
            takes_pulls = responses.takes_pulls(self._transport.repository(repo, answer))
            return answer

        with self._transport.parsing():
            nodes, _ = await self._transport.repo_nodes(repo, "pulls", query, queries.repo_variables(repo))
            return [responses.listed_pull(node) for node in nodes] if takes_pulls else None

    async def find_pull(self, repo: str, branch: str, *, issue: str | None = None) -> Pull | None:
        with self._transport.parsing():
            items = await self._transport.pages(
                f"{repo_path(repo)}/pulls", state="all", head=f"{queries.repo_variables(repo)['owner']}:{branch}"
            )
            ours = [pull for pull in map(responses.rest_pull, items) if pull.branch == branch]
            return max(ours, key=lambda pull: (pull.state is PullState.OPEN, pull.number), default=None)

    async def open_pull(self, repo: str, proposal: Proposal) -> Pull:
        path = f"{repo_path(repo)}/pulls"
        fields = {"head": proposal.branch, "base": proposal.base_branch, "title": proposal.title, "body": proposal.body}
        response = await self._transport.send("POST", path, json={**fields, "draft": proposal.is_draft})
        if proposal.is_draft and response.status_code == 422 and "draft pull requests are not" in response.text.lower():
            # A refusal, so nothing was opened, and this is no retry.
            response = await self._transport.send("POST", path, json={**fields, "title": _as_draft(proposal.title)})
        with self._transport.parsing():
            if response.status_code == 422:
                # Its own message is only "Validation Failed".
                details = self._api.quote(" ".join(map(_detail, response.json().get("errors", ()))))
                raise TrackerError(TrackerFault.REFUSED, f"{self._api.failure(response)} {details}".strip())
            return responses.rest_pull(self._transport.json(response))

    async def update_pull(self, repo: str, number: int, proposal: Proposal, *, keeps_body: bool = False) -> None:
        path = f"{repo_path(repo)}/pulls/{number}"
        with self._transport.parsing():
            pull, title = await self._transport.call("GET", path), proposal.title
            if pull.get("draft", False) != proposal.is_draft:
                try:
                    await self._transport.query(
                        queries.MAKE_DRAFT if proposal.is_draft else queries.MAKE_READY, {"id": pull["node_id"]}
                    )
                except TrackerError as error:
                    # A plan without drafts shows as a lack of permission.
                    if not proposal.is_draft or error.fault not in (TrackerFault.FORBIDDEN, TrackerFault.REFUSED):
                        raise
                    title = _as_draft(title)
            wanted = {"title": title} if keeps_body else {"title": title, "body": proposal.body}
            if any((pull[name] or "") != text for name, text in wanted.items()):
                await self._transport.call("PATCH", path, json=wanted)

    async def label_pull(self, repo: str, number: int, label: str) -> None:
        await self._transport.call("POST", f"{repo_path(repo)}/issues/{number}/labels", json={"labels": [label]})

    async def ask_review(self, repo: str, number: int, reviewer: str) -> None:
        path, wanted = f"{repo_path(repo)}/pulls/{number}/requested_reviewers", review_request(repo, reviewer)
        with self._transport.parsing():
            pull = await self._transport.call("POST", path, json=wanted)
            # A login that it does not know may be dropped without an error. A team may be replaced by its members.
            asked = {person["login"].casefold() for person in pull["requested_reviewers"]}
            if any(login.casefold() not in asked for login in wanted.get("reviewers", ())):
                raise TrackerError(
                    TrackerFault.REFUSED, f"{self._api.host} did not add that reviewer. Check the login."
                )


def _as_draft(title: str) -> str:
    return (responses.DRAFT_PREFIX + title)[:256]


def _detail(error: Any) -> str:
    return error if isinstance(error, str) else error.get("message") or f"{error.get('field')} is {error.get('code')}."
