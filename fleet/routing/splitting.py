"""The parts of a prompt about splitting a task into subtasks."""

from fleet.model.runs import Assignment
from fleet.model.subtasks import LONGEST_BODY, LONGEST_LIST, LONGEST_TITLE, MOST_DEPTH, MOST_SUBTASKS, is_epic

EPIC_RULE = (
    'This task is an epic. Change no file: study the code, and report the status "split" with a list of subtasks.'
)

_OFFER = f"""\
If the task is too large for one change, report the status "split" instead, and add this key:
- subtasks: a list of up to {MOST_SUBTASKS} objects, such as {{"title": "...", "body": "...", "after": [0]}}. Each is \
one change that can be merged alone. Its agent is given only its title and body, so say there what to do and how to \
check it. "after" has the indexes, from 0, of the subtasks that must be merged first, with no cycle.
A title has up to {LONGEST_TITLE} characters, a body {LONGEST_BODY}, and the whole list {LONGEST_LIST}. A list that \
breaks a limit is refused whole. Subtasks go at most {MOST_DEPTH} levels deep. A person approves the list and pays \
for each subtask, so propose as few as will do."""

_AT_THE_LIMIT = f"This is a subtask at the limit of {MOST_DEPTH} levels, so it cannot be divided any further."


def asks_for_subtasks(work: Assignment) -> bool:
    """Whether the run is to deliver a list of subtasks, and no change."""
    return bool(work.task and is_epic(work.task.labels) and not work.round and work.depth < MOST_DEPTH)


def split_offer(work: Assignment) -> list[str]:
    """How to propose subtasks. A round is not told, since its change is published already."""
    return [] if work.round else [_OFFER if work.depth < MOST_DEPTH else _AT_THE_LIMIT]
