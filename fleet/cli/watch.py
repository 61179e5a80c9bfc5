"""`status --watch` on a terminal: one screen, redrawn in place, with the repos that matter most on top."""

import signal
import time
from collections.abc import Callable

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from fleet.cli.status_text import COLOURS, HEADINGS, cells_of, details, summary, warnings
from fleet.model.errors import FleetError, explain
from fleet.model.text import count, one_line
from fleet.policy.decisions import Code
from fleet.reporting.status import RepoStatus, Status

_SORT_ORDER: dict[str, int] = {Code.RUNNING: 0, Code.IDLE: 2, Code.DISABLED: 3}


def watch(read: Callable[[], Status], interval: float) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the screen is given back.
    console = Console(highlight=False)
    with Live(console=console, screen=True, auto_refresh=False) as live:
        while True:
            try:
                screen = _screen(read(), *console.size)
            except (FleetError, OSError) as error:  # It may be a file that is being saved.
                screen = Text(one_line(explain(error)), "red")
            live.update(screen, refresh=True)
            time.sleep(interval)


def _screen(status: Status, width: int, height: int) -> RenderableType:
    headline, *others = summary(status)
    top = [_line(headline, "bold"), *(_line(warning, "yellow") for warning in warnings(status))]
    top += [*map(_line, others[: height // 4]), Text()]
    repos = sorted(status.repos(), key=lambda row: _SORT_ORDER.get(row.state, 1))
    room = max(height - len(top) - 3, 2)
    notes = details(status)[: max(room // 2, room - len(repos))]
    shown = repos[: room - len(notes)]
    more = f"{count(len(repos) - len(shown), 'more repo')} not shown. " if len(shown) < len(repos) else ""
    footer = _line(f"{more}{time.strftime('%H:%M:%S')}. Ctrl-C closes this view, and the fleet carries on.", "dim")
    return Group(*top, _table(shown, status.now, width), Text(), *map(_line, notes), footer)


def _table(rows: list[RepoStatus], now: float, width: int) -> Table:
    """The table of repos. On a narrow screen most counts are left out, since the state matters most."""
    columns = range(len(HEADINGS)) if width >= 110 else (0, 1, -1)
    table = Table(box=None, pad_edge=False, header_style="bold", expand=True)
    for heading in (HEADINGS[column] for column in columns):
        is_state = heading == HEADINGS[-1]
        table.add_column(
            heading, no_wrap=True, ratio=1 if is_state else None, max_width=None if is_state else width // 3
        )
    for row in rows:
        cells = ["?" if cell is None else str(cell) for cell in cells_of(row, now)]
        table.add_row(*(_line(cells[column]) for column in columns), style=COLOURS.get(row.state))
    return table


def _line(text: str, style: str = "") -> Text:
    return Text(one_line(text), style, no_wrap=True, overflow="ellipsis")
