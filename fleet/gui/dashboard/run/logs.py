"""One log of a run at a time: which to open, and the part of it that has the failure."""

import mmap
import re
from pathlib import Path

from fleet.gui.dashboard.hiding import without_secrets
from fleet.model.folders import RunFolder
from fleet.model.frozen import frozen
from fleet.model.runs import FAILURES, Run, Step
from fleet.reporting.runlog import LOGS, RunLog

_BLOCK = 250_000
"""A part is three blocks of so many bytes, so that it stays in place while a live log grows by one."""
_MOST_LINES = 15_000
_LONGEST_LINE = 4_000
_KEPT_AT_EACH_END = 500
# The signs of a failure, the most telling first: the heading under which pytest or cargo explains it, what a test
# runner prints for a failed test, and what a compiler or a program prints for an error. A colour code may come just
# before a word, so its start is not matched as a boundary.
_SIGNS = (
    r"= FAILURES =|(?<=\n)failures:\n",
    r"(?<![A-Z_])FAIL(?:ED|URES?)?\b|not ok \d|panicked at|✖ |✕ |● ",
    r"Traceback \(most|Error\b|ERRORS?\b|error(?:\[\w+\])?:",
)


@frozen
class LogPart:
    lines: list[str]
    mark: int | None
    """The index of the line to open on. Without one, the log opens at its end."""
    marks_failure: bool
    size: int
    earlier: int | None
    later: int | None
    """The offsets that lead to the parts before and after it."""


def log_sizes(folder: RunFolder) -> dict[str, int]:
    """The size of each log that has anything in it."""
    return {name: size for name in LOGS if (path := folder.log(name)).exists() and (size := path.stat().st_size)}


def log_to_open(run: Run, folder: RunFolder, logs: dict[str, int]) -> str | None:
    """The log that explains the run: that of a failed check, the last step of a run that failed, or the agent's.

    A failed check's log is chosen even if it is empty, or the output of one that passed would be taken for it.
    """
    evidence = run.evidence
    if evidence and evidence.verify.exit_code != 0:
        return Step.VERIFY
    if evidence and evidence.breaks_old_tests:
        return Path(evidence.old_tests.log).stem if evidence.old_tests else Step.VERIFY
    if run.outcome is None or (run.outcome in FAILURES and not evidence):
        steps = [name for name in logs if name != "worker"]
        wanted = max(reversed(steps), key=lambda name: folder.log(name).stat().st_mtime, default=None)
    else:
        wanted = Step.AGENT
    return wanted if wanted in logs else next(iter(logs), None)


def has_failed(run: Run, log: str) -> bool:
    """Whether the log is of something that failed. In any other, a word such as "error" is not worth opening on."""
    if run.evidence is None:
        return run.outcome in FAILURES and log not in (Step.AGENT, "stderr")
    checks = (run.evidence.verify, run.evidence.base, run.evidence.before, run.evidence.old_tests)
    return any(check.exit_code and Path(check.log).stem == log for check in checks if check)


def read_part(folder: RunFolder, log: str, around: int | None, *, seeks_failure: bool) -> LogPart:
    """The part around that offset, or else around the first failure, or else at the end."""
    reader = RunLog(folder)
    with folder.log(log).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        marked = _find_failure(data) if seeks_failure and around is None else around
        start, end = _bounds(data, len(data) - 1 if marked is None else min(marked, len(data) - 1))
        lines: list[str] = []
        mark, offset = None, start
        for raw in data[start:end].removesuffix(b"\n").split(b"\n"):
            if marked is not None and offset <= marked <= offset + len(raw):
                mark = len(lines)
            lines += _abridged([*reader.as_text(log, raw)])
            offset += len(raw) + 1
        earlier, later = start - 1 if start else None, end if end < len(data) else None
        return LogPart([*map(_cut, without_secrets(lines))], mark, around is None, len(data), earlier, later)


def _bounds(data: mmap.mmap, centre: int) -> tuple[int, int]:
    """Where the part starts and ends. It has whole lines, since half of a secret would not be recognised."""
    block = _BLOCK
    while True:
        start = data.rfind(b"\n", 0, max(centre // block - 1, 0) * block) + 1
        end = data.find(b"\n", (centre // block + 2) * block) + 1 or len(data)
        part = data[start:end]
        if part.count(b"\n") + part.count(b"\r") <= _MOST_LINES or block < _MOST_LINES // 8:
            return start, end
        block //= 2


def _find_failure(data: mmap.mmap) -> int | None:
    matches = (re.search(pattern.encode(), data) for pattern in _SIGNS)
    return next((match.start() for match in matches if match), None)


def _abridged(lines: list[str]) -> list[str]:
    """The start and the end of what one line of a log became. A progress bar can redraw its line without limit."""
    if (surplus := len(lines) - 2 * _KEPT_AT_EACH_END) <= 1:
        return lines
    return [*lines[:_KEPT_AT_EACH_END], f"[{surplus:,} lines cut]", *lines[-_KEPT_AT_EACH_END:]]


def _cut(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]} [line cut]"
