"""Reads Linear's answers about issues into records, which still name labels and projects by their ids."""

from typing import Any

from fleet.model.frozen import frozen
from fleet.model.tasks import Priority
from fleet.trackers.linear.markdown import from_linear
from fleet.trackers.linear.people import INTEGRATION, LinearPeople
from fleet.trackers.parsing import string, timestamp
from fleet.trackers.protocols import IssueComment

_CLOSED = ("completed", "canceled", "duplicate")


@frozen
class Place:
    """An issue's names, and all that decides which repos it belongs to."""

    id: str
    key: str
    team: str
    project: str | None
    labels: tuple[str, ...]


@frozen
class Listed:
    """What a listing says of an issue."""

    place: Place
    stamp: str
    created_at: float
    updated_at: float
    """The issue's own time of change, which leaves its comments and relations out."""


@frozen
class Entry:
    """One entry of an issue's history. It merges what one person did between `began_at` and `ended_at`."""

    actor: str
    began_at: float
    ended_at: float
    editors: tuple[str, ...]
    """Those who changed the title, the description, the team or the project."""
    added: tuple[str, ...]
    removed: tuple[str, ...]
    priorities: tuple[Priority, Priority] | None
    """The priority before and after, if it changed."""
    changed_state: bool


@frozen
class Record(Listed):
    title: str
    body: str
    author: str | None
    assignees: tuple[str, ...]
    priority: Priority
    is_open: bool
    state: str
    is_shared: bool
    """Whether it is shared with people outside its team, or synced with another service."""
    history: tuple[Entry, ...]
    comments: tuple[IssueComment, ...]
    blockers: tuple[Place, ...]

    @property
    def stage(self) -> str:
        return f"{self.state} {sum(entry.changed_state for entry in self.history)}"


def place_of(node: Any) -> Place:
    project = node["project"] and string(node["project"]["id"])
    labels = tuple(map(string, node["labelIds"]))
    return Place(string(node["id"]), string(node["identifier"]), string(node["team"]["key"]), project, labels)


def listed_of(node: Any) -> Listed:
    return Listed(place_of(node), _stamp(node), timestamp(node["createdAt"]), timestamp(node["updatedAt"]))


def _stamp(node: Any) -> str:
    """Return a value that changes with the issue. A comment or a relation need not move the issue's own time."""
    parts = (node, *node["lastComment"]["nodes"], *node["lastRelation"]["nodes"])
    return max(string(each["updatedAt"]) for each in parts)


def is_open(node: Any) -> bool:
    return not (node["archivedAt"] or node["trashed"] or string(node["state"]["type"]) in _CLOSED)


def body_of(node: Any) -> str:
    return from_linear(node["description"] or "")


def record_of(node: Any, people: LinearPeople) -> Record:
    relations = node["inverseRelations"]["nodes"]
    return Record(
        place=place_of(node),
        stamp=_stamp(node),
        title=string(node["title"]),
        body=body_of(node),
        author=_author(node, people),
        assignees=tuple(people.name(user) for user in (node["assignee"], node["delegate"]) if user),
        priority=_priority(node["priority"]),
        is_open=is_open(node),
        state=string(node["state"]["id"]),
        is_shared=bool(node["syncedWith"] or node["sharedAccess"]["isShared"]),
        created_at=timestamp(node["createdAt"]),
        updated_at=timestamp(node["updatedAt"]),
        history=tuple(_entry(each, people) for each in oldest_first(node["history"])),
        comments=tuple(comment_of(each, people) for each in oldest_first(node["comments"])),
        blockers=tuple(
            place_of(each["issue"]) for each in relations if each["type"] == "blocks" and is_open(each["issue"])
        ),
    )


def oldest_first(connection: Any) -> list[Any]:
    return sorted(connection["nodes"], key=lambda node: timestamp(node["createdAt"]))


def comment_of(node: Any, people: LinearPeople) -> IssueComment:
    author = people.actor(node["user"], node["botActor"], node["externalUser"], node["syncedWith"])
    editors = (author,) if node["editedAt"] else ()  # Only its author can edit a comment.
    at = timestamp(node["createdAt"])
    # Commands are acknowledged in the order of their ids, and Linear's own are random.
    return IssueComment(f"{round(at * 1000)}-{string(node['id'])[:8]}", author, at, from_linear(node["body"]), editors)


def _author(node: Any, people: LinearPeople) -> str | None:
    """Return the creator, unless the text came from elsewhere. `creator` then names whoever filed or forwarded it."""
    outside = (
        *("botActor", "integrationSourceType", "syncedWith", "sourceComment"),
        *("externalUserCreator", "asksExternalUserRequester", "asksRequester"),
    )
    return people.actor(node["creator"], *(node[name] for name in outside))


def _entry(node: Any, people: LinearPeople) -> Entry:
    actor = people.actor(node["actor"], node["botActor"]) or INTEGRATION
    editors = [people.name(user) for user in node["descriptionUpdatedBy"] or ()]
    is_moved = node["fromProjectId"] or node["toProjectId"] or node["toTeamId"]
    # Several people can edit a description at once. Such an entry need not have an actor beside them.
    is_by_actor = node["updatedDescription"] and (node["actor"] or node["botActor"] or not editors)
    if is_by_actor or is_moved or node["toTitle"] is not None:
        editors.append(actor)
    before, after = node["fromPriority"], node["toPriority"]
    return Entry(
        actor=actor,
        began_at=timestamp(node["createdAt"]),
        ended_at=timestamp(node["updatedAt"]),
        editors=tuple(editors),
        added=tuple(node["addedLabelIds"] or ()),
        removed=tuple(node["removedLabelIds"] or ()),
        priorities=None if before is None and after is None else (_priority(before), _priority(after)),
        changed_state=bool(node["toStateId"]),
    )


def _priority(number: float | None) -> Priority:
    return Priority(int(number)) if number else Priority.NONE
