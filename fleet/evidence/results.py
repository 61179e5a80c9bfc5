"""Comparing the checks test by test. Pure."""

from dataclasses import replace

from fleet.model.evidence import Check, Results
from fleet.model.frozen import frozen
from fleet.model.test_report import TestReport, Verdict

MOST_NAMES = 200
"""The length at which each list of tests is cut."""

_MOST_MESSAGES = 20


@frozen
class Checked:
    """A check, with what it said of each test."""

    check: Check
    report: TestReport | None = None
    no_report_because: str | None = None
    flaky: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return self.check.exit_code == 0

    @property
    def failed(self) -> bool:
        """Whether it ran to its end and failed."""
        return bool(self.check.exit_code)

    @property
    def is_fully_reported(self) -> bool:
        return self.report is not None and self.report.is_complete

    @property
    def fails_only_by_name(self) -> bool:
        """Whether it failed, and every test has a verdict, and some of them pass: then failures can be compared."""
        return self.failed and self.is_fully_reported and bool(self.passing and self.failing)

    @property
    def passing(self) -> set[str]:
        return self.report.named(Verdict.PASSED) if self.report else set()

    @property
    def failing(self) -> set[str]:
        return self.report.named(Verdict.FAILED) if self.report else set()

    def fails_beyond(self, base: "Checked") -> set[str]:
        """The tests that fail here and not in `base`, or that fail in more of their subtests."""
        ours, theirs = (checked.report.repeats if checked.report else {} for checked in (self, base))
        return (self.failing - base.failing) | {
            name for name in self.failing if ours.get(name, 0) > theirs.get(name, 0)
        }


def repeated(first: Checked, second: Checked) -> Checked:
    """One check out of two runs on one commit. A test that passed in either is flaky, and counts as passed."""
    flaky = (first.failing & second.passing) | (first.passing & second.failing)
    report = second.report
    if report and flaky:
        report = replace(report, verdicts=report.verdicts | dict.fromkeys(flaky, Verdict.PASSED))
    return replace(second, check=replace(second.check, was_repeated=True), report=report, flaky=tuple(sorted(flaky)))


def compare(change: Checked, base: Checked, before: Checked | None, old_tests: Checked | None) -> Results | None:
    """What the change does to each test. None if its own check has no report."""
    if change.report is None:
        return None
    failing, new_failures = change.failing, change.fails_beyond(base)
    flaky = {name for checked in (change, base, before, old_tests) if checked for name in checked.flaky}
    lists = {
        "now_pass": _now_pass(change, base, before) - flaky,
        # A base that did not get as far as a test says nothing of it.
        "now_fail": new_failures if base.is_fully_reported or not base.failed else failing & base.passing,
        "still_fail": failing - new_failures,
        "flaky": flaky,
        "old_tests_fail": old_tests.fails_beyond(base) - failing if old_tests else set(),
    }
    reasons = {**(old_tests.report.messages if old_tests and old_tests.report else {}), **change.report.messages}
    explained = [name for key in ("now_fail", "old_tests_fail") for name in sorted(lists[key]) if name in reasons]
    return Results(
        total=change.report.ran,
        **{key: tuple(sorted(names)[:MOST_NAMES]) for key, names in lists.items()},
        counts={key: len(names) for key, names in lists.items()},
        messages={name: reasons[name] for name in explained[:_MOST_MESSAGES]},
    )


def _now_pass(change: Checked, base: Checked, before: Checked | None) -> set[str]:
    without_source = before if before and before.check.exit_code is not None else base
    fixed = change.passing & without_source.failing
    # New tests that could not even be loaded.
    if before and before.failed and not before.is_fully_reported and (base.passed or base.is_fully_reported):
        fixed |= change.passing - before.passing - base.passing
    return fixed
