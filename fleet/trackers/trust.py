"""Decides whose words an agent may be given. It does no I/O.

A label alone proves nothing, because a template applies labels for anyone. `trusted` is always the set of
people, among those who touched the issue, with triage access or more.
"""

import hashlib
from collections.abc import Set
from dataclasses import replace

from fleet.model.frozen import frozen
from fleet.model.routing import TaskText
from fleet.model.tasks import Priority
from fleet.trackers.attachments import trusted_attachments
from fleet.trackers.commands import APPROVAL, command_in
from fleet.trackers.labels import MARKER, is_ours
from fleet.trackers.protocols import Issue, IssueHistory, OutsiderAccess


@frozen
class TrustDecision:
    objection: str | None = None
    """Why the issue may not be run, or None if it may."""
    approved_digest: str | None = None
    """The approval's time and a hash of the text that it covers. Pass it to the next check."""


def is_approval(comment: str) -> bool:
    return bool(APPROVAL.match(comment))


def participants(issue: Issue, history: IssueHistory) -> set[str]:
    """Return the logins of the author and of everyone who labelled, edited or commented."""
    events = (*history.labellings, *history.edits, *history.comments)
    actors = (*(event.actor for event in events), *(change.actor for change in history.priorities))
    return {name for name in (issue.author, *actors) if name}


def check_approval(
    issue: Issue, history: IssueHistory, trusted: Set[str], queue_label: str, last_digest: str | None
) -> TrustDecision:
    """Decide whether a trusted person wrote the issue, or approved its text as it now stands."""
    is_open_to_outsiders = issue.outsider_access is OutsiderAccess.FULL
    if not is_open_to_outsiders and _is_by_trusted(issue, history, trusted):
        return TrustDecision()
    remedy = f"Someone with triage access can comment /fleet approve, or remove and add the label {queue_label}."
    if is_open_to_outsiders:  # Its history merges changes, so a label that is taken off and put back may not show.
        remedy = "A full member of the workspace can comment /fleet approve."
    origin = "an outsider may have changed it" if issue.author in trusted else "an outsider wrote it"
    approvals = [
        *(
            event.at
            for event in history.labellings
            if event.actor in trusted and event.text.casefold() == queue_label.casefold()
        ),
        *(event.at for event in history.comments if event.actor in trusted and is_approval(event.text)),
    ]
    # Where outsiders can change any issue, an insider's is checked as one that they approved by writing it.
    is_self_approved = is_open_to_outsiders and issue.author in trusted
    if not (approvals or is_self_approved):
        return TrustDecision(f"{origin}, and it has not been approved. {remedy}")
    approved_at = max(approvals, default=0.0)
    # A text that passed before did so after that time, and its digest shows any change since.
    if history.unrecorded_until and approved_at <= history.unrecorded_until and not last_digest:
        why = "an outsider could have changed it in its first three minutes, of which no record is kept."
        return TrustDecision(f"{why} {remedy}")
    # Forges count in seconds, so an edit in the approval's own second may have come after it.
    editors = {event.actor for event in history.edits if event.at >= approved_at}
    text = f"{issue.title}\0{issue.body}".encode(errors="replace")
    # Where the history lags, an earlier edit by an insider does not explain a new change.
    as_of = max([approved_at, *(event.at for event in history.edits)]) if history.may_lag else approved_at
    digest = f"{as_of}:{hashlib.sha256(text).hexdigest()}"
    needs_a_record = history.may_lag or not (editors or is_self_approved)
    changed_unrecorded = (
        needs_a_record and last_digest and last_digest.startswith(f"{as_of}:") and last_digest != digest
    )
    if None in editors:
        remedy = "If a new approval does not help, file it again under your own name."
        return TrustDecision(f"{origin}, and the forge cannot say whether it was edited. {remedy}", last_digest)
    if editors - trusted or changed_unrecorded:
        what = (
            "an outsider may have changed or queued it since" if is_open_to_outsiders else "its text was changed since"
        )
        return TrustDecision(f"{what} it was {'approved' if approvals else 'written'}. {remedy}", last_digest)
    return TrustDecision(approved_digest=digest)


def trusted_labels(issue: Issue, history: IssueHistory, trusted: Set[str]) -> tuple[str, ...]:
    """Return the issue's labels that a trusted person added."""
    labeller = {event.text.casefold(): event.actor for event in history.labellings}
    return tuple(label for label in issue.labels if labeller.get(label.casefold(), issue.author) in trusted)


def trusted_priority(issue: Issue, history: IssueHistory, trusted: Set[str]) -> Priority:
    """Return the issue's priority, but none above the last that a trusted person gave it."""
    given = [change.priority for change in history.priorities if change.actor in trusted]
    return max(issue.priority, given[-1] if given else Priority.NONE)


def task_text(
    repo: str, issue: Issue, history: IssueHistory, trusted: Set[str], own_login: str | None = None
) -> TaskText:
    """Return the parts of the issue that may reach a prompt or steer a route.

    Our own questions count as asked even if `own_login` is not trusted.
    """
    comments, replies, was_asked = [], [], False
    for event in history.comments:
        text = APPROVAL.sub("", event.text, count=1) if APPROVAL.match(event.text) else event.text
        text = command.text if (command := command_in(text)) else text
        if text.startswith(MARKER):
            was_asked = was_asked or event.actor in trusted or bool(own_login and event.actor == own_login)
        elif event.actor and event.actor in trusted and text.strip() and not is_ours(text):
            comments.append((event.actor, text))
            if was_asked or text.lstrip().startswith("/answer"):
                replies.append(text.strip())
                was_asked = False  # Later talk on the issue is no answer.
    labels = trusted_labels(issue, history, trusted)
    is_trusted = _is_by_trusted(issue, history, trusted)
    words = TaskText(issue.title, issue.body, labels, repo, is_trusted, tuple(comments), tuple(replies))
    return replace(words, attachments=trusted_attachments(issue, history, trusted))


def _is_by_trusted(issue: Issue, history: IssueHistory, trusted: Set[str]) -> bool:
    """Return whether only trusted people wrote its text. On most forges, no outsider can edit another's issue."""
    editors = set() if issue.outsider_access is OutsiderAccess.NONE else {event.actor for event in history.edits}
    return {issue.author, *editors} <= trusted
