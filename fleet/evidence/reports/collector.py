"""Collects a verdict for each test from one run of `verify`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from fleet.evidence.reports.events import read_events
from fleet.evidence.reports.injection import inject
from fleet.evidence.reports.tally import NoReportError, Tally
from fleet.evidence.reports.untrusted import BoundedReader
from fleet.model.settings import Repo
from fleet.model.test_report import TestReport


class ReportCollector:
    """One for each run of verify. Made after `setup`, just before `verify` starts."""

    def __init__(self, repo: Repo, clone: Path, scratch: Path, env: Mapping[str, str]) -> None:
        self.env: dict[str, str] = {}
        self._scratch = scratch.resolve()
        self._tally = Tally(clone)
        self._problem: str | None = None
        with self._noting_problems():
            self.env = inject(repo.verify or (), clone.resolve(), self._scratch, env)

    def read_line(self, line: bytes) -> None:
        """Take a line of verify's output."""

    def finish(self) -> TestReport | str:
        """The report, or a clause with no text from the repo that says why there is none. It never raises."""
        with self._noting_problems():
            reader = BoundedReader()
            for path in reader.files_in(self._scratch / "events"):
                read_events(reader.lines(path), self._tally)
        if self._problem is None and self._tally.has_runner:
            return self._tally.report()
        return self._problem or "verify ran no test runner that the fleet knows, and `test_reports` is not set"

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except NoReportError as error:
            self._problem = self._problem or str(error)
        except Exception as error:  # Whatever the repo's code left behind, the exit code can still decide.
            self._problem = self._problem or f"the test results could not be collected ({type(error).__name__})"
