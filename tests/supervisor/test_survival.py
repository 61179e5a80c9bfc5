"""Killing, freezing and misconfiguring the parts of a fleet while it works."""

import os
import signal
import subprocess

import pytest

from fleet.model.folders import StateFolder
from fleet.observe.heartbeat import check_supervisor
from fleet.process.locks import is_held
from fleet.store.store import Store
from fleet.workspace.gitcall import GitError, git
from tests.support.fleet import Fleet
from tests.support.waiting import is_alive, missing, until

THREE_KINDS_OF_WORK = """
echo committed > committed && git add committed && git commit -qm "The agent's own"
echo edited >> README
echo untracked > untracked
"""

# The worker looks at the disk each time it has reaped an orphan, so once it has reaped two, it has seen the disk full.
FILLS_THE_DISK_AND_FAILS = """
cp /dev/zero scratch
for _ in 1 2; do
    orphan=$(sleep 600 >/dev/null & echo $!)
    while kill $orphan 2>/dev/null; do sleep 0.02; done
done
rm scratch
exit 1
"""


def assert_all_three_are_rescued(remote, run):
    ref = run["rescue_ref"]
    assert ref == f"refs/fleet/rescue/{run['id']}"
    assert "The agent's own" in remote.local("log", "--format=%s", ref)
    assert remote.local("show", f"{ref}:README") == "hello\nedited"
    assert remote.local("show", f"{ref}:untracked") == "untracked"


def test_killed_supervisor_collects_one_run_and_adopts_the_other(fleet):
    first, second = fleet.remote("org/first"), fleet.remote("org/second")
    fleet.configure(first, second, max_attempts=1)
    fleet.add(first, "echo before; mark first; gate first; echo after; exit 7")
    slow = fleet.add(second, "mark second; gate second; echo done > work")
    daemon = fleet.daemon()
    fleet.marked("first"), fleet.marked("second")
    daemon.kill()
    daemon.wait()

    fleet.open_gate("first")
    until(lambda: len(fleet.status()["workers"]) == 1)
    status = fleet.status()
    assert status["supervisor"]["state"] == "absent"
    assert [run["outcome"] for run in status["failures"]] == ["agent_failed"]
    assert "which is not recorded yet" in status["repos"][0]["reason"]

    assert "adopted 1 live run" in fleet.daemon().log.read_text()
    ((before,), (after,)) = status["workers"], fleet.status()["workers"]
    assert (after["id"], after["pid"]) == (before["id"], before["pid"])
    fleet.open_gate("second")
    fleet.await_state(slow, "published")
    assert {run["repo"]: run["exit_code"] for run in fleet.runs()} == {"org/first": 7, "org/second": 0}
    assert "before\nafter\n" in fleet.run("logs", "org/first").stdout
    assert sorted(fleet.journal()) == ["org/first#1", "org/second#1"]


def test_killed_worker_admits_no_second_agent_and_loses_no_work(fleet):
    remote = fleet.with_repo(max_attempts=1)
    fleet.add(remote, f"{THREE_KINDS_OF_WORK} trap '' TERM; mark agent; gate never")
    fleet.add(
        remote,
        'kill -0 "$(cat ~/agent.mark)" && grep -qv ") Z" /proc/"$(cat ~/agent.mark)"/stat && exit 1; date > work',
    )
    fleet.run("run", "--once")
    agent = fleet.marked("agent")
    os.kill(fleet.runs()[0]["pid"], signal.SIGKILL)

    until(lambda: not fleet.status()["workers"])
    assert is_alive(agent)

    lost, following = fleet.drain(code=1)
    assert not is_alive(agent)
    assert (lost["outcome"], following["outcome"]) == ("lost", "verified")
    assert_all_three_are_rescued(remote, lost)


def test_killed_workers_agent_is_found_even_with_a_cleared_environment(fleet):
    remote = fleet.with_repo(max_attempts=1)
    task = fleet.add(remote, """exec env -i HOME="$HOME" sh -c 'echo $$ > ~/a; mv ~/a ~/agent.mark; exec sleep 600'""")
    fleet.daemon()
    agent = fleet.marked("agent")
    os.kill(fleet.runs()[0]["pid"], signal.SIGKILL)
    fleet.await_state(task, "parked")
    assert not is_alive(agent)


def test_worker_killed_during_verify_keeps_the_work_and_publishes_nothing(fleet):
    remote = fleet.with_repo(max_attempts=1, verify="touch artefact; echo $PPID > ~/w; mv ~/w ~/worker.mark; sleep 600")
    fleet.add(remote, THREE_KINDS_OF_WORK)
    fleet.run("run", "--once")
    os.kill(fleet.marked("worker"), signal.SIGKILL)
    (run,) = fleet.drain(code=1)
    assert (run["outcome"], run["exit_code"]) == ("lost", 0)
    assert_all_three_are_rescued(remote, run)
    assert "artefact" not in remote.local("ls-tree", run["rescue_ref"])
    assert remote.branches() == []


@pytest.mark.parametrize("worker_is_dead", [False, True])
def test_immediate_stop_rescues_everything_and_retry_keeps_it(fleet, worker_is_dead):
    remote = fleet.with_repo()
    task = fleet.add(
        remote, f"[ -e ~/agent.mark ] && date > work && exit; {THREE_KINDS_OF_WORK} mark agent; gate never"
    )
    fleet.run("run", "--once")
    agent = fleet.marked("agent")
    if worker_is_dead:
        os.kill(fleet.runs()[0]["pid"], signal.SIGKILL)

    assert "refs/fleet/rescue/" in fleet.run("stop", "--immediate").stdout
    assert not is_alive(agent)
    assert fleet.outcomes() == ["lost" if worker_is_dead else "stopped"]
    assert fleet.task(task)["attempts"] == worker_is_dead

    fleet.run("retry", task)
    interrupted, again = fleet.drain("--resume")
    assert again["outcome"] == "verified"
    assert_all_three_are_rescued(remote, interrupted)


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", folder], capture_output=True).returncode:
        missing("filling a real disk needs the right to mount a small tmpfs; run the tests as root on Linux")
    with Fleet(tmp_path, folder) as fleet:
        fleet.configure_node(min_free_disk=0)
        yield fleet
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(fleet):
    filler = fleet.folder / "filler"
    assert subprocess.run(["cp", "/dev/zero", filler], capture_output=True).returncode == 1
    return filler


def test_full_disk_is_named_and_earlier_state_still_loads(small_disk):
    fleet = small_disk
    remote = fleet.with_repo()
    fleet.add(remote)
    before = fleet.drain()
    filler = fill(fleet)

    for command in (("task", "add", "org/api", "More"), ("run", "--once")):
        assert f"the disk that holds {fleet.state}" in fleet.run(*command, code=1).stderr
    assert fleet.runs() == before
    assert "is full" in fleet.status()["problems"][0]
    fleet.run("stop")
    assert fleet.status()["stop"] == "graceful"

    filler.unlink()
    assert fleet.add(remote) == "org/api#2"
    assert [run["outcome"] for run in fleet.drain("--resume")] == ["verified", "verified"]


def test_store_that_was_opened_on_a_full_disk_does_not_lock_commands_out(small_disk):
    fleet = small_disk
    remote = fleet.with_repo()
    fleet.add(remote)
    filler = fill(fleet)
    with Store.open(StateFolder(fleet.state).database) as store:  # As a supervisor that starts now keeps it open.
        assert fleet.task("org/api#1")["state"] == "ready"
        filler.unlink()
        assert fleet.add(remote) == "org/api#2"
        assert store.tasks.find(remote.name, "2")


def test_setup_that_fails_on_a_full_disk_is_not_blamed_on_the_repo(small_disk):
    fleet = small_disk
    fleet.add(fleet.with_repo(setup="cp /dev/zero ../../../filler"))
    fleet.run("run", "--once")
    until(lambda: list(fleet.state.glob("runs/*/result.json")))
    (fleet.folder / "filler").unlink()
    (run,) = fleet.drain()
    assert (run["outcome"], "the disk that holds" in run["detail"]) == ("unavailable", True)


def test_task_that_fills_the_disk_every_time_is_held(small_disk):
    fleet = small_disk
    task = fleet.add(fleet.with_repo(max_attempts=1), FILLS_THE_DISK_AND_FAILS)
    for _ in range(3):
        fleet.run("run", "--once")
        until(lambda: not fleet.status()["workers"])
        fleet.drain()
        fleet.outwait_holds()
    assert (fleet.outcomes(), fleet.task(task)["state"]) == (["unavailable"] * 2, "held")


def test_disk_that_fills_mid_run_costs_neither_the_work_nor_an_attempt(small_disk):
    fleet = small_disk
    remote = fleet.with_repo()
    task = fleet.add(remote, "head -c 300000 /dev/urandom > work; mark agent; gate full; seq 100000")
    daemon = fleet.daemon()
    fleet.marked("agent")
    filler = fill(fleet)
    fleet.open_gate("full")
    until(lambda: fleet.outcomes() == ["unavailable"])

    filler.unlink()
    fleet.await_state(task, "ready")
    (run,) = fleet.runs()
    assert "the disk that holds" in run["detail"]
    assert (fleet.clone_of(run) / "work").stat().st_size == 300000
    assert fleet.task(task)["attempts"] == 0
    assert daemon.poll() is None


def test_database_opens_on_a_disk_that_was_full_a_moment_ago(small_disk, monkeypatch):
    fleet = small_disk
    fleet.add(fleet.with_repo())
    subprocess.run(["cp", "/dev/zero", fleet.folder / "scratch"], capture_output=True)
    monkeypatch.setattr("fleet.store.database.disk_is_full", lambda path: False)
    with Store.open(fleet.state / "fleet.db") as store:
        assert len(store.tasks.open()) == 1


@pytest.mark.parametrize("step", ["agent", "verify"])
def test_disk_that_has_room_again_when_a_step_fails_of_it_is_still_to_blame(small_disk, step):
    fleet = small_disk
    remote = fleet.with_repo(verify=FILLS_THE_DISK_AND_FAILS)
    task = fleet.add(remote, FILLS_THE_DISK_AND_FAILS if step == "agent" else "echo done > work")
    fleet.run("run", "--once")
    until(lambda: not fleet.status()["workers"])
    (run,) = fleet.drain()
    assert run["outcome"] == "unavailable"
    assert "the disk that holds" in run["detail"]
    assert fleet.task(task)["attempts"] == 0


@pytest.mark.parametrize(("has_reserve", "outcome"), [(True, "verified"), (False, "unavailable")])
def test_disk_with_no_room_to_be_freed_for_the_result_costs_no_attempt(small_disk, has_reserve, outcome):
    fleet = small_disk
    waits = "echo $$ > ~/v; mv ~/v ~/verify.mark; until [ -e ~/go.gate ]; do sleep 0.05; done"
    remote = fleet.with_repo(verify=f"test -e work || {{ {waits}; }}")  # The base's check is the last.
    task = fleet.add(remote)
    fleet.run("run", "--once")
    fleet.marked("verify")
    (reserve,) = fleet.state.glob("runs/*/.reserve")
    os.link(reserve, fleet.folder / "hog")  # Deleting it now frees nothing, as when another writer is waiting.
    if not has_reserve:
        reserve.unlink()
    filler = fill(fleet)
    fleet.open_gate("go")
    until(lambda: not is_held(reserve.with_name(".lock")))

    filler.unlink()
    assert [run["outcome"] for run in fleet.drain()] == [outcome]
    assert fleet.task(task)["attempts"] == 0
    assert reserve.with_name("worker.log").read_text() == ""


def test_ref_that_git_cannot_write_is_put_down_to_the_full_disk(small_disk):
    remote = small_disk.with_repo()
    small_disk.sync()
    fill(small_disk)
    with pytest.raises(GitError, match="the disk that holds"):
        git(remote.checkout, "update-ref", "refs/fleet/rescue/run", "HEAD")


def test_endless_output_is_capped(fleet):
    remote = fleet.with_repo(max_log_size="100KB", max_attempts=1)
    fleet.add(remote, "echo first; yes | head -c 30000000; echo last; mark flooded; exec yes")
    fleet.run("run", "--once")
    fleet.marked("flooded")
    fleet.run("stop", "--immediate")
    (log,) = fleet.state.glob("runs/*/agent.log")
    assert log.stat().st_size <= 100_000
    assert log.read_text().startswith("first\n")
    assert "bytes dropped here: max_log_size" in log.read_text()


def test_frozen_supervisor_is_unhealthy_and_never_merely_idle(fleet):
    fleet.with_repo()
    daemon = fleet.daemon()
    assert "already running" in fleet.run("run", "--once").stdout
    daemon.send_signal(signal.SIGSTOP)

    until(lambda: fleet.status()["supervisor"]["state"] == "unhealthy")
    status = fleet.status()
    assert status["supervisor"]["pid"] == daemon.pid
    assert "unhealthy" in status["repos"][0]["reason"]
    assert "unhealthy" in fleet.run("status").stdout
    assert str(daemon.pid) in fleet.run("run", "--once", code=1).stderr

    daemon.send_signal(signal.SIGCONT)
    until(lambda: fleet.status()["supervisor"]["state"] == "running")


def test_supervisor_that_hangs_without_being_suspended_is_unhealthy_too(fleet):
    fleet.with_repo(poll_interval="1s")
    fleet.daemon()
    os.mkfifo(fleet.state / "stop")  # Opening it blocks the loop, as a dead network mount would.
    until(lambda: "has been silent" in (check_supervisor(StateFolder(fleet.state)).complaint or ""))


@pytest.mark.parametrize(("text", "place"), [("version: 1\nrepos: [\n", "yml:2"), ("", "yml:1: is empty")])
def test_broken_config_leaves_the_last_good_one_in_force(fleet, text, place):
    remote = fleet.with_repo()
    good = fleet.file.read_text()
    fleet.add(remote, "mark agent; gate go; echo done > work")
    daemon = fleet.daemon()
    fleet.marked("agent")

    fleet.save(text)
    until(lambda: place in daemon.log.read_text())
    status = fleet.status()
    assert place in status["problems"][0]
    assert len(status["workers"]) == 1
    assert place in fleet.run("status").stdout

    second = fleet.add(remote)
    fleet.open_gate("go")
    fleet.await_state(second, "published")
    fleet.save(good)
    assert fleet.status()["problems"] == []


def test_cron_also_keeps_the_last_good_config(fleet):
    remote = fleet.with_repo()
    task = fleet.add(remote)
    fleet.run("run", "--once")
    fleet.save("repos: nonsense\n")
    until(lambda: not fleet.status()["workers"])
    assert "autospec-fleet.yml:1" in fleet.run("run", "--once").stderr
    assert fleet.task(task)["state"] == "published"
    fleet.run("run", "--drain", code=2)
