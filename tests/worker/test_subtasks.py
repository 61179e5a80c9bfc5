"""Which lists of subtasks are taken, and the life of those that are local tasks."""

from contextlib import ExitStack

import pytest

from fleet.model.routes import TaskHints
from fleet.model.secrets import Redactor
from fleet.model.subtasks import Subtask
from fleet.model.tasks import Task, TaskState
from fleet.policy import transitions
from fleet.worker.subtasks import BadListError, read_subtasks
from tests.cluster.nodes import Cluster
from tests.support.subtasks import IN_ORDER, THREE, proposes

ONE = {"title": "One"}


@pytest.mark.parametrize(
    ("items", "problem"),
    [
        (None, "no subtasks"),
        ("a, b", "not a list"),
        ([ONE] * 21, "21 subtasks, and the limit is 20"),
        (["One"], "not an object"),
        ([{"title": 1}], "needs text"),
        ([{"title": " "}], "title of 0 characters"),
        ([{"title": "x" * 121}], "title of 121 characters"),
        ([ONE | {"body": "x" * 4001}], "body of 4,001 characters"),
        ([ONE | {"body": "x" * 4000}] * 9, "characters in all"),
        ([ONE | {"body": "`" * 20}], "backticks"),
        *(([ONE, ONE | {"after": after}], "from 0 to 1") for after in ([2], [-1], [True], ["0"], [[0]], 0)),
        ([ONE | {"after": [0]}], "cycle"),
        ([ONE | {"after": [1]}, ONE | {"after": [0]}], "cycle"),
    ],
)
def test_bad_list_is_refused_whole_with_the_reason(items, problem):
    with pytest.raises(BadListError, match=problem):
        read_subtasks(items, Redactor(()))


def test_list_is_redacted_and_put_in_order():
    items = [{"title": "B\nb", "body": "a-long-sec\u200bret\U000e0041", "after": [1, 1]}, ONE]
    first, second = read_subtasks(items, Redactor(("a-long-secret",)))
    assert (first, second.title, second.after) == (Subtask("One"), "B b", (0,))
    assert ("sec" in second.body, second.body.isascii()) == (False, True)


def test_local_subtasks_wait_for_each_other_and_stop_at_the_limit_of_depth(fleet):
    remote = fleet.with_repo()
    deepest = {"title": "Deepest /tier heavy", "body": f"#!\n{proposes([ONE])}"}
    middle = {"title": "Middle", "body": f"#!\n{proposes([deepest])}"}
    parent = fleet.add(remote, proposes([middle, {"title": "Last", "body": "#!\ndate > work", "after": [0]}]))
    fleet.drain(code=1)
    assert all(words in fleet.ask("why", parent) for words in ("2. Last (after 1)", "| date > work", "task approve"))
    assert "Nothing is waiting" in fleet.ask("retry", "--all")
    middle, last = fleet.run("task", "approve", parent).stdout.split()
    fleet.drain(code=1)
    (deepest,) = fleet.run("task", "approve", middle).stdout.split()
    *_, run = fleet.drain(code=1)
    assert (fleet.journal(), fleet.task(last)["state"]) == ([parent, middle, deepest], "blocked")
    assert '"split"' not in (fleet.state / "runs" / run["id"] / "prompt.txt").read_text()
    assert "directive" not in run["route"]["sources"].values()
    assert "limit of 2 levels" in fleet.task(deepest)["reason"]
    assert "no proposed subtasks" in fleet.run("task", "approve", deepest, code=2).stderr

    fleet.run("task", "cancel", deepest)
    fleet.drain()
    assert [fleet.task(name)["state"] for name in (parent, middle, last)] == ["split", "done", "published"]
    totals = fleet.json("report")["totals"]
    assert (totals["split"], totals["running"], totals["closed"]) == (2, 0, 1)


@pytest.mark.parametrize(("outcome", "state"), [("split", "parked"), ("asked", "parked"), ("agent_failed", "ready")])
def test_refund_of_an_earlier_attempt_leaves_a_task_that_waits_for_a_person(outcome, state):
    task = Task("org/api", "1", "Do it", state=TaskState.PARKED, attempts=1, hints=TaskHints(last_outcome=outcome))
    after = transitions.refunded(task, "Its harness was broken.")
    assert (after.state, after.attempts) == (state, 0)


@pytest.mark.parametrize("is_shared", [False, True], ids=["sqlite", "postgres"])
def test_approvals_at_the_same_moment_add_each_subtask_once(fleet, request, is_shared):
    with ExitStack() as stack:
        if is_shared:
            cluster = stack.enter_context(Cluster(fleet, request.getfixturevalue("database_url")))
            cluster.configure(remote := fleet.remote())
            fleet = cluster.node("a")
        else:
            remote = fleet.with_repo()
        parent = fleet.add(remote, proposes(THREE))
        fleet.drain(code=1)
        racers = [fleet.start("task", "approve", parent) for _ in range(3)]
        assert sorted(racer.wait(150) for racer in racers) == [0, 2, 2]
        assert [task["title"] for task in fleet.json("task", "list")["tasks"]][1:] == IN_ORDER
