"""Chooses and runs the checks of a change, and turns them into the run's result."""

from dataclasses import replace

from fleet.evidence import base_checks
from fleet.evidence.results import Checked
from fleet.evidence.review import Review, review
from fleet.evidence.verdict import Checks, accept, describe_failure, gather
from fleet.model.evidence import Evidence
from fleet.model.folders import RunFolder
from fleet.model.routes import Kind
from fleet.model.runs import CHARGED, Assignment, Outcome, Result, Step, Usage
from fleet.model.settings import OnRedBase, as_written
from fleet.worker.checks import Checker
from fleet.worker.commands import Commands
from fleet.workspace.clones.clone import Clone


class Verification:
    def __init__(
        self, assignment: Assignment, folder: RunFolder, commands: Commands, clone: Clone, so_far: Result
    ) -> None:
        self._repo = assignment.repo
        self._base = so_far.base_commit or assignment.base
        self._commands = commands
        self._checker = Checker(assignment, self._base, folder, commands, clone)
        self._so_far = so_far
        self._command = commands.redactor.text(as_written(self._repo.verify or ()))
        self._is_declared = bool(so_far.report and so_far.report.behaviour_changes)
        earlier = assignment.earlier_report if assignment.round else None
        self._is_inherited = bool(
            earlier and so_far.report and earlier.behaviour_changes == so_far.report.behaviour_changes
        )
        self._earlier_results = assignment.earlier_results
        route = assignment.task.route if assignment.task else None
        self._needs_proof = self._repo.require_proof and route is not None and route.kind is Kind.BUG

    def judge(self, commit: str) -> Result:
        """Check the commit, and return a result with the outcome, detail and evidence."""
        self._begin(Step.VERIFY)
        seen = review(self._repo, self._base, commit)
        if failure := self._prepare_change(commit):
            return failure
        change, failure = self._checker.verify(Step.VERIFY, commit)
        self._so_far = replace(self._so_far, evidence=Evidence(self._command, change.check, tests=seen.tests))
        if failure and failure.outcome is not Outcome.VERIFY_FAILED:
            return replace(failure, evidence=self._so_far.evidence)

        checks = Checks(change, self._check_base(change))
        if change.failed and not self._is_explained_by_base(checks):
            self._begin(Step.VERIFY)
            checks = replace(checks, change=self._checker.repeat(Step.VERIFY, change))
            if checks.change.failed and checks.base.check.is_cached and not checks.is_no_worse:
                self._begin(Step.BASE)  # Something that the tests need may have broken since, and that is not charged.
                checks = replace(checks, base=self._checker.check_base(checks.base))
        is_acceptable = checks.change.passed or (checks.is_no_worse and self._repo.on_red_base is OnRedBase.PUBLISH)
        if is_acceptable:
            checks = self._with_mixed_checks(checks, seen, commit)

        evidence = gather(self._command, checks, seen, is_declared=self._is_declared)
        if self._is_declared and self._is_inherited and not self._broke_before(evidence):
            self._is_declared = False
            evidence = gather(self._command, checks, seen, is_declared=False)
        evidence = replace(evidence, weakened=tuple(map(self._commands.redactor.text, evidence.weakened)))
        cut_short = self._checker.cut_short
        if cut_short and cut_short.outcome is Outcome.STOPPED:
            return replace(cut_short, evidence=evidence)
        if failure and not is_acceptable:
            return self._reject(failure, checks, evidence)
        outcome, detail = accept(evidence, is_declared=self._is_declared, needs_proof=self._needs_proof)
        if cut_short and outcome is not Outcome.VERIFIED:
            detail += f" One of the checks did not finish: {cut_short.detail}"
        return Result(outcome, detail, evidence=evidence)

    def red_base(self) -> Result | None:
        """Check the base before any work is done, and return the run's result if no change could be published."""
        self._begin(Step.BASE)
        base = self._checker.recall_base() or self._checker.check_base()
        if not base_checks.blocks(self._repo, base):
            return None
        detail = f"verify still fails on the base, now {self._base[:12]}, so no agent was started."
        return Result(Outcome.BASE_RED, detail, usage=Usage(0.0, 0, 0))

    def unproven_base(self) -> Result | None:
        """Check the base before any work is done, and return the run's result if it should not share the repo."""
        self._begin(Step.BASE)
        base = self._checker.recall_base() or self._checker.check_base()
        if base.check.exit_code is None:
            return _unchecked_base(self._checker.cut_short)
        if not base_checks.blocks(self._repo, base):
            return None
        detail = f"verify fails on the base, {self._base[:12]}, so no second agent was started in this repo."
        return Result(Outcome.BASE_RED, detail, usage=Usage(0.0, 0, 0), is_deferred=True)

    def learn_hosts(self) -> Result | None:
        """Run the base's commands unless that has been done, so that the sandbox knows the hosts that they use.

        Returns the run's result if they cannot run to their end.
        """
        self._begin(Step.BASE)
        if not self._repo.verify:
            failure = self._checker.prepare(Step.BASE, self._base)
        else:
            base = self._checker.recall_base() or self._checker.check_base()
            failure = self._checker.cut_short if base.check.exit_code is None else None
        return _unchecked_base(failure)

    def _broke_before(self, evidence: Evidence) -> bool:
        """Whether each old test that fails is known to have failed at the last push too."""
        now, before = evidence.results, self._earlier_results
        return not evidence.breaks_old_tests or bool(
            now and before and {*now.old_tests_fail} <= {*before.old_tests_fail}
        )

    def _begin(self, step: Step) -> None:
        self._commands.begin(step, self._so_far)

    def _prepare_change(self, commit: str) -> Result | None:
        """Clone the commit and set it up. A failure is the change's only if it repeats, and spares the base."""
        failure = self._checker.prepare(Step.VERIFY, commit)
        if failure is None or failure.outcome is not Outcome.VERIFY_FAILED:
            return failure
        if on_base := self._checker.prepare(Step.BASE, self._base):
            is_the_repos = on_base.outcome is Outcome.VERIFY_FAILED
            return replace(on_base, outcome=Outcome.SETUP_FAILED) if is_the_repos else on_base
        return self._checker.prepare(Step.VERIFY, commit)

    def _check_base(self, change: Checked) -> Checked:
        known = self._checker.recall_base()
        # An old failure may have been a bad night, and would now pass for something that the change has fixed.
        if known and not (known.failed and (change.passed or known.failing & change.passing)):
            return known
        self._begin(Step.BASE)
        return self._checker.check_base(known)

    @staticmethod
    def _is_explained_by_base(checks: Checks) -> bool:
        """Whether the base fails too, and no test is known to fail only with the change."""
        change, base = checks.change, checks.base
        if base.fails_only_by_name and not change.is_fully_reported:  # It does not even get as far as the base does.
            return False
        new_failures = change.fails_beyond(base) if base.is_fully_reported else change.failing & base.passing
        return base.failed and not new_failures

    def _with_mixed_checks(self, checks: Checks, seen: Review, commit: str) -> Checks:
        """Add the checks that pair one side's tests with the other's source, where those differ from the others."""
        old_tests = before = None
        if seen.reverted and seen.reverts_everything:
            old_tests = checks.base
        elif seen.reverted:
            old_tests = self._check_old_tests(checks, seen, commit)
        if seen.tests and seen.is_only_tests:
            before = checks.change
        elif seen.tests:  # Last, since a new test may hang on the old code until `run_timeout`.
            self._begin(Step.BEFORE)
            before = self._checker.check(Step.BEFORE, self._base, seen.overlay)
            if before.failing & checks.base.passing:  # A flaky old test must not pass for proof.
                before = self._checker.repeat(Step.BEFORE, before, seen.overlay)
        return replace(checks, before=before, old_tests=old_tests)

    def _check_old_tests(self, checks: Checks, seen: Review, commit: str) -> Checked:
        self._begin(Step.OLD_TESTS)
        first = self._checker.check(Step.OLD_TESTS, commit, seen.reverted)
        if not first.failed or self._is_explained_by_base(Checks(first, checks.base)):
            return first
        overlay = seen.reverted_but_for_new_tests
        if first.failing & checks.base.passing or overlay == seen.reverted:
            return self._checker.repeat(Step.OLD_TESTS, first, seen.reverted)
        # No old test is to blame, so the new ones may be missed: by a `mod tests;`, or by a demand for coverage.
        return self._checker.repeat(Step.OLD_TESTS, first, overlay) if overlay else checks.change

    def _reject(self, failure: Result, checks: Checks, evidence: Evidence) -> Result:
        """The result of a change that fails: its own fault, unless the base's failure hides whether it is."""
        named = describe_failure(evidence)
        failure = replace(failure, detail=named or failure.detail, evidence=evidence)
        if self._is_explained_by_base(checks):
            detail = f"{failure.detail} It fails on the base, {self._base[:12]}, too."
            if checks.is_no_worse:
                detail += " The change is no worse, and is not published because on_red_base is `hold`."
            elif named or not self._commands.withheld_hint(Step.VERIFY, list_all=False):  # Or it has named them.
                detail += self._commands.withheld_hint(Step.VERIFY, list_all=True)
            return replace(failure, outcome=Outcome.BASE_RED, detail=detail)
        if checks.base.check.exit_code is None and (cut_short := self._checker.cut_short):
            return replace(failure, detail=f"{failure.detail} The base could not be checked: {cut_short.detail}")
        return failure


def _unchecked_base(failure: Result | None) -> Result | None:
    """The result of a run whose base could not be checked before its agent. That is never the task's fault."""
    if failure is None or failure.outcome not in CHARGED:
        return failure
    detail = "the base could not be checked: " + failure.detail.removeprefix("in a fresh clone of the base, ")
    return replace(failure, outcome=Outcome.SETUP_FAILED, detail=detail)
