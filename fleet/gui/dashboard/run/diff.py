"""A change as files and numbered lines, within what a page can hold."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from fleet.gui.dashboard.hiding import without_secrets
from fleet.model.secrets import HIDDEN
from fleet.model.text import printable_code
from fleet.workspace.patch import readable_patch
from fleet.workspace.screening.secret_names import is_secret_name

MOST_FILES = 1_000
_MOST_LINES = 10_000
"""A file that would take the page past so many lines is only named, with a link that shows it alone."""
_MOST_LINES_ALONE = 30_000
_LONGEST_LINE = 2_000
_FILE = "diff --git "
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_NOTES = ("new file mode", "deleted file mode", "old mode", "new mode", "rename from", "Binary files")


class Line(NamedTuple):
    kind: str
    """`added`, `removed`, `same` or `hunk`."""
    old: int | None
    new: int | None
    text: str


@dataclass
class FileDiff:
    path: str
    notes: list[str] = field(default_factory=list)
    added: int = 0
    removed: int = 0
    lines: list[Line] = field(default_factory=list)
    is_whole: bool = True


def read_diff(checkout: Path, base: str, commit: str, only: int | None) -> list[FileDiff]:
    """The changed files, up to one more than `MOST_FILES`. With `only`, the file at that index alone has its lines."""
    room, files = _MOST_LINES, []
    with readable_patch(checkout, base, commit) as output:
        text = (raw.decode(errors="replace").removesuffix("\n") for raw in output)
        for index, file in enumerate(islice(parse_patch(text), MOST_FILES + 1)):
            if not (index == only or (only is None and len(file.lines) <= room)):
                file.lines, file.is_whole = [], not file.lines
            room -= len(file.lines)
            file.lines = _shown(file)
            files.append(file)
    return files


def parse_patch(lines: Iterable[str]) -> Iterator[FileDiff]:
    """Parse git's patch, made with `--no-prefix`. No line of a file can pass for a header, as each has a sign."""
    file, old, new = None, 0, 0
    for text in lines:
        if text.startswith(_FILE):
            if file:
                yield file
            names = text.removeprefix(_FILE)
            file = FileDiff(names[: len(names) // 2])  # It is named twice, unless it was renamed.
        elif file is None:
            continue
        elif hunk := _HUNK.match(text):
            old, new = int(hunk[1]), int(hunk[2])
            _add(file, Line("hunk", None, None, text))
        elif not file.lines:
            file.path = text.removeprefix("rename to ") if text.startswith("rename to ") else file.path
            file.notes += [text] * text.startswith(_NOTES)
        elif text.startswith("+"):
            _add(file, Line("added", None, new, text[1:]))
            file.added, new = file.added + 1, new + 1
        elif text.startswith("-"):
            _add(file, Line("removed", old, None, text[1:]))
            file.removed, old = file.removed + 1, old + 1
        elif text.startswith(" "):
            _add(file, Line("same", old, new, text[1:]))
            old, new = old + 1, new + 1
        else:  # "\ No newline at end of file"
            _add(file, Line("hunk", None, None, text))
    if file:
        yield file


def _add(file: FileDiff, line: Line) -> None:
    if len(file.lines) < _MOST_LINES_ALONE:
        file.lines.append(line)
    else:
        file.is_whole = False


def _shown(file: FileDiff) -> list[Line]:
    if is_secret_name(file.path):  # What a file such as `.env` holds need not look like a credential.
        texts = [HIDDEN if line.text and line.kind != "hunk" else line.text for line in file.lines]
    else:
        texts = without_secrets([line.text for line in file.lines])
    return [line._replace(text=_cut(printable_code(text))) for line, text in zip(file.lines, texts, strict=True)]


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]} [line cut]"
