"""How the planner shares slots among repos that may have several runs."""

from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet.model.holds import Hold, Scope
from fleet.model.queues import Queue
from fleet.model.settings import TrackerKind, WorkerKind
from fleet.model.tasks import Task, TaskState
from fleet.policy.decisions import Code, Start
from fleet.policy.plan import plan
from fleet.policy.snapshot import Snapshot
from tests.support.builders import a_config, a_repo, a_run

NOW = 1000.0
API = "org/api"


def tasks_in(repo, number, first=1, **changes):
    return [Task(repo, str(key), "", **changes) for key in range(first, first + number)]


FOUR = tasks_in(API, 4)


def codes(snapshot):
    decisions = plan(snapshot, NOW).tasks
    return [decisions[task.id].code for task in snapshot.tasks]


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(0, 4), st.integers(0, 4)), max_size=5), st.integers(1, 9))
def test_slots_go_to_the_repos_with_the_fewest_runs_and_none_is_wasted(shapes, slots):
    repos = [a_repo(f"org/r{n}", parallel_tasks=most) for n, (most, _, _) in enumerate(shapes)]
    tasks = [task for repo, shape in zip(repos, shapes, strict=True) for task in tasks_in(repo.name, shape[1])]
    busy = [task for repo, shape in zip(repos, shapes, strict=True) for task in tasks_in(repo.name, shape[2], 10)]
    made = plan(Snapshot(a_config(repos, slots=slots), tasks, [a_run(task.name, task) for task in busy]), NOW)
    started = Counter(each.repo for each in made.tasks.values() if isinstance(each, Start))
    runs = started + Counter(task.repo for task in busy)
    wanting = [
        repo.name
        for repo, (most, ready, _) in zip(repos, shapes, strict=True)
        if started[repo.name] < ready and runs[repo.name] < most
    ]
    assert all(runs[repo.name] <= repo.parallel_tasks for repo in repos if started[repo.name])
    assert not started or runs.total() <= slots
    assert not wanting or runs.total() >= slots
    assert all(runs[served] <= runs[other] + 1 for served in started for other in wanting)
    assert sorted(action.repo for action in made.actions) == sorted(started)


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({}, ["start", "start", "start", "in_line"]),
        ({"starting": {API: "p"}}, ["starting", "start", "start", "in_line"]),
        ({"job_claims": {f"start {API}": "other"}}, ["starting"] * 4),
        ({"live": [a_run("suite", API)]}, ["in_line"] * 4),
        ({"live": [a_run("cancelled", FOUR[0])]}, ["in_line", "start", "start", "in_line"]),
        ({"live": [a_run("first", Task(API, "9", ""))], "red_bases": {API}}, ["probing"] * 4),
        ({"holds": [Hold(Scope.REPO, API, "setup_failed", "", 0, until=1)]}, ["start", *["probing"] * 3]),
    ],
)
def test_what_keeps_a_repo_below_its_parallel_tasks(facts, expected):
    assert codes(Snapshot(a_config([a_repo(parallel_tasks=3)], slots=9), FOUR, **facts)) == expected


def test_autospec_run_repo_stays_at_one_run():
    config = a_config([a_repo(parallel_tasks=3, worker=WorkerKind.AUTOSPEC_RUN)], slots=9)
    snapshot = Snapshot(config, live=[a_run("suite", API)], queues={API: Queue(API, NOW, ready=3, batch=3)})
    assert plan(snapshot, NOW).repos[API].code is Code.RUNNING


def test_slot_is_kept_for_a_repo_that_only_waits_for_its_publish():
    config = a_config([a_repo(), a_repo("org/big", parallel_tasks=4)])
    tasks = [*tasks_in(API, 1, state=TaskState.PUBLISHING), *tasks_in(API, 1, 2), *tasks_in("org/big", 2)]
    assert codes(Snapshot(config, tasks)) == ["publish", "publishing", "start", "no_slot"]


def test_max_open_prs_counts_changes_that_are_under_way():
    repo = a_repo(parallel_tasks=9, max_open_prs=4, tracker=TrackerKind.GITEA, api_url="https://forge.test/api")
    states = [TaskState.PUBLISHED, TaskState.PUBLISHING, TaskState.RUNNING, TaskState.READY, TaskState.READY]
    tasks = [
        replace(task, state=state, source=repo.tracker) for task, state in zip(tasks_in(API, 5), states, strict=True)
    ]
    snapshot = Snapshot(a_config([repo], slots=9), tasks, [a_run("live", tasks[2])], queues={API: Queue(API, NOW)})
    assert codes(snapshot)[3:] == ["start", "pr_limit"]
