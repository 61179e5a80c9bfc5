"""Several nodes on one database, each with its own home, folder and supervisor."""

from contextlib import ExitStack

import yaml

from fleet.store.store import Store
from tests.support.fleet import Fleet
from tests.support.postgres import query
from tests.support.waiting import until

GATED = 'basename "${HOME%/home}" > work; mark agent; gate go'
"""A task that writes down its node's name, and then waits for that node's gate."""


class Node(Fleet):
    def __init__(self, root, name, **keys):
        root.mkdir()
        super().__init__(root)
        self.name = name
        self._keys = {"node_id": name}
        self.change(**keys)

    def change(self, **keys):
        """In one step, since a supervisor may be reading the file."""
        self._keys |= keys
        draft = self.home / ".autospec" / "draft"
        draft.parent.mkdir(exist_ok=True)
        draft.write_text(yaml.safe_dump(self._keys))
        draft.replace(draft.with_name("fleet-node.yml"))

    def result_of(self, run):
        return self.state / "runs" / run.id / "result.json"


class Cluster(ExitStack):
    """Leases are the default quarter of an hour, so that only a test ends one, and never a slow machine."""

    def __init__(self, people, url):
        super().__init__()
        self.url = url
        self.root = people.root
        self.remote = people.remote
        self.store = self.enter_context(Store.connect(url, "observer"))
        self._config = None

    def configure(self, *repos, **settings):
        """For the nodes that are made from now on."""
        self._config = (repos, settings)

    def with_task(self, script=GATED, **settings):
        """The usual start: one repo, with one task."""
        remote = self.remote()
        self.configure(remote, **settings)
        self.add(remote, script)
        return remote

    def node(self, name, **keys):
        node = self.enter_context(Node(self.root / name, name, **{"database": self.url} | keys))
        node.configure(*self._config[0], **self._config[1])
        return node

    def add(self, remote, script="echo done > work"):
        self.store.tasks.add(remote.name, "Do it", f"#!\n{script}\n", [], self.store.now())
        self.store.notify_nodes()

    def task(self, remote, number=1):
        return self.store.tasks.find(remote.name, str(number))

    def await_state(self, remote, state, number=1):
        until(lambda: self.task(remote, number).state == state)

    def history(self):
        return [(run.node, run.outcome) for run in self.store.runs.history()]

    def at_work(self, node):
        """The node's one run, once its agent has started and the node has nothing more to do for it."""
        node.marked("agent")
        until(lambda: not any(name.startswith("start") for name in self.store.job_claims.of_others()))
        (run,) = (run for run in self.store.runs.live() if run.node == node.name)
        return run

    def shorten_lease(self, node, run, seconds):
        node.change(lease=f"{seconds}s")
        until(lambda: self.store.runs.get(run.id).lease_ends_at <= self.store.now() + seconds)

    def expire(self, run):
        query(self.url, "UPDATE runs SET lease_ends_at = 0 WHERE id = ?", run.id)
        self.store.notify_nodes()


def kill(process):
    process.kill()
    process.wait()


def await_log(process, text):
    until(lambda: text in process.log.read_text())


def finish(*processes):
    for process in processes:
        assert process.wait(150) == 0, process.log.read_text()
        assert "Traceback" not in process.log.read_text()
