"""From the four checks to a run's outcome and evidence. Pure.

|                     | The base's tests | The change's tests |
|---------------------|------------------|--------------------|
| The base's source   | `base`           | `before`           |
| The change's source | `old_tests`      | `verify`           |
"""

from collections.abc import Iterator
from pathlib import PurePosixPath

from fleet.evidence.results import Checked, compare
from fleet.evidence.review import Review
from fleet.evidence.weakening import Weakening, WeakeningKind
from fleet.model.evidence import Evidence, Results
from fleet.model.frozen import frozen
from fleet.model.runs import Outcome
from fleet.model.text import count, first_few

_MOST_CLAUSES = 50
_MOST_NAMED = 3
_TOLERATED_LOSS = 0.2
"""The share of the base's tests that may go missing, as when a feature is removed with its tests."""


@frozen
class Checks:
    change: Checked
    base: Checked
    before: Checked | None = None
    old_tests: Checked | None = None

    @property
    def is_no_worse(self) -> bool:
        """Whether the change fails only tests that its base fails too."""
        change, base = self.change, self.base
        are_comparable = change.fails_only_by_name and base.fails_only_by_name
        return are_comparable and not change.fails_beyond(base) and not _missing_tests(change, base)


def gather(command: str, checks: Checks, seen: Review, *, is_declared: bool) -> Evidence:
    """The evidence. `is_declared` is whether the agent said that it changed existing behaviour on purpose."""
    change, base, before, old_tests = checks.change, checks.base, checks.before, checks.old_tests
    return Evidence(
        command,
        change.check,
        base=base.check,
        tests=seen.tests,
        before=before.check if before else None,
        weakened=tuple(_weakenings(checks, seen, is_declared=is_declared))[:_MOST_CLAUSES],
        old_tests=old_tests.check if old_tests else None,
        results=compare(change, base, before, old_tests),
        no_results_because=change.no_report_because,
    )


def accept(evidence: Evidence, *, is_declared: bool, needs_proof: bool) -> tuple[Outcome, str]:
    """The outcome and its reason, for a change that passes or is no worse than its base."""
    results, passed = evidence.results, evidence.verify.exit_code == 0
    said = "verify passed" if passed else f"verify fails as it does on the base, in {_named(results, 'still_fail')}"
    remark = _flaky_remark(evidence)
    doubts = list(evidence.weakened)
    if evidence.breaks_old_tests and not is_declared:
        which = f": {_named(results, 'old_tests_fail')}" if results and results.old_tests_fail else ""
        doubts.insert(
            0,
            "the base's tests fail on the changed source, "
            f"and the agent did not say that it meant to change behaviour{which}",
        )
    listed = first_few(doubts, _MOST_NAMED, separator="; ")
    if needs_proof and not evidence.is_proof:
        detail = f"{said}, but require_proof wants a test that fails without the fix. {evidence.proof}"
        return Outcome.VERIFY_FAILED, detail + (f" Also, {listed}." if doubts else "")
    if doubts:
        return Outcome.DOUBTFUL, f"{said}, but {listed}.{remark}"
    if passed:
        return Outcome.VERIFIED, f"{said}.{remark}"
    return Outcome.NO_WORSE, f"{said}. No test newly fails, but later steps of verify may not have run.{remark}"


def describe_failure(evidence: Evidence) -> str | None:
    """The reason for a failed check, if it can name tests: those that the change breaks, or else the old failures."""
    if not (results := evidence.results):
        return None
    if results.now_fail:
        why = results.messages.get(results.now_fail[0], "").partition("\n")[0]
        return f"verify failed in {_named(results, 'now_fail')}" + (f': "{why[:200]}".' if why else ".")
    return f"verify failed in {_named(results, 'still_fail')}." if results.still_fail else None


def _weakenings(checks: Checks, seen: Review, *, is_declared: bool) -> Iterator[str]:
    change, base, old_tests = checks.change, checks.base, checks.old_tests
    clauses = [found.clause for found in seen.findings if not _is_accounted_for(found, checks, is_declared=is_declared)]
    yield from clauses
    if not (change.passed or checks.is_no_worse):
        return
    if missing := _missing_tests(change, base):
        yield missing
    if change.passed and (hidden := change.fails_beyond(base)):
        yield f"verify exited 0 although {count(len(hidden), 'test')} failed, such as {min(hidden)}"
    is_cut_off = old_tests and base.failed and base.is_fully_reported and not old_tests.is_fully_reported
    if old_tests and (old_tests.check.exit_code is None or (is_cut_off and not old_tests.fails_beyond(base))):
        yield "the base's tests could not be run on the changed source"
    elif old_tests and not base.passed and not (clauses or is_declared) and (silenced := _silenced(checks, seen)):
        yield silenced


def _is_accounted_for(finding: Weakening, checks: Checks, *, is_declared: bool) -> bool:
    """Whether the checks show that a finding does no harm, or the agent has said why it was needed."""
    base, old_tests = checks.base, checks.old_tests
    if finding.kind is WeakeningKind.CONFIGURATION:
        return base.is_fully_reported and checks.change.is_fully_reported
    if finding.kind is not WeakeningKind.TESTS or not is_declared or not (old_tests and old_tests.failed):
        return finding.kind is WeakeningKind.INLINE_TESTS and is_declared
    # A declared change of behaviour accounts for dropping the tests that it breaks, and for no others.
    if old_tests.report is None:
        return base.passed
    broken, file = old_tests.fails_beyond(base), PurePosixPath(finding.path).stem
    is_unloadable = not old_tests.is_fully_reported and any(file in name for name in broken - base.passing)
    return is_unloadable or all(any(test in name for name in broken) for test in finding.tests or (file,))


def _missing_tests(change: Checked, base: Checked) -> str | None:
    ran, usual = change.report.ran if change.report else 0, base.report.ran if base.report else 0
    if change.report is None:
        return f"no test was reported, where {usual} ran on the base" if usual else None
    if not change.report.is_complete and (base.is_fully_reported or not ran):
        return "the test runner ended before every test had a result"
    if not ran:
        return "no test ran"
    is_far_fewer = usual - ran > max(1, usual * _TOLERATED_LOSS)
    return f"only {count(ran, 'test')} ran, where {usual} did on the base" if is_far_fewer else None


def _silenced(checks: Checks, seen: Review) -> str | None:
    """A clause if failures of the base went away through the change's tests, and not through its source."""
    assert checks.old_tests
    if checks.old_tests.report and checks.change.report:
        gone = (checks.old_tests.failing & checks.base.failing) - checks.change.failing
        return f"the failing test {min(gone)} was changed or dropped, and not fixed" if gone else None
    if checks.old_tests.failed and seen.alters_old_tests:
        return "the base's tests fail with and without the changed source, so only the edits to them made verify pass"
    return None


def _flaky_remark(evidence: Evidence) -> str:
    if evidence.results and evidence.results.flaky:
        return f" Flaky: {_named(evidence.results, 'flaky')}."
    return " It is flaky: it failed once, and was run again." if evidence.verify.was_repeated else ""


def _named(results: Results | None, key: str) -> str:
    assert results
    return first_few(getattr(results, key), _MOST_NAMED, total=results.counts.get(key))
