"""Limits, order, attempts and holds, with real workers."""

import json
import signal

import pytest

from fleet.supervisor.logs import MAX_BYTES
from tests.support.fleet import SCRIPTED_AGENT
from tests.support.servers import silent_server
from tests.support.waiting import until

SCRIPT = {"command": SCRIPTED_AGENT}


def busy_repos(fleet, number, script="gate go; date > work", **settings):
    remotes = [fleet.remote(f"org/r{n}") for n in range(number)]
    fleet.configure(*remotes, **settings)
    for remote in remotes:
        fleet.add(remote, script)
    return remotes


@pytest.mark.parametrize(
    ("settings", "node", "flags", "named"),
    [
        ({"parallel_repos": 2}, 9, ["--parallel", "9"], "parallel_repos"),
        ({"parallel_repos": 9}, 2, [], "max_parallel_repos"),
        ({"parallel_repos": 9}, 9, ["--parallel", "2"], "--parallel"),
        ({"parallel_repos": 9, "model_profiles": {"p": SCRIPT | {"max_parallel": 2}}}, 9, [], "max_parallel is 2"),
    ],
)
def test_lowest_limit_holds_across_overlapping_cron_ticks(fleet, settings, node, flags, named):
    fleet.configure_node(max_parallel_repos=node)
    busy_repos(fleet, 3, **settings)
    ticks = [fleet.start("run", "--once", *flags) for _ in range(3)]
    assert [tick.wait() for tick in ticks] == [0, 0, 0]
    fleet.run("run", "--once", *flags)
    assert len(fleet.runs()) == 2
    assert f" {named}" in fleet.run("run", "--dry-run", *flags).stdout


def test_one_pass_does_not_reuse_the_slots_of_its_own_quick_runs(fleet):
    busy_repos(fleet, 3, "date > work", parallel_repos=1)
    fleet.run("run", "--once")
    assert len(fleet.runs()) == 1


def test_least_recently_served_repo_goes_first(fleet):
    first, *_ = busy_repos(fleet, 3, "date > work", parallel_repos=1)
    fleet.add(first)
    fleet.add(first, "date > work", "--label", "priority:high")
    fleet.drain()
    assert fleet.journal() == ["org/r0#3", "org/r1#1", "org/r2#1", "org/r0#1", "org/r0#2"]


def test_node_runs_only_its_own_profiles_and_the_flag_overrides_the_repos(fleet):
    here, elsewhere = fleet.remote("org/here"), fleet.remote("org/elsewhere")
    profiles = {"small": SCRIPT, "large": SCRIPT}
    fleet.configure(here, (elsewhere, {"profile": "large"}), default_profile="small", model_profiles=profiles)
    fleet.configure_node(node_id="mini", profiles=["small"])
    fleet.add(here), fleet.add(elsewhere)
    assert [(run["repo"], run["node"]) for run in fleet.drain()] == [("org/here", "mini")]
    assert fleet.status()["repos"][1]["state"] == "not_on_node"
    assert fleet.drain("--profile", "small")[-1]["repo"] == "org/elsewhere"
    assert 'Did you mean "small"' in fleet.run("run", "--profile", "smal", code=2).stderr


def test_repo_and_workspace_flags_choose_what_runs_and_where(fleet):
    _, chosen = busy_repos(fleet, 2, "date > work")
    (run,) = fleet.drain("--repo", f"{chosen.path}/", "--workspace", "elsewhere")
    assert (run["repo"], run["branch"]) == ("org/r1", "fleet/task-1")
    assert [path.name for path in (fleet.folder / "elsewhere").iterdir()] == ["org__r1"]


def test_unlisted_repo_takes_tasks_while_its_supervisor_runs(fleet):
    fleet.with_repo()
    unlisted = fleet.remote("org/unlisted")
    fleet.daemon("--repo", str(unlisted.path))
    fleet.await_state(fleet.add(unlisted), "published")
    assert unlisted.branches() == ["fleet/task-1"]


def test_dry_run_shows_the_decisions_and_changes_nothing(fleet):
    remote = fleet.with_repo()
    assert "idle" in fleet.run("run", "--dry-run").stdout
    assert not fleet.state.exists()
    task = fleet.add(remote)
    fleet.run("stop")

    def files():
        return {path: path.read_bytes() for path in fleet.state.rglob("*") if path.is_file()}

    before = files()
    assert fleet.json("run", "--dry-run")["decisions"][0]["code"] == "stopped"
    (decision,) = fleet.json("run", "--dry-run", "--resume")["decisions"]
    assert (decision["code"], decision["task"]) == ("start", task)
    assert files() == before


def test_crashes_and_empty_successes_use_one_allowance_across_restarts(fleet):
    remote = fleet.with_repo(max_attempts=5, poll_interval="50ms")
    task = fleet.add(remote, 'n=$(wc -l < ~/journal); mark "run$n"; gate "run$n"; exit $((n % 2))')
    daemon = fleet.daemon()
    for number in range(1, 6):
        fleet.marked(f"run{number}")
        if number in (2, 4):
            daemon.kill()
            daemon.wait()
            daemon = fleet.daemon()
        fleet.open_gate(f"run{number}")
    fleet.await_state(task, "parked")

    ticks = set()
    until(lambda: ticks.add(json.loads((fleet.state / "supervisor.json").read_text())["at"]) or len(ticks) >= 100)
    assert fleet.outcomes() == ["agent_failed", "no_change", "agent_failed", "no_change", "agent_failed"]
    assert len(fleet.journal()) == fleet.task(task)["attempts"] == 5
    assert (fleet.state / "supervisor.log").read_text().count("parked after") == 1

    fleet.run("retry", task)
    fleet.marked("run6")
    assert fleet.task(task)["attempts"] == 0


def test_failed_task_waits_out_its_back_off_until_retried(fleet):
    remote = fleet.with_repo(retry_backoff="1h")
    task = fleet.add(remote, "exit 1")
    fleet.daemon()
    until(lambda: fleet.status()["repos"][0]["state"] == "backoff")
    assert fleet.outcomes() == ["agent_failed"]
    fleet.run("retry", task)
    until(lambda: len(fleet.journal()) == 2)


def test_missing_program_holds_the_profile_and_charges_nothing(fleet):
    program = fleet.home / "agent"
    remote = fleet.with_repo(model_profiles={"p": {"command": [str(program)]}})
    task = fleet.add(remote)
    assert [run["outcome"] for run in fleet.drain()] == ["unavailable"]
    (hold,) = fleet.status()["holds"]
    assert (hold["scope"], hold["name"], hold["cause"]) == ("profile", "p", "unavailable")
    assert fleet.task(task)["attempts"] == 0

    program.write_text("#!/bin/sh\ndate > work\n")
    program.chmod(0o755)
    assert len(fleet.drain()) == 1
    fleet.run("resume", "--profile", "p")
    assert fleet.drain()[-1]["outcome"] == "verified"


@pytest.mark.parametrize("remedy", ["base", "config", "retry"])
def test_failed_setup_holds_the_repo_until_something_changes(fleet, remedy):
    remote = fleet.with_repo(setup="[ -e mended ] || [ -e ~/mended ]")
    task = fleet.add(remote)
    assert [run["outcome"] for run in fleet.drain()] == ["setup_failed"]
    assert len(fleet.drain()) == 1
    assert fleet.status()["holds"][0]["scope"] == "repo"
    assert (fleet.task(task)["attempts"], fleet.journal()) == (0, [])

    if remedy == "base":
        remote.push({"mended": ""})
    elif remedy == "config":
        fleet.configure(remote, setup="true")
    else:
        (fleet.home / "mended").touch()
        fleet.run("retry", task)
    assert fleet.drain()[-1]["outcome"] == "verified"
    assert fleet.status()["holds"] == []


def test_agent_that_signals_its_worker_cannot_loop_for_free(fleet):
    remote = fleet.with_repo()
    task = fleet.add(remote, "kill $PPID; gate never")
    assert [run["outcome"] for run in fleet.drain()] == ["stopped"]
    assert fleet.task(task)["state"] == "held"


def test_unreachable_repo_gives_up_its_slot_and_says_why(fleet):
    good = fleet.remote("org/good")
    fleet.configure(fleet.root / "no" / "such.git", good, parallel_repos=1, poll_interval="1h")
    fleet.add("no/such"), fleet.add(good)
    fleet.run("run", "--once")
    assert [run["repo"] for run in fleet.runs()] == ["org/good"]
    assert "clone_failed" in fleet.status()["repos"][0]["reason"]


def test_one_pass_tries_each_dead_remote_once_and_sends_it_to_the_back_of_the_line(fleet):
    with silent_server() as silent:
        fleet.configure(*(f"{silent}/org/r{n}" for n in range(3)), parallel_repos=1, git_timeout="3s", poll_interval=5)
        for n in range(3):
            fleet.add(f"org/r{n}")
        assert fleet.run("run", "--once").stderr.count("no answer") == 3
    good = fleet.remote("org/good")
    fleet.configure("/no/org/r0", good, parallel_repos=1)
    fleet.add(good)
    assert fleet.json("run", "--dry-run")["decisions"][0]["task"] == "org/good#1"


def test_between_cron_ticks_an_ended_run_no_longer_takes_a_slot(fleet):
    busy_repos(fleet, 2, "date > work", parallel_repos=1)
    fleet.run("run", "--once")
    until(lambda: not fleet.status()["workers"])
    assert [decision["code"] for decision in fleet.json("run", "--dry-run")["decisions"]] == [
        "publish",
        "start",
        "idle",
    ]
    assert fleet.task("org/r0#1")["state"] == "publishing"
    assert "not pushed yet: org/r0#1" in fleet.run("stop").stdout


def test_worker_that_cannot_be_started_holds_the_profile(fleet):
    fleet.add(fleet.with_repo())
    main = "import sys; from fleet.cli.main import main; sys.executable = '/no/python'; main()"
    assert fleet.spawn(["python", "-c", main, "run", "--drain"]).wait() == 0
    assert (fleet.outcomes(), fleet.status()["holds"][0]["scope"]) == (["unavailable"], "profile")


def test_status_names_a_task_whose_repo_left_the_config_and_a_repo_that_did_not_clone(fleet):
    fleet.add(fleet.with_repo())
    fleet.configure("/no/org/other")
    fleet.sync(code=1)
    status = fleet.status()
    assert "org/api#1 cannot start" in status["problems"][0]
    assert "clone_failed" in status["repos"][0]["reason"]


def test_daemon_follows_an_edited_config_and_reloads_on_sighup(fleet):
    first, second = fleet.remote("org/first"), fleet.remote("org/second")
    fleet.configure(first)
    daemon = fleet.daemon()
    fleet.configure(first, second)
    fleet.await_state(fleet.add(second), "published")
    daemon.send_signal(signal.SIGHUP)
    until(lambda: daemon.log.read_text().count("reloaded") == 2)


def test_log_is_rotated_and_can_be_json(fleet):
    fleet.add(fleet.with_repo())
    (fleet.state / "supervisor.log").write_text("x" * MAX_BYTES)
    entries = list(map(json.loads, fleet.run("run", "--drain", "--log-format", "json").stderr.splitlines()))
    assert [entry["event"] for entry in entries] == ["supervising", "started", "ended", "published"]
    assert all(entry["time"].endswith("Z") for entry in entries)
    assert list(map(json.loads, (fleet.state / "supervisor.log").read_text().splitlines())) == entries
    assert (fleet.state / "supervisor.log.1").stat().st_size == MAX_BYTES
    quiet = fleet.run("run", "--once")
    assert quiet.stdout + quiet.stderr == ""
