"""A node of the fleet under test, with a disk and a network link that can be broken."""

import json
import sqlite3
import subprocess
import threading
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path

import psutil
import psycopg

from fleet.model.errors import FleetError
from tests.cluster.nodes import Node
from tests.support.postgres import query
from tests.support.warm import TIMEOUT, run_warm


def exit_code(process):
    """Wait for the process. Returns None if it hangs."""
    with suppress(subprocess.TimeoutExpired):
        return process.wait(TIMEOUT)
    return None


class ChaosNode(Node):
    def __init__(self, root, name, link, **keys):
        super().__init__(root, name, min_free_disk=0, **keys)
        self.env["CHAOS_NODE"] = str(self.root)
        self.link = link
        self.database_url = keys.get("database")
        self.disk = None
        self.supervisor = None
        self.output = self.root / "output.log"
        self.output.touch()
        self.locks = defaultdict(threading.RLock)
        """A fault holds the lock of what it breaks. Whoever has a file open in the node's folder holds "files"."""

    def __exit__(self, *details):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        super().__exit__(*details)

    def processes(self):
        """The node's processes, which are the only ones that are ever signalled.

        Each has a variable that names a folder of this run. psutil compares start times before it signals, so a reused
        pid is safe too.
        """
        marks, found = {f"CHAOS_NODE={self.root}".encode(), f"HOME={self.home}".encode()}, []
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                if marks.isdisjoint(Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")):
                    continue
                process = psutil.Process(pid)
                process.argv, process.run = process.cmdline(), process.environ().get("FLEET_RUN_ID")
                found.append(process)
        return found

    def workers(self):
        return [process for process in self.processes() if "fleet.worker" in process.argv and process.run]

    def agents(self):
        script = str(self.root.parent / "shared" / "agent.sh")
        shells = [process for process in self.processes() if process.argv[1:] == [script] and process.run]
        # An agent's subshells look like it, and are younger.
        return list({shell.run: shell for shell in sorted(shells, key=psutil.Process.create_time)[::-1]}.values())

    def logs(self):
        """The files with what the supervisors, the commands and the workers printed."""
        return [self.output, *self.state.glob("runs/*/worker.log")]

    def keep_supervised(self):
        """Start a supervisor if there is none, as a service manager does."""
        if self.locks["supervisor"].acquire(blocking=False):
            if self.supervisor is None or self.supervisor.poll() is not None:
                self.supervisor = self.start("run", "--stay")
            self.locks["supervisor"].release()

    def start(self, *arguments):
        with self.output.open("a") as log:
            return self.spawn([*self.link.prefix, "autospec-fleet", *arguments], stdout=log, stderr=log)

    def attempt(self, *arguments, stdin=""):
        """Run a command that a fault may well make fail, and return its output or None. A hang ends the whole run."""
        with self.locks["files"]:
            if "PYTHONPATH" in self.env:  # A fork would have the sound product, and not the broken copy.
                options = {"cwd": self.folder, "env": self.env, "input": stdin, "timeout": TIMEOUT}
                done = subprocess.run(["autospec-fleet", *arguments], capture_output=True, text=True, **options)
            else:
                done = run_warm(arguments, cwd=self.folder, env=self.env, stdin=stdin)
        with self.output.open("a") as log:
            log.write(done.stderr)
        return done.stdout if done.returncode == 0 else None

    def report(self, *arguments):
        output = self.attempt(*arguments, "--json")
        return output and json.loads(output)

    def must_report(self, *arguments):
        document = self.report(*arguments)
        assert document, f"`{' '.join(arguments)}` fails with no fault in force; see {self.output}"
        return document

    def save(self, text):
        super().save(text)
        self.disk.sync()

    def end_back_offs(self, *, even_on_issues):
        """Let time pass for the holds that time would end. No attempt, round or budget is refilled.

        A hold on an issue outlasts a request that may still land, so it must not end while requests are delayed.
        """
        sql = "UPDATE holds SET until = since WHERE until > since" + ("" if even_on_issues else " AND scope <> 'issue'")
        with self.locks["files"], suppress(FleetError, psycopg.Error, sqlite3.Error):
            if self.database_url:
                query(self.database_url, f"{sql} RETURNING name")
            else:
                with closing(sqlite3.connect(f"file:{self.state}/fleet.db?mode=rw", uri=True)) as database, database:
                    database.execute(sql)
