"""Whose words an agent may be given. Pure.

A label alone proves nothing, because a template applies labels for anyone. `trusted` is always the set of
people, among those who touched the issue, with triage access or more.
"""

import hashlib
import re
from collections.abc import Set

from fleet.model.frozen import frozen
from fleet.model.routing import TaskText
from fleet.trackers.protocols import Issue, IssueHistory
from fleet.trackers.showing import MARKER

_APPROVE = re.compile(r"(?i)\s*/approve[ \t]*(\r?\n|\Z)")


@frozen
class Verdict:
    objection: str | None = None
    seal: str | None = None
    """The approval's time and the text that it covers, to be given back at the next look."""


def people(issue: Issue, history: IssueHistory) -> set[str]:
    acts = (*history.labellings, *history.edits, *history.comments)
    return {name for name in (issue.author, *(act.actor for act in acts)) if name}


def judge(issue: Issue, history: IssueHistory, trusted: Set[str], queue_label: str, last_seal: str | None) -> Verdict:
    if issue.author in trusted:  # Then nobody else can edit it but those with write access.
        return Verdict()
    remedy = f"Someone with triage access can comment /approve, or remove and add the label {queue_label}."
    approvals = [
        *(
            act.at
            for act in history.labellings
            if act.actor in trusted and act.text.casefold() == queue_label.casefold()
        ),
        *(act.at for act in history.comments if act.actor in trusted and _APPROVE.match(act.text)),
    ]
    if not approvals:
        return Verdict(f"an outsider wrote it, and it has not been approved. {remedy}")
    approved_at = max(approvals)
    # Forges count in seconds, so an edit in the approval's own second may have come after it.
    editors = {act.actor for act in history.edits if act.at >= approved_at}
    text = f"{issue.title}\0{issue.body}".encode(errors="replace")
    seal = f"{approved_at}:{hashlib.sha256(text).hexdigest()}"
    changed_unrecorded = not editors and last_seal and last_seal.startswith(f"{approved_at}:") and last_seal != seal
    if None in editors:
        remedy = "If a new approval does not help, file it again under your own name."
        return Verdict(f"an outsider wrote it, and the forge cannot say whether it was edited. {remedy}", last_seal)
    if editors - trusted or changed_unrecorded:
        return Verdict(f"its text was changed since it was approved. {remedy}", last_seal)
    return Verdict(seal=seal)


def trusted_labels(issue: Issue, history: IssueHistory, trusted: Set[str]) -> tuple[str, ...]:
    labeller = {act.text.casefold(): act.actor for act in history.labellings}
    return tuple(label for label in issue.labels if labeller.get(label.casefold(), issue.author) in trusted)


def brief(repo: str, issue: Issue, history: IssueHistory, trusted: Set[str]) -> TaskText:
    """What may reach a prompt or steer a route."""
    comments, replies, was_asked = [], [], False
    for act in history.comments:
        text = _APPROVE.sub("", act.text, count=1) if _APPROVE.match(act.text) else act.text
        if text.startswith(MARKER):
            was_asked = act.actor in trusted or was_asked
        elif act.actor and act.actor in trusted and text.strip():
            comments.append((act.actor, text))
            if was_asked or text.lstrip().startswith("/answer"):
                replies.append(text.strip())
                was_asked = False  # Later talk on the issue is no answer.
    labels = trusted_labels(issue, history, trusted)
    return TaskText(issue.title, issue.body, labels, repo, issue.author in trusted, tuple(comments), tuple(replies))
