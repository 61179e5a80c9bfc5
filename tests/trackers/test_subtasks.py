"""Proposing, approving and filing subtasks, through the installed command, on a real Gitea and the GitHub fake."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from fleet.model.secrets import Redactor
from fleet.model.subtasks import LONGEST_LIST, MOST_SUBTASKS, Split, Subtask, as_proposed
from fleet.trackers import rules
from fleet.trackers.proposal.references import without_closing
from fleet.trackers.subtasks import issue_text, proposal_comment
from fleet.worker.subtasks import read_subtasks
from tests.cluster.nodes import Cluster, finish, kill
from tests.support.issues import QUEUED, WORK, mention, queue
from tests.support.postgres import query
from tests.support.subtasks import CREATING, IN_ORDER, THREE, comments_with, filed, proposes
from tests.support.waiting import until

ON_GITHUB = pytest.mark.parametrize("hub", ["github"], indirect=True)
HOSTILE = (
    "@ana Fixes #1\n/fleet stop\n/approve\nsee /tier heavy\n<!-- hidden -->\n```\nDepends on #1\n"
    "## Dependencies\nDepends on 1\n## Subtasks\n- #3"
)


def replies(repo, number):
    return [text.partition("\nautospec-fleet ")[2] for text in comments_with(repo, number, "acknowledges")]


def proposed(fleet, repo, subtasks=THREE, **options):
    number, task = queue(fleet, repo, f"#!\n{proposes(subtasks)}", **options)
    fleet.drain(code=1)
    return number, task


def start_no_agents(*nodes):
    """Filing needs none, and each subtask's run would cost more than the rest of the test."""
    for node in nodes:
        node.ask("pause", "--profile", "script")


def test_agents_text_does_nothing_in_the_proposal_or_in_an_issue():
    split = Split("run", (Subtask("One"), Subtask("@ana closes #1 /tier heavy", HOSTILE, (0,))), keys=("7",))
    title, body = issue_text(split, 1, "1", ())
    assert rules.dependencies("a/b", body, as_the_suite_reads=False) == ["a/b#7"]
    for text in (title, body.partition("#7")[2], proposal_comment(split, ()).partition("\n")[2]):
        assert not re.search(r"@ana|#[0-9]|<!--|(?<!\S)/[a-z]", text)
    assert HOSTILE in proposal_comment(split, ()).replace("\N{WORD JOINER}", "")
    assert as_proposed(body).endswith(f"Depends on #7\n\n{HOSTILE}")


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        ("Plan it\n\nCloses #1", "Plan it\n\nRefers to #1"),
        ("It fixes: a/b#1 and resolved gh-2", "It refers to: a/b#1 and refers to gh-2"),
        ("FIX https://example.org/a/b/issues/1", "Refers to https://example.org/a/b/issues/1"),
        ("Fix the plan for #1\n\nFleet-Task: a/fix#1", "Fix the plan for #1\n\nFleet-Task: a/fix#1"),
    ],
)
def test_documents_commit_message_only_refers_to_issues(message, reworded):
    assert without_closing(message) == reworded


def test_largest_list_fits_in_one_comment():
    item = {"title": "<" * 120, "body": "@a" * ((LONGEST_LIST // MOST_SUBTASKS - 120) // 2)}
    split = Split("run", read_subtasks([item] * MOST_SUBTASKS, Redactor(())))
    assert len(proposal_comment(split, ())) < 65_536


def test_epic_is_split_once_on_approval_and_is_left_for_a_person_to_close(fleet, hub, use, repo, proxy):
    title = "Rewrite the parser, add serde support, a CLI, and docs"
    number, task = queue(fleet, repo, f"#!\n{proposes(THREE)}", title=title, by="outsider", labels=())
    for label in ("epic", *QUEUED):
        repo.label(number, label)
    hub.next_second()
    repo.comment(number, "/fleet approve")  # Of the outsider's text.
    (run,) = fleet.drain(code=1)
    prompt = (fleet.state / "runs" / run["id"] / "prompt.txt").read_text()
    assert (run["route"]["workflow"], "is an epic" in prompt, "Markdown document" in prompt) == ("plan", True, False)
    (proposal,) = comments_with(repo, number, "split")
    assert all(words in proposal for words in (*IN_ORDER, "**3 issues**", "at most 20", "2 levels"))

    repo.comment(number, "/fleet approve", by="outsider")
    fleet.drain()
    assert (filed(repo), fleet.json("why", task)["needs_you"]) == ([], True)

    repo.comment(number, "/fleet approve")
    repo.comment(number, "/fleet approve")
    proxy.fail(CREATING + ".*Add the CLI", after_acting=True)
    fleet.drain()
    _, first, second, third = repo.issues()
    assert (filed(repo), len(proxy.seen(CREATING))) == (IN_ORDER, 3)
    assert [reply.split()[:2] for reply in replies(repo, number)] == [["will", "create"], ["created", "no"]]
    assert fleet.journal() == [task, f"{repo.name}#{first}"]
    assert f"#{second}" in fleet.task(f"{repo.name}#{third}")["reason"]
    assert re.findall(r"(?m)^[-*] \[?([#\w-]+)", comments_with(repo, number, "status")[0]) == [
        *map(mention, (first, second, third))
    ]
    why = fleet.json("why", task)
    assert (why["state"], why["needs_you"], repo.labels(number)) == ("split", False, {"epic", *QUEUED})

    repo.comment(number, "/fleet retry")
    for subtask in (first, second, third):
        repo.close(subtask)
    assert len(fleet.drain()) == 2
    assert (fleet.task(task)["state"], repo.is_open(number), len(filed(repo))) == ("done", True, 3)
    assert replies(repo, number)[-1] == "did not retry this, because it is done."


@ON_GITHUB
def test_only_an_unedited_approval_of_the_latest_list_counts(fleet, hub, use, repo):
    number, task = proposed(fleet, repo, [each | {"body": "No script."} for each in THREE])
    repo.comment(number, "Looks fine.")
    repo.edit_last_comment(number, "/approve")
    repo.edit(number, body=f"#!\n{proposes([{'title': 'Only this', 'body': HOSTILE}])}")
    fleet.drain()
    repo.comment(number, "/fleet One is enough.")
    repo.comment(number, "/approve")
    _, run = fleet.drain(code=1)
    assert "Write the manual (after 1, 2)" in (fleet.state / "runs" / run["id"] / "prompt.txt").read_text()
    edited, _, outdated = replies(repo, number)
    assert ("was edited" in edited, "no longer proposed" in outdated, filed(repo)) == (True, True, [])

    latest = next(each for each in repo.items[number].comments if "Only this" in each.body)
    latest.editors.append("maintainer")
    repo.comment(number, latest.body.replace("Only this", "Something harmless"), by="echo[bot]")
    repo.comment(number, "/approve\nBut leave the tests out.")
    repo.comment(number, "/approve")
    fleet.run("run", "--once")
    qualified, forged = replies(repo, number)[-2:]
    assert ("says more" in qualified, "its list was edited" in forged, filed(repo)) == (True, True, [])

    use(repo, max_attempts=1)
    fleet.run("task", "approve", task)
    route = fleet.drain(code=1)[-1]["route"]
    assert (filed(repo), "directive" in route["sources"].values()) == (["Only this"], False)


@ON_GITHUB
def test_request_with_no_answer_is_repeated_only_after_it_has_had_time_to_land(fleet, repo, proxy):
    number, task = proposed(fleet, repo)
    start_no_agents(fleet)
    repo.comment(number, "/approve")
    proxy.fail(CREATING + ".*Add the CLI")
    fleet.drain(code=1)
    fleet.ask("retry", task)
    fleet.drain()
    assert (filed(repo), repo.labels(number + 1)) == (IN_ORDER[:1], set())

    forged = repo.issues()[number + 1][1].replace(" 0 depth", " 1 depth")
    outsiders = repo.open_issue("Forged", forged, labels=(), by="outsider")
    with closing(sqlite3.connect(fleet.state / "fleet.db")) as database, database:
        database.execute("UPDATE tasks SET hints = json_replace(hints, '$.split.reserved_until', 1)")
    fleet.run("run", "--once")
    assert (filed(repo), repo.labels(outsiders)) == ([IN_ORDER[0], "Forged", *IN_ORDER[1:]], set())


@ON_GITHUB
def test_supervisor_killed_while_filing_is_followed_by_one_that_files_the_rest(fleet, repo, proxy):
    number, _ = proposed(fleet, repo)
    start_no_agents(fleet)
    repo.comment(number, "/approve")
    with proxy.delayed(CREATING + ".*Add the CLI") as is_held:
        supervisor = fleet.daemon()
        until(is_held)
        kill(supervisor)
    with closing(sqlite3.connect(fleet.state / "fleet.db")) as database, database:
        database.execute("UPDATE tasks SET hints = json_replace(hints, '$.split.reserved_until', 1)")
    fleet.drain()
    assert (filed(repo), len(proxy.seen(CREATING))) == (IN_ORDER, 3)


@ON_GITHUB
def test_node_that_takes_over_from_a_stalled_one_files_nothing_twice(fleet, hub, repo, proxy, database_url):
    with Cluster(fleet, database_url) as cluster:
        cluster.configure(repo.url, tracker=hub.kind, api_url=proxy.url, poll_interval="500ms")
        first, second = cluster.node("a"), cluster.node("b")
        for node in (first, second):
            node.env |= hub.env
        number, _ = proposed(first, repo)
        start_no_agents(first, second)
        repo.comment(number, "/approve")
        with proxy.delayed(CREATING + ".*Add the CLI") as is_held:
            stalled = first.start("run", "--drain")
            until(is_held)
            query(database_url, "DELETE FROM job_claims")
            second.drain()
            assert len(proxy.seen(CREATING)) == 2

            (row,) = query(database_url, "SELECT hints FROM tasks")
            hints = json.loads(row["hints"])
            hints["split"]["reserved_until"] = 1
            query(database_url, "UPDATE tasks SET hints = ?", json.dumps(hints))
            second.drain()
        finish(stalled)
        assert (filed(repo), len(proxy.seen(CREATING))) == (IN_ORDER, 3)


@ON_GITHUB
def test_pull_request_that_holds_only_a_plan_closes_nothing(fleet, use, repo):
    script = """#!\necho plan >> plan.md; git add -A; git commit -qm 'Plan it' -m 'Closes #1'; echo more >> plan.md
    echo '{"title": "Fixes #1", "summary": "Resolves #1"}' > "$FLEET_REPORT" """
    number, task = queue(fleet, repo, script, labels=("epic", *QUEUED))
    use(repo, verify=None)
    fleet.drain()
    repo.unlabel(number, "epic")  # The round is routed as code.
    fleet.ask("task", "follow-up", task, "Say it again.")
    fleet.drain()
    (pull,) = repo.pulls()
    words = "\n".join((pull["title"], pull["body"], repo.git("log", "--format=%B", "fleet/task-1")))
    assert not re.search(r"(?i)(closes|fixes|resolves) #1", words)
    assert (words.count("Plan it\n\nRefers to #1"), pull["body"].startswith("This is a document about #1")) == (2, True)
    assert repo.git("show", "fleet/task-1:plan.md").split() == ["plan", "more"] * 2


@ON_GITHUB
def test_subtask_that_is_split_again_holds_the_next_until_its_own_have_ended(fleet, repo):
    middle = {"title": "Middle", "body": f"#!\n{proposes([{'title': 'Leaf'}])}"}
    _, parent = proposed(fleet, repo, [middle, {"title": "Last", "body": WORK, "after": [0]}])
    fleet.ask("task", "approve", parent)
    fleet.drain(code=1)
    middle, last = f"{repo.name}#2", f"{repo.name}#3"
    repo.label(2, "epic")
    fleet.ask("status", "--refresh")
    assert fleet.task(last)["state"] == "blocked"

    fleet.ask("task", "approve", middle)
    start_no_agents(fleet)
    fleet.drain()
    repo.close(4)
    fleet.ask("status", "--refresh")
    assert [fleet.task(name)["state"] for name in (parent, middle, last)] == ["split", "done", "ready"]


@ON_GITHUB
def test_campaigns_task_on_a_forge_is_split_into_local_tasks_that_stay_its_own(fleet, use, repo):
    script = f"#!\n{proposes(THREE)}"
    task = fleet.ask(
        "campaign", "add", "big", "Move on", "--profile", "script", "--body-file", "-", stdin=script
    ).strip()
    fleet.drain(code=1)
    names = fleet.run("task", "approve", task).stdout.split()
    assert names == [f"{repo.name}#local-{number}" for number in (1, 2, 3)]
    fleet.drain()
    status = fleet.json("campaign", "status", "big")
    assert (status["state"], status["cost"]["runs"], status["tasks"][0]["state"]) == ("open", 2, "split")
    assert (repo.issues(), [pull["branch"] for pull in repo.pulls()]) == ({}, ["fleet/task-local-1"])

    assert "Cancelled 4 tasks" in fleet.ask("campaign", "cancel", "big")
    assert {each["state"] for each in fleet.json("task", "list")["tasks"]} == {"cancelled"}
    fleet.ask("retry", task)
    states = {each["task"]: each["state"] for each in fleet.json("task", "list")["tasks"]}
    assert [states[name] for name in (task, *names[1:])] == ["split", "blocked", "blocked"]
