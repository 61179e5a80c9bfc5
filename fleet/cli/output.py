"""Printing. Everything passes through here, so that no task's text can drive the terminal."""

import json
import os
import sys
from collections.abc import Iterator
from typing import Any

import click

from fleet.model.secrets import redact
from fleet.model.text import one_line, printable

SCHEMA = 1


def say(*lines: str) -> None:
    for line in lines:
        click.echo(_safe(line))


def say_styled(styled: str, plain: str = "", *, bold: bool = False, fg: str | None = None) -> None:
    """Print one line with a styled start. The style is dropped in a pipe, and the colour under NO_COLOR."""
    colour = None if os.environ.get("NO_COLOR") else fg
    click.echo(click.style(_safe(styled), bold=bold, fg=colour) + _safe(plain))


def warn(*lines: str) -> None:
    for line in lines:
        click.echo(redact(_safe(line)), err=True)


def say_json(**document: Any) -> None:
    """Print one JSON object. A value that is an iterator becomes a list, which is printed an item at a time."""
    encode, write = json.JSONEncoder(default=str).encode, sys.stdout.write
    write(f'{{"schema": {SCHEMA}')
    for key, value in document.items():
        write(f", {encode(key)}: ")
        if isinstance(value, Iterator):
            write("[")
            for index, item in enumerate(value):
                write(f", {encode(item)}" if index else encode(item))
            write("]")
        else:
            write(encode(value))
    click.echo("}")


def say_table(
    headings: list[str], rows: list[list[object]], colours: list[str | None] | None = None, *, wrap: int = 1
) -> None:
    """Print a table on a terminal, and tab-separated lines in a pipe. Only the last `wrap` columns wrap."""
    cells = [["-" if cell is None else one_line(str(cell)) for cell in row] for row in rows]
    if not sys.stdout.isatty():
        say(*("\t".join(row) for row in cells))
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(heading, overflow="fold", no_wrap=heading not in headings[-wrap:])
    for row, colour in zip(cells, colours or [None] * len(cells), strict=True):
        table.add_row(*map(Text, row), style=colour)  # As Text, brackets in a title are not markup.
    Console(highlight=False).print(table)


def _safe(line: str) -> str:
    encoding = sys.stdout.encoding or "ascii"
    return printable(line).replace("\n", " ").encode(encoding, "replace").decode(encoding)
