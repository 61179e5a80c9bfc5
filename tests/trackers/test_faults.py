"""One issue that cannot be read or written to, and the one answer that every place gives for a task that waits."""

import os
import signal
import urllib.request

import pytest
from markupsafe import Markup

from tests.support.issues import QUEUED, SLOW, WORK, queue, refreshed
from tests.support.waiting import until

only_github = pytest.mark.parametrize("hub", ["github"], indirect=True)


def about_issue(number):
    return rf'/issues/{number}\b|"(number|iid)": ?"?{number}\b'


@pytest.mark.not_on("linear")  # Its queue is read with no request for a single issue.
def test_issue_that_cannot_be_read_is_set_aside_and_the_rest_of_its_queue_goes_on(fleet, repo, proxy):
    number = repo.open_issue(body=f"#!\n{WORK}", by="outsider")
    repo.comment(number, "/fleet approve")
    bad, (_, good) = f"{repo.name}#{number}", queue(fleet, repo)
    proxy.fail(about_issue(number), 500, times=99)
    fleet.drain()
    why = fleet.json("why", bad)
    assert (why["code"], "answered 500" in why["reason"], fleet.journal()) == ("unreadable", True, [good])

    proxy.faults.clear()
    fleet.drain()
    assert fleet.journal() == [good, bad]


@only_github
def test_comment_that_cannot_be_posted_is_named_and_holds_up_no_work(fleet, repo, proxy):
    number, task = queue(fleet, repo)
    proxy.fail(r"^POST \S+/comments", 500, times=99)
    fleet.drain()
    (hold,) = fleet.status()["holds"]
    assert (hold["scope"], hold["name"], "answered 500" in hold["detail"]) == ("issue", task, True)
    assert fleet.task(task)["state"] == "published"

    proxy.faults.clear()
    fleet.run("run", "--once")
    assert (fleet.status()["holds"], repo.labels(number)) == ([], {*QUEUED, "fleet:published"})


@only_github
def test_count_of_interruptions_outlasts_an_issue_that_could_not_be_read_once(fleet, use, repo, proxy):
    use(repo, max_attempts=1)
    number, task = queue(fleet, repo, SLOW)

    def interrupt():
        fleet.run("run", "--once")
        fleet.marked("agent")
        (fleet.home / "agent.mark").unlink()
        os.kill(fleet.runs()[-1]["pid"], signal.SIGTERM)
        until(lambda: fleet.runs()[-1]["outcome"])
        fleet.run("run", "--once")
        fleet.outwait_holds()

    interrupt()
    proxy.fail(rf'issueOrPullRequest.*lastEditedAt.*"number": ?{number}\b', 500)
    fleet.run("run", "--once")
    assert (proxy.faults, len(fleet.journal())) == ([], 1)
    refreshed(fleet)
    interrupt()
    why = fleet.json("why", task)
    assert (why["code"], why["until"], "2 runs in a row" in why["reason"]) == ("interrupted", None, True)


def test_every_place_gives_the_same_answer_and_the_comment_leaks_no_detail(fleet, use, repo):
    use(repo, verify="echo secret detail; false")
    number, task = queue(fleet, repo)
    fleet.drain()
    why = fleet.json("why", task)
    assert (why["code"], "secret detail" in why["reason"]) == ("base_red", True)

    (row,) = fleet.json("report")["tasks"]
    assert row["why"] == {name: why[name] for name in row["why"]}
    assert fleet.task(task)["reason"] == row["reason"] == fleet.status()["repos"][0]["reason"]
    assert row["reason"].startswith(why["reason"])
    server = fleet.start("dashboard", "--no-browser", "--print-url")
    address = until(lambda: server.log.read_text().partition("\n")[0]).replace(
        "/?", f"/pages/tasks/{task.replace('#', '/')}?"
    )
    with urllib.request.urlopen(address) as page:
        words = Markup(page.read().decode()).striptags()
    assert " ".join(why["reason"].replace("`", "").split()) in words.replace("`", "")

    (comment,) = repo.comments(number)
    for said in (why["code"], why["clears_when"], why["command"], "the tests already fail"):
        assert said in comment
    assert "secret detail" not in comment
