"""Running `setup` and `verify` in a fresh clone, for one check at a time."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from fleet.evidence import base_checks
from fleet.evidence.reports.collector import ReportCollector
from fleet.evidence.results import Checked, repeated
from fleet.model.errors import FleetError, explain
from fleet.model.evidence import Check
from fleet.model.folders import RunFolder
from fleet.model.runs import Assignment, MissingResource, Outcome, Result, Step
from fleet.model.sandbox import Access
from fleet.model.test_report import TestReport
from fleet.model.text import one_line, printable
from fleet.process.files import remove_tree
from fleet.process.locks import Lock
from fleet.sandbox.host_list import read_hosts
from fleet.worker.commands import Commands, End
from fleet.worker.setup import set_up
from fleet.workspace.changes import FileChange
from fleet.workspace.clones.clone import CheckoutError, Clone

_NOT_FOUND = 127
_KILLED = (-9, -15, 128 + 9, 128 + 15)
"""The exit codes of a command killed from outside or for want of memory, which say nothing of the code."""


class Checker:
    """Each check replaces the run's clone with a fresh one, so the agent's work must be saved first."""

    def __init__(self, assignment: Assignment, base: str, folder: RunFolder, commands: Commands, clone: Clone) -> None:
        self._assignment = assignment
        self._repo = assignment.repo
        self._base = base
        self._trusted_commit = assignment.base
        self._is_trusted = False
        self._folder = folder
        self._commands = commands
        self._clone = clone
        self.cut_short: Result | None = None
        """Why the latest of the checks beside the change's own did not run to its end."""

    def prepare(self, step: Step, commit: str, overlay: Sequence[FileChange] = ()) -> Result | None:
        """Make a fresh clone and set it up. Returns the failure, if there is one."""
        what = "the base" if commit == self._base else "the change"
        self._is_trusted = commit == self._trusted_commit and not overlay
        create = partial(self._clone.create, commit, overlay)
        try:
            create()
        except CheckoutError as error:
            return Result(Outcome.VERIFY_FAILED, f"{what} cannot be checked out in a fresh clone: {error}.")
        ended = set_up(
            self._assignment,
            self._folder,
            self._commands,
            step,
            self._clone,
            is_trusted=self._is_trusted,
            recreate=create,
        )
        if ended.succeeded:
            return None
        failure = self._commands.failure(step, ended, Step.SETUP)
        return replace(failure, detail=f"in a fresh clone of {what}, {failure.detail}")

    def verify(self, step: Step, commit: str) -> tuple[Checked, Result | None]:
        """Run `verify` in the clone as it is prepared. Returns the check, and its failure if it failed."""
        verify, scratch = self._repo.verify, self._folder.clone_notes / "reports"
        assert verify
        remove_tree(scratch)
        scratch.mkdir(parents=True, exist_ok=True)
        collector = ReportCollector(self._repo, self._clone.path, scratch, self._commands.env_of(step))
        began = time.monotonic()
        access = Access(write=(scratch,), is_trusted=self._is_trusted)
        ended = self._commands.run(
            step, collector.command, self._clone.path, env=collector.env, access=access, on_line=collector.read_line
        )
        code = ended.code if ended.end is End.EXITED else None
        if ended.end is End.NOT_STARTED and not os.access(self._clone.path / verify[0], os.X_OK):
            code = _NOT_FOUND if "/" in verify[0] else None  # As a shell would have it, for a script of the repo's.
        check = Check(commit, code, round(time.monotonic() - began, 2), str(self._folder.log(step)))
        found = collector.finish()
        if isinstance(found, str):
            checked = Checked(check, None, found)
        else:
            checked = Checked(replace(check, is_reported=found.is_complete), self._redacted(found))
        return checked, None if ended.succeeded else self._commands.failure(step, ended, Step.VERIFY)

    def check(self, step: Step, commit: str, overlay: Sequence[FileChange] = ()) -> Checked:
        """Make a whole check. If it cannot run to its end, it has no exit code, and `cut_short` says why."""
        checked = unfinished = Checked(Check(commit, None, 0.0, str(self._folder.log(step))))
        blocked_before = read_hosts(self._folder.blocked_hosts)
        try:
            if not (failure := self.prepare(step, commit, overlay)):
                checked, failure = self.verify(step, commit)
        except (FleetError, OSError) as error:
            failure = Result(Outcome.SETUP_FAILED, f"the clone could not be prepared: {explain(error)}")
        # A base that fails outright because of the sandbox is not red. Its config must be corrected first.
        was_refused = read_hosts(self._folder.blocked_hosts) != blocked_before or self._commands.sandbox_hint(step)
        needs_a_setting = self._is_trusted and checked.failed and not checked.fails_only_by_name and was_refused
        lacks_room = failure and failure.lacking is MissingResource.DISK
        if checked.check.exit_code in (None, *_KILLED) or lacks_room or needs_a_setting:
            self.cut_short = failure
            return replace(unfinished, check=replace(checked.check, exit_code=None))
        return checked

    def repeat(self, step: Step, first: Checked, overlay: Sequence[FileChange] = ()) -> Checked:
        """Make a failed check once more, in case a test is flaky. If that cannot be done, the first stands."""
        self._commands.note(step, "It failed, so it is run once more in a fresh clone.")
        second = self.check(step, first.check.commit, overlay)
        return first if second.check.exit_code is None else repeated(first, second)

    def recall_base(self) -> Checked | None:
        return base_checks.recall(self._folder.state, self._repo, self._base)

    def check_base(self, outdated: Checked | None = None) -> Checked:
        """Check the base and remember how it went, unless another run does so first. One run checks at a time.

        `outdated` is a remembered check that will not do.
        """
        path = base_checks.lock_path(self._folder.state, self._repo, self._base)
        with ExitStack() as held:
            with suppress(OSError):  # The lock only saves effort, so a check can do without it.
                if not isinstance(lock := self._commands.wait_for(path), Lock):
                    self.cut_short = self._commands.failure(Step.BASE, lock)
                    return Checked(Check(self._base, None, 0.0, str(self._folder.log(Step.BASE))))
                held.enter_context(lock)
            if (known := self.recall_base()) and known != outdated:
                return known
            checked = self.check(Step.BASE, self._base)
            checked = self.repeat(Step.BASE, checked) if checked.failed else checked
            base_checks.remember(self._folder.state, self._repo, checked)
            return checked

    def _redacted(self, report: TestReport) -> TestReport:
        redact = self._commands.redactor.text
        return replace(
            report,
            verdicts={one_line(redact(name)): verdict for name, verdict in report.verdicts.items()},
            repeats={one_line(redact(name)): number for name, number in report.repeats.items()},
            messages={one_line(redact(name)): printable(redact(text)) for name, text in report.messages.items()},
        )
