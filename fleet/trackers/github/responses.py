"""Converts GitHub's answers into the fleet's own types. Call these within `Transport.parsing`."""

import hashlib
import json
import os
from collections.abc import Sequence
from typing import Any, TypeVar

from fleet.trackers.closing import closed_issues
from fleet.trackers.parsing import timestamp
from fleet.trackers.protocols import (
    ArchivedError,
    Issue,
    IssueEvent,
    IssueHistory,
    NoIssuesError,
    Pull,
    PullState,
    QueueVersion,
    RenamedError,
    TrackerError,
    TrackerFault,
)

_T = TypeVar("_T")
EDITS_KEPT = 100
DRAFT_PREFIX = "[Draft] "
"""The start of the title of what should be a draft, where the repo's plan has none."""
_NO_ISSUES = "{} has issues turned off. Turn them on in its settings."


def typed(value: object, kind: type[_T]) -> _T:
    if not isinstance(value, kind):
        raise TypeError(f"not {kind.__name__}")
    return value


def check_health(repo: str, node: Any) -> None:
    """Raise if the repo is renamed, disabled or archived, or if the query asked about issues and they are off."""
    _check_is_usable(repo, node)
    if "issues" in node:
        check_has_issues(repo, node)


def _check_is_usable(repo: str, node: Any) -> None:
    name = typed(node["nameWithOwner"], str)
    if name.casefold() != repo.casefold():
        raise RenamedError(f"{repo} is now {name}. Change its url in the fleet file.", name)
    if node["isDisabled"]:
        raise TrackerError(
            TrackerFault.FORBIDDEN, f"GitHub has disabled {repo}. Ask its owner, or remove it from the fleet file."
        )
    if node["isArchived"]:
        raise ArchivedError(repo)


def check_has_issues(repo: str, node: Any) -> None:
    if not node["hasIssuesEnabled"]:
        raise TrackerError(TrackerFault.NO_ISSUES, _NO_ISSUES.format(repo))


def takes_pulls(node: Any) -> bool:
    return node.get("hasPullRequestsEnabled") is not False


def queue_version(repo: str, node: Any, read_after: float) -> QueueVersion:
    _check_is_usable(repo, node)
    issues, pulls = node["issues"], node["pullRequests"] if takes_pulls(node) else None
    if not node["hasIssuesEnabled"]:
        raise NoIssuesError(_NO_ISSUES.format(repo), QueueVersion(digest(pulls), may_have_issues=False))
    nonces = [nonce_if_recent(issue, read_after) for issue in issues["nodes"]]
    has_issues, has_pulls = typed(issues["totalCount"], int) > 0, pulls is None or typed(pulls["totalCount"], int) > 0
    return QueueVersion(digest(issues, pulls, nonces), has_issues, has_pulls)


def issue(node: Any, labels: Sequence[Any], read_after: float) -> Issue:
    names = tuple(typed(label["name"], str) for label in labels)
    title, body = typed(node["title"], str), typed(node["body"], str)
    is_open = (node.get("pullState") or node["state"]) == "OPEN"
    blockers = node["issueDependenciesSummary"]["blockedBy"] if "issueDependenciesSummary" in node else 0
    times = (node["updatedAt"], node["lastEditedAt"], nonce_if_recent(node, read_after))
    version = digest(times, title, body, sorted(names), is_open, blockers)
    key = str(typed(node["number"], int))
    people = assignees(node) if "assignees" in node else None
    return Issue(key, title, body, names, login_of(node["author"]), is_open, version, blockers > 0, assignees=people)


def assignees(node: Any) -> tuple[str, ...]:
    return tuple(typed(user["login"], str) for user in node["assignees"]["nodes"])


def listed_pull(node: Any) -> Pull:
    branch = None if node["isCrossRepository"] else typed(node["headRefName"], str)
    author, closes = login_of(node["author"]), closed_issues(typed(node["title"], str), typed(node["body"], str))
    return Pull(typed(node["number"], int), typed(node["url"], str), PullState.OPEN, branch, author, closes)


def rest_pull(item: Any) -> Pull:
    head = item["head"]
    # A fork that was deleted leaves no repo.
    is_ours = head["repo"] is not None and head["repo"]["id"] == item["base"]["repo"]["id"]
    state = PullState.MERGED if item["merged_at"] else PullState(item["state"])
    branch = typed(head["ref"], str) if is_ours else None
    title, body = typed(item["title"], str).removeprefix(DRAFT_PREFIX), typed(item["body"] or "", str)
    return Pull(typed(item["number"], int), typed(item["html_url"], str), state, branch, title=title, body=body)


def history(node: Any, events: Sequence[Any], edits: Sequence[Any], comments: Sequence[Any]) -> IssueHistory:
    labellings, changes = [], _body_edits(node, edits)
    for event in events:
        actor, at = login_of(event["actor"]), timestamp(event["createdAt"])
        if event["__typename"] == "LabeledEvent":
            labellings.append(IssueEvent(actor, at, typed(event["label"]["name"], str)))
        else:
            changes.append(IssueEvent(actor, at))
    said = [
        IssueEvent(login_of(each["author"]), timestamp(each["createdAt"]), typed(each["body"], str))
        for each in comments
    ]
    return IssueHistory(_oldest_first(labellings), _oldest_first(changes), _oldest_first(said))


def _body_edits(node: Any, edits: Sequence[Any]) -> list[IssueEvent]:
    events = list(
        _oldest_first([IssueEvent(login_of(edit["editor"]), timestamp(edit["editedAt"])) for edit in reversed(edits)])
    )
    creation = IssueEvent(login_of(node["author"]), timestamp(node["createdAt"]))
    if node["includesCreatedEdit"] and creation in events:
        events.remove(creation)
    if len(edits) >= EDITS_KEPT:
        # GitHub drops the oldest revisions beyond these, and anyone may have made them.
        events.insert(0, IssueEvent(None, events[0].at))
    if node["lastEditedAt"] and not any(event.at >= timestamp(node["lastEditedAt"]) for event in events):
        events.append(IssueEvent(login_of(node["editor"]), timestamp(node["lastEditedAt"])))
    return events


def nonce_if_recent(node: Any, read_after: float) -> str | None:
    """Return a random value if the node changed within the second in which it was read, and otherwise None.

    Times are in whole seconds, so a second change within that one would leave `updatedAt` as it is. With the random
    value, a version taken that early differs from the next one, whichever process takes that.
    """
    return os.urandom(8).hex() if timestamp(node["updatedAt"]) + 1 > read_after else None


def login_of(actor: Any) -> str | None:
    if actor is None:
        return None
    # GraphQL drops an app's suffix. Without it the app would get the rights of a person with the same name.
    login = typed(actor["login"], str)
    return bot_login(login) if actor["__typename"] == "Bot" else login


def bot_login(name: str) -> str:
    return name.removesuffix("[bot]") + "[bot]"


def _oldest_first(events: Sequence[IssueEvent]) -> tuple[IssueEvent, ...]:
    return tuple(sorted(events, key=lambda event: event.at))


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
