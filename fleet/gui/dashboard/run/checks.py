"""The four checks of a run as its page shows them: the question that each answers, the answer, and the tests."""

from collections.abc import Sequence
from pathlib import Path

from fleet.gui.dashboard.address import link
from fleet.gui.dashboard.badges import Badge
from fleet.model.evidence import Check, Evidence, Results
from fleet.model.frozen import frozen
from fleet.model.runs import Run
from fleet.reporting.task_report import grade_of

_PASSES = Badge("passes", "good", "✓")
_HIDES_FAILURES = Badge("exits 0, but tests fail", "warn", "?")


@frozen
class Tests:
    label: str
    names: Sequence[str]
    total: int


@frozen
class CheckCard:
    question: str
    method: str
    check: Check | None
    answer: Badge
    tests: Sequence[Tests]

    @property
    def log(self) -> str | None:
        """The link to its log. That of a base which was checked before belongs to an earlier run."""
        path = Path(self.check.log) if self.check else None
        return link("runs", path.parent.name, log=path.stem, at="logs") if path else None


def check_cards(run: Run, evidence: Evidence) -> list[CheckCard]:
    """A card for each of the four checks, starting with the change's own."""
    test_files = [Tests("Test files", evidence.tests, len(evidence.tests))] if evidence.tests else []
    still_fail = evidence.results and evidence.results.still_fail
    return [
        CheckCard(
            "Does the change pass?",
            "The change's tests on the change's source",
            evidence.verify,
            _answer(evidence.verify, _exited_0(evidence.results), Badge("fails", "bad", "✕")),
            _tests(evidence, now_fail="Now fail", flaky="Flaky"),
        ),
        CheckCard(
            "Do its tests fail without it?",
            "The change's tests on the base's source",
            evidence.before,
            _before(evidence),
            [*_tests(evidence, now_pass="Pass only with the change"), *test_files],
        ),
        CheckCard(
            "Do the old tests still pass?",
            "The base's tests on the change's source",
            evidence.old_tests,
            _old_tests(run, evidence),
            _tests(evidence, old_tests_fail="Break"),
        ),
        CheckCard(
            "Did the base pass?",
            "The base's tests on the base's source",
            evidence.base,
            _answer(evidence.base, _HIDES_FAILURES if still_fail else _PASSES, Badge("already fails", "warn", "!")),
            _tests(evidence, still_fail="Fail with the change too"),
        ),
    ]


def _exited_0(results: Results | None) -> Badge:
    """The answer for a change whose `verify` exited 0, which its own test report may contradict."""
    if results and (results.now_fail or results.still_fail):
        return _HIDES_FAILURES
    return Badge("exits 0, but no test ran", "warn", "?") if results and not results.total else _PASSES


def _before(evidence: Evidence) -> Badge:
    if not evidence.tests:
        return Badge("it has no tests", "halted")
    failed = Badge("they fail, as they should", "good", "✓") if evidence.fails_before else Badge("unclear", "warn", "?")
    return _answer(evidence.before, Badge("they pass anyway", "warn", "?"), failed)


def _old_tests(run: Run, evidence: Evidence) -> Badge:
    # 0.1.0 recorded no base commit, and never made this check.
    if evidence.old_tests is None and run.base_commit and grade_of(run):
        return Badge("same tests as the first check")
    if evidence.breaks_old_tests:
        return Badge("some break", "bad", "✕")
    unsure = Badge("no new failure is known", "warn", "?")
    is_clean = not (evidence.results and evidence.results.still_fail)
    return _answer(evidence.old_tests, Badge("they pass", "good", "✓") if is_clean else unsure, unsure)


def _answer(check: Check | None, passed: Badge, failed: Badge) -> Badge:
    if check is None:
        return Badge("not run", "halted")
    if check.exit_code is None:
        return Badge("did not finish", "warn", "!")
    return failed if check.exit_code else passed


def _tests(evidence: Evidence, **labels: str) -> list[Tests]:
    """Those lists of `Results` that are not empty, each given as its name and a label."""
    if not (results := evidence.results):
        return []
    lists = ((name, label, getattr(results, name)) for name, label in labels.items())
    return [Tests(label, names, results.counts.get(name, len(names))) for name, label, names in lists if names]
