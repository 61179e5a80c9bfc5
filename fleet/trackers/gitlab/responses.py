"""Converts GitLab's answers into the fleet's own types. An answer of the wrong shape raises one of MALFORMED."""

import os
import re
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from fleet.model.attachments import Attachment
from fleet.model.units import MINUTE
from fleet.routing.html_comments import without_html_comments
from fleet.trackers.attachments import UPLOAD
from fleet.trackers.closing import closed_on_gitlab, closed_on_tracker
from fleet.trackers.gitlab.quick_actions import as_written
from fleet.trackers.gitlab.session import Project, Session
from fleet.trackers.parsing import digest, string, timestamp
from fleet.trackers.protocols import Issue, OutsiderAccess, Pull, PullState

_STATES = {"opened": PullState.OPEN, "locked": PullState.OPEN, "merged": PullState.MERGED, "closed": PullState.CLOSED}
_CONFIDENTIAL = "it is confidential, and more people could read its merge request. Make the issue visible to queue it."


def change_mark(node: Any, project: Project) -> object:
    """Return a value that differs from the last one if the issue or merge request has changed since.

    GitLab leaves `updatedAt` alone for a comment or a label within a minute of it. Until then, each read is new.
    """
    is_settled = timestamp(node["updatedAt"]) + MINUTE + 1 < project.read_after
    return node["updatedAt"] if is_settled else os.urandom(8)


def issue(session: Session, project: Project, node: Any) -> Issue:
    if node["labels"]["pageInfo"]["hasNextPage"]:
        raise ValueError("an issue has more than 100 labels")
    title, body = string(node["title"]), as_written(string(node["description"] or ""))
    labels = tuple(string(label["title"]) for label in node["labels"]["nodes"])
    return Issue(
        str(int(node["iid"])),
        title,
        body,
        labels,
        username(node["author"]),
        is_open={"opened": True, "locked": True, "closed": False}[node["state"]],
        version=digest(title, body, labels, node["state"], node["userNotesCount"], change_mark(node, project)),
        may_have_blockers=node.get("blocked", False),
        assignees=tuple(string(user["username"]) for user in node["assignees"]["nodes"]),
        attachments=uploads(session, project.repo, body),
        obstacle=_CONFIDENTIAL if node["confidential"] else None,
        outsider_access=OutsiderAccess.EDIT,  # A Planner can edit it, and so can a Guest who is assigned to it.
    )


def uploads(session: Session, repo: str, text: str) -> tuple[Attachment, ...]:
    """Return the uploads that the text links to. Only the API takes a token, and it is asked only for the repo's."""
    return tuple(
        Attachment(unquote(path.rpartition("/")[2]), f"/api/v4{session.address(repo, path)}")
        for path in dict.fromkeys(re.findall(UPLOAD, without_html_comments(text)))
    )


def pull(node: Any) -> Pull:
    branch = string(node["sourceBranch"]) if node["sourceProjectId"] == node["targetProjectId"] else None
    return Pull(int(node["iid"]), string(node["webUrl"]), _STATES[node["state"]], branch)


def listed_pull(session: Session, node: Any) -> Pull:
    """Return the merge request with its author and the issues that it closes."""
    title, body = string(node["title"]), string(node["description"] or "")
    closes = closed_on_tracker(title, body)
    for path, number in closed_on_gitlab(title, body):
        name = path and session.paths.name_of(session.paths.without_site(path))
        closes.append(f"{name.casefold()}#{number}")
    return replace(pull(node), author=username(node["author"]), closes=tuple(closes))


def username(user: Any) -> str | None:
    return string(user["username"]) if user else None


def number_of(global_id: str) -> int:
    """Return the id that REST has for an object, such as 7 for `gid://gitlab/Note/7`."""
    return int(global_id.rpartition("/")[2])
