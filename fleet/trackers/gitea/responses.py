"""Converts Gitea's answers into the fleet's own types. An answer of the wrong shape raises one of MALFORMED."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

import httpx2

from fleet.model.attachments import Attachment
from fleet.trackers.closing import closed_issues
from fleet.trackers.parsing import MALFORMED, digest, string, timestamp
from fleet.trackers.protocols import Issue, IssueEvent, Proposal, Pull, PullState

_REVISIONS_KEPT = 20
_DRAFT = re.compile(r"WIP:|\[WIP\]", re.IGNORECASE)
# The login comes from the avatar's address. The name beside it may be a full name, which anyone can set to anything.
_REVISER = re.compile(r'<img [^>]*?\bsrc="[^"]*/user/avatar/([^/"]+)/\d+"')
_REVISED_AT = re.compile(r'<relative-time [^>]*\bdatetime="([^"]+)"')


def takes_pulls(about: Any) -> bool:
    return about["has_pull_requests"] and not about["mirror"]


def has_pulls(about: Any) -> bool:
    """Return whether the repo has a list of pull requests. Otherwise asking for it gives a 404."""
    return takes_pulls(about) and not about["empty"]


def grants(team: Any, units: Sequence[str], levels: Sequence[str]) -> bool:
    return any((team["units_map"] or {}).get(unit) in levels for unit in units or ())


def named(labels: Any, names: Sequence[str]) -> list[Any]:
    wanted = {name.casefold() for name in names}
    return [label for label in labels or () if label["name"].casefold() in wanted]


def issue(item: Any) -> Issue:
    title, body = string(item["title"]), string(item["body"])
    labels = tuple(string(label["name"]) for label in item["labels"] or ())
    version = digest(title, body, labels, item["state"], item["comments"], item["updated_at"])
    is_open = {"open": True, "closed": False}[item["state"]]
    key, people = str(int(item["number"])), tuple(string(user["login"]) for user in item.get("assignees") or ())
    return Issue(key, title, body, labels, author(item), is_open, version, assignees=people, attachments=files(item))


def files(item: Any) -> tuple[Attachment, ...]:
    # By path: behind a proxy, Gitea may name itself by an address that is not the one we use.
    assets = item.get("assets") or ()
    return tuple(Attachment(string(asset["name"]), f"/attachments/{string(asset['uuid'])}") for asset in assets)


def pull(item: Any) -> Pull:
    state = PullState.MERGED if item["merged"] else PullState(item["state"])
    # The label outlives the branch, while `ref` turns into refs/pull/N/head. It is empty for a push to refs/for/*,
    # by which any reader can open a pull request within the repo itself.
    branch = string(item["head"]["label"]) if item["head"]["repo_id"] == item["base"]["repo_id"] else None
    title, body = string(item["title"]), string(item["body"])
    title = title[draft.end() :].strip() if (draft := _DRAFT.match(title)) else title
    number, url = int(item["number"]), string(item["html_url"])
    return Pull(number, url, state, branch or None, author(item), closed_issues(title, body), title, body)


def pull_title(proposal: Proposal) -> str:
    """Return the title to send. Its prefix is all that makes a draft, so a title that has one by chance is quoted."""
    title = proposal.title.strip()
    if _DRAFT.match(title):
        title = f'"{title}"'
    return f"WIP: {title}" if proposal.is_draft else title


def revisions(response: httpx2.Response) -> list[IssueEvent] | None:
    """Return the edits in the "edited" menu. It is no documented API, so any surprise gives None: we cannot tell."""
    try:
        events = []
        for row in sorted(response.json()["results"] or (), key=lambda row: int(row["value"])):
            reviser = _REVISER.match(row["name"])
            events.append(
                IssueEvent(unquote(reviser[1]) if reviser else None, timestamp(_REVISED_AT.findall(row["name"])[-1]))
            )
    except MALFORMED:
        return None
    if len(events) == 1:
        return None
    if len(events) >= _REVISIONS_KEPT:  # Gitea has begun to forget some, though never the first or the last.
        events.append(IssueEvent(None, max(event.at for event in events)))
    return events[1:]  # The first is the text as it was opened.


def author(item: Any) -> str | None:
    # What was migrated from another forge is filed under whoever migrated it. A deleted account's id is -1.
    user = item["user"]
    return string(user["login"]) if user and user["id"] > 0 and not item.get("original_author") else None


def event(item: Any, text: Any = "") -> IssueEvent:
    return IssueEvent(author(item), timestamp(item["created_at"]), string(text), files(item))


def in_order(events: list[IssueEvent]) -> tuple[IssueEvent, ...]:
    return tuple(sorted(events, key=lambda event: event.at))
