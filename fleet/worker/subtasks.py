"""Checking the subtasks in an agent's report. A list is taken whole or refused, since part of a plan is no plan."""

import re
from collections.abc import Sequence
from dataclasses import replace

from fleet.model.secrets import Redactor
from fleet.model.subtasks import LONGEST_BODY, LONGEST_LIST, LONGEST_TITLE, MOST_SUBTASKS, Subtask
from fleet.model.text import one_line, printable

# A model reads these, and the person who approves the list cannot see them.
_INVISIBLE = re.compile("[\u200b\u2060-\u2064\ufeff\U000e0000-\U000e01ef]")
_LONG_FENCE = "`" * 20
"""The fence that shows a text must be longer than any inside it, which could triple the size of the comment."""


class BadListError(ValueError):
    """Its message is a clause that says what is wrong, and quotes nothing of the agent's."""


def read_subtasks(items: object, redactor: Redactor) -> tuple[Subtask, ...]:
    """Return the subtasks, redacted, and ordered so that each follows those that it waits for."""
    if items is None or items == []:
        raise BadListError("it lists no subtasks")
    if not isinstance(items, list):
        raise BadListError("`subtasks` is not a list")
    if len(items) > MOST_SUBTASKS:
        raise BadListError(f"it lists {len(items)} subtasks, and the limit is {MOST_SUBTASKS}")
    subtasks = [_subtask(item, index, len(items), redactor) for index, item in enumerate(items)]
    if (size := sum(len(each.title) + len(each.body) for each in subtasks)) > LONGEST_LIST:
        raise BadListError(f"its subtasks have {size:,} characters in all, and the limit is {LONGEST_LIST:,}")
    return _in_order(subtasks)


def _subtask(item: object, index: int, total: int, redactor: Redactor) -> Subtask:
    name = f"`subtasks[{index}]`"
    if not isinstance(item, dict):
        raise BadListError(f"{name} is not an object")
    title, body, after = item.get("title"), item.get("body"), item.get("after")
    if not (isinstance(title, str) and isinstance(body, str | None)):
        raise BadListError(f"{name} needs text as its title and its body")
    title, body = (redactor.text(printable(_INVISIBLE.sub("", text))).strip() for text in (title, body or ""))
    title, after = one_line(title), [] if after is None else after
    if not 0 < len(title) <= LONGEST_TITLE:
        raise BadListError(f"{name} has a title of {len(title):,} characters, and needs 1 to {LONGEST_TITLE}")
    if len(body) > LONGEST_BODY:
        raise BadListError(f"{name} has a body of {len(body):,} characters, and the limit is {LONGEST_BODY:,}")
    if _LONG_FENCE in title or _LONG_FENCE in body:
        raise BadListError(f"{name} has {len(_LONG_FENCE)} or more backticks in a row")
    if not isinstance(after, list) or not all(type(other) is int and 0 <= other < total for other in after):
        raise BadListError(f"{name} has an `after` that is not a list of indexes from 0 to {total - 1}")
    return Subtask(title, body, tuple(set(after)))


def _in_order(subtasks: Sequence[Subtask]) -> tuple[Subtask, ...]:
    order: list[int] = []
    while left := [index for index in range(len(subtasks)) if index not in order]:
        free = [index for index in left if set(subtasks[index].after) <= set(order)]
        if not free:
            raise BadListError(f"`after` forms a cycle, so the subtasks at {left} could never start")
        order.append(free[0])
    ordered = (subtasks[index] for index in order)
    return tuple(replace(each, after=tuple(sorted(map(order.index, each.after)))) for each in ordered)
