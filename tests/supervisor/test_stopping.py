import os
import signal

import pytest

from tests.support.waiting import is_alive, until

SLOW = "echo partial > work; mark agent; gate go"


@pytest.fixture
def working(fleet):
    """A repo with one slow task and one that waits behind it."""
    remote = fleet.with_repo()
    fleet.add(remote, SLOW), fleet.add(remote)
    return remote


def test_graceful_stop_waits_for_the_run_and_its_publishing(fleet, working):
    daemon = fleet.daemon()
    fleet.marked("agent")
    stop = fleet.start("stop")
    until(lambda: fleet.status()["stop"] == "graceful")
    assert stop.poll() is None

    fleet.open_gate("go")
    assert (stop.wait(), daemon.wait()) == (0, 0)
    assert working.branches() == ["fleet/task-1"]
    assert fleet.journal() == ["org/api#1"]


def test_stop_outlasts_cron_which_still_publishes(fleet, working):
    fleet.run("run", "--once")
    fleet.marked("agent")
    fleet.run("stop", "--no-wait")
    fleet.open_gate("go")
    until(lambda: not fleet.status()["workers"])

    for flags in (["--once"], []):
        said = fleet.run("run", *flags).stderr
        assert "stopped (graceful) by" in said
        assert "autospec-fleet resume" in said
    assert (working.branches(), len(fleet.runs())) == (["fleet/task-1"], 1)
    fleet.run("resume")
    assert len(fleet.drain()) == 2


def test_staying_supervisor_idles_under_a_stop_until_resume(fleet, working):
    daemon = fleet.daemon("--stay")
    fleet.marked("agent")
    fleet.run("stop", "--immediate")
    assert fleet.status()["supervisor"]["state"] == "running"
    assert fleet.outcomes() == ["stopped"]

    fleet.open_gate("go")
    fleet.run("resume")
    fleet.await_state("org/api#2", "published")
    daemon.terminate()
    assert daemon.wait() == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_one_signal_drains_and_leaves_no_lasting_stop(fleet, working, number):
    daemon = fleet.daemon()
    fleet.marked("agent")
    os.killpg(daemon.pid, number)
    until(lambda: "draining" in daemon.log.read_text())
    fleet.open_gate("go")
    assert daemon.wait() == 0
    assert working.branches() == ["fleet/task-1"]
    assert (len(fleet.runs()), fleet.status()["stop"]) == (1, None)


def test_second_signal_ends_the_runs_and_saves_their_work(fleet, working):
    daemon = fleet.daemon()
    agent = fleet.marked("agent")
    daemon.terminate()
    until(lambda: "draining" in daemon.log.read_text())
    daemon.terminate()
    assert daemon.wait() == 0
    (run,) = fleet.runs()
    assert (run["outcome"], is_alive(agent), fleet.status()["stop"]) == ("stopped", False, None)
    assert working.local("show", f"{run['rescue_ref']}:work") == "partial"


def test_sigusr2_leaves_the_workers_to_the_next_supervisor(fleet, working):
    daemon = fleet.daemon()
    agent = fleet.marked("agent")
    daemon.send_signal(signal.SIGUSR2)
    assert daemon.wait() == 0
    assert is_alive(agent)
    fleet.open_gate("go")
    assert [run["outcome"] for run in fleet.drain()] == ["verified", "verified"]


def test_immediate_stop_overcomes_a_frozen_supervisor_and_a_frozen_worker(fleet, working):
    daemon = fleet.daemon()
    agent = fleet.marked("agent")
    (run,) = fleet.runs()
    daemon.send_signal(signal.SIGSTOP)
    os.kill(run["pid"], signal.SIGSTOP)
    fleet.run("stop", "--immediate", "--no-wait")
    os.utime(fleet.state / "runs" / run["id"] / "stop", (0, 0))  # As if the request were long overdue.

    fleet.run("stop", "--immediate")
    assert not is_alive(agent)
    assert not is_alive(run["pid"])
    (run,) = fleet.runs()
    assert working.local("show", f"{run['rescue_ref']}:work") == "partial"
    assert (run["outcome"], fleet.task("org/api#1")["attempts"]) == ("stopped", 0)


def test_stop_by_force_says_where_work_that_git_could_not_save_is_left(fleet):
    fleet.add(fleet.with_repo(), "git init -q inner; date > inner/work; mark agent; gate never")
    fleet.run("run", "--once")
    fleet.marked("agent")
    (run,) = fleet.runs()
    os.kill(run["pid"], signal.SIGSTOP)
    fleet.run("stop", "--immediate", "--no-wait")
    os.utime(fleet.state / "runs" / run["id"] / "stop", (0, 0))

    fleet.run("stop", "--immediate")
    (run,) = fleet.runs()
    assert run["outcome"] == "stopped"
    assert f"left in {fleet.clone_of(run)}" in run["detail"]


def test_cancel_ends_the_live_run_and_saves_its_work(fleet, working):
    fleet.daemon()
    fleet.marked("agent")
    fleet.run("task", "cancel", "org/api#1")
    fleet.await_state("org/api#2", "published")
    assert fleet.task("org/api#1")["state"] == "cancelled"
    assert working.local("show", f"{fleet.runs()[0]['rescue_ref']}:work") == "partial"
    assert working.branches() == ["fleet/task-2"]


@pytest.mark.parametrize("command", ["stop", "resume"])
def test_wrong_folder_is_an_error_and_not_a_success(fleet, command):
    assert "no such file" in fleet.run(command, code=2).stderr
    assert list(fleet.folder.iterdir()) == []


def test_quiet_pass_does_not_repeat_a_stop(fleet):
    fleet.with_repo()
    fleet.ask("stop")
    loud, quiet = (fleet.run("run", "--once", *flags) for flags in ((), ("--quiet",)))
    assert ("is stopped" in loud.stderr, quiet.stdout + quiet.stderr) == (True, "")
