"""The verdicts of every runner in one check, kept within bounds."""

import re
import zlib
from pathlib import Path

from fleet.model.test_report import TestReport, Verdict
from fleet.model.text import one_line

MAX_TESTS = 250_000
MAX_NAME = 300
MAX_ALL_NAMES = 30_000_000
MAX_MESSAGES = 50
MAX_MESSAGE = 500

_RANKS = {Verdict.SKIPPED: 0, Verdict.PASSED: 1, Verdict.FAILED: 2}


class NoReportError(Exception):
    """The results cannot be relied on. The message is a clause that says why, with no text from the repo."""


class Tally:
    def __init__(self, clone: Path) -> None:
        self.has_runner = False
        self.is_complete = True
        self._verdicts: dict[str, Verdict] = {}
        self._messages: dict[str, str] = {}
        self._repeats: dict[str, int] = {}
        self._size = 0
        spellings = sorted({str(clone.absolute()), str(clone.resolve())}, key=len, reverse=True)
        self._clone = re.compile(f"(?:file://)?(?:{'|'.join(map(re.escape, spellings))})(/?)")

    def add(self, name: str, verdict: Verdict, message: str = "") -> None:
        """Record a verdict. Of those that share a name, a failure outranks a pass, and a pass outranks a skip."""
        self.has_runner = True
        name = self._name(name)
        known = self._verdicts.get(name)
        if known is None:
            self._size += len(name) if name.isascii() else 4 * len(name)
            if len(self._verdicts) >= MAX_TESTS or self._size > MAX_ALL_NAMES:
                raise NoReportError("verify reported more tests than the fleet can hold")
        if known is verdict is Verdict.FAILED:
            self._repeats[name] = self._repeats.get(name, 0) + 1
        if known is None or _RANKS[verdict] > _RANKS[known]:
            self._verdicts[name] = verdict
        if verdict is Verdict.FAILED:
            self.explain(name, message)

    def explain(self, name: str, message: str) -> None:
        """Keep the reason why a test failed, unless it has one or enough are kept."""
        if len(self._messages) >= MAX_MESSAGES:
            return
        name = self._name(name)
        if self._verdicts.get(name) is Verdict.FAILED and (
            why := self._clean(message[: 8 * MAX_MESSAGE])[:MAX_MESSAGE]
        ):
            self._messages.setdefault(name, why)

    def add_unloadable(self, name: str, message: str = "") -> None:
        """Record a file or a package whose tests could not be started."""
        self.add(name, Verdict.FAILED, message)
        self.is_complete = False

    def report(self) -> TestReport:
        return TestReport(self._verdicts, self._messages, self.is_complete, self._repeats)

    def _name(self, text: str) -> str:
        name = self._clean(text) or "(unnamed)"
        if len(name) <= MAX_NAME:
            return name
        # The checksum keeps apart the names that differ only in what is cut off.
        return f"{name[: MAX_NAME - 12]}... {zlib.crc32(name.encode()):08x}"

    def _clean(self, text: str) -> str:
        return one_line(self._clone.sub(lambda found: "" if found[1] else ".", text))
