"""State that was damaged, emptied, moved or copied never leads to deleted work, a second payment or a stray signal."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from fleet.process.locks import is_held
from fleet.store.store import Store
from tests.support.hooks import task_hook
from tests.support.waiting import is_alive, until

GATED = "echo done > work; mark agent; gate go"


def await_workers(fleet):
    until(lambda: not any(map(is_held, fleet.state.glob("runs/*/.lock"))))


def switch_to(fleet, folder):
    fleet.folder, fleet.state, fleet.file = folder, folder / fleet.state.name, folder / fleet.file.name


def copy_of(fleet):
    subprocess.run(["cp", "-a", fleet.folder, fleet.root / "copy"], check=True)
    return fleet.root / "copy"


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("")], ids=["deleted", "emptied"])
@pytest.mark.parametrize("step", ["agent", "verify"])
def test_work_of_a_killed_worker_survives_a_damaged_progress_file(fleet, step, damage):
    verify = "echo $$ > ~/pid; mv ~/pid ~/agent.mark; sleep 600"
    remote = fleet.with_repo(max_attempts=1, verify=verify)
    fleet.add(remote, GATED if step == "agent" else "echo done > work")
    fleet.run("run", "--once")
    fleet.marked("agent")
    (run,) = fleet.runs()
    os.kill(run["pid"], signal.SIGKILL)
    damage(fleet.state / "runs" / run["id"] / "progress.json")
    (run,) = fleet.drain(code=1)
    assert (run["outcome"], f"during the {step} step" in run["detail"]) == ("lost", True)
    assert remote.local("show", f"refs/fleet/rescue/{run['id']}:work") == "done"


@pytest.mark.parametrize("workspace", [None, "checkouts"])
@pytest.mark.parametrize("moment", ["between passes", "during the run"])
def test_work_is_published_after_the_fleets_folder_is_renamed(fleet, moment, workspace):
    remote = fleet.with_repo(
        setup="echo $PWD > .venv", verify='git status && test -s "$(cat .venv)/work"', workspace=workspace
    )
    task = fleet.add(remote, GATED)
    fleet.run("run", "--once")
    fleet.marked("agent")
    if moment == "between passes":
        fleet.open_gate("go")
        await_workers(fleet)
    switch_to(fleet, fleet.folder.rename(fleet.root / "renamed"))
    fleet.open_gate("go")
    (run,) = fleet.drain()
    assert (run["outcome"], remote.git("show", "fleet/task-1:work"), fleet.journal()) == ("verified", "done", [task])
    assert "Untracked files" in Path(run["evidence"]["verify"]["log"]).read_text()
    assert (fleet.status()["problems"], fleet.clones()) == ([], [])


def test_daemon_whose_folder_is_renamed_exits_and_leaves_its_run_to_the_next(fleet):
    remote, old = fleet.with_repo(), fleet.folder
    task = fleet.add(remote, GATED)
    daemon = fleet.daemon()
    fleet.marked("agent")
    until(lambda: not json.loads((fleet.state / "supervisor.json").read_text())["starting"])
    switch_to(fleet, old.rename(fleet.root / "renamed"))
    assert (daemon.wait(60), "was moved" in daemon.log.read_text(), old.exists()) == (1, True, False)
    fleet.open_gate("go")
    fleet.drain()
    assert (fleet.task(task)["state"], fleet.journal()) == ("published", [task])


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("")], ids=["deleted", "emptied"])
def test_daemon_whose_database_goes_exits_and_starts_nothing_more(fleet, damage):
    remote, database = fleet.with_repo(), fleet.state / "fleet.db"
    live, _ = fleet.add(remote, GATED), fleet.add(remote)
    daemon = fleet.daemon()
    fleet.marked("agent")
    damage(database)
    assert (daemon.wait(60), "fleet.db was moved, deleted or replaced" in daemon.log.read_text()) == (1, True)
    database.unlink(missing_ok=True)  # SQLite may have written part of its log into the emptied file.

    assert "Restored 1 run" in fleet.run("resume").stdout
    fleet.open_gate("go")
    fleet.drain()
    assert (fleet.task(live)["state"], fleet.journal()) == ("published", [live])
    assert list(fleet.state.glob("fleet.db.emptied*")) == []


def test_cancelled_work_is_neither_deleted_nor_published_after_the_database_is_lost(fleet):
    remote = fleet.with_repo()
    refusal = task_hook(remote, "pre-receive", "exit 1")
    task = fleet.add(remote)
    (run,) = fleet.drain()
    fleet.run("task", "cancel", task)
    refusal.unlink()
    (fleet.state / "fleet.db").write_text("")
    assert "Nothing was deleted" in fleet.run("gc", "--delete-unpushed", code=2).stderr
    assert remote.local("show", f"{run['rescue_ref']}:work") == "done"

    fleet.run("resume")
    fleet.drain()
    assert (fleet.task(task)["state"], remote.branches()) == ("cancelled", [])


def test_copy_of_a_fleet_leaves_the_original_alone_until_it_is_made_a_fleet_of_its_own(fleet):
    remote, original = fleet.with_repo(), fleet.folder
    live, waiting = fleet.add(remote, GATED), fleet.add(remote)
    fleet.run("run", "--once")
    agent = fleet.marked("agent")
    switch_to(fleet, copy_of(fleet))
    for arguments in (["run", "--once"], ["run", "--drain"]):
        assert f"copy of the fleet in {original}" in fleet.run(*arguments).stderr
    assert "copy of the fleet" in fleet.status()["problems"][0]
    fleet.run("stop", "--immediate")
    assert (is_alive(agent), fleet.journal()) == (True, [live])

    fleet.run("resume")
    fleet.run("task", "cancel", waiting)
    fleet.drain()
    assert (is_alive(agent), fleet.task(live)["state"], fleet.status()["problems"]) == (True, "parked", [])
    switch_to(fleet, original)
    fleet.open_gate("go")
    assert [run["outcome"] for run in fleet.drain()] == ["verified", "verified"]


def test_copy_that_was_noticed_stays_a_copy_when_its_original_moves(fleet):
    fleet.add(fleet.with_repo())
    fleet.drain()
    original = fleet.folder
    waiting = fleet.run("task", "add", "org/api", "Another").stdout.strip()
    switch_to(fleet, copy_of(fleet))
    fleet.run("run", "--once")
    original.rename(fleet.root / "moved")
    assert len(fleet.drain()) == 1
    assert "copy of the fleet" in fleet.json("why", waiting)["reason"]


def test_copy_that_cannot_find_its_original_still_signals_none_of_its_processes(fleet):
    task = fleet.add(fleet.with_repo(), GATED)
    fleet.run("run", "--once")
    agent, copy = fleet.marked("agent"), copy_of(fleet)
    moved = fleet.folder.rename(fleet.root / "moved")
    switch_to(fleet, copy)
    fleet.run("run", "--drain", code=1)
    assert f"still running for the fleet in {moved}" in fleet.task(task)["reason"]
    assert (is_alive(agent), fleet.journal()) == (True, [task])
    switch_to(fleet, moved)


@pytest.mark.parametrize("lost", ["fleet.db emptied", "fleet.db deleted", "its log emptied"])
def test_database_that_lost_runs_starts_nothing_until_resume_restores_them(fleet, lost):
    remote, database = fleet.with_repo(max_attempts=2, accounts={"script": {"daily_usd": 50}}), fleet.state / "fleet.db"
    merged, failed, live = (
        fleet.add(remote),
        fleet.add(remote, "[ -e ~/mended ] && date > work"),
        fleet.add(remote, GATED),
    )
    with closing(sqlite3.connect(database)) as reader:  # While it is open, what is written stays in the log.
        reader.execute("SELECT * FROM tasks").fetchall()
        daemon = fleet.daemon()
        fleet.marked("agent")
        daemon.kill()
        daemon.wait()
        before = fleet.runs()
        shutil.copy(database, fleet.root / "without-its-log")
    remote.git("update-ref", "refs/heads/main", "fleet/task-1")
    remote.git("branch", "-D", "fleet/task-1")
    if lost == "fleet.db deleted":
        database.unlink()
    else:
        database.write_bytes(b"" if lost == "fleet.db emptied" else (fleet.root / "without-its-log").read_bytes())

    (problem,) = fleet.status()["problems"]
    assert [name for name in ("fleet.db", *(run["id"] for run in before)) if name not in problem] == []
    assert "fleet.db" in fleet.run("run", "--drain").stderr
    assert "fleet.db" in fleet.run("task", "add", "org/api", "More", code=2).stderr
    assert "has no record of 4 runs" in fleet.run("doctor", code=1).stdout
    assert fleet.journal() == [merged, failed, failed, live]

    assert "Restored 4 runs" in fleet.run("resume").stdout
    fleet.open_gate("go")
    runs = fleet.drain()
    fleet.sync()
    assert [run["id"] for run in runs] == [run["id"] for run in before]
    assert [fleet.task(task)["state"] for task in (merged, failed, live)] == ["done", "parked", "published"]
    assert (remote.branches(), len(fleet.journal()), fleet.status()["problems"]) == (["fleet/task-3"], 4, [])
    assert fleet.json("report")["spending"]["accounts"][0]["counted_usd"] == 4

    (fleet.home / "mended").touch()
    fleet.run("retry", failed)
    assert fleet.drain()[-1]["branch"] == "fleet/task-2"


@pytest.mark.parametrize("remedy", ["resume", "backup"])
def test_emptied_database_is_noticed_even_if_nothing_has_run(fleet, remedy):
    fleet.add(fleet.with_repo())
    backup = (fleet.state / "fleet.db").read_bytes()
    (fleet.state / "fleet.db").write_text("")
    fleet.run("run", "--once")
    assert "fleet.db was found empty" in fleet.status()["problems"][0]
    fleet.run("resume") if remedy == "resume" else (fleet.state / "fleet.db").write_bytes(backup)
    assert (fleet.status()["problems"], len(fleet.drain())) == ([], int(remedy == "backup"))


def test_run_that_was_forgotten_under_a_shorter_keep_history_is_no_loss(fleet):
    task = fleet.add(fleet.with_repo())
    fleet.drain()
    fleet.run("task", "cancel", task)
    with Store.open(fleet.state / "fleet.db") as store:
        store.retention.forget(store.now() + 1)
    assert (fleet.runs(), len(list(fleet.state.glob("runs/*"))), fleet.status()["problems"]) == ([], 1, [])


def test_run_that_is_older_than_keep_history_is_no_loss(fleet):
    fleet.add(fleet.with_repo())
    (run,) = fleet.drain()
    old = shutil.copytree(fleet.state / "runs" / run["id"], fleet.state / "runs" / "20200101-000000-0123abcd")
    assert fleet.status()["problems"] == []

    recent = old.rename(old.with_name(f"{run['id'][:-8]}0123abcd"))
    assert recent.name in fleet.status()["problems"][0]
