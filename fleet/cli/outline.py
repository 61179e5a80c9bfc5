"""Printing an outline to a terminal."""

import shutil
import sys
import textwrap

from fleet.cli.output import say, say_styled, say_table
from fleet.model.text import one_line
from fleet.reporting.formats.outline import CODE, Outline, Section

_WIDEST = 110
_NO_BREAK = "\N{NO-BREAK SPACE}"


def say_outline(outline: Outline) -> None:
    say_styled(outline.title, bold=True)
    say(*(line for text in outline.summary for line in wrapped(text, "", "")))
    for section in outline.sections:
        say("")
        say_section(section)


def say_section(section: Section) -> None:
    say_styled(section.heading, bold=True, fg=section.colour)
    if section.table:
        say_table(list(section.table.headings), [list(row) for row in section.table.rows], wrap=3)
    for point in section.points:
        first, *rest = wrapped(f"{point.name}: {point.text}" if point.text else point.name, "  ", "      ")
        split = 2 + len(point.name)
        say_styled(first[:split], first[split:], bold=True)
        say(*rest, *(line for detail in point.details for line in wrapped(detail, "    ", "      ")))


def wrapped(text: str, first: str, rest: str) -> list[str]:
    """Wrap text to the terminal's width, but never within a command, which someone will copy. A pipe gets one line."""
    text = one_line(text)
    if not sys.stdout.isatty() or not text:
        return [first + text]
    text = CODE.sub(lambda code: code[0].replace(" ", _NO_BREAK), text)
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    wrapper = textwrap.TextWrapper(width, first, rest, break_long_words=False, break_on_hyphens=False)
    return [line.replace(_NO_BREAK, " ") for line in wrapper.wrap(text)]
