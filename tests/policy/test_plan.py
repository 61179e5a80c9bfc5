from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.model.holds import Hold, Scope
from fleet.model.runs import MissingResource
from fleet.model.settings import TrackerKind
from fleet.model.tasks import Task, TaskState
from fleet.policy.decisions import Code, Park, Publish, Start
from fleet.policy.explain import repo_state
from fleet.policy.holds import describe
from fleet.policy.plan import plan
from fleet.policy.snapshot import Halt, Snapshot
from tests.support.builders import a_config, a_profile, a_repo, a_run

NOW = 1000.0
TASK = Task("org/api", "1", "Do it")
PROFILES = ("p", "q", "r")


def live(repo, profile="p"):
    return a_run(f"run-{repo}", Task(repo, "9", ""), profile=profile, at=NOW)


def holding(*keys, until=NOW + 60):
    return [Hold(scope, name, "cause", "detail", NOW - 1, until) for scope, name in keys]


def starts(snapshot):
    return [decision.task for decision in plan(snapshot, NOW).actions if isinstance(decision, Start)]


@pytest.mark.parametrize(
    ("repo", "snapshot", "code", "says"),
    [
        ({}, {}, Code.READY, "org/api#1 can start"),
        ({}, {"tasks": []}, Code.IDLE, "no task"),
        ({"enabled": False}, {}, Code.DISABLED, "disabled"),
        ({"profile": None}, {}, Code.NO_PROFILE, "model_profiles"),
        ({"tracker": TrackerKind.GITHUB}, {}, Code.UNSUPPORTED, "api_url"),
        ({}, {"halt": Halt("stopped by someone")}, Code.STOPPED, "by someone"),
        ({}, {"live": [live("org/api")]}, Code.RUNNING, "run-org/api"),
        ({}, {"starting": {"org/api": "p"}}, Code.STARTING, "synced"),
        ({}, {"live": [live("gone/a"), live("gone/b")]}, Code.NO_SLOT, "parallel_repos"),
        ({}, {"holds": holding((Scope.REPO, "org/api"))}, "held", "retry org/api"),
        ({}, {"holds": holding((Scope.PROFILE, "p"))}, "held", "resume --profile p"),
        ({}, {"holds": holding((Scope.TASK, "org/api#1"), until=None)}, "held", "retry org/api#1"),
        ({}, {"holds": holding((Scope.REPO, "org/api"), until=NOW)}, Code.READY, "last try failed with cause"),
        ({}, {"tasks": [replace(TASK, not_before=NOW + 90)]}, Code.BACKOFF, "1m30s"),
    ],
)
def test_every_repo_gets_one_decision_with_its_reason(repo, snapshot, code, says):
    (decision,) = plan(Snapshot(a_config([a_repo(**repo)]), **{"tasks": [TASK]} | snapshot), NOW).repos.values()
    assert repo_state(decision) == code
    assert says in (decision.reason if isinstance(decision, Start) else describe(decision, NOW))


def test_urgent_task_goes_first_and_a_waiting_one_blocks_no_other():
    waiting = Task("org/api", "1", "", ("priority:high",), not_before=NOW + 1)
    old, urgent = Task("org/api", "2", ""), Task("org/api", "3", "", ("priority:high",))
    config = a_config([a_repo()])
    assert starts(Snapshot(config, [waiting, old, urgent])) == [urgent]
    assert starts(Snapshot(config, [waiting, old])) == [old]


def test_publishing_and_parking_go_on_under_a_stop():
    tasks = [replace(TASK, state=TaskState.PUBLISHING), Task("org/api", "2", "", attempts=3)]
    decisions = plan(Snapshot(a_config([a_repo(enabled=False)]), tasks, halt=Halt("stopped")), NOW)
    assert [type(action) for action in decisions.actions] == [Publish, Park]
    assert decisions.repos["org/api"].code is Code.DISABLED


@st.composite
def configs(draw):
    profiles = [a_profile(name, max_parallel=draw(st.none() | st.integers(1, 3))) for name in PROFILES]
    repos = [
        a_repo(f"org/r{n}", profile=draw(st.sampled_from(PROFILES)), enabled=draw(st.integers(0, 9)) < 9)
        for n in range(draw(st.integers(1, 12)))
    ]
    on_node = draw(st.none() | st.sets(st.sampled_from(PROFILES), min_size=1).map(sorted).map(tuple))
    return a_config(repos, profiles, slots=draw(st.integers(1, 6)), node_profiles=on_node)


def may_run(repo, config):
    return repo.enabled and repo.profile in (config.node_profiles or PROFILES)


@st.composite
def snapshots(draw):
    config = draw(configs())
    names = st.sampled_from(list(config.repos))
    tasks = [
        Task(name, str(number), "", attempts=draw(st.integers(0, 3)), not_before=draw(st.sampled_from([0, NOW + 1])))
        for name in config.repos
        for number in range(1, draw(st.integers(1, 4)))
    ]
    busy = draw(st.dictionaries(names | st.just("removed/repo"), st.sampled_from(PROFILES), max_size=4))
    syncing = {name: busy.pop(name) for name in list(busy) if draw(st.booleans())}
    held = st.tuples(st.just(Scope.REPO), names) | st.tuples(st.just(Scope.PROFILE), st.sampled_from(PROFILES))
    runs = [live(*pair) for pair in busy.items()]
    turns = draw(st.dictionaries(names, st.integers(1, 99)))
    return Snapshot(config, tasks, runs, syncing, holding(*draw(st.lists(held, max_size=2))), turns)


@given(snapshots())
def test_no_limit_is_ever_passed_and_no_slot_wasted(snapshot):
    config, started = snapshot.config, starts(snapshot)
    busy = {run.repo: run.profile for run in snapshot.live} | snapshot.starting
    in_use = Counter([*busy.values(), *(config.repos[task.repo].profile for task in started)])

    def eligible(task):
        repo = config.repos[task.repo]
        held = {(Scope.REPO, repo.name), (Scope.PROFILE, repo.profile)} & {
            (hold.scope, hold.name) for hold in snapshot.holds
        }
        return (
            may_run(repo, config)
            and not held
            and repo.name not in busy
            and task.attempts < 3
            and task.not_before <= NOW
        )

    def room(task):
        profile = config.profiles[config.repos[task.repo].profile]
        return min(config.slots - in_use.total(), (profile.max_parallel or 99) - in_use[profile.name])

    assert len({task.repo for task in started}) == len(started)
    assert all(eligible(task) and room(task) >= 0 for task in started)
    passed_over = [t for t in snapshot.tasks if eligible(t) and t.repo not in {task.repo for task in started}]
    assert all(room(task) <= 0 for task in passed_over)
    assert plan(snapshot, NOW).tasks.keys() == {task.id for task in snapshot.tasks}
    assert not starts(replace(snapshot, halt=Halt("stopped")))


@settings(max_examples=30)
@given(configs(), st.randoms(use_true_random=True))
def test_no_repo_starves_however_long_the_queues_are(config, chance):
    """Each repo is served before any repo that competes with it for a profile is served twice."""
    tasks = [Task(name, "1", "") for name in config.repos]
    eligible = {name for name, repo in config.repos.items() if may_run(repo, config)}
    runs, turns, order = [], {}, []
    overtaken_by = {name: [] for name in eligible}
    for _ in range(20 * len(config.repos)):
        for task in starts(Snapshot(config, tasks, runs, turns=turns)):
            profile = config.repos[task.repo].profile
            runs.append(live(task.repo, profile))
            order.append(task.repo)
            turns[task.repo] = len(order)
            overtaken_by[task.repo].clear()
            for name in eligible - {run.repo for run in runs}:
                if (
                    config.repos[name].profile == profile
                    or not config.profiles[config.repos[name].profile].max_parallel
                ):
                    assert task.repo not in overtaken_by[name]
                    overtaken_by[name].append(task.repo)
        if runs:  # Any run may be slow, but none is endless.
            runs.pop(chance.choice([0, chance.randrange(len(runs))]))
    assert set(order) == eligible


def faulty(*keys, cause="unavailable", until=NOW + 60, lacking=None):
    return [replace(hold, cause=cause, lacking=lacking) for hold in holding(*keys, until=until)]


@pytest.mark.parametrize(
    ("holds", "on_node", "chosen"),
    [
        ([], None, "p"),
        (faulty((Scope.PROFILE, "p")), None, "q"),
        (faulty((Scope.ACCOUNT, "shared"), cause="usage_limit"), None, "r"),
        (faulty((Scope.PROFILE, "p")), ("p", "r"), None),
        (faulty((Scope.PROFILE, "p"), cause="paused"), None, None),
        (faulty((Scope.PROFILE, "p"), cause="paused", until=NOW + 1) + faulty((Scope.PROFILE, "p")), None, None),
        (faulty((Scope.PROFILE, "p"), lacking=MissingResource.DISK), None, None),
        (faulty((Scope.PROFILE, "p"), lacking=MissingResource.SKILL), None, "p"),
        (faulty((Scope.ACCOUNT, "shared"), (Scope.PROFILE, "r")), None, None),
    ],
)
def test_fallback_is_followed_only_to_a_profile_that_may_run(holds, on_node, chosen):
    profiles = [
        a_profile("p", account="shared", fallback_to="q"),
        a_profile("q", account="shared", fallback_to="r"),
        a_profile("r", fallback_to="p"),
    ]
    (decision,) = plan(
        Snapshot(a_config([a_repo()], profiles, node_profiles=on_node), [TASK], holds=holds), NOW
    ).repos.values()
    assert (decision.profile.name if isinstance(decision, Start) else None) == chosen


def test_after_a_hold_one_run_goes_alone_until_it_has_lasted():
    config = a_config([a_repo(f"org/r{n}") for n in range(4)], slots=4)
    tasks = [Task(name, "1", "") for name in config.repos]
    snapshot = Snapshot(config, tasks, holds=faulty((Scope.ACCOUNT, "p"), cause="usage_limit", until=NOW - 500))
    assert len(starts(snapshot)) == 1
    assert len(starts(replace(snapshot, live=[replace(live("org/r0"), started_at=NOW - 5)]))) == 0
    assert len(starts(replace(snapshot, live=[replace(live("org/r0"), started_at=NOW - 400)]))) == 3
