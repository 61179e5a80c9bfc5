"""What one run of `verify` said of each test."""

from dataclasses import field
from enum import StrEnum

from fleet.model.frozen import frozen


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


@frozen
class TestReport:
    """It comes from the repo's own code, so its names and messages are untrusted."""

    __test__ = False  # For pytest, which would take it for a class of tests.

    verdicts: dict[str, Verdict] = field(default_factory=dict)
    """By the test's name, which is the same in every clone. Where tests share a name, a failure outranks a pass."""
    messages: dict[str, str] = field(default_factory=dict)
    """Why the first few tests failed."""
    is_complete: bool = True
    """Whether every test that the runner was asked for has a verdict. One that stopped early or crashed is not."""
    repeats: dict[str, int] = field(default_factory=dict)
    """How many further failures a name has, from its subtests or from other tests that share it."""

    def named(self, verdict: Verdict) -> set[str]:
        return {name for name, its in self.verdicts.items() if its is verdict}

    @property
    def ran(self) -> int:
        return sum(verdict is not Verdict.SKIPPED for verdict in self.verdicts.values())
