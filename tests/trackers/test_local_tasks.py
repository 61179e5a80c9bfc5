"""Tasks without an issue on a repo with a forge, through the installed command, on both forges."""

import pytest

from tests.support.issues import queue
from tests.support.waiting import until

# In a file of its own, or its merge would give the other pull requests a conflict, and each a round.
APPENDS = "#!\necho more >> notes\n"


def test_local_task_and_campaign_live_beside_issues_from_pull_request_to_merge(fleet, hub, use, repo, proxy):
    use(repo, follow_up_delay="0s", max_open_prs=2)
    number, issue = queue(fleet, repo)
    local = fleet.add(repo.name, "echo more >> work")
    campaign = fleet.ask("campaign", "add", "node-22", "Move on", "--body-file", "-", stdin=APPENDS).strip()
    assert (local, campaign) == (f"{repo.name}#local-1", f"{repo.name}#node-22")
    fleet.drain()
    assert fleet.journal() == [issue, local]
    assert "max_open_prs" in fleet.task(campaign)["reason"]

    def pull_of(key):
        return next(pull for pull in repo.pulls() if pull["branch"] == f"fleet/task-{key}")

    assert "Closes" not in pull_of("local-1")["body"]
    repo.close_pull(pull_of("local-1")["number"])
    fleet.drain(code=1)
    assert [fleet.task(name)["state"] for name in (local, campaign)] == ["parked", "published"]
    pull = pull_of("node-22")["number"]
    assert "This is part of the campaign `node-22`" in pull_of("node-22")["body"]

    hub.next_second()
    repo.comment(pull, "/fleet Once more.")
    assert (fleet.drain()[-1]["kind"], repo.git("show", "fleet/task-node-22:notes")) == ("follow_up", "more\nmore")
    repo.merge(pull)
    assert len(fleet.drain()) == 4
    (row,) = fleet.json("campaign", "status", "node-22")["tasks"]
    assert (row["state"], row["cost"]["runs"], repo.is_open(number)) == ("done", 2, True)
    # Outside the text of a pull request or a comment, a key is sent only as the end of its branch's name.
    assert set(proxy.seen(r"(?<!task-)(local-1|node-22)")) <= set(proxy.writes())
    assert not proxy.seen(r"^\S+ \S*(?<!task-)(local-1|node-22)")

    use(repo, tracker="local", api_url=None)
    assert fleet.add(repo.name) == f"{repo.name}#1"
    assert fleet.task(f"{repo.name}@{hub.kind}#local-1")["state"] == "parked"


@pytest.mark.parametrize("hub", ["github"], indirect=True)
def test_local_task_survives_a_restore_and_a_rename_even_if_the_new_name_got_a_campaign(fleet, hub, use, repo):
    fleet.add(repo.name)
    fleet.drain()
    for file in fleet.state.glob("fleet.db*"):
        file.unlink()
    fleet.ask("resume")
    assert (len(fleet.drain()), len(repo.pulls())) == (1, 1)
    old_url = repo.url
    repo.rename("renamed")
    repo.url = str(hub.folder / f"{repo.name}.git")
    (hub.folder / f"{repo.name}.git").symlink_to(old_url)
    use(repo)
    fleet.ask("campaign", "add", "idle", "Change nothing")
    fleet.drain()
    tasks = {task["task"]: task["state"] for task in fleet.json("task", "list")["tasks"]}
    assert tasks == {f"{repo.name}#local-1": "published", f"{repo.name}#idle": "done"}


@pytest.mark.parametrize("hub", ["github"], indirect=True)
def test_local_task_is_answered_by_command_and_followed_up_and_stopped_on_its_pull_request(fleet, hub, use, repo):
    use(repo, routing={"on_doubt": "ask"}, follow_up_delay="0s")
    task = fleet.add(repo.name, "date +%s$$ > work", title="Hm")
    assert (fleet.drain(), fleet.task(task)["state"]) == ([], "held")
    fleet.ask("task", "answer", task, "develop")
    fleet.drain()
    (pull,) = repo.pulls()
    hub.next_second()
    repo.review(pull["number"], "Not quite yet.")
    assert [run["kind"] for run in fleet.drain()] == ["task", "follow_up"]
    hub.next_second()
    repo.comment(pull["number"], "/fleet stop")
    fleet.drain()
    assert f"autospec-fleet retry {task}" in repo.comments(pull["number"])[-1]
    fleet.ask("retry", task)
    assert (len(fleet.drain()), len(repo.pulls()), fleet.task(task)["state"]) == (3, 1, "published")


def test_campaign_needs_no_issues_and_sees_red_ci_and_a_merge_after_its_cancel(fleet, hub, use, repo):
    repo.disable_issues()
    use(repo, follow_up_delay="0s")
    task = fleet.ask("campaign", "add", "node-22", "Move on", "--body-file", "-", stdin=APPENDS).strip()
    fleet.drain()
    (pull,) = repo.pulls()
    repo.set_check(pull["branch"], "ci", "failure")
    assert [run["kind"] for run in fleet.drain()] == ["task", "follow_up"]
    assert "1 failed check" in repo.comments(pull["number"])[-1]
    fleet.ask("campaign", "cancel", "node-22")
    repo.merge(pull["number"])
    fleet.drain()
    assert fleet.task(task)["state"] == "done"


@pytest.mark.parametrize("hub", ["github"], indirect=True)
def test_new_task_does_not_take_the_pull_request_of_an_earlier_one_with_its_name(fleet, repo):
    repo.commit({"earlier": "work\n"}, branch="fleet/task-local-1", new=True)
    earlier = repo.open_pull("fleet/task-local-1")
    task = fleet.add(repo.name)
    assert fleet.drain(code=1) == []
    assert "an earlier task" in fleet.task(task)["reason"]
    repo.merge(earlier)
    fleet.ask("retry", task)
    fleet.run("run", "--once")
    until(lambda: any(fleet.state.glob("runs/*/result.json")))
    for file in fleet.state.glob("fleet.db*"):  # Only the run's folder still knows whose pull request that was.
        file.unlink()
    fleet.ask("resume")
    fleet.drain()
    assert (fleet.task(task)["state"], [pull["state"] for pull in repo.pulls()]) == ("published", ["merged", "open"])
