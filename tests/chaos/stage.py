"""What a chaos run plays on: remotes, nodes with small disks, tasks, and people's work that must survive."""

import json
import os
import subprocess
import threading
from collections import defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from fleet.model.folders import StateFolder
from fleet.store.store import Store
from tests.cluster.nodes import Node
from tests.support.fleet import Fleet
from tests.support.postgres import postgres_server
from tests.support.waiting import missing

MAX_ATTEMPTS = 3
LEASE = 20
PATIENCE = 120
"""Seconds after which a command that has not returned is taken to hang."""
WITHHELD = {"GH_TOKEN": "canary-forge-5f1c9a7e", "CHAOS_UNLISTED": "canary-unlisted-83d2b6c4"}
PASSED = {"CHAOS_MODEL_KEY": "canary-model-0e47aa91"}
PERSONS_NOTE = "A person was here.\n"

ODD_PARTS = {"untidy": 0.06, "flaky": 0.04, "liar": 0.02, "idle": 0.01, "stuck": 0.01, "taken": 0.01}
"""Shares of the tasks; the rest are honest. `taken` is honest too, but a person has pushed to its branch."""
_VERIFY = (
    'test ! -e broken && echo "passed $FLEET_RUN_ID $FLEET_TASK - $(git rev-parse HEAD^{tree})"'
    ' >>"$HOME/../../ledger/journal"'
)


class Entry(NamedTuple):
    event: str
    run: str
    task: str
    node: str
    detail: str = ""


def exit_code(process):
    """None if it hangs."""
    with suppress(subprocess.TimeoutExpired):
        return process.wait(PATIENCE)
    return None


class ChaosNode(Node):
    def __init__(self, root, name, **keys):
        super().__init__(root, name, min_free_disk=0, **keys)
        self.env |= WITHHELD | PASSED
        self.supervisor = None
        self.parts = defaultdict(threading.Lock)
        """A fault holds the lock of the part that it breaks."""

    def __exit__(self, *details):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        super().__exit__(*details)

    def processes(self):
        """The only ones that are ever signalled: their HOME is a folder that this run made.

        psutil compares start times before it signals, so a reused pid is safe too.
        """
        found = []
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                process.env = process.environ()
                if process.env.get("HOME") == str(self.home):
                    process.argv = process.cmdline()
                    found.append(process)
        return found

    def workers(self):
        return [process for process in self.processes() if "fleet.worker" in process.argv]

    def agents(self):
        return [process for process in self.processes() if process.argv[-1:] == [str(self.root.parent / "agent.sh")]]

    def keep_supervised(self):
        """As a service manager does."""
        if self.parts["supervisor"].acquire(blocking=False):
            if self.supervisor is None or self.supervisor.poll() is not None:
                self.supervisor = self.start("run", "--stay")
            self.parts["supervisor"].release()

    def start(self, *arguments):
        with (self.root / "output.log").open("a") as log:
            return self.spawn(["autospec-fleet", *arguments], stdout=log, stderr=log)

    def attempt(self, *arguments):
        """A command that a fault may well make fail. If it hangs, that ends the whole run."""
        argv = ["autospec-fleet", *arguments]
        done = subprocess.run(argv, cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=PATIENCE)
        with (self.root / "output.log").open("a") as log:
            log.write(done.stderr)
        return done

    def report(self, *arguments):
        done = self.attempt(*arguments, "--json")
        return json.loads(done.stdout) if done.returncode == 0 else None


class Stage(ExitStack):
    def __init__(self, root):
        super().__init__()
        self.people = Fleet(root)
        self.root = self.people.root
        self.ledger = self.root / "ledger"
        self.server = None
        self.remotes, self.nodes, self.bystanders = [], [], []
        self.parts = {}
        """The part that each task's agent plays."""
        self.persons_commits = {}
        """By remote and branch."""
        self.persons_files = []

    def build(self, dice, database, repos, tasks):
        self.enter_context(self.people)
        for folder in ("locks", "environments"):
            (self.ledger / folder).mkdir(parents=True)
        (self.ledger / "journal").touch()
        (self.root / "agent.sh").write_text(Path(__file__).with_name("agent.sh").read_text())
        for number in range(repos):
            self.remotes.append(remote := self.people.remote(f"org/repo{number}"))
            remote.git("config", "core.logAllRefUpdates", "always")
            self.persons_commits[remote, "main"] = remote.git("rev-parse", "main")

        if database == "postgres":
            self.server = self.enter_context(postgres_server())
            url = self.server.url("postgres")
            for name in ("a", "b", "c"):
                self._add_node(name, 3, tasks, database=url, lease=f"{LEASE}s")
            store = Store.connect(url, "people")
        else:
            self._add_node("a", 8, tasks)
            store = Store.open(StateFolder(self.nodes[0].state).database)
        with store:
            self._add_tasks(store, dice, tasks)

    def journal(self):
        lines = (self.ledger / "journal").read_text().split("\n")[:-1]
        return [Entry(*line.split()) for line in lines]

    def events(self, event):
        return [entry for entry in self.journal() if entry.event == event]

    def _add_node(self, name, slots, tasks, **keys):
        node = ChaosNode(self.root / name, name, **keys)
        size = f"size={32 + len(self.remotes) + tasks // 4}m"
        if subprocess.run(["mount", "-t", "tmpfs", "-o", size, "tmpfs", node.folder], capture_output=True).returncode:
            missing("filling a real disk needs the right to mount a small tmpfs; run as root on Linux")
        self.callback(subprocess.run, ["umount", "--lazy", node.folder], check=True)
        self.nodes.append(self.enter_context(node))
        profile = {"harness": "command", "command": ["sh", str(self.root / "agent.sh")], "pass_env": list(PASSED)}
        node.configure(
            *self.remotes,
            parallel_repos=slots,
            max_attempts=MAX_ATTEMPTS,
            stall_timeout="15s",
            verify=_VERIFY,
            model_profiles={"script": profile},
        )
        node.ask("sync")
        for remote in self.remotes[::4]:
            checkout = self.checkout(node, remote)
            for name in ("README", "notes"):
                (checkout / name).write_text(PERSONS_NOTE)
                self.persons_files.append(checkout / name)
        # It looks as much like a run's process as one can that is not.
        disguise = {"PATH": os.defpath, "FLEET_RUN_ID": "20260101-000000-00000000", "FLEET_REPO": remote.name}
        self.bystanders.append(self.people.spawn(["sleep", "86400"], cwd=checkout, env=disguise))

    def _add_tasks(self, store, dice, tasks):
        parts = [part for part, share in ODD_PARTS.items() for _ in range(max(1, round(share * tasks)))]
        parts += ["honest"] * (tasks - len(parts))
        dice.shuffle(parts)
        trap = f"$(touch {self.ledger}/injected) '; touch {self.ledger}/injected; ' \x1b[2J"
        for index, part in enumerate(parts):
            remote = self.remotes[index % len(self.remotes)]
            task = store.tasks.add(remote.name, f"Fix {trap}", f"part: {part}\n{trap}\n", [], store.now())
            self.parts[task.name] = part
            if part == "taken":
                branch = f"fleet/task-{task.key}"
                self.persons_commits[remote, branch] = remote.push({"mine": task.name}, branch=branch)
                self.people.git(remote.clone, "reset", "-q", "--hard", "HEAD^")

    @staticmethod
    def checkout(node, remote):
        return node.state / "repos" / remote.checkout.name
