"""A second model reads each change before it is published."""

import json

import pytest

from tests.support.fleet import SCRIPTED_AGENT

OBJECTS = """echo '{"objections": ["work: it says draft"]}' > "$FLEET_REPORT\""""
APPROVES = """echo '{"objections": []}' > "$FLEET_REPORT\""""


def with_reviewer(fleet, reviewer, **settings):
    profiles = {
        "author": {"command": SCRIPTED_AGENT},
        "critic": {"command": f"cat >> ~/review; date > spoilt; {reviewer}"},
    }
    return fleet.with_repo(model_profiles=profiles, default_profile="author", review_profile="critic", **settings)


def history(runs):
    return [f"{run['kind']} {run['outcome']}{' pushed' * bool(run['branch'])}" for run in runs]


def test_objection_gets_one_more_attempt_and_the_reviewer_sees_the_task_the_diff_and_the_evidence(fleet):
    remote = with_reviewer(fleet, f"if grep -q draft work; then {OBJECTS}; else {APPROVES}; fi", max_attempts=1)
    fleet.add(remote, "if [ -e work ]; then echo final > work; else echo draft > work; fi", title="Write it up")
    runs = fleet.drain()
    assert history(runs) == ["task verified", "review reviewed", "task verified pushed", "review reviewed"]
    assert (remote.files("fleet/task-1"), remote.git("show", "fleet/task-1:work")) == (["README", "work"], "final")
    seen = (fleet.home / "review").read_text()
    assert [text for text in ("Write it up", "+draft", "+final", "verify passed") if text not in seen] == []
    assert "work: it says draft" in (fleet.state / "runs" / runs[2]["id"] / "prompt.txt").read_text()


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("date +%N >> work", ["task verified", "review reviewed", "task verified pushed", "review reviewed"]),
        ("echo same > work", ["task verified", "review reviewed", "task verified pushed"]),
        ("[ -e work ] && touch broken; date > work", ["task verified pushed", "review reviewed", "task verify_failed"]),
    ],
    ids=["objects again", "nothing is added", "the attempt fails"],
)
def test_what_remains_is_published_as_that_models_opinion(fleet, script, expected):
    remote = with_reviewer(fleet, OBJECTS, verify="test ! -e broken")
    fleet.add(remote, script)
    assert history(fleet.drain()) == expected
    assert (remote.files("fleet/task-1"), "work: it says draft" in fleet.ask("report")) == (["README", "work"], True)


@pytest.mark.parametrize(
    ("reviewer", "outcome"), [(APPROVES, "reviewed"), ("true", "reviewed"), ("exit 3", "agent_failed")]
)
def test_review_never_raises_an_outcome_and_one_that_fails_holds_nothing_up(fleet, reviewer, outcome):
    task = fleet.add(with_reviewer(fleet, reviewer, verify=None))
    assert history(fleet.drain()) == ["task unverified pushed", f"review {outcome}"]
    assert fleet.task(task)["attempts"] == 0


def test_review_waits_for_its_accounts_budget(fleet):
    remote = with_reviewer(fleet, APPROVES, accounts={"critic": {"daily_usd": 0}})
    task = fleet.add(remote)
    assert history(fleet.drain()) == ["task verified"]
    assert json.loads(fleet.ask("why", task, "--json"))["code"] == "budget"
    fleet.configure(remote)
    assert history(fleet.drain()) == ["task verified pushed"]


def test_task_that_has_used_up_its_max_usd_is_published_without_a_review(fleet):
    fleet.add(with_reviewer(fleet, APPROVES, max_usd=1))
    assert history(fleet.drain()) == ["task verified pushed"]


def test_reviewer_that_cannot_start_is_tried_three_times_and_retry_does_not_discard_the_change(fleet):
    remote = with_reviewer(fleet, "no-such-model")
    task = fleet.add(remote)
    fleet.drain()
    fleet.run("retry", task)
    for _ in range(2):
        fleet.outwait_holds()
        runs = fleet.drain()
    assert history(runs) == ["task verified pushed", *["review unavailable"] * 3]


def test_revision_keeps_what_was_said_of_the_first_attempt(fleet):
    first, second = (
        {"title": "Add it", "summary": "Added.", "behaviour_changes": "More."},
        {"title": "Argue", "summary": "Wrong."},
    )
    script = f"if [ -e work ]; then echo '{json.dumps(second)}'; else date > work; echo '{json.dumps(first)}'; fi"
    fleet.add(with_reviewer(fleet, OBJECTS), f'{script} > "$FLEET_REPORT"')
    said = fleet.drain()[-1]["report"]
    assert (said["title"], said["summary"], said["behaviour_changes"]) == ("Add it", "Added.\n\nWrong.", "More.")
