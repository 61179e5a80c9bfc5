"""An autospec-run worker at its account's reserve, with the real Claude Code on a scripted subscription."""

import time
from datetime import datetime

import pytest

from fleet.harness.adapter import adapter_for
from tests.support import agents
from tests.support.model_server import Call, Say, Shell, model_server
from tests.support.waiting import until

WEEK_ENDS_AT = int(time.time()) + 3 * 86400
FLAG = "~/.autospec/stop.flag"
AWAIT_FLAG = f"until [ -e {FLAG} ]; do sleep 0.05; done; cp {FLAG} ~/flag-seen"


@pytest.fixture
def model(fleet):
    with agents.loopback_only(), model_server() as model:
        agents.install(fleet, "claude", model.url)
        yield model


@pytest.fixture
def builtin_repo(fleet, model):
    """Configure a suite repo whose queue never empties, and this repo beside it on the same account."""
    login = {"ANTHROPIC_BASE_URL": model.url, "CLAUDE_CODE_OAUTH_TOKEN": "dummy-token"}
    queue = fleet.root / "queue"
    queue.write_text("""#!/bin/sh\necho '{"batch":[{"number":1}]}'\n""")
    queue.chmod(0o755)
    fleet.env |= {**login, "AUTOSPEC_FLEET_QUEUE_BIN": str(queue)}
    skill = adapter_for("claude").skill_locations("autospec-run", fleet.env)[0].path
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: autospec-run\ndescription: A stand-in\n---\nWork through the queue.\n")
    other = fleet.remote("org/other")
    fleet.configure(
        (fleet.remote(), {"worker": "autospec-run"}),
        other,
        model_profiles={"agent": {"harness": "claude", "model": "sonnet", "pass_env": [*agents.PASS_ENV, *login]}},
        accounts={"claude": {"reserve": "30%"}},
    )
    return other


def at_week_used(model, share, reply):
    """A reply whose headers say how much of the week is used."""

    def give():
        limits = {"status": "allowed", "7d-utilization": share, "7d-reset": WEEK_ENDS_AT}
        model.headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limits.items()}
        return reply

    return give


def held_by_the_reserve(fleet):
    return [row["repo"] for row in fleet.status()["repos"] if "is held (reserve)" in (row["reason"] or "")]


def test_worker_that_crosses_the_reserve_finishes_its_issue_and_nothing_new_starts(fleet, model, builtin_repo):
    finish_issue = "until [ -e ~/go ]; do sleep 0.05; done; touch ~/finished"
    model.script(
        at_week_used(model, 0.69, Shell(f"test -e {FLAG} || touch ~/no-flag-yet")),
        at_week_used(model, 0.71, Shell(f"{AWAIT_FLAG}; {finish_issue}")),
        Say("Stopped, as the flag asks."),
    )
    fleet.run("run", "--once")
    until((fleet.home / "flag-seen").exists)

    task = fleet.add(builtin_repo)
    fleet.run("run", "--once")
    assert (fleet.outcomes(), fleet.json("why", task)["code"]) == ([None], "reserve")

    (fleet.home / "go").touch()
    [run] = fleet.drain()

    assert (run["outcome"], run["exit_code"], run["quota"]) == ("finished", 0, {"seven_day": 0.71})
    assert (fleet.home / "flag-seen").read_text().startswith("graceful\n")
    assert [(fleet.home / name).exists() for name in ("no-flag-yet", "finished", FLAG[2:])] == [True, True, False]
    assert held_by_the_reserve(fleet) == ["org/api", "org/other"]
    [hold] = fleet.status()["holds"]
    assert (hold["name"], datetime.fromisoformat(hold["until"]).timestamp()) == ("claude", WEEK_ENDS_AT)
    assert len(model.requests) == 3


def test_crossing_in_the_last_reply_of_a_turn_is_passed_on_while_the_worker_sleeps(fleet, model, builtin_repo):
    monitor = Call("Monitor", {"command": f"{AWAIT_FLAG}; echo stop", "description": "Wait", "timeout_ms": 120_000})
    model.script(at_week_used(model, 0.5, monitor), at_week_used(model, 0.9, Say("Sleeping.")), Say("Stopped."))

    [run] = fleet.drain()

    assert (run["outcome"], (fleet.home / "flag-seen").read_text().split()[0]) == ("finished", "graceful")
