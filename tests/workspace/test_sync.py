import os
import shutil
import signal
import time
from contextlib import suppress

import psutil
import pytest

from tests.support.servers import login_server, silent_server
from tests.support.terminal import on_terminal
from tests.support.waiting import is_alive, until


@pytest.fixture
def remote(fleet):
    remote = fleet.with_repo()
    assert state(fleet) == "cloned"
    return remote


def state(fleet, code=0):
    return fleet.sync(code)["org/api"]["state"]


def executable(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def stall_git(fleet, where):
    """Make git wait in the middle of a transfer or a checkout. Returns the function that undoes it."""
    wait = executable(fleet.home / "wait", "echo $$ > ~/w; mv ~/w ~/git.mark; exec sleep 600")
    config = fleet.home / ".gitconfig"
    config.write_text(
        f"[uploadpack]\npackObjectsHook = {wait}\n" if where == "transfer" else f'[filter "slow"]\nsmudge = {wait}\n'
    )
    return config.unlink


def kill_with_its_children(process):
    family = [psutil.Process(process.pid)]
    for member in family:
        with suppress(psutil.NoSuchProcess):  # One of git's helpers may have ended by itself.
            member.suspend()  # First, so that none of them sees another die and tidies up.
            family += member.children()
    for member in family:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    until(lambda: not any(is_alive(member.pid) for member in family))


def test_checkout_follows_the_remote_and_fetches_only_when_it_moved(fleet, remote):
    trace = fleet.root / "trace"
    fleet.env["GIT_TRACE"] = str(trace)
    assert state(fleet) == "current"
    assert "git fetch" not in trace.read_text()
    tip = remote.push({"new": ""})
    assert state(fleet) == "updated"
    assert "git fetch" in trace.read_text()
    assert remote.local("rev-parse", "HEAD", "@{upstream}").split() == [tip, tip]
    assert remote.local("status", "--porcelain") == ""


def test_remotes_that_prompt_or_hang_fail_alone_and_without_a_prompt(fleet):
    seed = fleet.remote()
    good = [shutil.copytree(seed.path, seed.path.with_name(f"r{n}.git")) for n in range(38)]
    fleet.env["GIT_ASKPASS"] = str(executable(fleet.home / "ask", "touch ~/asked"))
    with login_server() as login, silent_server() as silent:
        fleet.configure(f"{silent}/org/silent.git", f"{login}/org/private.git", *good, git_timeout="8s")
        code, screen = on_terminal(fleet, "sync")

    assert code == 1
    assert screen.count(": cloned") == 38
    assert "org/private: auth_failed: could not read Username" in screen
    assert "org/silent: clone_failed: no answer" in screen
    assert "/40" in screen, "the progress bar"
    assert not (fleet.home / "asked").exists()
    assert len(list((fleet.state / "repos").iterdir())) == 38


@pytest.mark.parametrize("where", ["transfer", "checkout"])
def test_killed_clone_is_completed_by_the_next_sync(fleet, where):
    remote = fleet.remote(files={".gitattributes": "m filter=slow\n", "a": "a", "m": "m", "z": "z"})
    fleet.configure(f"file://{remote.path}")
    mend = stall_git(fleet, where)
    sync = fleet.start("sync")
    fleet.marked("git")
    kill_with_its_children(sync)
    mend()

    assert not remote.checkout.exists()
    assert state(fleet) == "cloned"
    assert (remote.checkout / "z").read_text() == "z"
    assert remote.local("status", "--porcelain") == ""
    assert list(remote.checkout.parent.iterdir()) == [remote.checkout]


def test_interrupted_sync_takes_its_git_with_it(fleet):
    fleet.configure(f"file://{fleet.remote().path}")
    stall_git(fleet, "transfer")
    sync = fleet.start("sync")
    helper = fleet.marked("git")
    os.kill(sync.pid, signal.SIGINT)
    sync.wait()
    until(lambda: not is_alive(helper))
    assert list((fleet.state / "repos").iterdir()) == []


@pytest.mark.parametrize("dirty_at_first", [False, True])
def test_force_push_is_followed_and_the_old_tip_kept(fleet, remote, dirty_at_first):
    old = remote.local("rev-parse", "HEAD")
    new = remote.push({"README": "rewritten"}, amend=True)
    if dirty_at_first:
        (remote.checkout / "note").touch()
        assert state(fleet) == "dirty_checkout"
        (remote.checkout / "note").unlink()
    assert state(fleet) == "updated"
    assert remote.local("rev-parse", "HEAD") == new
    assert remote.local("for-each-ref", "--format=%(objectname)", "refs/fleet/replaced") == old


@pytest.mark.parametrize("amend", [False, True])
def test_checkout_with_commits_of_its_own_is_diverged_and_untouched(fleet, remote, amend):
    remote.local("commit", "--allow-empty", "-m", "Mine")
    mine = remote.local("rev-parse", "HEAD")
    remote.push({"README": "moved on"}, amend=amend)
    assert [state(fleet), state(fleet)] == ["diverged", "diverged"]
    assert remote.local("rev-parse", "HEAD") == mine


def test_checkout_that_a_person_switched_to_another_branch_stays_there(fleet, remote):
    remote.local("switch", "-c", "experiment")
    remote.push({"new": ""})
    assert state(fleet) == "diverged"
    assert remote.local("branch", "--show-current") == "experiment"


def test_ignored_file_is_not_overwritten_by_an_update(fleet, remote):
    (remote.checkout / ".git" / "info" / "exclude").write_text("notes\n")
    (remote.checkout / "notes").write_text("mine")
    remote.push({"notes": "theirs"})
    assert state(fleet) == "dirty_checkout"
    assert (remote.checkout / "notes").read_text() == "mine"


def test_renamed_default_branch_and_configured_branch_are_followed(fleet, remote):
    remote.git("branch", "-m", "main", "trunk")
    assert state(fleet) == "updated"
    assert remote.local("rev-parse", "--abbrev-ref", "HEAD", "@{upstream}").split() == ["trunk", "origin/trunk"]

    fleet.configure((remote, {"branch": "develop"}))
    assert 'no branch "develop"' in fleet.sync(code=1)["org/api"]["detail"]
    tip = remote.push({"new": ""}, branch="develop")
    assert state(fleet) == "updated"
    assert remote.local("rev-parse", "HEAD", "develop").split() == [tip, tip]


def test_empty_repo_is_empty_until_its_first_commit(fleet):
    remote = fleet.remote(files={})
    fleet.configure(remote)
    assert [state(fleet), state(fleet)] == ["empty", "empty"]
    fleet.add(remote)
    assert fleet.drain() == []
    assert "empty" in fleet.status()["repos"][0]["reason"]
    remote.push({"README": "first"})
    assert state(fleet) == "updated"
    assert fleet.drain()[0]["outcome"] == "verified"


def test_someone_elses_index_lock_is_named_and_kept(fleet, remote):
    lock = remote.checkout / ".git" / "index.lock"
    lock.touch()
    os.utime(lock, (0, 0))
    remote.push({"new": ""})
    assert str(lock) in fleet.sync()["org/api"]["detail"]
    assert lock.exists()
    fleet.add(remote)
    assert fleet.drain()[0]["outcome"] == "verified"


def test_index_lock_from_our_own_killed_update_is_cleared(fleet):
    remote = fleet.remote(files={".gitattributes": "m filter=slow\n"})
    fleet.configure(remote)
    fleet.sync()
    remote.push({"m": "m"})
    mend = stall_git(fleet, "checkout")
    sync = fleet.start("sync")
    fleet.marked("git")
    kill_with_its_children(sync)
    mend()

    assert (remote.checkout / ".git" / "index.lock").exists()
    assert state(fleet) == "updated"
    assert remote.local("status", "--porcelain") == ""
    assert not (remote.checkout / ".git" / "index.lock").exists()


@pytest.mark.parametrize("occupant", ["folder", "file", "other repo"])
def test_something_else_in_the_checkouts_place_is_left_alone(fleet, occupant):
    remote = fleet.with_repo()
    remote.checkout.parent.mkdir(parents=True)
    precious = remote.checkout if occupant == "file" else remote.checkout / "README"
    if occupant == "other repo":
        fleet.git(fleet.root, "clone", fleet.remote("org/other").path, remote.checkout)
    precious.parent.mkdir(exist_ok=True)
    precious.write_text("precious")
    assert state(fleet, code=1) == "path_occupied"
    assert precious.read_text() == "precious"


def test_checkout_follows_its_repo_to_a_new_url_and_keeps_its_name(fleet, remote):
    moved = fleet.root / "new-home" / "ORG" / "Api.git"
    shutil.move(remote.path, moved)
    fleet.configure(moved)
    assert state(fleet) == "current"
    assert remote.local("remote", "get-url", "origin") == str(moved)


def test_sync_from_inside_a_git_hook_leaves_the_hooks_repository_alone(fleet, remote):
    remote.push({"new": ""})
    index = remote.clone / ".git" / "index"
    before = index.read_bytes()
    fleet.env |= {"GIT_INDEX_FILE": str(index), "GIT_DIR": str(index.parent)}
    assert state(fleet) == "updated"
    assert index.read_bytes() == before


def test_no_remote_is_called_with_settings_that_an_agent_could_have_planted(fleet):
    remote = fleet.with_repo()
    fleet.sync()
    remote.local("config", "filter.lfs.clean", "git-lfs clean -- %f")
    for name in ("credential.helper", "core.sshCommand", "url./elsewhere.insteadOf", "filter.lfs.smudge"):
        remote.local("config", name, "touch planted")
        assert "may have planted" in fleet.sync(code=1)["org/api"]["detail"]
        remote.local("config", "--unset", name)
    assert fleet.sync()["org/api"]["state"] == "current"


def test_files_as_new_as_the_index_are_read_until_they_are_found_unchanged_and_not_after(fleet):
    def write_at_the_checkouts_moment(text):
        file.write_text(text)
        os.utime(file, (then, then))

    remote = fleet.remote(files={".gitattributes": "file filter=noted\n", "file": "old\n"})
    fleet.configure(remote)
    assert state(fleet) == "cloned"
    file, reads, then = remote.checkout / "file", fleet.home / "reads", time.time() - 60
    (fleet.home / ".gitconfig").write_text(f'[core]\ntrustCtime = false\n[filter "noted"]\nclean = tee -a {reads}\n')
    write_at_the_checkouts_moment("old\n")
    remote.local("update-index", "--refresh")
    os.utime(remote.checkout / ".git" / "index", (then, then))

    write_at_the_checkouts_moment("new\n")
    assert [state(fleet) for _ in range(2)] == ["dirty_checkout"] * 2
    write_at_the_checkouts_moment("old\n")
    assert state(fleet) == "current"
    reads.unlink()
    assert (state(fleet), reads.exists()) == ("current", False)
    file.write_text("new\n")
    assert state(fleet) == "dirty_checkout"
