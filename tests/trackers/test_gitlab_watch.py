"""The watcher and the store in front of the GitLab client, against the fake on a simulated clock."""

import json
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from fleet.config.load import load
from fleet.model.config import Sources
from fleet.model.tasks import Change, TaskState
from fleet.store.store import Store
from fleet.supervisor.intake.watch import QueueWatcher
from fleet.trackers.connections import Connections
from tests.support.fake_forge import SimulatedClock
from tests.support.gitlab import gitlab_hub
from tests.support.gitlab_client import without_git

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with gitlab_hub(tmp_path, SimulatedClock()) as hub:
        for name, value in (hub.env | {"no_proxy": "127.0.0.1"}).items():
            monkeypatch.setenv(name, value)
        yield hub


@pytest.fixture
def store(tmp_path):
    with Store.open(tmp_path / "fleet.db") as store:
        yield store


@asynccontextmanager
async def watching(hub, store, *repos):
    """Yield a function that lets some seconds pass, and then polls."""
    settings = {
        "version": 1,
        "worker": "builtin",
        "model_profiles": {"unused": {"harness": "command", "command": "true"}},
        "repos": [{"url": repo.http_url, "tracker": "gitlab"} for repo in repos],
    }
    (file := hub.folder / "autospec-fleet.yml").write_text(json.dumps(settings))
    config = load(Sources(file, hub.folder / "no-node.yml", hub.folder / "no-profiles.yml"))
    async with Connections(store, hub.clock) as connections:
        watcher = QueueWatcher(store, connections, hub.clock)

        async def poll(after):
            hub.clock.now += after
            await watcher.poll(config, list(config.repos.values()))

        yield poll


@pytest.mark.parametrize("has_headers", [True, False], ids=["told ahead", "told by a 429"])
async def test_first_read_that_exceeds_the_limit_goes_on_where_it_stopped(hub, store, has_headers):
    def without_warning(request, proceed):
        (reply := proceed()).headers.pop("RateLimit-Remaining", None)
        return reply

    repos = [hub.repo() for _ in range(12)]
    for repo in repos:
        repo.open_issue(by="outsider")  # Its history takes two requests.
    hub.limits["requests", 60] = 10
    hub.intercept = hub.intercept if has_headers else without_warning
    hub.clock.now += 100
    async with watching(hub, store, *repos) as poll:
        for _ in range(15):  # While the read lasts, two in three fall within a wait.
            await poll(after=25)
    assert [(queue.error, queue.blocked) for queue in store.queues.all().values()] == [(None, 1)] * 12
    assert (hub.times_limited > 0) != has_headers


async def test_dependency_by_a_whole_path_is_met_by_our_merge(hub, store):
    api, web = (without_git(hub.repo(path=f"top/team/{name}")) for name in ("api", "web"))
    api.open_issue()
    web.open_issue(body=f"Depends on Top/Team/API#1 and {api.web_url}/-/issues/1")
    async with watching(hub, store, api, web) as poll:
        await poll(after=0)
        assert store.tasks.find("team/web", "1").gate_reason == "it waits for team/api#1."
        task = store.tasks.find("team/api", "1")
        store.tasks.advance(task, replace(task, state=TaskState.DONE, change=Change("b", "c", 1, is_merged=True)))
        await poll(after=10)
    assert (api.is_open(1), store.tasks.find("team/web", "1").gate) == (True, None)
