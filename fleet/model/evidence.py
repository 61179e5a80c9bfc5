"""What the worker saw for itself. None of it comes from the agent."""

from collections.abc import Callable
from dataclasses import field, replace

from fleet.model.frozen import frozen


@frozen
class Check:
    """One run of `verify`."""

    commit: str
    exit_code: int | None
    """The exit code, or None if it did not run to its end."""
    seconds: float
    log: str
    """The log's path. It is stored relative to the fleet's folder, and shown absolute."""
    is_cached: bool = False
    was_repeated: bool = False
    """Whether it failed at first, and this is how it went in a second fresh clone."""
    is_reported: bool = False
    """Whether it gave a result for every test."""


@frozen
class Results:
    """The checks, test by test. A long list is cut short, and `counts` then has its real length."""

    total: int
    """How many tests ran on the change."""
    now_pass: tuple[str, ...] = ()
    """Tests that fail without the change's source, and pass with it."""
    now_fail: tuple[str, ...] = ()
    """Tests that fail on the change, and did not on the base."""
    still_fail: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    """Tests that both passed and failed on one commit."""
    old_tests_fail: tuple[str, ...] = ()
    """Tests that pass on the base, and whose base version fails on the change's source."""
    counts: dict[str, int] = field(default_factory=dict)
    """The length of each of those lists, by its name."""
    messages: dict[str, str] = field(default_factory=dict)
    """Why the first few of `now_fail` and `old_tests_fail` failed."""


@frozen
class FileStat:
    """How a change alters one file. The numbers of lines are None for a binary file."""

    path: str
    added: int | None
    removed: int | None
    is_leftover: bool = False
    """Whether it is new, and looks like a scratch file."""


@frozen
class Evidence:
    command: str
    verify: Check
    """The check of the commit that is to be pushed."""
    base: Check | None = None
    """The check of the base."""
    tests: tuple[str, ...] = ()
    """The test files that the change adds or alters."""
    before: Check | None = None
    """The check of the base with only the files in `tests` laid over it."""
    weakened: tuple[str, ...] = ()
    """Each way in which the change weakens the tests, as a clause."""
    old_tests: Check | None = None
    """The check of the change with the base's tests and test configuration put back."""
    results: Results | None = None
    """None if `verify` gave no test reports."""
    no_results_because: str | None = None
    """Why only exit codes were compared, as a clause that holds no text from the repo."""

    def with_checks(self, change: Callable[[Check], Check]) -> "Evidence":
        """A copy in which each check has been passed through `change`."""
        base, before, old_tests = (check and change(check) for check in (self.base, self.before, self.old_tests))
        return replace(self, verify=change(self.verify), base=base, before=before, old_tests=old_tests)

    @property
    def breaks_old_tests(self) -> bool:
        """Whether tests that pass on the base fail, as the base has them, on the change's source."""
        if self.results and self.results.old_tests_fail:
            return True
        # With every test reported and none failed, what failed is something else, such as a demand for coverage.
        fails_unreported = (
            self.old_tests and self.old_tests.exit_code and not (self.results and self.old_tests.is_reported)
        )
        return bool(fails_unreported and self.base and self.base.exit_code == 0)

    @property
    def fails_before(self) -> bool | None:
        """Whether the change's tests fail without it. None if that was not found out, as on a red base."""
        if self.before is None or self.before.exit_code is None:
            return None
        if self.before.exit_code == 0:
            return False
        if self.base and self.base.exit_code != 0:
            return True if self.results and self.results.now_pass else None
        return True

    @property
    def turns_base_green(self) -> bool:
        """Whether the change fixes a red base, other than by weakening a test or by its test files alone."""
        is_fixed = self.verify.exit_code == 0 and bool(self.base and self.base.exit_code)
        return is_fixed and not self.weakened and (self.before is None or bool(self.before.exit_code))

    @property
    def is_proof(self) -> bool:
        """Whether something fails without the change and passes with it."""
        return bool(self.fails_before) or self.turns_base_green or self._fixes_a_failing_test

    @property
    def proof(self) -> str:
        """A sentence on whether tests prove the change. It holds no text from the repo."""
        if self.fails_before:
            return "The change's tests fail without the rest of it, and pass with it."
        if self.fails_before is False:
            return "The change's tests pass without the rest of it too, so they do not show that it is needed."
        if self.turns_base_green:
            caveat = (
                " Since the base fails anyway, it is unknown whether the change's own tests fail without it."
                if self.tests
                else ""
            )
            return f"The checks fail on the base branch, and pass with the change.{caveat}"
        if self._fixes_a_failing_test:
            return "Tests that fail on the base pass with the change."
        if self.base and self.base.exit_code and self.weakened and self.verify.exit_code == 0:
            return (
                "The checks fail on the base branch and pass with the change, but that proves nothing, "
                "because the change weakens the tests."
            )
        if self.tests:
            return "The fleet could not find out whether the change's tests fail without it."
        return "The change adds or alters no test file, so no test proves it."

    @property
    def _fixes_a_failing_test(self) -> bool:
        return bool(self.results and self.results.now_pass) and not self.weakened
