"""Tells whether an issue still says what it said when the work on it began. It does no I/O."""

import hashlib
import re
from collections.abc import Sequence

from fleet.model.runs import Run
from fleet.trackers.protocols import Issue


def text_digest(title: str, body: str) -> str:
    """Return a hash of an issue's text. Spacing and the ticks in a checklist do not count."""
    words = re.sub(r"\[[xX]\]", "[ ]", f"{title} \0 {body}").split()
    return hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:32]


def was_rewritten(issue: Issue | None, history: Sequence[Run]) -> bool:
    """Return whether the text differs from what the last task run was given. A follow-up round does not count."""
    given = next((run.text_digest for run in reversed(history) if run.text_digest), None)
    return bool(issue and given and given != text_digest(issue.title, issue.body))
