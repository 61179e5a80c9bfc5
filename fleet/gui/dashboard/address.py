"""The addresses of the dashboard's pages. They follow `#`, and hold every filter, period and page number."""

from collections.abc import Mapping, Sequence
from typing import Generic, TypeVar
from urllib.parse import quote, urlencode

from fleet.model.errors import UsageError
from fleet.model.frozen import frozen
from fleet.model.tasks import Task
from fleet.model.text import one_line
from fleet.model.units import parse_duration

T = TypeVar("T")

PERIODS = {name: parse_duration(name) for name in ("1h", "12h", "24h", "7d")}
DEFAULT_PERIOD = "12h"
PAGE_SIZE = 100


def link(*parts: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return "#/" + quote("/".join(parts), errors="replace") + (f"?{urlencode(given)}" if given else "")


def part_link(*parts: str, **query: object) -> str:
    """The URL of a part of a page that is fetched apart, and only when that URL changes."""
    return "/parts" + link(*parts, **query).removeprefix("#")


def task_link(task: Task, **query: object) -> str:
    return link("tasks", task.repo, task.key, **query)


@frozen
class Page(Generic[T]):
    """One page of a long list."""

    items: Sequence[T]
    first: int
    """The number of its first item, counting from 1."""
    total: int
    previous: str | None
    next: str | None


@frozen
class Address:
    path: str
    query: Mapping[str, str]

    def get(self, name: str) -> str:
        return self.query.get(name, "")

    def changed(self, **changes: object) -> str:
        """A link to this page with other parameters. None removes one."""
        return link(self.path, **{**self.query, **changes})

    def number(self, name: str) -> int | None:
        text = self.get(name)
        return int(text) if text.isdecimal() and len(text) < 16 else None

    @property
    def period(self) -> str:
        period = self.get("since") or DEFAULT_PERIOD
        if period not in PERIODS:
            raise UsageError(f'"{one_line(period[:40])}" is not one of the periods: {", ".join(PERIODS)}.')
        return period

    def matches(self, *texts: str) -> bool:
        """Whether each word that is searched for is in one of the texts."""
        words = self.get("q").casefold().split()
        return not words or all(map(" ".join(texts).casefold().__contains__, words))

    def page_of(self, items: Sequence[T], name: str = "page", size: int = PAGE_SIZE) -> Page[T]:
        """The page that the parameter `name` asks for, or the last if the list has become shorter."""
        last = max(1, -(-len(items) // size))
        number = min(self.number(name) or 1, last)
        start = (number - 1) * size
        previous = self.changed(**{name: number - 1}) if number > 1 else None
        following = self.changed(**{name: number + 1}) if number < last else None
        return Page(items[start : start + size], start + 1, len(items), previous, following)
