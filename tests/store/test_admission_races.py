"""Several connections that admit runs to one repo at the same moment."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier

import pytest

from fleet.model.runs import Assignment
from fleet.model.settings import TrackerKind
from fleet.store.store import Store
from fleet.supervisor.runs.admission import admit
from tests.support.builders import a_config, a_profile, a_repo, a_run


@pytest.fixture(params=["sqlite", "postgres"])
def connect(request, tmp_path):
    if request.param == "sqlite":
        return partial(Store.open, tmp_path / "fleet.db")
    return partial(Store.connect, request.getfixturevalue("database_url"), "node")


def test_racing_admissions_keep_to_each_limit_of_a_repo(connect):
    def race(name, *, shares_repo=True, is_one_task=False, **settings):
        repo = a_repo(name, parallel_tasks=4, **settings)
        with connect() as store:
            tasks = [store.tasks.add(name, "Do it", "", [], 0) for _ in range(6)]
        together = Barrier(len(tasks), timeout=60)

        def enter(task):
            work = Assignment(task.name, repo, a_profile(), task, "base", shares_repo=shares_repo)
            with connect() as store:
                together.wait()
                if is_one_task:
                    return store.runs.add(a_run(task.name, tasks[0]))
                return admit(store, a_config([repo], slots=99), work, task, 0) is not None

        with ThreadPoolExecutor(len(tasks)) as pool:
            return sum(pool.map(enter, tasks))

    assert race("org/parallel") == 4
    assert race("org/pulls", tracker=TrackerKind.GITEA, max_open_prs=2) == 2
    assert race("org/alone", shares_repo=False) == 1
    assert race("org/task", is_one_task=True) == 1
