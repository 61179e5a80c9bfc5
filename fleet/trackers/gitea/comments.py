"""Reads the comments on a Gitea issue or pull request, each with everyone who has edited it."""

from typing import Any

from fleet.trackers.api import issue_number
from fleet.trackers.gitea import responses
from fleet.trackers.gitea.session import Session
from fleet.trackers.labels import is_ours
from fleet.trackers.parsing import string, timestamp
from fleet.trackers.protocols import IssueComment, IssueEvent


async def read_comments(session: Session, repo: str, key: str) -> list[IssueComment]:
    number = issue_number(repo, key)
    return [
        IssueComment(
            str(int(item["id"])),
            responses.author(item),
            timestamp(item["created_at"]),
            string(item["body"]),
            await _editors(session, repo, number, item),
        )
        for item in await session.call("GET", repo, f"/issues/{number}/comments")
    ]


async def read_revisions(session: Session, repo: str, number: int, comment: int = 0) -> list[IssueEvent] | None:
    """Return the edits of a comment, or else of the issue's body. Return None if Gitea will not show them.

    Only the web page's "edited" menu has them. It takes no token, so it answers only where anyone may read.
    """
    address = f"{session.site}/{repo}/issues/{number}/content-history/list?comment_id={comment}"
    response = await session.api.send("GET", address)
    if response.is_server_error:
        raise session.api.failure(response)
    return responses.revisions(response) if response.is_success else None


async def _editors(session: Session, repo: str, number: int, item: Any) -> tuple[str | None, ...]:
    """Return who edited the comment. None stands for someone whom Gitea does not name."""
    if item["updated_at"] == item["created_at"]:
        return ()
    if is_ours(item["body"]):  # It is never obeyed, so it is not worth a request.
        return (None,)
    edits = await read_revisions(session, repo, number, int(item["id"]))
    return (None,) if edits is None else tuple(edit.actor for edit in edits)
