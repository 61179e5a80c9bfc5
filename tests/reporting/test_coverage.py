"""When a node was not ticking, and which repos it could not read."""

import pytest

from fleet.model.queues import Queue
from fleet.model.units import HOUR, MINUTE
from fleet.policy.snapshot import Snapshot
from fleet.reporting.coverage import read_coverage
from fleet.store.database import Sqlite
from fleet.store.migrate import migrate
from fleet.store.store import Store
from fleet.supervisor.uptime import UptimeRecorder
from tests.support.builders import a_config, a_repo
from tests.support.clock import WallClock
from tests.support.waiting import until

T0 = 1_800_000_000
QUIET = Snapshot(a_config([a_repo()]))


@pytest.fixture
def database():
    database = Sqlite(None)
    migrate(database, "test")
    yield database
    database.close()


def gaps(store, since, now):
    (node,) = read_coverage(store, QUIET, T0 + since * MINUTE, T0 + now * MINUTE).nodes
    return [tuple(at and (at - T0) / MINUTE for at in (gap.began_at, gap.ended_at)) for gap in node.gaps]


@pytest.mark.parametrize(
    ("is_cron", "ticks", "since", "now", "expected"),
    [
        (False, range(60), 0, 60, []),
        (False, [*range(10), *range(20, 30)], 0, 30, [(9, 20)]),
        (False, [*range(10), *range(20, 30)], 15, 30, [(15, 20)]),
        (False, [*range(10), *range(20, 30)], 25, 30, []),
        (False, range(10), 0, 60, [(9, None)]),
        (False, range(10), 30, 60, [(30, None)]),
        (False, range(30, 60), 0, 60, []),
        (False, [], 0, 60, [(0, None)]),
        (False, [0, 60, 120, 180], 0, 180, [(0, 60), (60, 120), (120, 180)]),
        (False, [*range(10), 600, *range(10, 20)], 0, 20, []),
        (True, range(0, 600, 5), 0, 600, []),
        (True, [0, 5, 10, 190, 195], 0, 200, [(10, 190)]),
        (True, range(0, 600, 60), 0, 599, []),
        (True, [0, 60, 120, 300, 360, 420], 0, 430, [(120, 300)]),
        (True, [0, 60, 120, 130, 180, 240, 300], 0, 310, [(130, 180)]),
        (True, [0, 60, 120], 0, 240, [(120, None)]),
    ],
)
def test_gaps(database, is_cron, ticks, since, now, expected):
    store = Store(database)
    daemon = UptimeRecorder(store, is_one_pass=False)
    for minute in ticks:
        (UptimeRecorder(store, is_one_pass=True) if is_cron else daemon).note(QUIET, T0 + minute * MINUTE)
    assert gaps(store, since, now) == expected


def test_busy_daemon_seldom_writes_and_keeps_one_row(database):
    uptime, query, statements = UptimeRecorder(Store(database), is_one_pass=False), database.query, []
    database.query = lambda sql, *parameters: statements.append(sql) or query(sql, *parameters)
    for tick in range(3000):
        uptime.note(QUIET, T0 + tick / 10)
    assert statements.count("COMMIT") == 10
    assert len(statements) < 100
    assert len(query("SELECT * FROM uptime_intervals")) == 1


def test_repo_that_was_unreadable_in_the_night_is_reported_after_it_recovers(database):
    store = Store(database)
    for hour, error in enumerate([None, "no route", "timed out", None]):
        now = T0 + hour * HOUR
        snapshot = Snapshot(QUIET.config, queues={"org/api": Queue("org/api", now, error=error)})
        UptimeRecorder(store, is_one_pass=True).note(snapshot, now)
    (outage,) = read_coverage(store, QUIET, T0, T0 + 4 * HOUR).unread
    assert (outage.repo, outage.reason) == ("org/api", "no route")
    assert (outage.began_at, outage.ended_at) == (T0 + HOUR, T0 + 3 * HOUR)
    assert not read_coverage(store, QUIET, T0 + 3.5 * HOUR, T0 + 4 * HOUR).unread


def test_three_hours_of_sleep_cost_the_run_nothing_and_show_as_a_gap(fleet):
    clock = WallClock(fleet)
    remote = fleet.with_repo(poll_interval="1s", stall_timeout="15m", run_timeout="2h")
    task = fleet.add(remote, "mark agent; gate go; echo done > work")
    fleet.daemon()
    fleet.marked("agent")

    clock.jump(3 * HOUR)
    until(lambda: [gap["to"] for gap in fleet.json("report")["coverage"]["nodes"][0]["gaps"]] != [None])
    fleet.open_gate("go")
    fleet.await_state(task, "published")

    report = fleet.json("report")
    (gap,) = report["coverage"]["nodes"][0]["gaps"]
    assert gap["seconds"] == pytest.approx(3 * HOUR, abs=3 * MINUTE)
    assert (report["outcomes"], report["tasks"][0]["attempts"]) == ({"verified": 1}, 0)
    assert fleet.runs()[0]["ended_at"] >= gap["to"], "the worker's clock did not jump"
    assert fleet.status()["holds"] == []
    assert "not running for 3h" in fleet.run("report").stdout
