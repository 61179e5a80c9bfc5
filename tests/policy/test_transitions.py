import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fleet
from fleet.model.errors import FleetError
from fleet.model.routes import ParkCause
from fleet.model.runs import CHARGED, Outcome, Result
from fleet.model.settings import TrackerKind
from fleet.model.tasks import Change, Task, TaskState
from fleet.policy import transitions
from fleet.policy.parking import why_parked
from fleet.trackers.protocols import Pull, PullState
from tests.support.builders import a_run

TASK = Task("org/api", "7", "Do it", source=TrackerKind.GITEA)


def pull(state, number=9):
    return Pull(number, f"https://forge.test/pulls/{number}", state, "fleet/task-7")


def ended(task, outcome):
    return transitions.after_run(task, a_run("run", task), Result(outcome, "it ended."), 60, now=0)


MOVES = {
    "start": lambda task: transitions.started(task, "run"),
    "park": lambda task: transitions.parked(task, ParkCause.ATTEMPTS, "why"),
    "cancel": transitions.cancelled,
    "retry": transitions.retried,
    "push": lambda task: transitions.pushed(task, "fleet/task-7", "c0ffee", Outcome.VERIFIED, pull(PullState.OPEN)),
    **{f"pull {state}": lambda task, state=state: transitions.with_pull(task, pull(state)) for state in PullState},
}


@given(st.lists(st.sampled_from([*MOVES, *Outcome]), max_size=30))
def test_no_history_runs_a_task_unasked_or_refills_its_attempts(events):
    task = TASK
    for event in events:
        if event in MOVES:
            try:
                after = MOVES[event](task)
            except FleetError:
                continue
        else:
            after = ended(task, event) if task.state is TaskState.RUNNING else task
        if task.state in (TaskState.PARKED, TaskState.DONE, TaskState.CANCELLED, TaskState.PUBLISHED):
            assert after.state is not TaskState.RUNNING
            assert after.state is not TaskState.READY or event == "retry"
        charged = task.state is TaskState.RUNNING and event in CHARGED
        assert after.attempts == (0 if event == "retry" else task.attempts + charged)
        assert (after.id, after.branch) == (TASK.id, after.change and "fleet/task-7")
        task = after


@pytest.mark.parametrize(
    ("state", "move"),
    [
        (TaskState.RUNNING, "start"),
        (TaskState.PARKED, "start"),
        (TaskState.CANCELLED, "push"),
        (TaskState.DONE, "park"),
    ],
)
def test_illegal_move_is_refused(state, move):
    with pytest.raises(transitions.IllegalTransitionError, match=f"org/api#7 cannot go from {state}"):
        MOVES[move](replace(TASK, state=state))


def test_change_follows_the_push_the_pull_request_and_a_retry():
    task = MOVES["push"](ended(MOVES["start"](TASK), Outcome.VERIFIED))
    assert task.change == Change("fleet/task-7", "c0ffee", 9, "https://forge.test/pulls/9")
    task = transitions.retried(MOVES["pull closed"](task))
    assert not transitions.has_ended_since_retry(task, pull(PullState.CLOSED))
    assert transitions.has_ended_since_retry(task, pull(PullState.CLOSED, number=10))
    assert transitions.with_pull(task, pull(PullState.MERGED, number=10)).change.is_merged


def test_no_other_module_sets_a_tasks_state():
    setting = re.compile(r"\bstate=(TaskState\.|state\b)")
    source = Path(fleet.__file__).parent
    found = [path for path in source.rglob("*.py") if re.search(rf"replace\([^)]*{setting.pattern}", path.read_text())]
    assert found == [source / "policy" / "transitions.py"]


def test_prompt_that_is_too_long_parks_its_task_at_once():
    task = transitions.started(TASK, "run")
    result = Result(Outcome.AGENT_FAILED, "it does not fit.", is_prompt_too_long=True)
    task = transitions.after_run(task, a_run("run", task), result, 60, now=0)
    assert (task.state, task.attempts, why_parked(task)) == (TaskState.PARKED, 1, "its text is too long for the model")


def test_prompt_that_is_too_long_only_for_a_fallback_leaves_the_task_its_other_attempts():
    task = transitions.started(TASK, "run")
    result = Result(Outcome.AGENT_FAILED, "it does not fit.", is_prompt_too_long=True)
    task = transitions.after_run(task, a_run("run", task, fallback_from="large"), result, 60, now=0)
    assert (task.state, task.attempts) == (TaskState.READY, 1)


def test_public_reason_for_parking_does_not_depend_on_the_stored_words():
    closed = transitions.with_pull(TASK, pull(PullState.CLOSED))
    from_old_release = replace(closed, reason="Other words.", hints=TASK.hints)
    assert why_parked(closed) == why_parked(from_old_release) == f"{closed.pull_url} was closed without being merged"
    with_secret = transitions.parked(transitions.retried(closed), ParkCause.SECRET, closed.reason)
    assert "secret" in why_parked(with_secret)
