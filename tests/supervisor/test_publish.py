import shutil

import pytest

from tests.support.hooks import task_hook
from tests.support.waiting import until


def test_refused_push_is_retried_without_running_the_agent_again(fleet):
    remote = fleet.with_repo()
    refusal = task_hook(remote, "pre-receive", "echo not today; exit 1")
    task = fleet.add(remote)
    fleet.drain()
    assert fleet.task(task)["state"] == "publishing"
    assert "not today" in fleet.task(task)["reason"]

    refusal.unlink()
    fleet.run("run", "--once")
    assert (remote.branches(), fleet.journal(), fleet.status()["holds"]) == (["fleet/task-1"], [task], [])


def test_push_whose_reply_was_lost_counts_even_after_a_review_on_top(fleet):
    remote = fleet.with_repo()
    delay = task_hook(remote, "post-receive", "touch ~/pushed; while [ ! -e ~/go.gate ]; do sleep 0.05; done")
    task = fleet.add(remote)
    daemon = fleet.daemon()
    until((fleet.home / "pushed").exists)
    daemon.kill()
    fleet.open_gate("go")
    delay.unlink()
    fleet.git(remote.clone, "pull", "-q", "origin", "fleet/task-1")
    review = remote.push({"review": ""}, branch="fleet/task-1")

    assert len(fleet.drain()) == 1
    assert fleet.task(task)["state"] == "published"
    assert remote.git("rev-parse", "fleet/task-1") == review


def test_branch_with_a_persons_commit_is_never_overwritten(fleet):
    remote = fleet.with_repo()
    theirs = remote.push({"theirs": ""}, branch="fleet/task-1")
    task = fleet.add(remote)
    (run,) = fleet.drain()
    assert (fleet.task(task)["state"], run["branch"]) == ("held", None)
    assert remote.git("rev-parse", "fleet/task-1") == theirs
    assert remote.local("show", f"{run['rescue_ref']}:work") == "done"

    remote.git("branch", "-D", "fleet/task-1")
    fleet.run("retry", task)
    assert len(fleet.drain()) == 1
    assert "work" in remote.files("fleet/task-1")


def test_retry_replaces_our_own_branch_and_keeps_the_old_commit(fleet):
    remote = fleet.with_repo()
    task = fleet.add(remote, "echo $FLEET_RUN_ID > work")
    fleet.drain()
    fleet.run("retry", task)
    first, second = fleet.drain()
    assert remote.git("show", "fleet/task-1:work") == second["id"]
    assert remote.local("show", f"refs/fleet/published/{first['id']}:work") == first["id"]


@pytest.mark.parametrize(
    ("ending", "says"),
    [(("update-ref", "refs/heads/main", "fleet/task-1"), "merged"), (("branch", "-D", "fleet/task-1"), "deleted")],
)
def test_published_task_is_done_once_its_branch_is_merged_or_deleted(fleet, ending, says):
    remote = fleet.with_repo(poll_interval="200ms")
    task = fleet.add(remote)
    fleet.daemon()
    fleet.await_state(task, "published")
    row = fleet.status()["repos"][0]
    assert (row["open_prs"], row["blocked"]) == (1, 0)
    remote.git(*ending)
    fleet.await_state(task, "done")
    assert says in fleet.task(task)["reason"]


def test_unreachable_remote_is_no_proof_that_a_branch_was_deleted(fleet):
    remote = fleet.with_repo()
    task = fleet.add(remote)
    fleet.drain()
    remote.path.rename(fleet.root / "away")
    fleet.run("run", "--once")
    assert fleet.task(task)["state"] == "published"
    assert "fetch_failed" in fleet.status()["repos"][0]["reason"]


def test_repo_removed_from_the_config_mid_run_still_gets_its_work(fleet):
    remote = fleet.with_repo()
    fleet.add(remote, "gate go; date > work")
    fleet.run("run", "--once")
    fleet.configure(fleet.remote("org/other"))
    fleet.open_gate("go")
    fleet.drain()
    assert remote.branches() == ["fleet/task-1"]


def test_work_that_was_deleted_with_its_checkout_parks_the_task_and_says_so(fleet):
    remote = fleet.with_repo()
    task = fleet.add(remote)
    fleet.run("run", "--once")
    fleet.run("stop")
    shutil.rmtree(remote.checkout)
    fleet.run("run", "--once", "--resume")
    assert "no longer in" in fleet.task(task)["reason"]
    fleet.run("retry", task)
    assert fleet.drain()[-1]["branch"] == "fleet/task-1"
