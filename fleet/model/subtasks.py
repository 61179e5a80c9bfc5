"""Splitting a task: the list that its agent proposes, how far that has been filed, and the marker of a subtask."""

import re
from collections.abc import Iterable

from fleet.model.frozen import frozen

EPIC_LABEL = "epic"
MOST_SUBTASKS = 20
MOST_DEPTH = 2
"""A person's task has depth 0, and its subtasks have depth 1. A task at this depth is not split again."""
LONGEST_TITLE = 120
LONGEST_BODY = 4000
LONGEST_LIST = 32_000
"""The most characters in all titles and bodies, so that the escaped list fits in one comment on GitHub."""

LIMITS_IN_WORDS = f"A list has at most {MOST_SUBTASKS} subtasks, and subtasks go at most {MOST_DEPTH} levels deep."

_MARKER = re.compile(r"<!-- autospec-fleet:subtask (\S{1,80}) ([0-9]{1,3}) depth ([1-9]) -->")
_ENDS_IN_A_FENCE = re.compile(r"(?s)([^`]*\n)(`{3,})\w*\n(.*)\n\2\s*")


@frozen
class Subtask:
    title: str
    body: str = ""
    after: tuple[int, ...] = ()
    """The indexes of the subtasks that it waits for. They all come earlier in the list."""


@frozen
class Split:
    """The list that one run proposed for its task."""

    run_id: str
    subtasks: tuple[Subtask, ...]
    depth: int = 1
    """The depth that the subtasks get."""
    approved_by: str | None = None
    keys: tuple[str, ...] = ()
    """The keys of the subtasks that exist so far, in the list's order."""
    queued: int = 0
    """How many of those have been put in the queue."""
    reserved_until: float = 0.0
    """Until then a request to create the next issue may still land, so no other is sent."""

    @property
    def is_filed(self) -> bool:
        return self.queued == len(self.subtasks)

    def marker(self, index: int) -> str:
        """What starts that subtask's body."""
        return f"<!-- autospec-fleet:subtask {self.run_id} {index} depth {self.depth} -->"


@frozen
class Origin:
    """What a subtask's marker says. Anyone can write one, so by itself it may only take rights away."""

    run_id: str
    index: int
    depth: int


def origin_of(body: str) -> Origin | None:
    """Return where the task with this body came from, or None if it is no subtask."""
    match = _MARKER.match(body)
    return Origin(match[1], int(match[2]), int(match[3])) if match else None


def depth_of(body: str) -> int:
    return origin.depth if (origin := origin_of(body)) else 0


def as_proposed(body: str) -> str:
    """Return a subtask's body without the fence and the word joiners that disarm it on a forge."""
    match = _ENDS_IN_A_FENCE.fullmatch(body)
    text = match[1] + match[3] if match and match[2] not in match[3] else body
    return text.replace("\N{WORD JOINER}", "")


def is_epic(labels: Iterable[str]) -> bool:
    return EPIC_LABEL in map(str.casefold, labels)


def numbers_after(subtask: Subtask) -> str:
    """The words that follow a title where a list is shown to people, who count from 1."""
    return f" (after {', '.join(str(index + 1) for index in subtask.after)})" if subtask.after else ""
