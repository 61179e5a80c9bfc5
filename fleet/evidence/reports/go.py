"""Go's results: the verbose output that the hook keeps of each package, and the packages that did not build."""

import re
from collections.abc import Iterator
from pathlib import Path

from fleet.evidence.reports.tally import NoReportError, Tally
from fleet.model.test_report import Verdict

GO_PREFIXES = (b"FAIL\t", b"# ", b'{"Time":')

_VERDICTS = {"PASS": Verdict.PASSED, "FAIL": Verdict.FAILED, "SKIP": Verdict.SKIPPED}
# Neither is anchored, since a test's last words may have no line end.
_TURN = re.compile(r"=== (RUN|CONT|NAME) +(\S+)$")
_RESULT = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
_UNBUILT = re.compile(r'(?:^FAIL\t|"Output":"FAIL\\t)(\S+) \[(?:build|setup) failed\]')
_MAX_RUNNING = 10_000
_MAX_PACKAGES = 1000


def read_package(lines: Iterator[str], clone: Path, tally: Tally) -> None:
    """Read one log, which holds the package's folder, its output and its exit status."""
    folder = next(lines, "")
    if folder == "quiet":
        raise NoReportError("the Go tests may act differently when they are verbose, and verify has no `-v`")
    package = Path(folder).relative_to(clone).as_posix() if Path(folder).is_relative_to(clone) else Path(folder).name
    prefix = "" if package == "." else f"{package}::"
    running: dict[str, str] = {}  # With the last line that each has logged.
    current = line = panic = ""
    has_ended = has_failed = False
    for line in lines:
        if found := _TURN.search(line):
            current = found[2]
            if found[1] == "RUN" and len(running) < _MAX_RUNNING:
                running[current] = ""
        elif found := _RESULT.search(line):
            has_failed |= found[1] == "FAIL"
            tally.add(prefix + found[2], _VERDICTS[found[1]], running.pop(found[2], ""))
        elif line.lstrip("\x16") in ("PASS", "FAIL"):
            has_ended = True
        elif line.startswith(("panic: ", "fatal error: ")):
            panic = panic or line
        elif current in running and line.startswith("    "):
            is_continued = line.startswith(" " * 8)
            running[current] = f"{running[current] if is_continued else ''} {line.strip()}"[:500]
    if line != "exit 0" and not (has_ended and has_failed):
        blamed = prefix + current if current in running or has_failed else package
        tally.add_unloadable(blamed, panic)
    tally.has_runner = True
    tally.is_complete &= has_ended and not running


class GoOutput:
    """Finds in verify's output the packages whose tests were never started."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._errors: dict[str, str] = {}
        self._unbuilt: set[str] = set()
        self._package = ""

    @property
    def wants_every_line(self) -> bool:
        return bool(self._package)

    def read(self, line: str) -> None:
        package, self._package = self._package, ""
        if (found := _UNBUILT.search(line)) and len(self._unbuilt) < _MAX_PACKAGES:
            self._unbuilt.add(found[1])
        elif line.startswith("# ") and len(self._errors) < _MAX_PACKAGES:
            self._package = line[2:].partition(" ")[0].removesuffix("_test")
        elif package and ".go:" in line:
            self._errors.setdefault(package, line)

    def finish(self) -> None:
        for package in sorted(self._unbuilt):
            self._tally.add_unloadable(package, self._errors.get(package, ""))
