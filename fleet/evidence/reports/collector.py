"""Collects a verdict for each test from one run of `verify`."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from fleet.evidence.reports.cargo import CARGO_PREFIXES, CargoOutput, has_crate
from fleet.evidence.reports.events import read_events
from fleet.evidence.reports.go import GO_PREFIXES, GoOutput, read_package
from fleet.evidence.reports.injection import inject, keep_python_hook
from fleet.evidence.reports.junit import read_junit
from fleet.evidence.reports.jvm import JVM_PREFIXES, JVM_REPORTS, JvmOutput, has_jvm_build
from fleet.evidence.reports.report_files import ReportFiles
from fleet.evidence.reports.tally import NoReportError, Tally
from fleet.evidence.reports.untrusted import BoundedReader
from fleet.model.settings import Repo
from fleet.model.test_report import TestReport

_NO_RUNNER = "verify ran no test runner that the fleet knows, and `test_reports` is not set"
_UNREACHED = "verify starts its test runner in a way that hides the results, and `test_reports` is not set"
_NO_FILES = "verify wrote no JUnit XML that `test_reports` matches"

_SUMMARY_PREFIXES = (b"collected ", b"Ran ", b"Test Suites: ", b"test result: ", b"ok  \t", b"# tests ")
_PREFIXES = (*CARGO_PREFIXES, *GO_PREFIXES, *JVM_PREFIXES, *_SUMMARY_PREFIXES)
_COLOUR = re.compile(r"\x1b(?:\[[0-9;]*[A-Za-z]|\(B|\]8;;[^\x1b]*\x1b\\)")
_MAX_LINE = 2000


class ReportCollector:
    """Collects the results of one run of `verify`. Create it after `setup`, just before `verify` starts."""

    def __init__(self, repo: Repo, clone: Path, scratch: Path, env: Mapping[str, str]) -> None:
        """`scratch` is an empty folder outside the clone, and `env` is what verify would get."""
        self.command = repo.verify or ()
        """The command to run as verify."""
        self.env: dict[str, str] = {}
        """The variables to lay over those of verify."""
        # The repo's code can put a link in the clone's own place, and that is never followed.
        self._clone, self._scratch = clone.parent.resolve() / clone.name, scratch.resolve()
        self._is_automatic = not repo.test_reports
        self._tally = Tally(clone)
        self._cargo, self._go = CargoOutput(self._tally), GoOutput(self._tally)
        self._readers: list[CargoOutput | GoOutput | JvmOutput] = []
        self._wants_every_line = self._saw_summary = False
        self._problem: str | None = None
        with self._noting_problems():
            self._prepare(repo, env)

    def read_line(self, line: bytes) -> None:
        """Take a line of verify's output."""
        if self._readers and (self._wants_every_line or line.startswith(_PREFIXES)):
            self._saw_summary = self._saw_summary or line.startswith(_SUMMARY_PREFIXES)
            text = _COLOUR.sub("", line[:_MAX_LINE].decode(errors="replace")).rstrip("\r\n")
            try:
                for reader in self._readers:
                    reader.read(text)
            except NoReportError as error:
                self._problem, self._readers = str(error), []
            self._wants_every_line = any(reader.wants_every_line for reader in self._readers)

    def finish(self) -> TestReport | str:
        """The report, or a clause with no text from the repo that says why there is none. It never raises."""
        if self._problem is None:
            with self._noting_problems():
                self._read_files()
        if self._problem is not None:
            return self._problem
        if self._tally.has_runner:
            return self._tally.report()
        if not self._is_automatic:
            return _NO_FILES
        return _UNREACHED if self._saw_summary else _NO_RUNNER

    def _prepare(self, repo: Repo, env: Mapping[str, str]) -> None:
        is_jvm = self._is_automatic and has_jvm_build(self._clone)
        self._files = ReportFiles(self._clone, JVM_REPORTS if is_jvm else repo.test_reports)
        if self._is_automatic:
            self.env = inject(self.command, self._clone, self._scratch, env)
            self.command = keep_python_hook(self.command, self._clone, self._scratch)
            self._readers = [self._go, self._cargo] if has_crate(self._clone) else [self._go]
        if is_jvm:
            self._readers.append(JvmOutput(self._tally, " ".join(repo.verify or ())))

    def _read_files(self) -> None:
        reader = BoundedReader()
        if self._is_automatic:
            self._cargo.finish()
            for path in reader.files_in(self._scratch / "events"):
                read_events(reader.lines(path), self._tally)
            if any(self._scratch.glob("events/go-*")):  # Otherwise some test ran Go, and printed what it said.
                self._go.finish()
            for path in reader.files_in(self._scratch / "go"):
                read_package(reader.lines(path), self._clone, self._tally)
        for path in self._files.written():
            read_junit(reader.chunks(path), self._tally)

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except NoReportError as error:
            self._problem = str(error)
        except Exception as error:  # Whatever the repo's code left behind, the exit code can still decide.
            self._problem = f"the test results could not be collected ({type(error).__name__})"
