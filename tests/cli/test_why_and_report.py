"""`why` and `report` after a real night."""

import json
import re
import shlex

from tests.support.terminal import on_terminal


def test_morning_after_a_night(fleet):
    api = fleet.remote()
    fleet.configure(api, fleet.root / "org" / "gone.git", verify="test ! -e bad", max_attempts=1)
    good, merged = fleet.add(api, title="[red]Good[/] @all"), fleet.add(api, "echo more > more")
    bad, waiting = fleet.add(api, "touch bad"), fleet.add("org/gone")
    fleet.run("run", "--drain", code=1)
    api.git("update-ref", "refs/heads/main", "fleet/task-2")
    fleet.run("run", "--once")

    report = fleet.json("report")
    tasks = {row["task"]: row for row in report["tasks"]}
    groups = {good: "ready_for_review", merged: "merged", bad: "needs_you", waiting: "not_started"}
    assert {name: row["group"] for name, row in tasks.items()} == groups
    assert tasks[good]["evidence"]["verify"]["commit"] == api.git("rev-parse", "fleet/task-1")
    assert [(row["account"], row["runs"], row["usd"]) for row in report["spending"]["accounts"]] == [
        ("script", 3, None)
    ]
    assert [(row["repo"], row["to"]) for row in report["coverage"]["unread"]] == [("org/gone", None)]

    shown = re.sub(r"\x1b\[[0-9;]*m", "", on_terminal(fleet, "report")[1])
    assert "4 tasks: 1 needs you, 1 ready for review, 1 not started, 1 merged." in shown
    assert f"{good}: [red]Good[/] @all" in shown
    assert "$0.00" not in shown
    assert "@all" not in fleet.ask("report", "--markdown")

    assert "repo org/gone is held" in fleet.ask("why", "gone")
    command = re.search("Command: (.*)", fleet.run("why", bad).stdout)[1]
    fleet.ask(*shlex.split(command)[1:])
    assert json.loads(fleet.ask("why", bad, "--json"))["code"] == "no_supervisor"


def test_before_any_run_they_answer_and_write_no_database(fleet):
    fleet.with_repo()
    assert "has never run" in fleet.ask("report", "--since", "7d")
    assert "task add org/api" in fleet.ask("why", "api")
    assert not (fleet.state / "fleet.db").exists()
    assert "12h" in fleet.run("report", "--since", "yesterday", code=2).stderr
    assert "task list" in fleet.run("why", "api#9", code=2).stderr
