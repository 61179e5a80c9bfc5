"""Reads an issue's comments, and keeps one comment of ours for each marker."""

import hashlib
import uuid
from collections.abc import Iterator
from typing import Any

from fleet.trackers.linear import queries
from fleet.trackers.linear.markdown import from_linear, is_current, to_linear
from fleet.trackers.linear.people import LinearPeople
from fleet.trackers.linear.records import comment_of, oldest_first
from fleet.trackers.linear.transport import IdTakenError, Transport
from fleet.trackers.protocols import IssueComment, TrackerError, TrackerFault

_DERIVED_IDS = 2


async def read_comments(transport: Transport, people: LinearPeople, key: str) -> list[IssueComment]:
    data = await transport.read(queries.COMMENTS, key=key)
    return [comment_of(node, people) for node in oldest_first(data["issue"]["comments"])]


async def put_comment(transport: Transport, key: str, marker: str, text: str) -> None:
    """Edit our comment with this marker, or add it. One that says this already is left alone, and so stays unedited."""
    issue, ours = await _ours(transport, key, marker)
    ids = _ids(issue, marker)
    while not ours:
        if not (comment := next(ids, None)):
            raise TrackerError(TrackerFault.REFUSED, f"{transport.api.host} refused every id for a new comment.")
        try:
            await transport.write(queries.CREATE_COMMENT, id=comment, issue=issue, body=to_linear(text))
        except IdTakenError:
            _, ours = await _ours(transport, key, marker)
        else:
            return
    if not is_current(ours[0]["body"], text):
        await transport.write(queries.UPDATE_COMMENT, id=ours[0]["id"], body=to_linear(text))
    for duplicate in ours[1:]:
        await transport.write(queries.DELETE_COMMENT, id=duplicate["id"])


async def _ours(transport: Transport, key: str, marker: str) -> tuple[str, list[Any]]:
    """Return the issue's id, and our own comments that have the marker."""
    data = await transport.read(queries.COMMENTS, key=key)
    own = (node for node in oldest_first(data["issue"]["comments"]) if node["user"] and node["user"]["isMe"])
    return data["issue"]["id"], [node for node in own if from_linear(node["body"]).startswith(marker)]


def _ids(issue: str, marker: str) -> Iterator[str]:
    """Yield the ids to try for a new comment. With the same one, a request that lands late or twice adds no second.

    An id stays taken when its comment is deleted, and anyone could take it first, so the last is random.
    """
    for attempt in range(_DERIVED_IDS):
        digest = hashlib.sha256(f"{issue} {marker} {attempt}".encode()).digest()
        yield str(uuid.UUID(bytes=digest[:16], version=4))
    yield str(uuid.uuid4())
