"""Finds, opens and updates GitLab's merge requests."""

import re
from dataclasses import replace
from typing import Any

from fleet.trackers.gitlab import queries, responses
from fleet.trackers.gitlab.admin import GitLabAdmin
from fleet.trackers.gitlab.pull_reader import GitLabPullReader
from fleet.trackers.gitlab.queues import QueueReader
from fleet.trackers.gitlab.quick_actions import as_written
from fleet.trackers.gitlab.threads import GitLabThreads
from fleet.trackers.parsing import parses_responses, string
from fleet.trackers.protocols import Proposal, Pull, PullState, TrackerError, TrackerFault

_DRAFT = re.compile(r"(?i)draft:|\[draft\]|\(draft\)")


class GitLabPulls:
    def __init__(self, queues: QueueReader) -> None:
        self.session = queues.session
        self.threads = GitLabThreads(self.session, "merge_requests")
        self.reader = GitLabPullReader(self.session)
        self.admin = GitLabAdmin(self.session)
        self._queues = queues

    async def open_pulls(self, repo: str) -> list[Pull] | None:
        return await self._queues.pulls(repo)

    @parses_responses
    async def find_pull(self, repo: str, branch: str, *, issue: str | None = None) -> Pull | None:
        _, nodes = await self.session.whole(queries.BRANCH_PULLS, repo, "mergeRequests", branch=branch)
        pulls = (pull for pull in map(_with_text, nodes) if pull.branch == branch)
        return max(pulls, key=lambda pull: (pull.state is PullState.OPEN, pull.number), default=None)

    @parses_responses
    async def open_pull(self, repo: str, proposal: Proposal) -> Pull:
        branches = {"source_branch": proposal.branch, "target_branch": proposal.base_branch}
        opened = await self.session.write("POST", repo, "/merge_requests", **branches, **_text(proposal))
        return Pull(int(opened["iid"]), string(opened["web_url"]), PullState.OPEN, proposal.branch)

    @parses_responses
    async def update_pull(self, repo: str, number: int, proposal: Proposal, *, keeps_body: bool = False) -> None:
        text = _text(proposal)
        await self.session.write(
            "PUT", repo, f"/merge_requests/{number}", **({"title": text["title"]} if keeps_body else text)
        )

    async def label_pull(self, repo: str, number: int, label: str) -> None:
        await self.threads.relabel(repo, str(number), add=[label], remove=[])

    @parses_responses
    async def ask_review(self, repo: str, number: int, reviewer: str) -> None:
        name, path = reviewer.removeprefix("@"), f"/merge_requests/{number}"
        users = [] if "/" in name else await self.session.get_all("/users", username=name)
        if not (wanted := [user["id"] for user in users if user["username"].casefold() == name.casefold()]):
            raise TrackerError(TrackerFault.REFUSED, "GitLab has no such user, and cannot ask a group for a review.")
        asked = [user["id"] for user in (await self.session.get(repo, path))["reviewers"]]
        if wanted[0] in asked:
            return
        changed = await self.session.write("PUT", repo, path, reviewer_ids=[*asked, *wanted])
        if wanted[0] not in (user["id"] for user in changed["reviewers"]):
            message = (
                "GitLab did not add that reviewer. They may lack access, or its free tier may allow only one reviewer."
            )
            raise TrackerError(TrackerFault.REFUSED, message)


def _with_text(node: Any) -> Pull:
    title = string(node["title"])
    title = title[draft.end() :].strip() if (draft := _DRAFT.match(title)) else title
    return replace(responses.pull(node), title=title, body=as_written(string(node["description"] or "")))


def _text(proposal: Proposal) -> dict[str, str]:
    """Return the title and body to send. A prefix is all that makes a draft, so a title that has one is quoted."""
    title = proposal.title.strip()
    title = f'"{title}"' if _DRAFT.match(title) else title
    return {"title": f"Draft: {title}" if proposal.is_draft else title, "description": proposal.body}
