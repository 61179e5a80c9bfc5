"""The labels that the fleet puts on issues, and the markers that start its comments."""

from collections.abc import Iterable

from fleet.model.tasks import Task

MARKER = "<!-- autospec-fleet:status -->"
_MARKER_PREFIX = "<!-- autospec-fleet:"
DESCRIPTION_MARKER = f"{_MARKER_PREFIX}description -->"
"""What starts the comment that has our description of a pull request, once a person has edited the real one."""
CLAIM_LABEL = "in-progress-by-bot"
PUBLISHED_LABEL = "fleet:published"
PARKED_LABEL = "fleet:parked"
QUESTION_LABEL = "fleet:question"
POSTING = "open"
"""The status that is stored before a write. It stands for any of our labels, since the write may or may not happen."""
NOT_ADDED = "These could not be added to the pull request: "
"""What starts the part of a published task's reason that names the labels and reviewers that were refused."""


def spellings(labels: Iterable[str]) -> list[str]:
    """The labels in each usual letter case, for a filter that minds case and takes any of its labels."""
    cases = (str, str.lower, str.upper, str.capitalize, str.title)
    return sorted({case(label) for label in labels for case in cases})


def is_ours(comment: str) -> bool:
    """Whether the comment is marked as the fleet's. Its author cannot tell, since the token may be a person's."""
    return comment.startswith(_MARKER_PREFIX)


def question_marker(run_id: str) -> str:
    return f"{_MARKER_PREFIX}question {run_id} -->"


def split_marker(run_id: str) -> str:
    """What starts the comment that shows the subtasks that a run proposed."""
    return f"{_MARKER_PREFIX}split {run_id} -->"


def acknowledgement_marker(comment_id: str) -> str:
    return f"{_MARKER_PREFIX}acknowledges {comment_id} -->"


def labels_posted(task: Task) -> list[str]:
    """Those of our labels that the task's issue may have from us."""
    ours = (CLAIM_LABEL, PUBLISHED_LABEL, PARKED_LABEL, QUESTION_LABEL)
    return [label for label in ours if task.posted_status == POSTING or label in (task.posted_status or "").split()[:2]]


def round_marker(run_id: str) -> str:
    """What starts our reply to a follow-up round."""
    return f"{_MARKER_PREFIX}round {run_id} -->"
