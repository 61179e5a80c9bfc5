"""A run's log in chunks of bounded size. The browser keeps the place, as a cursor of one offset for each log."""

import re
from pathlib import Path

from fleet.model.errors import UsageError
from fleet.model.folders import RunFolder
from fleet.reporting.runlog import LOGS, RunLog

_TAIL_BYTES = 1_000_000
_MOST_CHARACTERS = 100_000
_MOST_LINES = 1_000
_LONGEST_LINE = 4_000
_CURSOR = re.compile(r"\.".join(["[0-9]{1,15}"] * len(LOGS)))


def log_chunk(folder: RunFolder, cursor: str | None) -> dict[str, object]:
    """The lines after `cursor`, and the next cursor. With no cursor, a long log is read from near its end."""
    start = {name: _tail(folder.log(name)) for name in LOGS} if cursor is None else _offsets(cursor)
    log = RunLog(folder, start)
    lines: list[tuple[str, str]] = []
    reached, size, has_more, is_cut = start, 0, False, cursor is None and any(start.values())
    for name, text in log.readable():
        is_full = size >= _MOST_CHARACTERS or len(lines) >= _MOST_LINES
        if is_full and log.offsets != reached:
            has_more = True
            break
        reached = dict(log.offsets)
        # One event can make many lines, and a cursor cannot point into it. So it may overrun, though not without end.
        if size + len(lines) >= 3 * _MOST_CHARACTERS:
            is_cut = True
            continue
        lines.append((name, text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]} [line cut]"))
        size += len(lines[-1][1])
    else:
        reached = log.offsets
    return {
        "lines": lines,
        "cursor": ".".join(str(reached[name]) for name in LOGS),
        "more": has_more,
        "growing": log.is_growing,
        "cut": is_cut,
    }


def _offsets(cursor: str) -> dict[str, int]:
    if not _CURSOR.fullmatch(cursor):
        raise UsageError("cursor must be the one from the last chunk. Leave it out to start again.")
    return dict(zip(LOGS, map(int, cursor.split(".")), strict=True))


def _tail(path: Path) -> int:
    """The offset of a log's tail. It is the start of a line, since half of a secret would not be recognised."""
    if not path.exists() or (excess := path.stat().st_size - _TAIL_BYTES) <= 0:
        return 0
    with path.open("rb") as file:
        file.seek(excess)
        file.readline()
        return file.tell()
