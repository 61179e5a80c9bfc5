import pytest

from fleet.policy import transitions
from fleet.policy.budgets import BudgetLedger
from tests.supervisor.simulation import Simulation


def test_no_allowance_or_budget_is_ever_passed(tmp_path):
    seen = Simulation(tmp_path, seed=1).run(ticks=1500)
    limits = ("budget", "budget_in_use", "reserve", "account_full", "off_hours", "park", "refused", "retry", "restart")
    assert [limit for limit in (*limits, "shared_repo") if not seen[limit]] == []


@pytest.mark.parametrize(
    ("owner", "name", "broken", "complaint"),
    [
        (BudgetLedger, "covers", lambda *_: True, "passed daily_"),
        (transitions, "CHARGED", frozenset(), "passed max_attempts"),
    ],
)
def test_simulation_notices_a_broken_limit(tmp_path, monkeypatch, owner, name, broken, complaint):
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(AssertionError, match=complaint):
        Simulation(tmp_path, seed=1).run(ticks=1500)
