"""The real watcher, client and store on a fake Linear in this process, with a simulated clock and plain git repos."""

import json
from contextlib import asynccontextmanager

import httpx2

from fleet.config.load import load
from fleet.model.config import Sources
from fleet.store.store import Store
from fleet.supervisor.intake.watch import QueueWatcher
from fleet.trackers.connections import Connections
from tests.support.fake_forge import SimulatedClock
from tests.support.linear import Linear

API = "org/api"
QUEUE = ("auto-implement",)
OLD = 3600
"""An age at which an issue's changes are recorded."""


def load_config(folder, repos, **settings):
    """`repos` has each repo's own keys, by its name."""
    entries = [{"url": str(folder / f"{name}.git"), **keys} for name, keys in repos.items()]
    profiles = {"unused": {"harness": "command", "command": "true"}}
    file = folder / "autospec-fleet.yml"
    file.write_text(
        json.dumps({"version": 1, "worker": "builtin", "model_profiles": profiles, **settings, "repos": entries})
    )
    return load(Sources(file, folder / "no-node.yml", folder / "no-profiles.yml"))


class Rig(Connections):
    """The team ENG has no guest until `invite_guest`, and at first all of its issues are org/api's."""

    def __init__(self, store, folder):
        self.store, self.clock, self._folder = store, SimulatedClock(), folder
        super().__init__(store, self.clock)
        self.linear = Linear(self.clock)
        self.linear.add_team("ENG")
        self._watcher = QueueWatcher(store, self, self.clock)
        self.configure({API: {}})

    async def _http_client(self, config, server):
        return await self.enter_async_context(httpx2.AsyncClient(transport=self.linear.transport(), trust_env=False))

    def configure(self, mappings):
        top = {"source": "linear", "team": "ENG", "api_url": self.linear.api_url}
        self.config = load_config(self._folder, {name: {"issues": keys} for name, keys in mappings.items()}, issues=top)

    def invite_guest(self):
        self.linear.teams["ENG"].members.append(self.linear.users["outsider"])

    def queue(self, body="", *, labels=QUEUE, age=OLD, **options):
        return self.linear.open_issue("ENG", body=body, labels=labels, age=age, **options)

    async def client(self):
        async with self.issues(self.config, next(iter(self.config.repos.values()))) as client:
            return client

    async def poll(self, after=60, names=None):
        self.clock.now += after
        await self._watcher.poll(self.config, [self.config.repos[name] for name in names or self.config.repos])

    async def task(self, key, repo=API, **options):
        """The task after one more poll."""
        await self.poll(**options)
        assert self.store.queues.all()[repo].error is None
        return self.store.tasks.find(repo, key)


@asynccontextmanager
async def linear_rig(folder, environment):
    """`environment` is pytest's `monkeypatch`."""
    with Store.open(folder / "fleet.db") as store:
        async with Rig(store, folder) as rig:
            environment.setenv("LINEAR_API_KEY", rig.linear.token)
            yield rig
