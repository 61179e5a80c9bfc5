"""Budgets, reserves and hours: first as the planner sees them, then with the real Claude Code."""

import time
from dataclasses import replace
from datetime import datetime

import pytest

from fleet.model.hours import parse_hours
from fleet.model.runs import Amount, Outcome, Result, Usage
from fleet.model.spending import Account, LedgerEntry, counted
from fleet.model.tasks import Task
from fleet.model.units import DAY, HOUR
from fleet.policy.decisions import Code, WindDown
from fleet.policy.plan import plan
from fleet.policy.snapshot import Snapshot
from tests.support.builders import a_config, a_profile, a_repo, a_run

NOW = 100 * DAY
REPOS = [a_repo(f"org/{name}") for name in "abc"]
TASKS = [Task(repo.name, "1", "Do it") for repo in REPOS]


def snapshot_of(account=None, spent=(), now=NOW, hours=None, **fields):
    config = a_config(REPOS, slots=3, accounts={"p": account} if account else {}, active_hours=hours)
    entries = [LedgerEntry("p", NOW - ago, usd, tokens) for ago, usd, tokens in spent]
    return Snapshot(config, TASKS, spent=entries, **fields).with_limits(now)


def verdicts(snapshot, now=NOW):
    return [decision.code for decision in plan(snapshot, now).repos.values()]


@pytest.mark.parametrize(
    ("account", "spent", "expected"),
    [
        (Account(daily_usd=30), [], ["start"] * 3),
        (Account(daily_usd=10), [], ["start", "start", "budget_in_use"]),
        (Account(daily_usd=10), [(HOUR, 7, 0)], ["start", "budget_in_use", "budget_in_use"]),
        (Account(daily_usd=10), [(HOUR, 9.5, 0)], ["budget"] * 3),
        (Account(daily_usd=0), [], ["budget"] * 3),
        (Account(daily_usd=99, daily_tokens=1000), [(HOUR, 0, 1000)], ["budget"] * 3),
        (Account(max_parallel=2), [], ["start", "start", "account_full"]),
    ],
)
def test_account_starts_only_what_it_can_afford(account, spent, expected):
    assert verdicts(snapshot_of(account, spent)) == expected


def test_budget_returns_as_old_runs_leave_the_last_24_hours():
    spent = [(23 * HOUR, 0.5, 0), (20 * HOUR, 4, 0), (HOUR, 6, 0)]
    decision = plan(snapshot_of(Account(daily_usd=10), spent), NOW).repos["org/a"]
    assert decision.until == NOW + 4 * HOUR
    assert "used $10.50 in the last 24 hours, and its daily_usd is $10.00" in decision.reason


def test_grant_is_a_share_of_what_is_left_and_at_most_the_tasks_remainder():
    live = a_run("run", TASKS[2], at=NOW, account="p", counted_usd=20)
    snapshot = snapshot_of(Account(daily_usd=100), [(HOUR, 20, 0)], live=[live])
    assert snapshot.ledger(NOW).grant(a_profile(), TASKS[0]) == Amount(usd=30)
    assert snapshot.ledger(NOW).grant(a_profile(is_free=True), TASKS[0]) == Amount()
    snapshot.config.repos["org/a"] = a_repo("org/a", max_usd=3)
    assert snapshot.ledger(NOW).grant(a_profile(), replace(TASKS[0], spent_usd=1)) == Amount(usd=2)


@pytest.mark.parametrize(
    ("used", "week_ends_at", "until"),
    [(0.69, NOW + DAY, None), (0.7, NOW + 3 * DAY, NOW + 3 * DAY), (0.9, NOW - 1, None), (0.9, None, NOW + 23 * HOUR)],
)
def test_reserve_holds_until_the_week_ends(used, week_ends_at, until):
    usage = Usage(quota={"seven_day": used}, week_ends_at=week_ends_at)
    last = a_run("run", TASKS[0], ended_at=NOW - HOUR, account="p", usage=usage)
    decision = plan(snapshot_of(Account(reserve=0.3), weeks={"p": last}), NOW).repos["org/a"]
    assert (decision.code, getattr(decision, "until", None)) == ("reserve" if until else "start", until)


@pytest.fixture
def berlin(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("hours", "now", "starts"),
    [
        ("22:00-07:00", "2027-01-10T23:30+01:00", None),
        ("22:00-07:00", "2027-01-11T06:59+01:00", None),
        ("22:00-07:00", "2027-01-11T07:00+01:00", "2027-01-11T22:00+01:00"),
        ("09:00-17:00", "2027-03-27T17:00+01:00", "2027-03-28T09:00+02:00"),  # A night of 23 hours.
        ("02:30-05:00", "2027-03-28T01:00+01:00", "2027-03-28T03:00+02:00"),  # 02:30 never comes.
        ("22:00-07:00", "2027-10-31T06:30+01:00", None),  # 9.5 hours after the start.
    ],
)
def test_active_hours_follow_the_wall_clock(berlin, hours, now, starts):
    now, starts = (moment and datetime.fromisoformat(moment).timestamp() for moment in (now, starts))
    decision = plan(snapshot_of(hours=parse_hours(hours), now=now), now).repos["org/a"]
    assert (decision.code, getattr(decision, "until", None)) == (Code.OFF_HOURS if starts else "start", starts)


def test_off_hours_wind_down_autospec_run_and_let_a_task_finish(berlin):
    now = datetime.fromisoformat("2027-01-11T12:00+01:00").timestamp()
    live = [a_run("suite", "org/a", at=now), a_run("task", TASKS[1], at=now)]
    decisions = plan(snapshot_of(hours=parse_hours("22:00-07:00"), live=live), now).actions
    assert [(type(d), d.run.id) for d in decisions] == [(WindDown, "suite")]


def test_nothing_starts_outside_active_hours(fleet):
    fleet.env["TZ"] = "UTC0"
    hour = time.gmtime().tm_hour
    fleet.configure_node(active_hours=f"{(hour + 3) % 24}:00-{(hour + 5) % 24}:00")
    fleet.add(fleet.with_repo())
    assert fleet.drain() == []
    assert fleet.status()["repos"][0]["state"] == "off_hours"


def test_harness_that_reports_nothing_is_still_bounded_by_an_estimate(fleet):
    remote = fleet.with_repo(accounts={"script": {"daily_usd": 2}})
    for _ in range(3):
        fleet.add(remote)
    assert [(run["outcome"], run["cost_usd"]) for run in fleet.drain()] == [("verified", None)] * 2
    status = fleet.status()
    assert "has used an estimated $2.00" in status["repos"][0]["reason"]
    assert [(hold["name"], hold["cause"]) for hold in status["holds"]] == [("script", "budget")]
    assert "does not lift a limit" in fleet.ask("resume", "--profile", "script")


@pytest.mark.parametrize(
    ("outcome", "usage", "model_answered", "amount"),
    [
        (Outcome.VERIFIED, Usage(0.25, 1000, 100), True, Amount(0.25, 1100)),
        (Outcome.VERIFIED, Usage(None, 10**6, 10**5), True, Amount(4, 1_100_000)),
        (Outcome.UNAVAILABLE, Usage(), False, Amount(0, 0)),
        (Outcome.UNAVAILABLE, Usage(), True, Amount(1, 500_000)),
        (Outcome.STALLED, Usage(None, 8400), True, Amount(1, 500_000)),
        (Outcome.STALLED, Usage(None, 10**6, output_guess=10**5), True, Amount(4, 1_100_000)),
        (Outcome.STALLED, Usage(0.0), True, Amount(0, 500_000)),
    ],
)
def test_run_that_reached_a_model_never_counts_for_nothing(outcome, usage, model_answered, amount):
    assert counted(Result(outcome, "", usage=usage, model_answered=model_answered)) == amount


def test_proof_cannot_be_required_with_nothing_to_prove_it(fleet):
    fleet.with_repo(verify=None, require_proof=True)
    assert "org/api has require_proof, but no `verify`" in fleet.run("check", code=2).stderr
