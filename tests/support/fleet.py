"""A user's folder, home and remotes, driven through the installed command."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import yaml

from fleet.model.folders import RunFolder
from fleet.worker.recovery import end_processes
from tests.support.waiting import until
from tests.support.warm import TIMEOUT, can_run_warm, run_warm

STAND_INS = Path(__file__).with_name("bin")

# The agent of most tests. It runs the task's body as a shell script, with two words of its own:
# `mark NAME` records the caller's pid for the test, and `gate NAME` waits until the test opens that gate.
SCRIPTED_AGENT = r"""
signals=${SIGNALS:-$HOME}
mark() { echo "${2:-$$}" >"$signals/$1.tmp" && mv "$signals/$1.tmp" "$signals/$1.mark"; }
gate() { while [ ! -e "$signals/$1.gate" ] && [ -d "$signals" ]; do sleep 0.05; done; }
echo "$FLEET_TASK $FLEET_RUN_ID" >>"$signals/journal"
eval "$(sed -n '/^#!/,$p' | sed '$d')"  # The last line ends the fence around the task.
"""


class Remote:
    """A bare repository, and a person's clone of it."""

    def __init__(self, fleet, name, files):
        self.fleet = fleet
        self.name = name
        self.path = fleet.root / "remotes" / f"{name}.git"
        self.clone = fleet.root / "people" / name
        self.checkout = fleet.state / "repos" / name.replace("/", "__")
        fleet.git(fleet.root, "init", "-q", "--bare", "-b", "main", self.path)
        fleet.git(fleet.root, "init", "-q", "-b", "main", self.clone)
        fleet.git(self.clone, "remote", "add", "origin", self.path)
        if files:
            self.push(files)

    def git(self, *arguments):
        return self.fleet.git(self.path, *arguments)

    def local(self, *arguments):
        """Git in the fleet's checkout."""
        return self.fleet.git(self.checkout, *arguments)

    def push(self, files, *, branch="main", amend=False):
        for name, text in files.items():
            (self.clone / name).parent.mkdir(parents=True, exist_ok=True)
            (self.clone / name).write_text(text)
        self.fleet.git(self.clone, "add", "-A")
        self.fleet.git(self.clone, "commit", "-qm", "By a person", *["--amend"] * amend)
        self.fleet.git(self.clone, "push", "-qf", "origin", f"HEAD:refs/heads/{branch}")
        return self.git("rev-parse", branch)

    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads/fleet").split()

    def files(self, ref):
        return self.git("ls-tree", "-r", "--name-only", ref).splitlines()


class Fleet:
    may_fork = False
    """Whether `run` may use a warm fork where that makes no difference. conftest.py sets it for each test."""

    def __init__(self, root, folder=None):
        self.root = root.resolve()
        self.home = self.root / "home"
        self.signals = self.home
        """The folder of the scripted agent's marks, gates and journal."""
        self.folder = folder or self.root / "fleet"
        self.file = self.folder / "autospec-fleet.yml"
        self.state = self.folder / ".autospec-fleet"
        self.home.mkdir()
        self.folder.mkdir(exist_ok=True)
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:{STAND_INS}:{os.defpath}:/usr/local/bin:/opt/homebrew/bin",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.wait()
        for folder in self.state.glob("runs/*"):
            end_processes(RunFolder(folder), grace=0)

    def git(self, folder, *arguments):
        identity = ("-c", "user.name=test", "-c", "user.email=test@localhost")
        done = subprocess.run(["git", *identity, *arguments], cwd=folder, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def remote(self, name="org/api", files=None):
        return Remote(self, name, {"README": "hello\n"} if files is None else files)

    def configure(self, *repos, **settings):
        """Each repo is a Remote, a URL, or a pair of one and its own keys."""
        entries = []
        for repo in repos:
            repo, keys = repo if isinstance(repo, tuple) else (repo, {})
            entries.append({"url": str(getattr(repo, "path", repo)), **keys})
        config = {
            "version": 1,
            "worker": "builtin",
            "parallel_repos": 2,
            "verify": "true",
            "retry_backoff": 0,
            "stop_grace": "1s",
            "model_profiles": {"script": {"harness": "command", "command": SCRIPTED_AGENT}},
            **settings,
            "repos": entries,
        }
        self.save(yaml.safe_dump({key: value for key, value in config.items() if value is not None}, sort_keys=False))

    def save(self, text):
        draft = self.file.with_suffix(".draft")
        draft.write_text(text)
        draft.replace(self.file)

    def configure_node(self, **keys):
        (self.home / ".autospec").mkdir(exist_ok=True)
        (self.home / ".autospec" / "fleet-node.yml").write_text(yaml.safe_dump(keys))

    def with_repo(self, **settings):
        """The usual start: one repo, configured."""
        remote = self.remote()
        self.configure(remote, **settings)
        return remote

    def run(self, *arguments, code=0, stdin=""):
        if self.may_fork and can_run_warm(self.env):
            return _checked(run_warm(arguments, cwd=self.folder, env=self.env, stdin=stdin), code)
        done = subprocess.run(
            ["autospec-fleet", *map(str, arguments)],
            cwd=self.folder,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        return _checked(done, code)

    def ask(self, *arguments, stdin=""):
        """Like `run`, but always in a warm fork. It is for setting a test up and looking at its results."""
        return _checked(run_warm(arguments, cwd=self.folder, env=self.env, stdin=stdin), 0).stdout

    def start(self, *arguments):
        """In the background. `.log` is the file with its output."""
        log = self.root / f"background-{len(self._started)}.log"
        with log.open("w") as file:
            process = self.spawn(["autospec-fleet", *arguments], stdout=file, stderr=file)
        process.log = log
        return process

    def spawn(self, argv, **options):
        options = {"cwd": self.folder, "env": self.env, "stdin": subprocess.DEVNULL, **options}
        self._started.append(subprocess.Popen(argv, start_new_session=True, **options))
        return self._started[-1]

    def daemon(self, *arguments):
        process = self.start("run", *arguments)
        until(lambda: "supervising" in process.log.read_text())
        return process

    def json(self, *arguments, code=0):
        document = json.loads(self.run(*arguments, "--json", code=code).stdout)
        assert document["schema"] == 1
        return document

    def add(self, repo, script="echo done > work", *options, title="Do it"):
        arguments = ("task", "add", getattr(repo, "name", repo), title, "--body-file", "-", *options)
        return self.ask(*arguments, stdin=f"#!\n{script}\n").strip()

    def drain(self, *arguments, code=0):
        """The runs so far, after a drain."""
        self.run("run", "--drain", *arguments, code=code)
        return self.runs()

    def status(self):
        return json.loads(self.ask("status", "--json"))

    def runs(self):
        return json.loads(self.ask("runs", "--json"))["runs"]

    def outcomes(self):
        return [run["outcome"] for run in self.runs()]

    def task(self, name):
        tasks = json.loads(self.ask("task", "list", "--json"))["tasks"]
        return next(task for task in tasks if task["task"] == name)

    def await_state(self, name, state):
        until(lambda: self.task(name)["state"] == state)

    def outwait_holds(self):
        """End those that time would end."""
        with closing(sqlite3.connect(self.state / "fleet.db", timeout=60)) as database, database:
            database.execute("UPDATE holds SET until = since WHERE until IS NOT NULL")

    def sync(self, code=0):
        return {row["repo"]: row for row in self.json("sync", code=code)["repos"]}

    def clones(self):
        """The ids of the runs whose clones are on the disk."""
        return sorted(path.name for path in self.folder.glob("fleet-work/*/"))

    def clone_of(self, run):
        return self.folder / "fleet-work" / run["id"] / run["repo"].rpartition("/")[2]

    def marked(self, name):
        """Wait for the agent's `mark NAME`, and return the pid in it."""
        path = self.signals / f"{name}.mark"
        until(path.exists)
        return int(path.read_text())

    def open_gate(self, name):
        (self.signals / f"{name}.gate").touch()

    def journal(self):
        """The task of every agent that has started, by the agents' own account."""
        path = self.signals / "journal"
        return [line.split()[0] for line in path.read_text().splitlines()] if path.exists() else []


def _checked(done, code):
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done
