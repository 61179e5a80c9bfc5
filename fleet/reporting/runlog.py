"""Reading a run's logs in order, while they grow."""

import os
from collections.abc import Iterator
from pathlib import Path

from fleet.harness.adapter import adapter_for
from fleet.model.folders import RunFolder
from fleet.model.runs import Step
from fleet.model.secrets import redact
from fleet.model.text import printable
from fleet.process.locks import is_held
from fleet.worker.run_files import read_assignment

LOGS = (Step.SETUP, Step.AGENT, "stderr", Step.VERIFY, Step.BASE, Step.BEFORE, Step.OLD_TESTS, "worker")


class RunLog:
    """A reader of a run's logs. Each read gives what is new since the last, as pairs of a log's name and a line."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._offsets: dict[str, int] = dict.fromkeys(LOGS, 0)
        self.is_growing = True
        work = read_assignment(folder)
        self._adapter = adapter_for(work.profile.harness) if work and not work.profile.command else None

    def raw(self) -> Iterator[tuple[str, bytes]]:
        # The lock first, so that the last lines are never missed. Then the later logs before the earlier ones:
        # once a step has begun, the one before it is complete, and no line of that can turn up out of order.
        self.is_growing = is_held(self._folder.lock)
        found = {log: _find(self._folder.log(log)) for log in reversed(LOGS)}
        unread = [(log, status) for log in LOGS if (status := found[log]) and self._offsets[log] < status.st_size]
        while unread:
            log, status = unread.pop(0)
            # By the time as well: a base that was red is checked before the agent starts.
            is_over = any(isinstance(later, Step) and its.st_mtime >= status.st_mtime for later, its in unread)
            may_grow = self.is_growing and not is_over
            with self._folder.log(log).open("rb") as file:
                file.seek(self._offsets[log])
                while line := file.readline(status.st_size - self._offsets[log]):
                    if may_grow and not line.endswith(b"\n"):
                        break
                    self._offsets[log] += len(line)
                    yield log, line

    def readable(self) -> Iterator[tuple[str, str]]:
        """The new lines, redacted and safe to show, with the agent's stream turned into a transcript."""
        return ((log, shown) for log, raw in self.raw() for shown in self.as_text(log, raw))

    def as_text(self, log: str, raw: bytes) -> Iterator[str]:
        """The lines to show for one line of a log."""
        line = raw.removesuffix(b"\n")
        if log == "stderr" and not line:  # OpenCode 2 writes one before each request.
            return
        is_event = self._adapter and log == Step.AGENT
        for text in self._adapter.transcript(line) if self._adapter and is_event else [line.decode(errors="replace")]:
            yield from redact(printable(text)).split("\n")


def _find(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:
        return None
