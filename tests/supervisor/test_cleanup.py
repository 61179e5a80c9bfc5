"""Disk and memory over a long time."""

import json
import os
import sqlite3
import sys
import time
from contextlib import closing

import pytest

from fleet.model.units import DAY
from tests.support.waiting import is_alive

BUILDS = "mkdir build; head -c 200000 /dev/zero > build/out; echo done > work"
NESTED = "git init -q inner; echo precious > inner/file"


def gc(fleet, *flags):
    return json.loads(fleet.ask("gc", "--json", *flags))


def unpushed(report):
    return [(work["task"], bool(work["ref"]), work["deleted"]) for repo in report["repos"] for work in repo["unpushed"]]


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def age(fleet, days):
    then = time.time() - days * DAY
    for path in (*fleet.state.glob("runs/*"), fleet.state / "cleaned"):
        os.utime(path, (then, then))
    with closing(sqlite3.connect(fleet.state / "fleet.db")) as database, database:
        database.execute("UPDATE runs SET ended_at = ?", [then])
        database.execute("UPDATE tasks SET ended_at = ? WHERE state IN ('done', 'cancelled')", [then])


def test_finished_tasks_are_reclaimed_the_unfinished_one_is_kept_and_nothing_starts_on_a_low_disk(fleet):
    remotes = [fleet.remote(f"org/{name}", {".gitignore": "build/\n"}) for name in ("api", "web")]
    fleet.configure(*remotes, max_attempts=1)
    for remote in remotes * 10:
        fleet.add(remote, BUILDS)
    fleet.add(remotes[0], NESTED)
    runs = fleet.drain(code=1)
    (unfinished,) = (run for run in runs if run["outcome"] != "verified")
    assert (len(runs), fleet.clones()) == (21, [unfinished["id"]])

    (left_by_a_killed_worker := fleet.clone_of(runs[0]) / "build").mkdir(parents=True)
    fleet.configure_node(min_free_disk="900000GB")
    age(fleet, days=1)
    waiting = fleet.add(remotes[1])
    assert len(fleet.drain()) == 21
    assert not left_by_a_killed_worker.exists()
    assert (fleet.clone_of(unfinished) / "inner" / "file").read_text() == "precious\n"
    status = fleet.status()
    assert (status["repos"][1]["state"], "min_free_disk" in status["problems"][0]) == ("low_disk", True)

    fleet.configure_node(min_free_disk="1MB")
    assert fleet.drain()[-1]["task"] == waiting


def test_old_logs_and_history_go_but_unpushed_work_stays_until_a_flag_says_otherwise(fleet):
    remote = fleet.with_repo(max_attempts=1, verify="test ! -e broken")
    done, failed, nested = (fleet.add(remote, script) for script in ("touch work", "touch broken", NESTED))
    first, second, third = fleet.drain(code=1)
    remote.git("branch", "-D", "fleet/task-1")
    fleet.ask("task", "cancel", nested)
    fleet.drain()
    assert (fleet.task(done)["state"], gc(fleet)["reclaimed_bytes"]) == ("done", 0)

    age(fleet, days=200)
    planned = gc(fleet, "--dry-run")
    assert (planned["reclaimed_bytes"] > 0, planned["forgotten_runs"], len(fleet.runs())) == (True, 2, 3)
    assert unpushed(gc(fleet)) == unpushed(planned) == [(nested, False, False), (failed, True, False)]
    assert [run["id"] for run in fleet.runs()] == [second["id"]]
    assert names_in(fleet.state / "runs") == {second["id"], third["id"]}
    assert f"unpushed, kept: {failed}: {second['rescue_ref']}" in fleet.run("gc").stdout
    assert remote.local("rev-parse", f"refs/fleet/published/{first['id']}") == first["commit"]

    assert unpushed(gc(fleet, "--delete-unpushed")) == [(nested, False, True), (failed, True, True)]
    assert (unpushed(gc(fleet)), fleet.clones()) == ([], [])
    assert fleet.add(remote) == "org/api#4"


@pytest.mark.parametrize("sign_off", [False, True])
def test_refs_of_merged_work_go_with_their_logs_and_any_that_hold_other_work_stay(fleet, sign_off):
    def runs_with_refs():
        return set(remote.local("for-each-ref", "--format=%(refname:lstrip=3)", "refs/fleet").split())

    remote = fleet.with_repo(sign_off=sign_off, verify="test ! -e half", retry_backoff=0)
    fleet.add(remote, "if [ -e half ]; then mv half whole; else echo work > half; fi")
    fleet.add(remote, "echo idea > aside; git stash -qu; touch work")
    fleet.add(remote, "touch declined")
    runs = fleet.drain()
    assert sorted(run["outcome"] for run in runs) == ["verified", "verified", "verified", "verify_failed"]
    both = ("-p", "fleet/task-1", "-p", "fleet/task-2")
    remote.git("branch", "-f", "main", remote.git("commit-tree", "-m", "Merge", *both, "fleet/task-1^{tree}"))
    remote.git("branch", "-D", "fleet/task-3")
    fleet.run("sync")
    gc(fleet)
    assert runs_with_refs() == {run["id"] for run in runs}

    age(fleet, days=20)
    gc(fleet)
    assert runs_with_refs() == {run["id"] for run in runs if run["task"] != "org/api#1"}
    assert (unpushed(gc(fleet)), {run["rescue_ref"] for run in fleet.runs()}) == ([], {None})


def test_gc_spares_a_live_run_and_work_that_its_task_will_carry_on_from(fleet):
    remote = fleet.with_repo(keep_logs=0)
    name = fleet.add(remote, "echo half > work; mark agent; gate never")
    fleet.run("run", "--once")
    fleet.marked("agent")
    (repo,) = gc(fleet, "--delete-unpushed")["repos"]
    assert (repo["worktrees_bytes"] > 0, repo["reclaimable_bytes"]) == (True, 0)
    fleet.run("stop", "--immediate")
    assert unpushed(gc(fleet, "--delete-unpushed")) == [(name, True, False)]
    assert remote.local("show", f"{fleet.runs()[0]['rescue_ref']}:work") == "half"


def test_repo_that_leaves_the_config_has_its_run_finished_and_keeps_its_checkout(fleet):
    api, web = fleet.remote(), fleet.remote("org/web")
    fleet.configure(api, web)
    fleet.add(api, "mark agent; gate go; touch work")
    fleet.run("run", "--once")
    fleet.marked("agent")
    fleet.configure(web)
    fleet.open_gate("go")
    assert ([run["outcome"] for run in fleet.drain()], api.branches()) == (["verified"], ["fleet/task-1"])
    assert [(repo["repo"], repo["checkout_bytes"] > 0) for repo in gc(fleet)["repos"]] == [("org/api", True)]
    assert api.checkout.exists()


def test_status_shows_what_a_run_uses_and_max_memory_ends_it_with_its_work_saved(fleet):
    def hog(name):
        code = "import time; hoard = b'x' * 70_000_000; open('full', 'w'); time.sleep(600)"
        return f'{sys.executable} -c "{code}" & until [ -e full ]; do sleep 0.05; done; rm full; mark {name} $!'

    remote = fleet.with_repo(max_memory="140MB", max_attempts=1)
    fleet.add(remote, f"echo half > work; {hog('first')}; gate more; {hog('second')}; gate never")
    fleet.run("run", "--once")
    pid = fleet.marked("first")
    (worker,) = fleet.status()["workers"]
    assert (70e6 < worker["memory_bytes"] < 140e6, worker["cpu_seconds"] > 0) == (True, True)
    assert ", memory " in fleet.ask("status")

    fleet.open_gate("more")
    (run,) = fleet.drain(code=1)
    assert (run["outcome"], "max_memory (140MB)" in run["detail"], is_alive(pid)) == ("agent_failed", True, False)
    assert remote.local("show", f"{run['rescue_ref']}:work") == "half"
