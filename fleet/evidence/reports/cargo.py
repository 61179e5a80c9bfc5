"""Cargo's results, from its usual output: the machine-readable forms need a nightly compiler."""

import re
from pathlib import Path

from fleet.evidence.reports.tally import NoReportError, Tally
from fleet.model.test_report import Verdict

CARGO_PREFIXES = (b"     Running ", b"   Doc-tests ", b"running ", b"error", b"\x1b")

_VERDICTS = {"ok": Verdict.PASSED, "FAILED": Verdict.FAILED, "ignored": Verdict.SKIPPED}
_BINARY = re.compile(r"     Running (?:unittests )?(.+?) \(.*/([^/]+)-[0-9a-f]{16}\)$|   Doc-tests (\S+)$")
_START = re.compile(r"running (\d{1,9}) tests?$")
_TEST = re.compile(r"test (.+?) \.\.\. (.*)")
_VERDICT = re.compile(r"(ok|FAILED|ignored)(?:$|, | <)")
_DECORATION = re.compile(r" ?\(line \d+\)| - (?:should panic|compile fail|compile)$")
_UNCOMPILED = re.compile(r"error: could not compile `([^`]+)`")


def has_crate(clone: Path) -> bool:
    return any(any(clone.glob(f"{'*/' * depth}Cargo.toml")) for depth in range(3))


class CargoOutput:
    """Follows verify's output through each test binary that cargo announces."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._prefix = ""
        """The start of the names in the binary that cargo has announced, until that ends."""
        self._undecided: int | None = None
        self._test = ""
        self._is_explaining = False
        self._explanation: list[str] = []
        self._error = self._error_file = ""
        self._is_after_error = False
        self._may_have_stopped = False
        self._is_garbled = False

    @property
    def wants_every_line(self) -> bool:
        return self._undecided is not None or self._is_after_error

    def read(self, line: str) -> None:
        if found := _BINARY.match(line):
            if not self._is_explaining:
                self._leave_binary()
                self._prefix = f"{found[3]} doctests::" if found[3] else f"{found[2]} {found[1]}::"
                self._tally.has_runner = True
        elif self._undecided is not None:
            self._read_binary(line)
        elif found := _START.match(line):
            self._undecided = int(found[1]) if self._prefix else None
        else:
            self._read_cargo(line)

    def finish(self) -> None:
        self._leave_binary()
        self._tally.is_complete &= not self._may_have_stopped
        if self._is_garbled:
            raise NoReportError("cargo's output does not give a result for each test, as happens with `--nocapture`")

    def _read_cargo(self, line: str) -> None:
        is_after_error, self._is_after_error = self._is_after_error, False
        if line.startswith(("error: test failed", "error: doctest failed")):
            self._may_have_stopped = self._tally.has_runner
        elif re.match(r"error: \d+ targets? failed", line):  # Only `--no-fail-fast` ends so.
            self._may_have_stopped = False
        elif found := _UNCOMPILED.match(line):
            self._tally.add_unloadable(self._error_file or found[1], self._error)
        elif line.startswith(("error:", "error[")) and not self._error_file:
            self._error, self._is_after_error = line, True
        elif is_after_error and (found := re.match(r" +--> (.+\.rs):\d+:\d+$", line)):
            self._error_file = found[1]

    def _read_binary(self, line: str) -> None:
        if line.startswith("test result: "):
            self._is_garbled |= self._undecided != 0
            self._undecided = None
            self._leave_binary()
        elif line == "failures:" or line == "successes:":
            self._explain("")
            self._is_explaining = True
        elif self._is_explaining:
            self._read_explanation(line)
        else:
            if found := _TEST.match(line):
                self._test, line = found[1], found[2]
            # With one thread and no capture, what the test prints comes between its name and its verdict.
            if self._test and self._undecided is not None and (found := _VERDICT.match(line)):
                self._tally.add(self._name(self._test), _VERDICTS[found[1]])
                self._test, self._undecided = "", self._undecided - 1

    def _read_explanation(self, line: str) -> None:
        if found := re.match(r"---- (.+) stdout ----$", line):
            self._explain(found[1])
        elif " panicked at " in line:
            self._explanation = [line.partition(" panicked at ")[2]]
        elif line.strip() and len(self._explanation) < 4 and not line.startswith("note: run with"):
            self._explanation.append(line)

    def _explain(self, following: str) -> None:
        if self._is_explaining and self._test:
            self._tally.explain(self._name(self._test), " ".join(self._explanation))
        self._test, self._explanation = following, []

    def _leave_binary(self) -> None:
        if self._undecided is not None:  # It ended without its summary.
            self._tally.is_complete = False
        self._prefix, self._undecided, self._test, self._is_explaining = "", None, "", False

    def _name(self, test: str) -> str:
        return self._prefix + _DECORATION.sub("", test).removesuffix(" -")
