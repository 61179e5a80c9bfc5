"""Several runs in one repo."""

import os
import signal

import pytest

from tests.support.waiting import until

GATED = "gate go; echo $FLEET_RUN_ID > work"


def test_one_pass_fills_the_slots_fairly_and_one_check_serves_each_base(fleet):
    api, web, checks = fleet.remote(), fleet.remote("org/web"), fleet.home / "checks"
    verify = f"test -e work || git remote get-url origin >> {checks}"
    fleet.configure(api, web, parallel_repos=5, parallel_tasks=4, verify=verify)
    for remote in [api] * 5 + [web] * 2:
        fleet.add(remote, GATED)
    expected = ["org/api#1", "org/api#2", "org/api#3", "org/web#1", "org/web#2"]
    assert [row["task"] for row in fleet.json("run", "--dry-run")["decisions"]] == expected
    fleet.run("run", "--once")
    until(lambda: sorted(fleet.journal()) == expected)
    workers = fleet.status()["workers"]
    assert sorted(run["task"] for run in workers) == expected
    assert all(run["id"] in fleet.ask("why", run["task"]) for run in workers[:3])

    fleet.open_gate("go")
    assert [run["outcome"] for run in fleet.drain()] == ["verified"] * 7
    assert (len(api.branches()), len(web.branches())) == (5, 2)
    assert sorted(checks.read_text().split()) == [str(api.path), str(web.path)]


def test_red_base_risks_one_agent_and_strands_no_task(fleet):
    remote = fleet.with_repo(parallel_repos=3, parallel_tasks=3, verify="test -e work")
    for _ in range(3):
        fleet.add(remote, GATED)
    drain = fleet.start("run", "--drain")
    until(lambda: "base_red" in fleet.outcomes() and len(fleet.status()["workers"]) == 1)
    until(fleet.journal)
    assert "only one run at a time" in fleet.ask("why", "org/api#3")
    assert fleet.journal() == ["org/api#1"]

    fleet.open_gate("go")
    assert drain.wait(120) == 0
    assert len(remote.branches()) == len(fleet.journal()) == 3
    assert fleet.outcomes().count("base_red") <= 2


def test_run_that_waits_for_a_base_check_can_be_cancelled_or_take_over(fleet):
    home = fleet.home
    verify = f"if mkdir {home}/once; then echo $FLEET_RUN_ID > {home}/checker; sleep 600; fi"
    remote = fleet.with_repo(parallel_repos=4, parallel_tasks=4, verify=verify)
    for _ in range(4):
        fleet.add(remote, GATED)
    fleet.daemon()
    until(lambda: len(fleet.runs()) == 4 and fleet.journal() and (home / "checker").exists())
    until((home / "checker").read_text)
    checker = next(run for run in fleet.runs() if run["id"] == (home / "checker").read_text().strip())
    cancelled, heir = (run for run in fleet.runs()[1:] if run["id"] != checker["id"])
    fleet.ask("task", "cancel", cancelled["task"])
    until(lambda: "stopped" in fleet.outcomes())
    assert fleet.journal() == ["org/api#1"]

    os.kill(checker["pid"], signal.SIGKILL)
    until(lambda: heir["task"] in fleet.journal())


def test_older_runs_success_does_not_lift_a_newer_setup_hold(fleet):
    remote = fleet.with_repo(parallel_tasks=2, setup=f"test ! -e {fleet.home}/broken")
    fleet.add(remote, f"mark agent; {GATED}")
    fleet.run("run", "--once")
    fleet.marked("agent")
    (fleet.home / "broken").touch()
    fleet.add(remote)
    fleet.run("run", "--once")
    until(lambda: "setup_failed" in fleet.outcomes())
    fleet.run("run", "--once")
    (fleet.home / "broken").unlink()
    fleet.ask("task", "cancel", "org/api#2")
    fleet.outwait_holds()
    fleet.open_gate("go")
    assert [run["outcome"] for run in fleet.drain()] == ["verified", "setup_failed"]
    assert [hold["cause"] for hold in fleet.status()["holds"]] == ["setup_failed"]


@pytest.mark.usefixtures("each_git")
def test_fetches_into_a_checkout_bear_what_other_runs_do_to_its_refs(fleet):
    remote = fleet.with_repo(parallel_tasks=2)
    fleet.add(remote, "mark agent; gate go; git pull -q origin main; date > work")
    fleet.run("run", "--once")
    fleet.marked("agent")
    refs = remote.checkout / ".git" / "refs"
    # Git reads a ref that a publish deletes under it as it does an empty one. The lock is that of a sync's fetch.
    (refs / "fleet" / "rescue").mkdir(parents=True)
    (refs / "fleet" / "rescue" / "vanishing").touch()
    (lock := refs / "remotes" / "origin" / "main.lock").touch()
    tip = remote.push({"pulled": ""})
    fleet.open_gate("go")
    until(lambda: fleet.outcomes() != [None])
    lock.unlink()
    remote.push({"later": ""})
    assert fleet.sync()["org/api"]["state"] == "updated"
    (run,) = fleet.drain()
    assert (run["outcome"], [change["path"] for change in run["changes"]]) == ("verified", ["work"])
    assert remote.git("rev-parse", "fleet/task-1^") == tip
    assert remote.local("for-each-ref", "refs/fleet/upstream") == ""
