"""`store copy`"""

import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from fleet.model.errors import FleetError
from fleet.model.holds import Hold, Scope
from fleet.model.runs import Outcome, Result
from fleet.model.tasks import TaskState
from fleet.process.locks import is_held
from fleet.store.store import Store, connect
from fleet.store.transfer import export_to_shared, load_in_memory
from tests.support.builders import a_run
from tests.support.postgres import query


def seed(fleet, *, live=False):
    """A task that awaits publishing, from when the node had another name."""
    fleet.configure("/srv/git/org/api.git")
    fleet.configure_node(node_id="mini")
    fleet.state.mkdir()
    with Store.open(fleet.state / "fleet.db") as store:
        task = store.tasks.add("org/api", "100% sure?", "", [], 1.0)
        store.runs.admit(
            a_run("r1", store.tasks.all()[0], node="old-name", profile="script", at=1.0), slots=1, profile_slots=None
        )
        store.tasks.advance(task, replace(task, state=TaskState.PUBLISHING, run_id="r1"))
        if not live:
            store.runs.finish("r1", Result(Outcome.VERIFIED, "it passed.", 2.0))
        for scope in (Scope.PROFILE, Scope.ACCOUNT):
            store.holds.place(Hold(scope, "script", "paused", "by hand.", 1.0))
    return fleet.state / "fleet.db"


def test_a_real_history_reads_the_same_afterwards_and_the_file_is_untouched(fleet, database_url):
    fleet.add(fleet.with_repo())
    runs, task = fleet.drain(), fleet.task("org/api#1")
    before = (fleet.state / "fleet.db").read_bytes()

    said = fleet.ask("store", "copy", "--to", database_url)

    assert "Copied 1 task and 1 run" in said
    assert f"put `database: {database_url}`" in said
    with closing(load_in_memory(fleet.state / "fleet.db")) as source:
        for table in source.tables():
            rows = query(database_url, f"SELECT * FROM {table}")
            assert rows == source.query(f"SELECT * FROM {table}"), table
    fleet.configure_node(database=database_url)
    assert (fleet.runs(), fleet.task("org/api#1")) == (runs, task)
    assert (fleet.state / "fleet.db").read_bytes() == before
    assert "has tasks or runs already" in fleet.run("store", "copy", "--to", database_url, code=2).stderr


def test_status_asks_for_the_copy_and_it_gives_the_node_what_is_its_own(fleet, database_url):
    seed(fleet)
    fleet.configure_node(node_id="mini", database=database_url)
    assert any("store copy" in problem for problem in fleet.status()["problems"])

    assert "Next, put" not in fleet.ask("store", "copy", "--to", database_url)

    assert not any("store copy" in problem for problem in fleet.status()["problems"])
    assert [run["node"] for run in fleet.runs()] == ["mini"]
    holds = query(database_url, "SELECT scope, node FROM holds")
    assert {row["scope"]: row["node"] for row in holds} == {"profile": "mini", "account": ""}


def test_the_log_of_a_killed_writer_is_copied_but_not_folded_in(fleet, database_url):
    path = seed(fleet)
    write = "import os, sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute(sys.argv[2]); c.commit(); os._exit(0)"
    subprocess.run([sys.executable, "-c", write, path, "UPDATE tasks SET title = 'late'"], check=True)
    before = path.read_bytes()
    fleet.ask("store", "copy", "--to", database_url)
    assert query(database_url, "SELECT title FROM tasks") == [{"title": "late"}]
    assert path.read_bytes() == before


def test_a_copy_that_fails_leaves_nothing(fleet, database_url):
    with closing(load_in_memory(seed(fleet))) as source, closing(connect(database_url)) as target:
        source.query("UPDATE holds SET failures = 'many'")
        with pytest.raises(FleetError):
            export_to_shared(source, target, database_url, "mini")
        assert "tasks" not in target.tables()


def test_corrections_made_in_the_target_are_kept_and_come_last(fleet, database_url):
    insert = "INSERT INTO corrections VALUES (1, 'tier', ?, '', 0, '', NULL, 1)"
    with Store.connect(database_url, "mini"):
        query(database_url, insert, "later")
    with closing(load_in_memory(seed(fleet))) as source, closing(connect(database_url)) as target:
        source.query(insert, "earlier")
        export_to_shared(source, target, database_url, "mini")
        rows = target.query("SELECT value FROM corrections ORDER BY position")
    assert [row["value"] for row in rows] == ["earlier", "later"]


def test_live_runs_and_passwords_are_refused(fleet, database_url):
    seed(fleet, live=True)
    assert "1 live run" in fleet.run("store", "copy", "--to", database_url, code=2).stderr
    said = fleet.run("store", "copy", "--to", database_url.replace("@", ":hunter2@"), code=2).stderr
    assert "holds a password" in said
    assert "hunter2" not in said


def test_a_live_supervisor_is_refused(fleet, database_url):
    fleet.with_repo()
    fleet.daemon()
    assert is_held(fleet.state / "supervisor.lock")
    assert "a supervisor is running" in fleet.run("store", "copy", "--to", database_url, code=2).stderr
