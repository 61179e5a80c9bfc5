"""The repair after a restart takes nothing that is sound or still in use."""

import os

import pytest


@pytest.fixture
def remote(fleet):
    remote = fleet.with_repo()
    fleet.sync()
    return remote


def restart(remote):
    """Date the checkout's repository to before this machine started."""
    for path in (remote.checkout / ".git").rglob("*"):
        os.utime(path, (1, 1))


def test_staged_work_outlasts_a_restart_after_which_git_cannot_run(fleet, remote):
    (remote.checkout / "README").write_text("staged\n")
    remote.local("add", "README")
    (remote.checkout / "README").write_text("edited again\n")
    restart(remote)
    (fleet.home / ".gitconfig").write_text("[broken\n")
    fleet.sync(1)
    (fleet.home / ".gitconfig").unlink()
    assert remote.local("show", ":README") == "staged"


def test_index_that_was_cut_short_is_made_again(fleet, remote):
    os.truncate(remote.checkout / ".git" / "index", 20)
    restart(remote)
    assert fleet.sync()["org/api"]["state"] == "current"


def test_lock_that_was_taken_since_the_restart_stays(fleet, remote):
    stale, live = remote.checkout / ".git" / "HEAD.lock", remote.checkout / ".git" / "index.lock"
    stale.touch()
    restart(remote)
    live.touch()
    assert fleet.sync()["org/api"]["state"] == "dirty_checkout"
    assert (stale.exists(), live.exists()) == (False, True)
