import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from fleet.model.errors import FleetError
from fleet.model.holds import Hold, Scope
from fleet.model.queues import Queue
from fleet.model.runs import Outcome, Result
from fleet.model.settings import TrackerKind
from fleet.model.tasks import Gate, Task, TaskState
from fleet.store.coverage import Outage, UptimeInterval
from fleet.store.database import Sqlite
from fleet.store.migrate import MIGRATIONS, migrate
from fleet.store.postgres import Postgres
from fleet.store.runs import Runs
from fleet.store.store import Store
from fleet.store.transfer import copy_rows
from tests.support.builders import a_run

NOW = 1_800_000_000.25


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    if request.param == "sqlite":
        database = Sqlite(tmp_path / "fleet.db")
    else:
        database = Postgres(request.getfixturevalue("database_url"))
    with closing(database):
        migrate(database, "test")
        yield database


@pytest.fixture
def store(database):
    return Store(database)


def admit(store, name, repo, profile="p", slots=9, profile_slots=None):
    return store.runs.admit(a_run(name, repo, profile=profile, at=NOW), slots=slots, profile_slots=profile_slots)


def test_tasks_are_numbered_per_repo_and_keep_their_text(store):
    text = "100% '); DROP TABLE tasks; -- ? \N{SNOWMAN}"
    added = [store.tasks.add(repo, text, text, [text], NOW) for repo in ("a/a", "b/b", "a/a")]
    assert [task.name for task in added] == ["a/a#1", "b/b#1", "a/a#2"]
    assert store.tasks.find("a/a", "2") == added[2]
    assert store.tasks.body(added[0]) == text


def test_task_does_not_advance_from_a_state_it_has_left(store):
    task = store.tasks.add("a/a", "title", "", [], NOW)
    cancelled = replace(task, state=TaskState.CANCELLED)
    assert store.tasks.advance(task, cancelled)
    assert not store.tasks.advance(task, replace(task, state=TaskState.PUBLISHED))
    assert (store.tasks.all(), store.tasks.open(), store.tasks.published_without_pull("a/a")) == ([cancelled], [], [])


def test_admission_keeps_to_one_run_per_repo_and_to_the_limits(store):
    assert admit(store, "1", "a/a")
    assert not admit(store, "2", "a/a")
    assert not admit(store, "3", "b/b", slots=1)
    assert not admit(store, "4", "b/b", profile_slots=1)
    assert admit(store, "5", "b/b", "other", profile_slots=1)
    assert store.runs.turns() == {"a/a": 1, "b/b": 2}


def test_run_is_finished_once_and_then_frees_its_repo(store):
    admit(store, "1", "a/a")
    store.runs.set_pid("1", 42)
    assert store.runs.finish("1", Result(Outcome.LOST, "gone", NOW + 1, rescue_ref="ref"))
    assert not store.runs.finish("1", Result(Outcome.VERIFIED, "", NOW + 2))
    assert admit(store, "0", "a/a")
    store.runs.mark_published("0", "branch")

    lost, live = store.runs.history("a/a")
    assert (lost.outcome, lost.ended_at, lost.pid, lost.rescue_ref) == (Outcome.LOST, NOW + 1, 42, "ref")
    assert (store.runs.live(), store.runs.failures(NOW, 5), live.branch) == ([live], [lost], "branch")


def test_hold_doubles_with_each_failure_after_it_ended_up_to_an_hour(store):
    hold, waits = Hold(Scope.PROFILE, "p", "unavailable", "", NOW), []
    for _ in range(8):
        store.holds.record_failure(hold, 60)
        placed = store.holds.record_failure(hold, 60)  # A second run that failed at the same time.
        waits.append(placed.until - hold.since)
        hold = replace(hold, since=placed.until)
    assert waits == [60, 120, 240, 480, 960, 1920, 3600, 3600]
    store.holds.expire("unavailable", NOW)
    assert [hold.in_force(NOW) for hold in store.holds.all()] == [False]


def test_later_migration_keeps_the_data_and_a_failing_one_changes_nothing(database, store, tmp_path):
    task = store.tasks.add("a/a", "title", "", [], NOW)
    folder = shutil.copytree(MIGRATIONS, tmp_path / "migrations")
    (folder / "9999_next.sql").write_text("CREATE TABLE more (n INTEGER);\nNONSENSE;\n")
    with pytest.raises(Exception, match="NONSENSE"):
        migrate(database, "test", folder)
    assert "more" not in database.tables()

    (folder / "9999_next.sql").write_text("CREATE TABLE more (n INTEGER);\n")
    migrate(database, "test", folder)
    assert "more" in database.tables()
    assert store.tasks.all() == [task]
    with pytest.raises(FleetError, match="newer release"):
        migrate(database, "test")


def test_racing_connections_create_one_store_and_never_pass_the_limit(tmp_path):
    def race(number):
        with Store.open(tmp_path / "fleet.db") as store:
            return admit(store, str(number), f"org/r{number}", slots=3)

    with ThreadPoolExecutor(12) as pool:
        assert sum(pool.map(race, range(12))) == 3


@pytest.mark.parametrize("command", [["status"], ["run", "--once"], ["task", "add", "org/api", "More"]])
def test_store_from_a_newer_release_is_refused_untouched(fleet, command):
    fleet.add(fleet.with_repo())
    path = fleet.state / "fleet.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("INSERT INTO migrations VALUES (9999)")
    before = path.read_bytes()
    assert "newer release" in fleet.run(*command, code=2).stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize(("version", "command"), [((3, 34, 1), "status"), ((3, 35, 4), "run"), ((3, 7, 17), "doctor")])
def test_old_sqlite_is_refused_with_the_version_needed_before_anything_is_written(fleet, version, command):
    fleet.add(fleet.with_repo())
    before, name = (fleet.state / "fleet.db").read_bytes(), ".".join(map(str, version))
    pretence = f"import sqlite3; sqlite3.sqlite_version_info, sqlite3.sqlite_version = {version}, {name!r}"
    (fleet.root / "sitecustomize.py").write_text(pretence)
    fleet.env["PYTHONPATH"] = str(fleet.root)

    done = fleet.run(command, code=1)

    assert f"has SQLite {name}, and the fleet needs 3.35.5 or later" in done.stdout + done.stderr
    assert (fleet.state / "fleet.db").read_bytes() == before


def test_damaged_store_is_reported_and_kept(fleet):
    fleet.add(fleet.with_repo())
    (fleet.state / "fleet.db").write_text("not a database" * 100)
    assert "backup" in fleet.run("run", "--once", code=1).stderr
    assert (fleet.state / "fleet.db").read_text() == "not a database" * 100


def test_stated_reset_is_honoured_once_and_then_backed_off(store):
    limit = Hold(Scope.PROFILE, "p", "usage_limit", "", NOW, until=NOW + 2)
    assert store.holds.record_failure(limit, 60).until == NOW + 2
    assert store.holds.record_failure(replace(limit, since=NOW + 3, until=NOW + 5), 60).until == NOW + 123


def test_holds_with_different_causes_do_not_overwrite_each_other(store):
    pause, outage = Hold(Scope.PROFILE, "p", "paused", "", NOW), Hold(Scope.PROFILE, "p", "unavailable", "", NOW)
    store.holds.place(pause)
    store.holds.record_failure(outage, 60)
    assert store.holds.all() == [pause, replace(outage, until=NOW + 60)]
    assert store.holds.lift(Scope.PROFILE, "p", "unavailable")
    assert store.holds.all() == [pause]


def test_queue_remembers_how_long_it_has_been_idle_until_a_claim_or_an_error(store):
    def since(seconds, **counts):
        store.queues.save(Queue("a/a", NOW + seconds, **counts))
        queue = store.queues.all()["a/a"]
        return [moment and moment - NOW for moment in (queue.unclaimed_since, queue.empty_since)]

    assert [since(1, batch=1), since(2), since(3), since(2, claimed=1)] == [[1, None], [1, 2], [1, 2], [1, 2]]
    assert [since(4, error="down"), since(5), since(6, claimed=1)] == [[None, None], [5, 5], [None, None]]


def test_coverage_is_kept_for_each_node(store):
    old, last, new = (UptimeInterval("a", NOW + at, NOW + at + 5, 60) for at in (-200, -100, 100))
    other = UptimeInterval("b", NOW - 300, NOW, 60)
    for spell in (old, replace(last, last_tick_at=NOW - 100), other, last, new):
        store.coverage.save_interval(spell)
    assert store.coverage.intervals(NOW) == [other, last, new]
    assert store.coverage.latest_intervals("a", 2) == [last, new]

    for node in "aab":
        store.coverage.begin_outage(Outage(node, "a/a", "no route", NOW))
    store.coverage.end_outage("a", "a/a", NOW + 1)
    assert (store.coverage.repos_in_outage("a"), store.coverage.repos_in_outage("b")) == (set(), {"a/a"})
    assert [len(store.coverage.outages(since)) for since in (NOW, NOW + 2)] == [2, 1]


def test_alert_is_claimed_by_one_node_and_again_only_if_it_was_not_sent(store):
    assert store.alerts.claim("a", ["x"], "first", NOW) == {"x"}
    assert store.alerts.claim("b", ["x", "y"], "second", NOW) == {"y"}
    store.alerts.settle("first", is_sent=False, error="refused")
    store.alerts.settle("second", is_sent=True, error=None)
    assert (store.alerts.last_error("a"), store.alerts.last_error("b")) == ("refused", None)
    assert store.alerts.claim("a", ["x", "y"], "third", NOW + 600) == {"x"}
    store.alerts.forget("b", NOW + 601)
    assert store.alerts.claim("b", ["x", "y"], "fourth", NOW + 602) == {"y"}


def test_task_that_is_retried_and_ends_again_is_dated_again(store):
    task = store.tasks.add("a/a", "title", "", [], NOW)
    cancelled = replace(task, state=TaskState.CANCELLED)
    store.tasks.advance(task, cancelled)
    store.tasks.date_endings(NOW)
    assert store.tasks.ended(NOW + 1) == []
    store.tasks.advance(cancelled, task)
    store.tasks.advance(task, cancelled)
    store.tasks.date_endings(NOW + 2)
    assert store.tasks.ended(NOW + 1) == [cancelled]


def test_old_task_is_forgotten_unless_its_issue_would_bring_it_back(store):
    for number, gate in enumerate((None, Gate.WITHDRAWN, Gate.WITHDRAWN), start=8):
        store.tasks.save_issue(task := Task("org/api", str(number), "Old", source=TrackerKind.GITEA, gate=gate), NOW)
        store.tasks.advance(task, replace(task, state=TaskState.CANCELLED))
    store.tasks.date_endings(NOW)
    store.retention.forget(NOW + 1)
    assert [task.key for task in store.tasks.all()] == ["8", "10"]


def test_a_run_keeps_its_sandbox_and_blocked_hosts_through_a_copy(database, tmp_path):
    with closing(Sqlite(tmp_path / "source.db")) as source:
        migrate(source, "source")
        migrate(database, "target")
        for each, name in ((source, "copied"), (database, "own")):
            runs = Runs(each)
            runs.add(a_run(name, f"org/{name}", sandboxed=True))
            runs.finish(name, Result(Outcome.NO_CHANGE, "", blocked_hosts=("example.com:8443",)))
            copy_rows(source, database)
    found = [(run.sandboxed, run.blocked_hosts) for run in map(Runs(database).get, ("copied", "own"))]
    assert found == [(True, ("example.com:8443",))] * 2
