"""The short form of `scripts/chaos`."""

import pytest

from tests.chaos.main import PROMISES, run_chaos
from tests.chaos.sabotage import FLAWS, SOURCE


@pytest.mark.timeout(600)  # Long enough for a run that is stuck to give up, and say why.
def test_promises_outlast_one_fault_of_each_kind(tmp_path):
    assert run_chaos(tmp_path, seed=1, database="sqlite", tasks=8, repos=4, faults=1) == []


@pytest.mark.parametrize("flaw", FLAWS.values(), ids=FLAWS)
def test_each_flaw_still_has_its_place_in_the_source(flaw):
    assert (SOURCE / flaw.file).read_text().count(flaw.sound) == 1


def test_each_promise_has_a_broken_fleet():
    assert {flaw.promise for flaw in FLAWS.values()} == {promise.__name__ for promise in PROMISES}
