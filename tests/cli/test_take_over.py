"""Seeing how a pull request stands, and taking a task over: `checkout`, `publish` and `retry`."""

import shutil
from dataclasses import replace

import pytest

from fleet.model.folders import StateFolder
from fleet.model.follow_up import CiState, PullStatus
from fleet.model.hand_in import HandedIn
from fleet.model.tasks import Task
from fleet.policy.hand_in import left_to_its_node
from fleet.store.store import Store
from tests.support.builders import a_config, a_repo

BRANCH = "fleet/task-1"


def parked_task(fleet, **settings):
    """A repo whose `verify` fails while there is a file called `bug`, and a task whose only attempt left one."""
    remote = fleet.with_repo(verify="test ! -e bug", max_attempts=1, **settings)
    task = fleet.add(remote, "echo half > work; touch bug")
    fleet.drain(code=1)
    return remote, task


def commit(fleet, folder):
    fleet.git(folder, "add", "-A")
    fleet.git(folder, "commit", "-qm", "By hand")
    return fleet.git(folder, "rev-parse", "HEAD")


def test_hand_finished_work_is_published_with_no_agent_while_the_profile_is_held(fleet):
    remote, task = parked_task(fleet, accounts={"script": {"daily_usd": 1}})
    fleet.run("pause", "--profile", "script")
    folder = fleet.folder / "api-1"
    assert "saved work" in fleet.run("checkout", task).stdout
    assert fleet.git(folder, "remote", "get-url", "origin") == str(remote.path)
    assert "not an empty folder" in fleet.run("checkout", task, code=2).stderr

    (folder / "bug").unlink()
    assert "uncommitted changes: bug" in fleet.run("publish", task, "--from", folder, code=2).stderr
    by_hand = commit(fleet, folder)
    remote.push({"work": "a conflict\n"})
    fleet.run("publish", task, "--from", folder)
    run = fleet.drain()[-1]

    assert (run["outcome"], run["cost_usd"], remote.git("rev-parse", BRANCH)) == ("verified", 0, by_hand)
    assert [change["path"] for change in run["changes"]] == ["work"]
    assert (fleet.task(task)["state"], fleet.task(task)["attempts"], fleet.journal()) == ("published", 1, [task])


def test_retry_builds_on_hand_made_commits(fleet):
    remote = fleet.with_repo()
    task, folder = fleet.add(remote), fleet.folder / "api-1"
    fleet.sync()
    fleet.run("checkout", task)
    (folder / "mine").touch()
    by_hand = commit(fleet, folder)
    fleet.run("publish", task, "--from", folder)
    fleet.drain()
    assert "start over" in fleet.run("retry", task).stdout
    fleet.drain()
    assert (remote.git("merge-base", by_hand, BRANCH), remote.files(BRANCH)) == (by_hand, ["README", "mine", "work"])


def test_saved_work_that_fails_is_parked_and_never_reaches_an_agent(fleet):
    remote, task = parked_task(fleet)
    fleet.configure(remote, verify="test ! -e bug", max_attempts=5)
    fleet.run("publish", task)
    fleet.run("run", "--drain", code=1)
    found = fleet.task(task)
    assert (found["state"], found["attempts"], fleet.journal(), remote.branches()) == ("parked", 1, [task], [])
    assert "handed in was not published (verify_failed)" in found["reason"]

    fleet.configure(remote, verify="test -e README", protected_paths=["bug"])
    fleet.run("publish", task)
    fleet.drain()
    assert (fleet.json("why", task)["code"], remote.branches()) == ("protected", [])
    fleet.run("publish", task)
    fleet.drain()
    assert (remote.files(BRANCH), fleet.journal()) == (["README", "bug", "work"], [task])


def test_checkout_has_peoples_commits_and_publish_adds_to_them(fleet):
    remote = fleet.with_repo()
    task = fleet.add(remote)
    fleet.drain()
    fleet.git(remote.clone, "pull", "-q", "origin", BRANCH)
    theirs = remote.push({"review": "more\n"}, branch=BRANCH)
    folder = fleet.root / "mine"
    found = fleet.json("checkout", task, folder)
    assert (found["commit"], found["source"], found["branch"]) == (theirs, "published", BRANCH)

    (folder / "last").touch()
    mine = commit(fleet, folder)
    fleet.run("publish", task, "--from", folder)
    fleet.drain()
    assert (remote.git("rev-parse", BRANCH), fleet.journal()) == (mine, [task])


def test_checkout_outlives_the_fleets_folders(fleet):
    remote, task = parked_task(fleet)
    folder = fleet.root / "mine"
    fleet.run("checkout", task, folder)
    shutil.rmtree(remote.checkout)
    fleet.git(folder, "fsck", "--full")
    assert fleet.git(folder, "show", "HEAD:work") == "half"
    assert "no longer in the checkout" in fleet.run("checkout", task, fleet.root / "again", code=1).stderr


def test_publish_refuses_what_holds_no_work(fleet):
    remote = fleet.with_repo()
    task, stranger = fleet.add(remote), fleet.remote("org/other", {"other": "text\n"})
    fleet.sync()
    assert "no saved work" in fleet.run("publish", task, code=2).stderr
    assert fleet.json("checkout", task)["source"] == "base"
    for folder, problem in (("api-1", "no commit that"), (stranger.clone, "no history"), (fleet.home, "not a git")):
        assert problem in fleet.run("publish", task, "--from", folder, code=2).stderr


def test_only_the_node_that_has_the_commit_checks_it():
    config, task = a_config([a_repo()], database="shared"), Task("org/api", "1", "Do it")
    assert left_to_its_node(task, HandedIn("c0ffee", config.node_id, True), config) is None
    assert "node far" in left_to_its_node(task, HandedIn("c0ffee", "far", True), config).reason


def test_retry_takes_several_names_or_all_that_are_stuck(fleet):
    remote = fleet.with_repo(max_attempts=1)
    tasks = [fleet.add(remote, script) for script in ("true", "true", "true", "echo done > work", "true")]
    fleet.run("task", "cancel", tasks[-1])
    fleet.drain(code=1)

    def states():
        return [task["state"] for task in fleet.json("task", "list")["tasks"]]

    fleet.run("retry", code=2)
    fleet.run("retry", tasks[0], "org/api#99", code=2)
    assert states() == ["parked", "parked", "parked", "published", "cancelled"]
    assert len(fleet.run("retry", tasks[0], tasks[1], "org/api").stdout.splitlines()) == 3
    assert states() == ["ready", "ready", "parked", "published", "cancelled"]
    assert fleet.run("retry", "--all").stdout == f"{tasks[2]} is ready, with a fresh count of attempts.\n"
    assert states() == ["ready", "ready", "ready", "published", "cancelled"]


@pytest.mark.parametrize(
    ("ci", "conflicts", "words", "is_ready"),
    [
        (CiState.PASSING, False, "CI passing", True),
        (CiState.NONE, False, "no CI", True),
        (CiState.PENDING, False, "CI pending", False),
        (CiState.FAILING, False, "CI failing", False),
        (CiState.PASSING, True, "conflicts with its base", False),
    ],
)
def test_only_a_green_and_mergeable_pull_request_is_ready_for_review(fleet, ci, conflicts, words, is_ready):
    name = fleet.add(fleet.with_repo())
    fleet.drain()
    assert fleet.task(name)["pull_request_state"] is None
    with Store.of(StateFolder(fleet.state), None, create=True) as store:
        task = store.tasks.all()[0]
        change = replace(task.change, pull=1, pull_url="http://127.0.0.1/pull/1")
        store.tasks.advance(task, replace(task, change=change))
        store.tasks.save_status(task, PullStatus(change.head, change.head, ci, conflicts=conflicts))

    expected = {"ci": ci, "review": "none", "conflicts": conflicts, "rounds": 0}
    row = fleet.json("report")["tasks"][0]
    for shown in (row, fleet.task(name), fleet.json("why", name), fleet.status()["pull_requests"][0]):
        assert shown["pull_request_state"] == expected
    assert (row["group"] == "ready_for_review") == is_ready
    assert words in fleet.ask("status")


def test_failed_round_leaves_the_published_change_on_show_and_its_work_can_be_published(fleet):
    remote = fleet.with_repo(verify="test ! -e bug")
    task = fleet.add(remote, "if [ -e work ]; then touch bug; else echo done > work; fi")
    first = fleet.drain()[0]
    fleet.run("task", "follow-up", task, "Add more.")
    failed = fleet.drain()[-1]
    assert (failed["kind"], failed["outcome"]) == ("follow_up", "verify_failed")
    assert fleet.json("diff", task)["run"] == fleet.json("report")["tasks"][0]["run"] == first["id"]
    assert fleet.json("checkout", task)["commit"] == failed["commit"]

    fleet.configure(remote)
    fleet.run("publish", task)
    fleet.drain()
    assert (remote.git("rev-parse", BRANCH), len(fleet.journal())) == (failed["commit"], 2)


def test_stopped_check_starts_again_with_no_agent(fleet):
    remote, task = parked_task(fleet)
    fleet.configure(remote, verify="test -e ~/check.mark || { echo $$ >~/pid; mv ~/pid ~/check.mark; sleep 600; }")
    fleet.run("publish", task)
    fleet.run("run", "--once")
    fleet.marked("check")
    assert "is working on" in fleet.run("publish", task, code=2).stderr
    fleet.run("stop", "--immediate")
    fleet.drain("--resume")
    assert (fleet.outcomes(), fleet.journal()) == (["verify_failed", "stopped", "verified"], [task])


def test_hand_made_work_that_lacks_a_later_round_is_refused_and_the_round_stays(fleet):
    remote = fleet.with_repo()
    task, folder = fleet.add(remote, "date +%N >> work"), fleet.root / "mine"
    fleet.drain()
    fleet.run("checkout", task, folder)
    fleet.run("task", "follow-up", task, "Go on.")
    head = fleet.drain()[-1]["commit"]
    (folder / "mine").touch()
    commit(fleet, folder)
    fleet.run("publish", task, "--from", folder)
    assert "Pull that branch first" in fleet.drain(code=1)[-1]["detail"]
    assert remote.git("rev-parse", "fleet/task-1") == head
