"""Follow-up rounds against real git. The forge's part, noticing, is played by saving a status."""

import json
from contextlib import contextmanager

import pytest

from fleet.model.follow_up import PullStatus, Signal, Trigger
from fleet.store.database import Sqlite
from fleet.store.tasks import Tasks

BRANCH = "fleet/task-1"


def published(fleet, in_a_round, **settings):
    """A published task whose agent writes `work`, and in a round runs the given script."""
    remote = fleet.with_repo(follow_up_delay=0, **settings)
    task = fleet.add(remote, f"if [ -e ~/round ]; then {in_a_round}; else echo ours > work; fi")
    fleet.drain()
    (fleet.home / "round").touch()
    return remote, task, remote.git("rev-parse", BRANCH)


@contextmanager
def stored(fleet):
    database = Sqlite(fleet.state / "fleet.db")
    try:
        yield Tasks(database)
    finally:
        database.close()


def notice(fleet, *signals, **status):
    with stored(fleet) as tasks:
        (task,) = tasks.all()
        tasks.save_status(task, PullStatus(task.change.head, task.change.head, signals=signals, **status))


def conflict(fleet):
    notice(fleet, Signal("conflict:1", Trigger.CONFLICT), conflicts=True)


def review(number):
    return Signal(f"comment:{number}", Trigger.REVIEW, 0, "ann", f"Remark {number}.", "work", 1)


def person_pushes(fleet, remote, files):
    fleet.git(remote.clone, "fetch", "-q", "origin", BRANCH)
    fleet.git(remote.clone, "checkout", "-q", "FETCH_HEAD")
    return remote.push(files, branch=BRANCH)


def history(runs):
    return [f"{run['kind']} {run['outcome']}{' pushed' * bool(run['branch'])}" for run in runs[1:]]


def prompt_of(fleet, run):
    return (fleet.state / "runs" / run["id"] / "prompt.txt").read_text()


def test_request_adds_a_commit_and_the_evidence_covers_the_whole_change(fleet):
    remote, task, first = published(fleet, "echo more > extra", sign_off=True)
    remote.push({"elsewhere": "The base moves on."})
    fleet.run("task", "follow-up", task, "Add the extra file.")
    runs = fleet.drain()
    assert history(runs) == ["follow_up verified pushed"]
    assert remote.git("rev-parse", f"{BRANCH}^") == first
    assert [change["path"] for change in runs[1]["changes"]] == ["extra", "work"]
    assert "Add the extra file." in prompt_of(fleet, runs[1])
    assert len(fleet.drain()) == 2


def test_only_a_published_task_can_be_followed_up(fleet):
    task = fleet.add(fleet.with_repo())
    assert "only a published task" in fleet.run("task", "follow-up", task, "More.", code=2).stderr


def test_automatic_rounds_end_at_max_rounds_and_a_request_refills_them(fleet):
    _, task, _ = published(fleet, "date +%N >> work", max_rounds=1)
    notice(fleet, review(1))
    assert "Review by ann on work, line 1\n\nRemark 1." in prompt_of(fleet, fleet.drain()[1])
    notice(fleet, review(1), review(2))
    assert len(fleet.drain()) == 2
    assert json.loads(fleet.ask("why", task, "--json"))["code"] == "rounds_used"
    fleet.run("task", "follow-up", task, "Go on.")
    prompt = prompt_of(fleet, fleet.drain()[2])
    assert ("Remark 1." in prompt, "Remark 2." in prompt) == (False, True)
    notice(fleet, review(3))
    assert history(fleet.drain()) == ["follow_up verified pushed"] * 3


def test_failed_round_pushes_nothing_and_is_not_repeated(fleet):
    remote, task, first = published(fleet, "touch broken", verify="test ! -e broken")
    notice(fleet, review(1))
    assert history(fleet.drain()) == history(fleet.drain()) == ["follow_up verify_failed"]
    assert (remote.git("rev-parse", BRANCH), fleet.task(task)["state"]) == (first, "published")


def test_git_merges_by_itself_where_it_can_and_no_agent_is_paid(fleet):
    remote, _, first = published(fleet, "exit 1", setup="echo built > README")
    base = remote.push({"README": "New on the base.\n"})
    conflict(fleet)
    assert history(fleet.drain()) == ["follow_up verified pushed"]
    assert remote.git("rev-parse", f"{BRANCH}^@").split() == [first, base]
    assert (remote.git("show", f"{BRANCH}:README"), len(fleet.journal())) == ("New on the base.", 1)


def test_agent_resolves_a_conflict_and_the_bases_other_changes_survive_setup(fleet):
    resolve = "git log -1 --format=%B | grep -qx work && grep -q '^<<<<<<<' work && echo both > work"
    remote, _, first = published(fleet, resolve, setup="echo built >> README; ! grep -q '^<<<<<<<' work")
    base = remote.push({"work": "theirs\n", "README": "New on the base.\n"})
    conflict(fleet)
    runs = fleet.drain()
    assert history(runs) == ["follow_up verified pushed"]
    assert remote.git("rev-parse", f"{BRANCH}^@").split() == [first, base]
    assert (remote.git("diff", "--name-only", "main", BRANCH), remote.git("show", f"{BRANCH}:work")) == ("work", "both")


def test_conflict_markers_are_never_pushed(fleet):
    remote, task, first = published(fleet, "touch other")
    remote.push({"work": "theirs\n"})
    conflict(fleet)
    assert history(fleet.drain()) == ["follow_up verify_failed"]
    fleet.run("publish", task)
    assert "conflict markers remain in work" in fleet.drain(code=1)[-1]["detail"]
    assert remote.git("rev-parse", BRANCH) == first


def test_after_a_persons_push_only_a_request_starts_a_round_and_no_rewrite_loses_their_commit(fleet):
    remote, task, _ = published(fleet, "git reset -q --soft HEAD~2; date +%N >> work; git commit -qam Squashed")
    notice(fleet, review(1))
    theirs = person_pushes(fleet, remote, {"theirs": "By hand."})
    assert history(fleet.drain()) == []
    fleet.run("task", "follow-up", task, "Go on.")
    assert history(fleet.drain()) == ["follow_up verified pushed"]
    assert remote.git("rev-parse", f"{BRANCH}^") == theirs
    notice(fleet, review(2))
    assert len(fleet.drain()) == 2
    fleet.run("retry", task)
    fleet.drain()
    assert (remote.git("merge-base", BRANCH, theirs), "theirs" in remote.files(BRANCH)) == (theirs, True)


def test_agents_rebase_only_adds_its_edits(fleet):
    remote, task, first = published(fleet, "git rebase -q origin/main && echo better > work")
    remote.push({"elsewhere": "The base moves on."})
    fleet.run("task", "follow-up", task, "Rebase it.")
    assert [change["path"] for change in fleet.drain()[1]["changes"]] == ["work"]
    assert (remote.git("rev-parse", f"{BRANCH}^@"), remote.git("show", f"{BRANCH}:work")) == (first, "better")


def test_push_during_a_round_wins_and_the_rounds_work_is_saved(fleet):
    remote, task, _ = published(fleet, "mark started; gate go; echo more > extra")
    fleet.run("task", "follow-up", task, "Go on.")
    drain = fleet.start("run", "--drain")
    fleet.marked("started")
    theirs = person_pushes(fleet, remote, {"theirs": "By hand."})
    fleet.open_gate("go")
    assert drain.wait() == 0
    assert remote.git("rev-parse", BRANCH) == theirs
    assert remote.local("show", f"{fleet.runs()[1]['rescue_ref']}:extra") == "more"
    assert "someone pushed" in fleet.task(task)["reason"]


@pytest.mark.parametrize("script", ["true", "echo again > work"])
def test_u8_retry_builds_on_a_persons_commit_and_the_merge_ends_the_task(fleet, script):
    remote, task, _ = published(fleet, script)
    theirs = person_pushes(fleet, remote, {"theirs": "By hand."})
    fleet.run("retry", task)
    assert history(fleet.drain()) == ["task verified pushed"]
    assert remote.git("merge-base", BRANCH, theirs) == theirs
    remote.git("update-ref", "refs/heads/main", BRANCH)
    fleet.drain()
    assert fleet.task(task)["state"] == "done"


def test_secret_in_a_persons_commit_does_not_block_a_round_but_the_rounds_own_does(fleet):
    remote, task, _ = published(fleet, "date +%N >> work; [ ! -e ~/leak ] || echo TOKEN=b > .env.local; git add -Af")
    person_pushes(fleet, remote, {".env": "TOKEN=a"})
    fleet.run("task", "follow-up", task, "Go on.")
    fleet.drain()
    (fleet.home / "leak").touch()
    fleet.run("task", "follow-up", task, "Again.")
    assert history(fleet.drain()) == ["follow_up verified pushed", "follow_up verified"]
    assert "looks like a secret" in fleet.task(task)["reason"]


def test_agent_that_undoes_the_merge_does_not_undo_the_base(fleet):
    remote, _, _ = published(fleet, "git reset -q --hard HEAD~1; echo both > work")
    remote.push({"work": "theirs\n", "added": "New on the base."})
    conflict(fleet)
    assert history(fleet.drain()) == ["follow_up verified pushed"]
    assert remote.git("diff", "--name-only", "main", BRANCH) == "work"


@pytest.mark.parametrize("what", ["half a merge", "a commit that was taken off"])
def test_round_after_a_question_brings_back_nothing_unwanted(fleet, what):
    ask = """touch ~/asked; echo '{"status": "question", "summary": "Which?"}' > "$FLEET_REPORT\""""
    remote, task, first = published(fleet, f"date +%N > extra; [ -e ~/asked ] || {{ {ask}; }}")
    if what == "half a merge":
        remote.push({"work": "theirs\n"})
        conflict(fleet)
    else:
        person_pushes(fleet, remote, {"oops": "A mistake."})
        fleet.run("task", "follow-up", task, "Go on.")
    fleet.drain()
    remote.git("update-ref", f"refs/heads/{BRANCH}", first)
    notice(fleet)
    fleet.run("task", "follow-up", task, "This one.")
    assert history(fleet.drain()) == ["follow_up asked", "follow_up verified pushed"]
    assert remote.git("diff", "--name-only", first, BRANCH) == "extra"


def test_round_merges_the_branch_that_the_pull_request_was_pointed_at(fleet):
    remote, _, first = published(fleet, "exit 1")
    release = remote.push({"release": "Only here."}, branch="release")
    remote.push({"main": "Only here."})
    notice(fleet, Signal("conflict:1", Trigger.CONFLICT), conflicts=True, base_branch="release")
    fleet.drain()
    assert remote.git("rev-parse", f"{BRANCH}^@").split() == [first, release]


def test_restored_database_remembers_what_a_round_answered(fleet):
    published(fleet, "date +%N >> work")
    database = fleet.state / "fleet.db"
    backup = database.read_bytes()
    notice(fleet, review(1))
    fleet.drain()
    database.write_bytes(backup)
    fleet.run("resume")
    fleet.drain()
    notice(fleet, review(1))
    assert (history(fleet.drain()), len(fleet.journal())) == (["follow_up verified pushed"], 2)


def test_declaration_of_an_earlier_run_does_not_excuse_what_a_round_breaks(fleet):
    remote = fleet.remote(files={"value": "1\n", "tests/test_value.sh": "grep -q 1 value\n"})
    fleet.configure(remote, verify="sh tests/test_value.sh")
    declare = """echo '{"behaviour_changes": "It is quieter."}' > "$FLEET_REPORT\""""
    task = fleet.add(remote, f"if [ -e work ]; then sed -i s/1/2/ value tests/*; else touch work; {declare}; fi")
    fleet.drain()
    fleet.run("task", "follow-up", task, "Go on.")
    assert history(fleet.drain()) == ["follow_up doubtful pushed"]
