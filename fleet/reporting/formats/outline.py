"""A document of headings and points, and its form as Markdown. All of its text is data."""

import re
from collections.abc import Iterator, Sequence

from fleet.model.frozen import frozen
from fleet.model.text import one_line

CODE = re.compile(r"((?<!`)`[^`]+`(?!`))")
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]")


@frozen
class Point:
    name: str
    text: str = ""
    details: Sequence[str] = ()


@frozen
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


@frozen
class Section:
    heading: str
    points: Sequence[Point]
    colour: str | None = None
    table: Table | None = None
    """It goes before the points."""


@frozen
class Outline:
    title: str
    summary: Sequence[str]
    sections: Sequence[Section]


def as_markdown(outline: Outline) -> Iterator[str]:
    yield f"# {_escaped(outline.title)}"
    for text in outline.summary:
        yield from ("", _escaped(text))
    for section in outline.sections:
        yield from ("", f"## {_escaped(section.heading)}", "")
        if table := section.table:
            yield from (_table_row(table.headings), "|---" * len(table.headings) + "|")
            yield from (*map(_table_row, table.rows), "")
        for point in section.points:
            yield f"- **{_escaped(point.name)}**" + (f": {_escaped(point.text)}" if point.text else "")
            yield from (f"  - {_escaped(detail)}" for detail in point.details)


def _table_row(cells: Sequence[str]) -> str:
    """In a table, a bar ends the cell even inside a code span. As an entity it cannot, whatever precedes it."""
    escaped = (_escaped(cell.replace("`", "") if "|" in cell else cell).replace("\\|", "&#124;") for cell in cells)
    return f"| {' | '.join(escaped)} |"


def _escaped(text: str) -> str:
    """Escape text for Markdown.

    Code spans stay, since nothing in one is markup. A joiner after @ keeps a forge from notifying anyone.
    """
    parts = CODE.split(one_line(text))
    parts[::2] = (re.sub(r"@(?=\w)", "@\N{WORD JOINER}", _MARKUP.sub(r"\\\g<0>", part)) for part in parts[::2])
    return re.sub(r"^([0-9]+)([.)] )", r"\1\\\2", "".join(parts))  # Or it would begin a numbered list.
