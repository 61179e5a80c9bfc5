"""Finds, opens and updates Gitea's pull requests, through its REST API."""

from contextlib import aclosing
from typing import Any

from fleet.trackers.api import number_in, review_request
from fleet.trackers.gitea import responses
from fleet.trackers.gitea.admin import GiteaAdmin
from fleet.trackers.gitea.issues import GiteaIssues
from fleet.trackers.gitea.pull_reader import GiteaPullReader
from fleet.trackers.gitea.session import PAGE_SIZE, Session, not_found_as_forbidden
from fleet.trackers.parsing import parses_responses
from fleet.trackers.protocols import Proposal, Pull


class GiteaPulls:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.threads = GiteaIssues(session)
        """The client for issues, which serves pull requests by their numbers too."""
        self.reader = GiteaPullReader(session)
        self.admin = GiteaAdmin(session)

    @parses_responses
    async def open_pulls(self, repo: str) -> list[Pull] | None:
        if queue := self.session.take_cached(repo, "pulls"):
            return queue.pulls
        about = await self.session.usable_repo(repo)
        with not_found_as_forbidden(repo):
            return await self.session.open_pulls(repo, about)

    @parses_responses
    async def find_pull(self, repo: str, branch: str, *, issue: str | None = None) -> Pull | None:
        # `?head=` is ignored, and `/pulls/BASE/HEAD` needs the base and gives any one of several.
        about = await self.session.usable_repo(repo)
        if not responses.has_pulls(about):
            return None
        for pull in await self.session.open_pulls(repo, about) or ():
            if pull.branch == branch:
                return pull
        newest_first: Any = self.session.api.pages(f"/repos/{repo}/pulls", params={"state": "all", "limit": PAGE_SIZE})
        async with aclosing(newest_first):
            async for item in newest_first:
                if (pull := responses.pull(item)).branch == branch:
                    return pull
                if pull.number < (number_in(issue) or 0):
                    break
        return None

    @parses_responses
    async def open_pull(self, repo: str, proposal: Proposal) -> Pull:
        wanted = {
            "head": proposal.branch,
            "base": proposal.base_branch,
            "title": responses.pull_title(proposal),
            "body": proposal.body,
        }
        return responses.pull(await self.session.call("POST", repo, "/pulls", json=wanted))

    @parses_responses
    async def update_pull(self, repo: str, number: int, proposal: Proposal, *, keeps_body: bool = False) -> None:
        body = {} if keeps_body else {"body": proposal.body}
        await self.session.call(
            "PATCH", repo, f"/pulls/{number}", json={"title": responses.pull_title(proposal), **body}
        )

    async def label_pull(self, repo: str, number: int, label: str) -> None:
        await self.threads.relabel(repo, str(number), add=[label], remove=[])

    @parses_responses
    async def ask_review(self, repo: str, number: int, reviewer: str) -> None:
        path = f"/pulls/{number}/requested_reviewers"
        await self.session.call("POST", repo, path, json=review_request(repo, reviewer))
