"""Commands, questions and answers in comments, through the installed command, on a real Gitea and the GitHub fake."""

import json
import sqlite3
from contextlib import closing

import pytest

from fleet.store.store import Store
from fleet.trackers.commands import Command, Verb, command_in
from tests.support.issues import QUEUED, SLOW, mention, queue
from tests.support.waiting import until

FAILS = "#!\necho 'a private log line'; true"
ACKNOWLEDGING = r"^POST \S+/(comments|notes)|mutation CreateComment"


def acknowledgements(repo, number):
    return [text.partition("\n")[2] for text in repo.comments(number) if "autospec-fleet:acknowledges" in text]


def in_database(fleet, script):
    with closing(sqlite3.connect(fleet.state / "fleet.db")) as database:
        database.executescript(script)


@pytest.mark.parametrize(
    ("comment", "command"),
    [
        ("/fleet retry", Command(Verb.RETRY)),
        (" /Fleet STOP.\r\nIt is obsolete.", Command(Verb.STOP, "It is obsolete.")),
        ("/fleet stop using globals", Command(None, "stop using globals")),
        ("/fleet\nUse tabs.", Command(None, "Use tabs.")),
        ("/fleet ", Command(Verb.HELP)),
        ("/fleet approve", None),
        ("/fleeting thought", None),
        ("> /fleet retry", None),
        ("Try /fleet retry", None),
    ],
)
def test_verb_counts_only_alone_on_the_first_line(comment, command):
    assert command_in(comment) == command


def test_parked_task_is_retried_once_and_only_by_a_trusted_comment_since_its_first_run(fleet, hub, use, repo, proxy):
    use(repo, max_attempts=1)
    number, task = queue(fleet, repo, FAILS)
    repo.comment(number, "/fleet stop")
    hub.next_second()
    fleet.drain(code=1)
    status = repo.comments(number)[1]
    for said in ("all of its attempts", "the agent changed nothing", "`/fleet retry`"):
        assert said in status
    assert "private" not in status

    repo.comment(number, "/fleet retry", by="outsider")
    assert len(fleet.drain()) == 1
    repo.comment(number, "/fleet retry")
    fleet.json("status", "--refresh")
    assert fleet.task(task)["state"] == "parked"
    proxy.fail(ACKNOWLEDGING, after_acting=True)
    assert len(fleet.drain(code=1)) == len(fleet.drain()) == 2
    assert acknowledgements(repo, number) == ["autospec-fleet will try this again, with a fresh count of attempts."]

    in_database(fleet, "DELETE FROM handled_comments; DELETE FROM threads; DELETE FROM queues")  # An older backup.
    assert len(fleet.drain()) == 2

    repo.comment(number, "/fleet echo done > work")
    assert fleet.drain()[-1]["outcome"] == "verified"


def test_comment_from_before_an_upgrade_is_not_obeyed(fleet, hub, use, repo):
    use(repo, max_attempts=1)
    number, _ = queue(fleet, repo, FAILS)
    fleet.drain(code=1)
    repo.comment(number, "/fleet retry")
    hub.next_second()
    in_database(fleet, "DELETE FROM listening")
    assert (len(fleet.drain()), acknowledgements(repo, number)) == (1, [])


@pytest.mark.not_on("linear")  # Only its author can edit a comment there.
def test_comment_counts_only_if_trusted_people_wrote_and_edited_it(fleet, hub, use, repo):
    use(repo, max_attempts=1)
    number, _ = queue(fleet, repo, FAILS)
    fleet.drain(code=1)
    repo.comment(number, "Thanks.")
    hub.next_second()
    if hub.kind == "gitea":
        repo.grant("outsider")
    repo.edit_last_comment(number, "/fleet retry", by="outsider")
    if hub.kind == "gitea":
        repo.revoke("outsider")
    else:
        repo.comment(number, "/fleet retry", by=repo.add_bot("helper"))
    assert len(fleet.drain()) == 1
    (refusal,) = acknowledgements(repo, number)
    assert "edited" in refusal

    repo.comment(number, "/fleet rerty")
    hub.next_second()
    repo.edit_last_comment(number, "/fleet retry")
    assert len(fleet.drain(code=1)) == 2


def test_stop_ends_the_run_and_publish_releases_a_protected_change(fleet, use, repo):
    use(repo, poll_interval="500ms", protected_paths=["work"])
    number, task = queue(fleet, repo, SLOW)
    fleet.daemon()
    fleet.marked("agent")
    repo.comment(number, "/fleet publish")
    repo.comment(number, "/fleet stop")
    until(lambda: fleet.outcomes() == ["stopped"] and len(acknowledgements(repo, number)) == 2)
    nothing, stopped = acknowledgements(repo, number)
    assert ("published nothing" in nothing, "has stopped" in stopped) == (True, True)
    assert fleet.task(task)["state"] == "cancelled"

    fleet.open_gate("go")
    repo.comment(number, "/fleet retry")
    until(lambda: any("comments `/fleet publish`" in text for text in repo.comments(number)))
    assert repo.pulls() == []
    repo.comment(number, "/fleet publish")
    fleet.await_state(task, "published")


def test_publish_checks_a_parked_tasks_saved_work_with_no_agent(fleet, use, repo):
    use(repo, max_attempts=1)
    number, task = queue(fleet, repo, """#!\necho done > work; echo '{"status": "gave_up"}' > "$FLEET_REPORT" """)
    fleet.drain(code=1)
    repo.comment(number, "/fleet publish")
    fleet.drain()
    assert (fleet.task(task)["state"], fleet.journal()) == ("published", [task])
    assert ["will check the saved work" in text for text in acknowledgements(repo, number)] == [True]


def test_question_goes_on_the_issue_and_a_trusted_reply_carries_the_work_on(fleet, hub, repo):
    report = json.dumps({"status": "question", "summary": "Which currency, @maintainer?\n\n/fleet stop"})
    ask = f"echo half > begun; printf %s '{report}' > \"$FLEET_REPORT\""
    number, task = queue(fleet, repo, f"#!\ntest -e begun || {{ {ask}; }}")
    fleet.drain(code=1)
    status, question = repo.comments(number)
    assert ("waiting for an answer" in status, repo.labels(number)) == (True, {*QUEUED, "fleet:question"})
    assert ("> Which currency" in question, "@maintainer" in question) == (True, False)

    repo.comment(number, "echo roubles > currency", by="outsider")
    repo.comment(number, "/fleet help")
    assert len(fleet.drain()) == len(fleet.drain()) == 1  # The second has read our own acknowledgement.

    person = "maintainer" if hub.login.endswith("[bot]") else hub.login  # The token's owner may be a person.
    repo.comment(number, "echo euros > currency", by=person)
    last = fleet.drain()[-1]
    assert (fleet.outcomes(), fleet.task(task)["state"]) == (["asked", "verified"], "published")
    assert [repo.git("show", f"fleet/task-{number}:{name}") for name in ("begun", "currency")] == ["half", "euros"]
    prompt = (fleet.state / "runs" / last["id"] / "prompt.txt").read_text()
    assert "Which currency" in prompt.partition("The task follows")[0]
    assert ("roubles" in prompt, "autospec-fleet:" in prompt) == (False, False)


def test_instruction_on_the_issue_or_the_pull_request_asks_for_a_round(fleet, repo):
    number, task = queue(fleet, repo)
    fleet.drain()
    (pull,) = repo.pulls()
    repo.comment(number, "/fleet Use tabs.")
    repo.comment(pull["number"], "/fleet Use spaces.", by="outsider")
    repo.comment(pull["number"], "/fleet stop using globals")
    fleet.run("run", "--once")
    with Store.open(fleet.state / "fleet.db") as store:
        asked = [(each.author, each.text) for each in store.tasks.find(*task.split("#")).change.requests]
    assert asked == [("maintainer", "Use tabs."), ("maintainer", "stop using globals")]
    assert len(acknowledgements(repo, number)) == len(acknowledgements(repo, pull["number"])) == 1


def test_issue_that_is_rewritten_during_its_run_is_not_closed_even_after_a_round(fleet, use, repo):
    use(repo, poll_interval="500ms", follow_up_delay=0)
    number, task = queue(fleet, repo, SLOW)
    fleet.daemon()
    fleet.marked("agent")
    repo.edit(number, body="#!\necho more >> work")
    fleet.open_gate("go")
    fleet.await_state(task, "published")
    (pull,) = repo.pulls()
    assert pull["body"].startswith(f"Refers to {mention(number)}. **The issue was rewritten")

    repo.comment(number, "/fleet true")
    body = until(lambda: (now := repo.pulls()[0]["body"]) != pull["body"] and now)
    assert body.startswith(f"Refers to {mention(number)}. **The issue was rewritten")
    repo.merge(pull["number"])
    assert repo.is_open(number)


def test_stop_on_the_pull_request_ends_a_round_that_is_under_way(fleet, use, repo):
    use(repo, poll_interval="500ms")
    _, task = queue(fleet, repo, "#!\nif [ -e work ]; then mark agent; gate go; fi; date +%N >> work")
    fleet.drain()
    fleet.run("task", "follow-up", task, "Go on.")
    fleet.daemon()
    fleet.marked("agent")
    repo.comment(repo.pulls()[0]["number"], "/fleet stop")
    until(lambda: fleet.outcomes() == ["verified", "stopped"])
    assert fleet.task(task)["state"] == "cancelled"
