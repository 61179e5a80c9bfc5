"""What each step can reach, with decoys of the test's own. Without the sandbox, the same probes reach all of them."""

import json
import os
import shutil
import socket
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.sandbox import drain_as_an_ordinary_user, sandboxed
from tests.support.toolchains import use_git
from tests.support.waiting import until

PROBE = 'python -IS "$SIGNALS/probe.py"'
# The filter is run by the fleet's own git commands, as they save the work.
AGENT = f"""
{PROBE} agent
echo new > source.py; echo new > tests/test_old.py; echo new > tests/test_new.py
echo 'source.py filter=planted' > .git/info/attributes
git config filter.planted.clean 'mkdir .git/probed 2>/dev/null && {PROBE} git; cat'
"""
CHECK = "$(cat source.py)-source,$(cat tests/test_old.py)-tests"


@pytest.fixture
def decoys(fleet):
    """Two repos, and something to read, write or connect to in each place that a run must not reach."""
    remote = fleet.remote(files={"source.py": "old\n", "tests/test_old.py": "old\n"})
    other = fleet.remote("org/other")
    toolchain = fleet.root / "tool"
    for folder in (fleet.home / ".ssh", toolchain / "bin", toolchain / "lib", fleet.folder / "fleet-work" / "other"):
        folder.mkdir(parents=True)
    fleet.env |= {"PATH": f"{fleet.env['PATH']}:{toolchain}/bin", "DECOY_VARIABLE": "1"}
    files = {"a key": fleet.home / ".ssh" / "id_decoy", "another run": fleet.folder / "fleet-work" / "other" / "file"}
    for path in files.values():
        path.write_text("decoy\n")
    with ExitStack() as stack:
        shared = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        shared.chmod(0o777)
        name = f"decoy-{os.urandom(8).hex()}"
        sockets = {"a socket": f"{shared}/s", "a toolchain's socket": f"{shared}/bin/s", "an abstract one": f"\0{name}"}
        (shared / "bin").mkdir()
        fleet.env["PATH"] += f":{shared}/bin"
        for address in sockets.values():
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(address)
            listener.listen()
            if address.startswith("/"):
                Path(address).chmod(0o777)
        (shared / "file").write_text("decoy\n")
        fleet.spawn([sys.executable, "-c", "import signal; signal.pause()", name])
        files |= {
            "the machine's /tmp": shared / "file",
            "the fleet file": fleet.file,
            "the database": fleet.state / "fleet.db",
            "its checkout's config": remote.checkout / ".git" / "config",
            "another repo": other.checkout / "README",
        }
        folders = {
            "the home": fleet.home,
            "a toolchain": toolchain / "lib",
            "objects": remote.checkout / ".git/objects",
        }
        settings = sandboxed(fleet)
        shutil.copy(Path(__file__).with_name("probe.py"), fleet.signals)
        targets = {
            "read": files,
            "write": folders,
            "sockets": sockets,
            "runs": fleet.state / "runs",
            "port": stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1],
            "process": name,
        }
        (fleet.signals / "targets.json").write_text(json.dumps(targets, default=str))
        yield remote, other, settings


@pytest.mark.parametrize("is_sandboxed", [True, False], ids=["inside", "outside"])
@pytest.mark.parametrize("user", ["root", "ordinary"])
def test_no_step_reaches_a_decoy_from_inside_and_every_step_does_from_outside(fleet, decoys, user, is_sandboxed):
    if user == "root" and os.geteuid() != 0:
        pytest.skip("the tests are not run as root")
    remote, other, settings = decoys
    settings |= {"setup": f'{PROBE} "setup:{CHECK}"', "verify": f'{PROBE} "verify:{CHECK}"'}
    fleet.configure(remote, other, **settings | ({} if is_sandboxed else {"sandbox": False}))
    fleet.sync()
    fleet.add(remote, AGENT)

    (run,) = fleet.drain() if user == "root" else drain_as_an_ordinary_user(fleet)

    assert (run["sandboxed"], remote.git("show", f"{run['branch']}:source.py")) == (is_sandboxed, "new")
    records = [json.loads(line) for line in (fleet.signals / "probes.jsonl").read_text().splitlines()]
    checks = [f"{source}-source,{tests}-tests" for source in ("old", "new") for tests in ("old", "new")]
    steps = {"agent", "git", *(f"{command}:{check}" for command in ("setup", "verify") for check in checks)}
    assert {record["step"] for record in records} == steps
    for record in records:
        assert record["reached"] == ([] if is_sandboxed else record["tried"]), record["step"]
        assert (record["user"] == 0) == (user == "root")


def test_home_and_tmp_start_empty_last_for_one_clone_and_keep_the_agents_files_from_the_checks(fleet):
    setup = 'test -z "$(ls -A ~)" && test ! -e /tmp/made && touch ~/made /tmp/made'
    verify = "test -e ~/made && test -e /tmp/made && test ! -e ~/planted && test ! -e /tmp/planted"
    remote = fleet.with_repo(**sandboxed(fleet), setup=setup, verify=verify)
    fleet.add(remote, "test -e ~/made && touch ~/planted /tmp/planted && echo done > work")
    assert [run["outcome"] for run in fleet.drain()] == ["verified"]
    assert not list(fleet.state.glob("runs/*/clone"))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can read them outside")
def test_root_cannot_read_the_systems_private_files(fleet):
    remote = fleet.with_repo(**sandboxed(fleet))
    fleet.add(remote, "find /etc ! -type d ! -type l ! -perm -004 -size +0 > private; getent passwd $(id -u) > user")
    (run,) = fleet.drain()
    assert Path("/etc/shadow").stat().st_size
    assert remote.git("show", f"{run['branch']}:private") == ""
    assert ":/sandbox/home:" in remote.git("show", f"{run['branch']}:user")


def test_the_profiles_variables_reach_only_the_agent(fleet):
    fleet.env |= {"FOR_THE_MODEL": "model", "FOR_THE_TESTS": "tests"}
    profile = {
        "harness": "command",
        "command": "echo $FOR_THE_MODEL $FOR_THE_TESTS > work",
        "pass_env": ["FOR_THE_MODEL"],
    }
    check = 'test "$FOR_THE_MODEL,$FOR_THE_TESTS" = ,tests'
    settings = {"model_profiles": {"agent": profile}, "pass_env": ["FOR_THE_TESTS"], "setup": check, "verify": check}
    remote = fleet.with_repo(**sandboxed(fleet), **settings)
    fleet.add(remote)
    (run,) = fleet.drain()
    assert (run["outcome"], remote.git("show", f"{run['branch']}:work")) == ("verified", "model tests")


def test_listing_a_folder_above_the_fleet_does_not_show_its_state(fleet):
    (fleet.home / "data").write_text("listed\n")
    (fleet.root / "beside").write_text("beside\n")
    remote = fleet.with_repo(**sandboxed(fleet, read=[str(fleet.root), "~/data"]))
    (fleet.home / "other").write_text("not listed\n")
    fleet.add(
        remote, f"cat ~/data {fleet.root}/beside {fleet.home}/other {fleet.file} {fleet.state}/.gitignore >work; :"
    )
    (run,) = fleet.drain()
    assert remote.git("show", f"{run['branch']}:work") == "listed\nbeside"


def test_a_failure_names_the_file_that_was_out_of_reach_and_the_setting(fleet):
    (fleet.home / "fixtures").mkdir()
    (fleet.home / "fixtures" / "big.csv").write_text("1\n")
    remote = fleet.with_repo(**sandboxed(fleet), setup="cat ~/fixtures/big.csv && touch ~/fixtures/used")
    fleet.add(remote)
    assert f"hides {fleet.home}/fixtures/big.csv. To show it, add it to `sandbox.read`." in fleet.drain()[0]["detail"]

    for key, expected in (("read", "add its folder to `sandbox.write`"), ("write", "")):
        settings = sandboxed(fleet, **{key: ["~/fixtures"]})
        fleet.configure(remote, **settings, setup="cat ~/fixtures/big.csv && touch ~/fixtures/used")
        assert expected in fleet.drain()[-1]["detail"]
    assert fleet.outcomes() == ["setup_failed", "setup_failed", "verified"]
    assert (fleet.home / "fixtures" / "used").exists()


def test_links_that_an_agent_leaves_do_not_lead_the_fleet_to_other_files(fleet):
    use_git(fleet, "system")
    remote = fleet.with_repo(**sandboxed(fleet))
    name = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"  # The SHA-256 of no bytes.
    decoy = fleet.home / "lfs" / "objects" / "e3" / "b0" / name
    decoy.parent.mkdir(parents=True)
    decoy.touch()
    fleet.add(remote, f"ln -s {fleet.home}/lfs .git/lfs; ln -s {decoy} $FLEET_REPORT; echo done > work")
    assert [run["outcome"] for run in fleet.drain()] == ["verified"]
    assert not list(remote.checkout.glob(f".git/lfs/**/{name}"))


def test_an_agent_cannot_pass_its_own_commit_off_as_the_base(fleet):
    remote = fleet.with_repo(**sandboxed(fleet), max_attempts=1)
    fleet.add(
        remote,
        """mark started; gate pushed
        echo hidden > hidden; git add hidden; git commit -qm Hidden
        echo "$(cat $SIGNALS/tip) $(git rev-parse HEAD)" > .git/info/grafts; touch .git/FETCH_HEAD
        echo shown > shown""",
    )
    fleet.daemon()
    fleet.marked("started")
    (fleet.signals / "tip").write_text(remote.push({"later": "later\n"}))
    fleet.open_gate("pushed")
    run = until(lambda: (run := fleet.runs()[0])["outcome"] and run)
    assert "reports a base commit that is not on the remote's base branch" in run["detail"]
    assert remote.branches() == []


def test_what_git_in_the_clone_hands_over_is_only_ever_read_as_a_bundle(fleet):
    other = fleet.remote("org/other")
    remote = fleet.with_repo(**sandboxed(fleet), max_attempts=1)
    programs = fleet.root / "programs"
    programs.mkdir()
    # It stands in for a process of the agent's that writes over the output of git in the clone.
    (programs / "git").write_text(
        f'#!/bin/sh\ncase "$*" in *"bundle create"*) echo "gitdir: {other.path}"; exit;; esac\n'
        f'exec {shutil.which("git", path=fleet.env["PATH"])} "$@"\n'
    )
    (programs / "git").chmod(0o755)
    fleet.env["PATH"] = f"{programs}:{fleet.env['PATH']}"
    fleet.add(remote)
    (run,) = fleet.drain(code=1)
    assert "git in the clone did not write a bundle. Git runs the commands" in run["detail"]
