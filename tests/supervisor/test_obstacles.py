"""An obstacle that belongs to a repo costs one run, and its reason lasts for as long as it does."""

import json
from datetime import datetime

from fleet.model.units import DAY, HOUR
from tests.support.clock import WallClock
from tests.support.hooks import hook

REFUSAL = [f"rule {number} of the security policy forbids this push" for number in range(12)] + ["To fix it, ask ops"]


def test_remote_that_starts_refusing_pushes_costs_one_run_and_is_quoted_whole_after_the_back_off(fleet):
    remote = fleet.with_repo()
    refuse = "".join(f"echo {line}; " for line in REFUSAL) + "exit 1"
    refusal = hook(remote, "pre-receive", f"[ -e ~/journal ] || exit 0; {refuse}")  # It takes the trial push.
    tasks = [fleet.add(remote) for _ in range(4)]
    for _ in range(2):
        fleet.drain()
        fleet.outwait_holds()
    assert fleet.journal() == tasks[:1]
    for command in (["status"], ["report"], ["why", "org/api"], ["why", tasks[0]], ["why", tasks[3]], ["task", "list"]):
        shown = fleet.ask(*command)
        assert [line for line in REFUSAL if line not in shown] == [], command
    assert {json.loads(fleet.ask("why", task, "--json"))["code"] for task in tasks} == {"push_failed"}

    refusal.unlink()
    fleet.drain()
    assert (fleet.journal(), len(remote.branches()), fleet.status()["holds"]) == (tasks, 4, [])


def test_change_that_is_refused_for_what_it_holds_stops_no_other_task(fleet):
    remote = fleet.with_repo()
    hook(
        remote, "pre-receive", "read old new ref; ! git cat-file -e $new:huge 2>/dev/null || { echo too big; exit 1; }"
    )
    refused, fine = fleet.add(remote, "date > huge"), fleet.add(remote)
    fleet.drain()
    why = fleet.json("why", refused)
    assert (why["code"], why["needs_you"], "too big" in why["reason"]) == ("change_refused", True, True)
    assert (fleet.task(fine)["state"], remote.branches()) == ("published", ["fleet/task-2"])

    second, waiting = fleet.add(remote, "date > huge"), fleet.add(remote)
    fleet.drain()
    assert fleet.journal() == [refused, fine, second]  # Two refusals at once may be the repo's doing after all.
    fleet.run("task", "cancel", second)
    fleet.drain()
    assert fleet.task(waiting)["state"] == "published"

    assert "cancel the task and then retry it" in why["reason"]
    fleet.run("retry", second)
    fleet.drain()
    assert fleet.journal()[-2:] == [waiting, second]


def test_red_base_costs_one_run_however_often_it_moves(fleet):
    remote = fleet.remote(files={"broken": ""})
    fleet.configure(remote, verify="test ! -e broken")
    tasks = [fleet.add(remote) for _ in range(3)]
    fleet.drain()
    why = fleet.json("why", tasks[2])
    assert (why["code"], why["command"]) == ("base_red", "autospec-fleet retry org/api")

    fleet.add(remote, "date > older", "--label", "docs")
    remote.push({"other": ""})
    fleet.sync()
    assert [run["outcome"] for run in fleet.drain()] == ["base_red", "base_red"]
    assert fleet.journal() == tasks[:1]

    fixer = fleet.add(remote, "rm broken")
    fleet.run("retry", fixer)
    fleet.drain()
    assert fleet.journal() == [tasks[0], fixer]
    remote.git("update-ref", "refs/heads/main", "fleet/task-5")
    fleet.sync()
    fleet.drain()
    assert [fleet.task(task)["state"] for task in tasks] == ["published"] * 3


def test_retry_of_a_repo_frees_the_tasks_that_wait_for_its_base(fleet):
    remote = fleet.with_repo(verify="test -e ~/mended")
    tasks = [fleet.add(remote) for _ in range(2)]
    assert [run["outcome"] for run in fleet.drain()] == ["base_red"]
    (fleet.home / "mended").touch()
    fleet.run("retry", "org/api")
    fleet.drain()
    assert [fleet.task(task)["state"] for task in tasks] == ["published"] * 2


def test_failed_setup_is_still_the_reason_after_its_back_off(fleet):
    task = fleet.add(fleet.with_repo(setup="echo no compiler; exit 1"))
    fleet.drain()
    fleet.outwait_holds()
    assert "no compiler" in fleet.json("why", task)["reason"]
    assert "no compiler" in fleet.status()["repos"][0]["reason"]
    assert [hold["cause"] for hold in fleet.status()["holds"]] == ["setup_failed"]


def test_run_dated_by_a_clock_that_was_ahead_holds_the_account_for_a_day_at_most(fleet):
    clock = WallClock(fleet)
    remote = fleet.with_repo(accounts={"script": {"daily_usd": 1}}, retry_backoff="1m", max_attempts=2)
    task = fleet.add(remote, "[ -e ~/mended ] && date > work")
    clock.jump(30 * DAY)
    fleet.run("run", "--once")
    fleet.run("stop")
    fleet.run("pause", "--profile", "script", "--for", "1h")
    clock.jump(-30 * DAY)
    (fleet.home / "mended").touch()

    fleet.run("run", "--once", "--resume")
    holds = fleet.json("status")["holds"]
    lasts = {h["cause"]: (datetime.fromisoformat(h["until"]) - datetime.fromisoformat(h["since"])) for h in holds}
    assert {cause: round(span.total_seconds() / HOUR) for cause, span in lasts.items()} == {"budget": 24, "paused": 1}
    clock.jump(DAY - HOUR)
    assert len(fleet.drain()) == 1
    clock.jump(2 * HOUR)
    fleet.drain()
    assert fleet.task(task)["state"] == "published"
