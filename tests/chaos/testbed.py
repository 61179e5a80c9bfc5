"""Everything that a chaos run needs: servers, remotes, nodes, and people's files and processes that must survive."""

import os
import shutil
import subprocess
import threading
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

from tests.chaos.damage import Disk
from tests.chaos.faulty_proxy import faulty_proxy
from tests.chaos.journal import Journal
from tests.chaos.network import Network
from tests.chaos.nodes import ChaosNode
from tests.chaos.remotes import ForgeRemote, PlainRemote
from tests.support.fleet import Fleet
from tests.support.gitea import gitea_hub
from tests.support.postgres import postgres_server
from tests.support.toolchains import GITS, configure_git, use_git
from tests.support.waiting import missing

MAX_ATTEMPTS = 3
MAX_ROUNDS = 2
MAX_OPEN_PULLS = 3
"""With this many pull requests open in a repo, its maintainers merge one."""
LEASE = 20
GIT_TIMEOUT = 8
MODEL_KEY = "canary-model-0e47aa91"
"""A secret that agents are given, and print."""
UNLISTED_SECRET = "canary-unlisted-83d2b6c4"
PERSONS_NOTE = "A person was here.\n"

_QUEUE_PROBE = """#!/bin/sh
echo "{\\"batch\\": [$(ls "${0%/*}/suite-queue" | sed 's/.*/{"number": &}/' | paste -sd,)]}"
"""


class Testbed(ExitStack):
    def __init__(self, root):
        super().__init__()
        self.people = Fleet(root)
        self.root = self.people.root
        self.shared = self.root / "shared"
        """The agents' scripts, locks and journal. It is the one folder outside its clone that a sandbox shows."""
        self.database = None
        self.locks = defaultdict(threading.RLock)
        """A fault holds the lock of what it breaks. Nodes and remotes have their own."""
        self.remotes, self.nodes, self.bystanders, self.persons_files = [], [], [], []
        self.daily_usd = 0

    def build(self, database, kinds, seed):
        if not shutil.which("bwrap"):
            missing("bubblewrap is not installed; run scripts/install-test-tools bubblewrap")
        self.enter_context(self.people)
        self.hub = self.enter_context(gitea_hub())
        self.forge_tokens = [self.hub.token]
        """Each that the fleet has had."""
        self.proxy = self.enter_context(faulty_proxy(self.hub))
        self._add_remotes(kinds)
        self._write_shared_files()

        ports, keys = {"forge": urlsplit(self.proxy.url).port}, {}
        if database == "postgres":
            self.database = self.enter_context(postgres_server())
            ports["database"] = self.database.port
            keys = {"database": self.database.url("postgres"), "lease": f"{LEASE}s"}
        network = self.enter_context(Network(**ports))
        for number, name in enumerate("abc" if self.database else "a"):
            self._add_node(ChaosNode(self.root / name, name, network.add_node(), **keys), GITS[(seed + number) % 2])

    def configure(self, node):
        agent = {"command": ["sh", str(self.shared / "agent.sh")], "pass_env": ["CHAOS_MODEL_KEY"]}
        node.configure(
            *((remote.settings["url"], remote.settings) for remote in self.remotes),
            parallel_repos=2 if self.database else 5,
            poll_interval="4s",
            git_timeout=f"{GIT_TIMEOUT}s",
            max_attempts=MAX_ATTEMPTS,
            max_rounds=MAX_ROUNDS,
            max_open_prs=1000,
            follow_up_delay=0,
            pass_env=["CHAOS_NODE"],
            default_profile="script",
            model_profiles={"script": agent, "metered": agent.copy()},
            accounts={"metered": {"daily_usd": self.daily_usd}},
        )

    def sync(self):
        """Clone the repos, and leave a person's edits in some of the checkouts."""
        for node in self.nodes:
            self.configure(node)
            node.ask("sync")
            for remote in self.remotes[::4]:
                for name in ("README", "todo"):
                    self.persons_files.append(path := self.checkout(node, remote) / name)
                    path.write_text(PERSONS_NOTE)
            node.disk.sync()

    def keep_folders(self):
        """Copy what would go with the disks and the servers, for whoever looks into a failure."""
        for node in self.nodes:
            subprocess.run(["cp", "-a", node.folder, node.root / "kept"], check=False)
        subprocess.run(["cp", "-a", self.hub.folder / "repos", self.root / "gitea-repos"], check=False)

    def git_output(self, folder, *arguments):
        """What git prints there, or None if it fails."""
        done = subprocess.run(["git", "-C", folder, *arguments], env=self.people.env, capture_output=True, text=True)
        return None if done.returncode else done.stdout

    def remote_of(self, task):
        return next(remote for remote in self.remotes if remote.name == task.partition("#")[0])

    def of_kind(self, name):
        return next((remote for remote in self.remotes if remote.kind.name == name), None)

    @property
    def forge_remotes(self):
        return [remote for remote in self.remotes if remote.kind.is_on_forge]

    @staticmethod
    def checkout(node, remote):
        return node.state / "repos" / remote.name.replace("/", "__")

    def _add_remotes(self, kinds):
        use_git(self.people, "current")  # It can read every node's checkouts.
        self.people.env["JAVA_HOME"] = "/opt/java"
        configure_git(self.people, {"protocol.file.allow": "always", "safe.directory": "*"})
        configure_git(self.people, {"core.logAllRefUpdates": "always", "filter.lfs.process": "git-lfs filter-process"})
        self.people.remote("org/library").push({"newer": ""})
        for kind in kinds:
            if kind.is_on_forge:
                remote = ForgeRemote(self.people, kind, self.hub, self.proxy)
                remote.forge.git("config", "core.logAllRefUpdates", "always")
                remote.settings["max_open_prs"] = MAX_OPEN_PULLS + 1
            else:
                remote = PlainRemote(self.people, kind)
                remote.git("config", "core.logAllRefUpdates", "always")
            if remote.settings.get("sandbox"):
                remote.settings["sandbox"] = {"write": [str(self.shared)]}
            self.remotes.append(remote)

    def _write_shared_files(self):
        for folder in ("locks", "environments", "steps", "suite-queue"):
            (self.shared / folder).mkdir(parents=True)
        self.journal = Journal(self.shared / "journal")
        shutil.copy(Path(__file__).with_name("agent.sh"), self.shared)
        (self.shared / "queue-probe").write_text(_QUEUE_PROBE)
        (self.shared / "queue-probe").chmod(0o755)
        for remote in self.remotes:
            name = remote.name.partition("/")[2]
            steps = (f"{step}() {{\n{getattr(remote.kind, step)}\n}}\n" for step in ("prepare", "edit", "mistake"))
            (self.shared / "steps" / name).write_text("".join(steps))
            (slots := self.shared / "slots" / name).mkdir(parents=True)
            for number in range(remote.settings.get("parallel_tasks", 1)):
                (slots / str(number)).touch()
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.root / "key"], env={}, check=True)

    def _add_node(self, node, git):
        node.disk = self.enter_context(Disk(node.folder, megabytes=160))
        self.nodes.append(self.enter_context(node))
        (node.root / "no-certificates").mkdir()  # Or every supervisor would load the system's.
        node.env |= {
            "GITEA_TOKEN": self.hub.token,
            "CHAOS_MODEL_KEY": MODEL_KEY,
            "CHAOS_UNLISTED": UNLISTED_SECRET,
            "AUTOSPEC_FLEET_QUEUE_BIN": str(self.shared / "queue-probe"),
            "JAVA_HOME": "/opt/java",
            "SSL_CERT_DIR": str(node.root / "no-certificates"),
        }
        (node.home / "private").write_text(PERSONS_NOTE)
        use_git(node, git)
        settings = {"user.name": "fleet", "user.email": "fleet@localhost", "protocol.file.allow": "always"}
        settings |= {"commit.gpgsign": "true", "gpg.format": "ssh", "user.signingKey": self.root / "key"}
        if git == "current":
            settings |= {"init.defaultRefFormat": "reftable", "safe.bareRepository": "explicit"}
        configure_git(node, settings)
        # It looks as much like a run's process as one can that is not.
        disguise = {"PATH": os.defpath, "FLEET_RUN_ID": "20260101-000000-00000000", "FLEET_REPO": self.remotes[0].name}
        self.bystanders.append(self.people.spawn(["sleep", "86400"], cwd=node.home, env=disguise))
