"""Running `verify` on the change, on its base and on its tests alone, and what that makes of the run."""

import os
import time
from dataclasses import replace

from fleet.evidence import base_checks
from fleet.evidence.review import Review, review
from fleet.model.errors import FleetError, explain
from fleet.model.evidence import Check, Evidence
from fleet.model.folders import RunFolder
from fleet.model.routes import Kind
from fleet.model.runs import Assignment, MissingResource, Outcome, Result, Step, Usage
from fleet.model.settings import Command, as_written
from fleet.model.text import one_line
from fleet.worker.commands import Commands, End, Exit
from fleet.workspace.changes import FileChange
from fleet.workspace.clones.clone import CheckoutError, Clone

_NOT_FOUND = 127
_KILLED = (-9, -15, 128 + 9, 128 + 15)
"""The exit codes of a command killed from outside or for want of memory, which say nothing of the code."""
_MOST_CLAUSES = 50


class Verification:
    """Checks a change with `verify`. Each check replaces the clone with a fresh one, so save the work first."""

    def __init__(
        self, assignment: Assignment, folder: RunFolder, commands: Commands, clone: Clone, so_far: Result
    ) -> None:
        self._repo = assignment.repo
        self._base = so_far.base_commit or assignment.base
        self._folder = folder
        self._commands = commands
        self._clone = clone
        self._so_far = so_far
        route = assignment.task.route if assignment.task else None
        self._needs_proof = self._repo.require_proof and route is not None and route.kind is Kind.BUG
        self._cut_short: Result | None = None
        """Why a check on the base did not run to its end."""

    def judge(self, commit: str, verify: Command) -> Result:
        """Verify the commit, and return a result with the outcome, detail and evidence."""
        self._commands.begin(Step.VERIFY, self._so_far)
        seen = review(self._repo, self._base, commit)
        if failure := self._prepare_change(commit):
            return failure
        check, failure = self._check(Step.VERIFY, commit, verify)
        weakened = tuple(map(self._commands.redactor.text, seen.weakened[:_MOST_CLAUSES]))
        command = self._commands.redactor.text(as_written(verify))
        evidence = Evidence(command, check, tests=tuple(map(one_line, seen.tests)), weakened=weakened)
        self._so_far = replace(self._so_far, evidence=evidence)
        verdict = (
            self._classify_failure(failure, evidence, verify)
            if failure
            else self._classify_pass(evidence, seen, verify)
        )
        if self._cut_short and self._cut_short.outcome is Outcome.STOPPED:
            return replace(self._cut_short, evidence=verdict.evidence)
        return verdict

    def red_base(self, verify: Command) -> Result | None:
        """Check the base before any work is done, and return the run's result if it is known to fail."""
        if not self._check_base(verify).exit_code:
            return None
        detail = f"verify still fails on the base, now {self._base[:12]}, so no agent was started."
        return Result(Outcome.BASE_RED, detail, usage=Usage(0.0, 0, 0))

    def _prepare_change(self, commit: str) -> Result | None:
        """Clone the commit and set it up. A failure is the change's only if it repeats, and spares the base."""
        failure = self._prepare(Step.VERIFY, commit)
        if failure is None or failure.outcome is not Outcome.VERIFY_FAILED:
            return failure
        if on_base := self._prepare(Step.BASE, self._base):
            is_the_repos = on_base.outcome is Outcome.VERIFY_FAILED
            return replace(on_base, outcome=Outcome.SETUP_FAILED) if is_the_repos else on_base
        return self._prepare(Step.VERIFY, commit)

    def _prepare(self, step: Step, commit: str, overlay: tuple[FileChange, ...] = ()) -> Result | None:
        """Make a fresh clone and run `setup` in it. Returns the failure, if there is one."""
        what = "the base" if commit == self._base else "the change"
        try:
            self._clone.create(commit, overlay)
        except CheckoutError as error:
            return Result(Outcome.VERIFY_FAILED, f"{what} cannot be checked out in a fresh clone: {error}.")
        if not self._repo.setup or (ended := self._commands.run(step, self._repo.setup, self._clone.path)).succeeded:
            return None
        failure = self._commands.failure(step, ended, Step.SETUP)
        return replace(failure, detail=f"in a fresh clone of {what}, {failure.detail}")

    def _classify_failure(self, failure: Result, evidence: Evidence, verify: Command) -> Result:
        if failure.outcome is not Outcome.VERIFY_FAILED:
            return replace(failure, evidence=evidence)
        base = self._check_base(verify)
        failure = replace(failure, evidence=replace(evidence, base=base))
        if base.exit_code:
            detail = f"{failure.detail} It fails on the base, {self._base[:12]}, too."
            if not self._commands.withheld_hint(Step.VERIFY, list_all=False):  # Or the failure has named them.
                detail += self._commands.withheld_hint(Step.VERIFY, list_all=True)
            return replace(failure, outcome=Outcome.BASE_RED, detail=detail)
        if self._cut_short:
            return replace(failure, detail=f"{failure.detail} The base could not be checked: {self._cut_short.detail}")
        return failure

    def _classify_pass(self, evidence: Evidence, seen: Review, verify: Command) -> Result:
        if seen.tests and seen.is_only_tests:
            evidence = replace(evidence, before=evidence.verify)  # The same files, so the same check.
        elif seen.tests:
            evidence = replace(evidence, before=self._check_on_base(Step.BEFORE, verify, seen.overlay))
        # A failure with the new tests means little until the base is known to pass without them.
        if evidence.before.exit_code if evidence.before else self._needs_proof:
            # Afresh if it was red: that may have been a bad night, and would now pass for proof.
            evidence = replace(evidence, base=self._check_base(verify, recall_red=False))

        weakened = "; ".join(evidence.weakened[:3]) + ("; and more" if len(evidence.weakened) > 3 else "")
        if self._needs_proof and not evidence.is_proof:
            detail = f"verify passed, but require_proof wants a test that fails without the fix. {evidence.proof}"
            detail += f" Also, {weakened}." if weakened else ""
            detail += f" A check was cut short: {self._cut_short.detail}" if self._cut_short else ""
            return Result(Outcome.VERIFY_FAILED, detail, evidence=evidence)
        if weakened:
            return Result(Outcome.DOUBTFUL, f"verify passed, but {weakened}.", evidence=evidence)
        return Result(Outcome.VERIFIED, "verify passed.", evidence=evidence)

    def _check_base(self, verify: Command, *, recall_red: bool = True) -> Check:
        known = base_checks.recall(self._folder.state, self._repo, self._base)
        if known and (recall_red or not known.exit_code):
            return known
        check = self._check_on_base(Step.BASE, verify)
        base_checks.remember(self._folder.state, self._repo, check)
        return check

    def _check_on_base(self, step: Step, verify: Command, overlay: tuple[FileChange, ...] = ()) -> Check:
        """Run `setup` and `verify` in a fresh clone of the base, with the `overlay` laid over it."""
        check = Check(self._base, None, 0.0, str(self._folder.log(step)))
        try:
            self._commands.begin(step, self._so_far)
            if not (failure := self._prepare(step, self._base, overlay)):
                check, failure = self._check(step, self._base, verify)
        except (FleetError, OSError) as error:
            failure = Result(Outcome.SETUP_FAILED, f"the clone could not be prepared: {explain(error)}")
        if (
            check.exit_code is None
            or check.exit_code in _KILLED
            or (failure and failure.lacking is MissingResource.DISK)
        ):
            self._cut_short = failure
            return replace(check, exit_code=None)
        return check

    def _check(self, step: Step, commit: str, verify: Command) -> tuple[Check, Result | None]:
        began = time.monotonic()
        ended = self._commands.run(step, verify, self._clone.path)
        code = ended.code if ended.end is End.EXITED else None
        if ended.end is End.NOT_STARTED and not os.access(self._clone.path / verify[0], os.X_OK):
            code = _NOT_FOUND if "/" in verify[0] else None  # As a shell would have it, for a script of the repo's.
        check = Check(commit, code, round(time.monotonic() - began, 2), str(self._folder.log(step)))
        return check, self._failure(step, ended)

    def _failure(self, step: Step, ended: Exit) -> Result | None:
        return None if ended.succeeded else self._commands.failure(step, ended)
