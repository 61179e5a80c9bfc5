"""Turns Linear's history into what the trust rules need, choosing the reading that trusts less. It does no I/O."""

from collections.abc import Collection

from fleet.trackers.linear.backlog import SETTLING, UNRECORDED, Reading
from fleet.trackers.linear.records import Record
from fleet.trackers.linear.teams import Team
from fleet.trackers.protocols import IssueEvent, IssueHistory, PriorityChange
from fleet.trackers.rules import BLOCKING_LABELS


def history_of(reading: Reading, team: Team, choosing_labels: Collection[str], *, is_by_member: bool) -> IssueHistory:
    """Return the issue's history. `choosing_labels` are those that queue an issue or choose its repo.

    An entry does not say when each of its changes was made. So a label, which can approve, gets the entry's earliest
    time, and an edit gets its latest. Whatever makes the issue run, or run elsewhere, counts as an edit.
    """
    record = reading.record
    choosing = {label.casefold() for label in choosing_labels}
    labellings, edits = [], []
    for entry in record.history:
        added, removed = team.label_names(entry.added), team.label_names(entry.removed)
        labellings += [IssueEvent(entry.actor, entry.began_at, name) for name in added]
        is_chosen = not choosing.isdisjoint(map(str.casefold, added + removed))
        is_released = any(name.casefold() in BLOCKING_LABELS for name in removed)
        editors = {*entry.editors, *([entry.actor] if is_chosen or is_released else [])}
        edits += [IssueEvent(editor, entry.ended_at) for editor in sorted(editors)]
    changes = [(entry.actor, entry.priorities) for entry in record.history if entry.priorities]
    first = PriorityChange(record.author, changes[0][1][0] if changes else record.priority)
    is_exposed = team.has_guests or record.is_shared or not is_by_member
    is_new = is_exposed and reading.at < record.created_at + SETTLING
    return IssueHistory(
        labellings=tuple(labellings),
        edits=tuple(sorted(edits, key=lambda event: event.at)),
        comments=tuple(IssueEvent(comment.author, comment.at, comment.text) for comment in record.comments),
        priorities=(first, *(PriorityChange(actor, after) for actor, (_, after) in changes)),
        may_lag=is_exposed,
        unrecorded_until=_unrecorded_until(record, is_new=is_new) if is_exposed else None,
        is_new=is_new,
    )


def _unrecorded_until(record: Record, *, is_new: bool) -> float | None:
    """Return the latest time at which a change may have left no record, or None if there was no change at all."""
    end = record.created_at + UNRECORDED
    if is_new:
        return end
    return min(end, record.updated_at) if record.updated_at > record.created_at else None
