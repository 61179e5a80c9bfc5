"""After a real power cut the fleet goes on by itself, and has all that it had counted on."""

import random
import shutil

import pytest

from fleet.process.locks import is_held
from fleet.sandbox.package_cache import PackageCache
from tests.chaos.damage import Disk
from tests.support.toolchains import configure_git
from tests.support.waiting import until


@pytest.fixture
def disk(fleet):
    fleet.configure_node(min_free_disk=0)
    with Disk(fleet.folder, 32) as disk:
        yield disk


def cut_power(disk, *pids):
    """The worst cut: the kernel has written the names of new files but none of their data, and git left every lock."""
    return disk.cut_power(lambda: pids, random.Random(1), written=0, locks=1)


def test_new_checkout_finished_work_and_a_stop_all_outlast_a_power_cut(fleet, disk):
    remote = fleet.with_repo()
    disk.sync()
    task = fleet.add(remote)
    fleet.run("run", "--once")
    until(lambda: not any(map(is_held, fleet.state.glob("runs/*/.lock"))))
    (fleet.folder / "unsynced").write_text("lost")
    assert fleet.folder / "unsynced" in cut_power(disk)

    fleet.drain()
    assert (remote.git("show", "fleet/task-1:work"), fleet.journal()) == ("done", [task])
    assert (remote.local("fsck", "--no-dangling"), remote.local("status", "--porcelain")) == ("", "")
    assert [lock.name for lock in (remote.checkout / ".git").rglob("*.lock")] == ["fleet.lock"]

    remote.push({"README": "newer\n"})
    assert fleet.sync()["org/api"]["state"] == "updated"
    fleet.run("stop")
    disk.cut_power(list, random.Random(0), written=0)  # With this seed, not even the names are written.
    assert fleet.sync()["org/api"]["state"] == "current"
    assert "stopped (graceful)" in fleet.run("status").stdout


def test_run_that_the_power_cut_short_is_kept_and_charged_but_not_built_on(fleet, disk):
    remote = fleet.with_repo()
    disk.sync()
    first = "echo early > early; sync -f .; echo late > README; mark agent; gate never"
    task = fleet.add(remote, f"if [ -e ~/agent.mark ]; then echo again > work; else {first}; fi")
    fleet.run("run", "--once")
    fleet.marked("agent")
    cut_power(disk, fleet.runs()[0]["pid"])

    lost, second = fleet.drain()
    assert (lost["outcome"], "the machine went down during the agent step" in lost["detail"]) == ("lost", True)
    assert remote.local("show", f"{lost['rescue_ref']}:early") == "early"
    assert (second["outcome"], fleet.journal()) == ("verified", [task, task])
    assert remote.git("diff", "--name-only", "main", "fleet/task-1") == "work"


@pytest.mark.usefixtures("each_git")
@pytest.mark.parametrize("is_edited", [False, True], ids=["untouched", "edited after the restart"])
def test_update_that_the_power_cut_short_is_undone_and_made_again(fleet, disk, is_edited):
    configure_git(fleet, {"init.defaultRefFormat": "reftable"})  # A checkout must not take that format.
    remote = fleet.remote(files={".gitattributes": "z filter=slow\n", "a": "old\n", "b": "old\n", "zz": "old\n"})
    fleet.configure(remote)
    disk.sync()
    fleet.sync()
    remote.push({"a": "new\n", "b": "new\n", "folder/c": "new\n", "z": "new\n", "zz": "new\n"})
    configure_git(fleet, {"filter.slow.smudge": "echo $$ > ~/w; mv ~/w ~/git.mark; exec sleep 600"})
    sync = fleet.start("sync")
    fleet.marked("git")
    assert cut_power(disk, sync.pid)[remote.checkout / "a"] in ("empty", "zero-filled")
    configure_git(fleet, {"filter.slow.smudge": "cat"})

    if is_edited:
        (remote.checkout / "b").write_text("mine\n")
        assert fleet.sync()["org/api"]["state"] == "dirty_checkout"
        assert (remote.local("status", "--porcelain"), (remote.checkout / "b").read_text()) == ("M b", "mine\n")
    else:
        assert fleet.sync()["org/api"]["state"] == "updated"
        assert (remote.local("status", "--porcelain"), (remote.checkout / "a").read_text()) == ("", "new\n")


@pytest.mark.usefixtures("each_git")
@pytest.mark.parametrize("switch", ["true", "git checkout -qb issue"], ids=["on the base", "on a branch"])
def test_checkout_in_which_a_suite_agent_was_committing_outlasts_a_power_cut(fleet, disk, switch):
    commit = "echo work > work; git add work; git -c user.name=a -c user.email=a@localhost commit -qm Work"
    script = f"{switch}; {commit}; echo $$ > ~/pid; mv ~/pid ~/agent.mark; exec sleep 600"
    remote = fleet.with_repo(worker=None, model_profiles={"script": {"command": script}})
    disk.sync()
    fleet.add(remote)
    fleet.run("run", "--once")
    fleet.marked("agent")
    assert remote.checkout / ".git" / "index" in cut_power(disk, fleet.runs()[0]["pid"])

    fleet.run("stop")
    assert fleet.outcomes() == ["lost"]
    assert "+work" in remote.local("log", "--all", "--patch")
    remote.push({"README": "newer\n"})
    assert fleet.sync()["org/api"]["state"] == "updated"
    assert (remote.local("fsck", "--no-dangling"), remote.local("status", "--porcelain")) == ("", "")


def test_config_that_git_lfs_had_just_rewritten_outlasts_a_power_cut(fleet, disk):
    remote = fleet.remote()
    fleet.git(remote.clone, "lfs", "install", "--local")
    remote.push({".gitattributes": "*.bin filter=lfs -text\n", "model.bin": "first\n"})
    objects = (remote.path / "lfs").rename(fleet.root / "objects")  # The fetch fails, so no sync follows it.
    fleet.configure(remote)
    disk.sync()
    fleet.add(remote)
    assert fleet.drain() == []
    assert remote.checkout / ".git" / "config" in cut_power(disk)

    shutil.copytree(objects, remote.path / "lfs", dirs_exist_ok=True)
    fleet.run("retry", remote.name)
    assert [run["outcome"] for run in fleet.drain()] == ["verified"]


def test_control_repo_is_still_followed_after_a_power_cut(fleet, disk):
    fleet.with_repo()
    control = fleet.remote("org/control", {"autospec-fleet.yml": fleet.file.read_text()})
    fleet.file.unlink()
    fleet.run("sync", "--config-repo", control.path)
    fleet.sync()
    (fleet.state / "control" / "repo.git" / "HEAD").write_text("")
    cut_power(disk)
    control.push({"autospec-fleet.yml": f"version: 1\nrepos: [{{url: {fleet.remote('org/web').path}}}]\n"})
    assert list(fleet.sync()) == ["org/web"]


def test_package_cache_never_hands_out_a_file_that_a_power_cut_emptied(fleet, disk):
    (fleet.home / ".cache").mkdir()
    (fleet.home / ".cache" / "package").write_text("whole")
    cache = PackageCache(fleet.folder / "cache")
    cache.update_from(fleet.home)
    cut_power(disk)
    cache.copy_to(fleet.root / "new")
    assert (fleet.root / "new" / ".cache" / "package").read_text() == "whole"
