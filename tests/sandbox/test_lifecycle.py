"""Stops, limits, crashes and saving work, inside the sandbox; and what happens when it cannot start."""

import os
import shutil
import signal

import pytest

from fleet.process.tree import Tree
from tests.support.sandbox import sandboxed
from tests.support.toolchains import independent_clone, use_git
from tests.support.waiting import until

# The trap takes a while, and a detached process ignores the signal altogether.
WORKS_UNTIL_SIGNALLED = """
setsid env -i sh -c 'trap "" TERM; sleep 600' &
echo early > early
(trap 'sleep 0.2; echo late > late; exit' TERM; mark working; while :; do sleep 0.05; done) 2>/dev/null &
wait
"""


def ended_run(fleet):
    until(lambda: list(fleet.state.glob("runs/*/result.json")))
    run = fleet.runs()[0]
    until(lambda: not Tree(run["id"], tag=fleet.state / "runs" / run["id"] / ".tag").members())
    return run


@pytest.mark.parametrize(("cause", "outcome"), [("stop", "stopped"), ("stall", "stalled"), ("killed worker", "lost")])
def test_an_ended_agent_gets_its_grace_leaves_no_process_and_has_its_work_saved(fleet, cause, outcome):
    settings = {"stall_timeout": "2s"} if cause == "stall" else {}
    remote = fleet.with_repo(**sandboxed(fleet), max_attempts=1, stop_grace="2s", **settings)
    fleet.add(remote, WORKS_UNTIL_SIGNALLED)
    fleet.daemon()
    fleet.marked("working")
    if cause == "stop":
        fleet.run("stop", "--immediate")
    elif cause == "killed worker":
        os.kill(fleet.status()["workers"][0]["pid"], signal.SIGKILL)

    run = ended_run(fleet)

    assert (run["outcome"], bool(run["rescue_ref"])) == (outcome, True), run["detail"]
    assert remote.local("ls-tree", "--name-only", run["rescue_ref"]).split() == ["README", "early", "late"]


def test_the_supervisor_saves_a_dead_workers_clone_inside_the_sandbox_too(fleet):
    remote = fleet.with_repo(**sandboxed(fleet), max_attempts=1)
    planted = f"touch $SIGNALS/filtered {fleet.home}/escaped; cat"
    script = f"echo '* filter=planted' > .git/info/attributes; git config filter.planted.clean '{planted}'"
    fleet.add(remote, f"{script}; echo done > work; mark working; gate never")
    fleet.daemon()
    fleet.marked("working")
    os.kill(fleet.status()["workers"][0]["pid"], signal.SIGKILL)
    assert remote.local("show", f"{ended_run(fleet)['rescue_ref']}:work") == "done"
    assert ((fleet.signals / "filtered").exists(), (fleet.home / "escaped").exists()) == (True, False)


def test_a_run_is_adopted_after_a_crash_and_finishes_through_a_graceful_stop(fleet):
    remote = fleet.with_repo(**sandboxed(fleet))
    fleet.add(remote, "mark working; gate go; echo done > work")
    first = fleet.daemon()
    fleet.marked("working")
    first.kill()
    first.wait()
    second = fleet.daemon()
    fleet.start("stop", "--graceful")
    until((fleet.state / "stop").exists)
    fleet.open_gate("go")
    assert second.wait(60) == 0
    assert (fleet.outcomes(), len(fleet.journal()), remote.branches()) == (["verified"], 1, ["fleet/task-1"])


@pytest.mark.parametrize(
    ("limit", "script", "named"),
    [
        (
            {"max_memory": "100MB"},
            "python -c 'import time; held = b\"x\" * 200_000_000; time.sleep(600)'",
            "max_memory",
        ),
        ({"run_timeout": "3s", "verify": None}, "sleep 600", "run_timeout"),
    ],
)
def test_limits_hold(fleet, limit, script, named):
    remote = fleet.with_repo(**sandboxed(fleet), max_attempts=1, **limit)
    fleet.add(remote, script)
    fleet.daemon()
    assert named in ended_run(fleet)["detail"]


def test_lfs_files_and_edits_to_what_setup_changed_are_saved(fleet):
    use_git(fleet, "system")
    lines = "".join(f"line {number}\n" for number in range(9))
    remote = fleet.remote(files={".gitattributes": "*.bin filter=lfs -text\n", "notes": lines})
    fleet.configure(remote.path.as_uri(), **sandboxed(fleet), setup="echo setup >> notes", verify="! grep -s oid *.bin")
    fleet.add(remote, "echo large > new.bin; sed -i s/line.0/agent/ notes")
    (run,) = fleet.drain()
    clone, _ = independent_clone(fleet, remote.path.as_uri(), run["branch"])
    assert (run["outcome"], (clone / "new.bin").read_text()) == ("verified", "large\n")
    assert (clone / "notes").read_text() == lines.replace("line 0", "agent")


@pytest.mark.parametrize(
    ("complaint", "remedy"),
    [(None, "Install bubblewrap"), ("bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", "bwrap-userns")],
)
def test_a_sandbox_that_cannot_start_holds_the_repo_and_pays_no_agent(fleet, complaint, remedy):
    remote = fleet.with_repo(**sandboxed(fleet), setup="touch $SIGNALS/setup")
    programs, usual = fleet.root / "programs", fleet.env["PATH"]
    programs.mkdir()
    for name in ("git", "sh", "autospec-fleet"):
        (programs / name).symlink_to(shutil.which(name, path=usual))
    if complaint:  # As the real one fails under Ubuntu's AppArmor.
        (programs / "bwrap").write_text(f"#!/bin/sh\necho '{complaint}' >&2; exit 1\n")
        (programs / "bwrap").chmod(0o755)
    fleet.env["PATH"] = str(programs)
    name = fleet.add(remote)

    assert [run["outcome"] for run in fleet.drain()] == ["setup_failed"]
    assert remedy in fleet.run("why", remote.name).stdout
    assert (list(fleet.signals.iterdir()), fleet.task(name)["attempts"]) == ([], 0)

    fleet.env["PATH"] = usual
    fleet.outwait_holds()
    assert fleet.drain()[-1]["outcome"] == "verified"


def test_a_wrapper_of_the_users_own_is_given_every_command_and_what_it_needs(fleet):
    record = (
        'echo "$1|$FLEET_SANDBOX_TRUSTED|$FLEET_SANDBOX_HOSTS|$FLEET_SANDBOX_WRITE" >> "$SIGNALS/wrapped"; exec "$@"'
    )
    settings = sandboxed(fleet, command=["sh", "-c", record, "wrapper"], allow_hosts=["docs.example"])
    remote = fleet.with_repo(**settings, setup=["true"], verify=["test", "-e", "README"])
    fleet.add(remote)
    (run,) = fleet.drain()
    calls = [line.split("|") for line in (fleet.signals / "wrapped").read_text().splitlines()[1:]]
    assert (run["outcome"], run["sandboxed"]) == ("verified", True)
    assert {program for program, *_ in calls} >= {"git", "true", "sh", "test"}
    assert {program for program, is_trusted, *_ in calls if is_trusted} == {"true", "test"}
    work = str(fleet.clone_of(run).parent)
    assert {(hosts, writable.split(":")[0]) for *_, hosts, writable in calls} == {("docs.example", work)}


def test_a_wrapper_that_runs_nothing_cannot_make_the_tests_pass(fleet):
    fleet.add(fleet.with_repo(sandbox={"command": ["true"]}))
    (run,) = fleet.drain()
    assert (run["outcome"], "Correct `sandbox.command`" in run["detail"]) == ("setup_failed", True)


def test_work_is_saved_though_a_tool_was_upgraded_during_the_run(fleet):
    (old := fleet.home / "tool" / "1").parent.mkdir()
    old.touch(0o755)
    (fleet.home / "bin").mkdir()
    (fleet.home / "bin" / "tool").symlink_to(old)
    fleet.env["PATH"] += f":{fleet.home}/bin"
    name = fleet.add(fleet.with_repo(**sandboxed(fleet)), "mark working; gate upgraded; echo done > work")
    fleet.daemon()
    fleet.marked("working")
    old.unlink()
    fleet.open_gate("upgraded")
    fleet.await_state(name, "published")
    assert fleet.outcomes() == ["verified"]
