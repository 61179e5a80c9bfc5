"""Campaigns in the store, on both databases."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from threading import Barrier

import pytest

from fleet.model.campaigns import Campaign, name_problem
from fleet.model.settings import TrackerKind
from fleet.model.tasks import Gate, TaskState
from fleet.store.store import Store
from fleet.supervisor.campaigns import add_campaign
from tests.support.builders import a_config, a_repo

REPOS = [a_repo(f"org/{number}") for number in range(1000)]
CONFIG = a_config(REPOS)
CAMPAIGN = Campaign("2027-audit", "Title", "100% body?")


@pytest.fixture(params=["sqlite", "postgres"])
def connect(request, tmp_path):
    if request.param == "sqlite":
        return partial(Store.open, tmp_path / "fleet.db")
    return partial(Store.connect, request.getfixturevalue("database_url"), "node")


def test_concurrent_adds_make_one_set_with_one_canary(connect):
    barrier = Barrier(2, timeout=30)

    def add(_):
        with connect() as store:
            barrier.wait()
            return len(add_campaign(store, CONFIG, replace(CAMPAIGN, canary=3), REPOS))

    with connect() as store, ThreadPoolExecutor() as pool:
        assert sorted(pool.map(add, range(2))) == [0, 1000]
        tasks = store.tasks.of_campaign(CAMPAIGN.name)
        assert [task.repo for task in tasks if not task.gate] == ["org/0", "org/1", "org/2"]
        assert store.tasks.body(tasks[0]) == CAMPAIGN.body
        assert len(store.campaigns.resume(CAMPAIGN.name, 1.0)) == 997


def test_repos_that_are_added_during_a_resume_are_not_left_waiting(connect):
    barrier, campaign = Barrier(2, timeout=30), replace(CAMPAIGN, canary=1)

    def race(work):
        with connect() as store:
            barrier.wait()
            work(store)

    def add(store):
        add_campaign(store, CONFIG, campaign, REPOS[:50])

    with connect() as store, ThreadPoolExecutor() as pool:
        add_campaign(store, CONFIG, campaign, REPOS[:2])
        list(pool.map(race, (add, lambda store: store.campaigns.resume(campaign.name, 1.0))))
        assert [task.gate for task in store.tasks.of_campaign(campaign.name)] == [None] * 50


def test_canary_applies_to_later_repos_only_if_it_is_new(connect):
    with connect() as store:

        def gates(canary, repos):
            return [task.gate for task in add_campaign(store, CONFIG, replace(CAMPAIGN, canary=canary), REPOS[:repos])]

        assert gates(None, 1) == [None]
        assert gates(1, 3) == [None, Gate.CANARY]
        assert gates(None, 4) == [Gate.CANARY]
        store.campaigns.resume(CAMPAIGN.name, 1.0)
        assert gates(1, 6) == [None, None]


def test_campaign_is_forgotten_whole_and_never_frees_a_local_number(connect):
    with connect() as store:

        def end_and_forget(*tasks):
            for task in tasks:
                store.tasks.advance(task, replace(task, state=TaskState.DONE))
            store.tasks.date_endings(1.0)
            store.retention.forget(2.0)
            return len(store.tasks.all()), len(store.campaigns.all())

        first, second = add_campaign(
            store, CONFIG, CAMPAIGN, [replace(r, tracker=TrackerKind.GITEA) for r in REPOS[:2]]
        )
        add_local = partial(store.tasks.add, first.repo, "Title", "", (), 0.0, TrackerKind.GITEA)
        assert end_and_forget(first, add_local()) == (3, 1)
        assert end_and_forget(second) == (1, 0)
        assert add_local().key == "local-2"


@pytest.mark.parametrize("name", ["", "7", "local-1", "ENG-1", "a/b", "a..b", "-a", "a.", "a.lock", "a\n", "a" * 101])
def test_name_that_could_clash_or_break_a_branch_is_refused(name):
    assert name_problem(name)
