"""What the comparisons share: a fleet and a supervisord to measure, and the ways of measuring them."""

import json
import os
import random
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from scratch import Scratch

from fleet.model.folders import StateFolder
from fleet.process.tree import adopt_orphans
from fleet.store.store import Store

REPOS = 200
LIVE_RUNS = 20
SILENT = "exec sleep 3600"


@dataclass(frozen=True)
class Row:
    """With something to compare `against`, the target is a ratio. Otherwise it is in `unit`."""

    measure: str
    unit: str
    ours: float
    target: float
    against: float | None = None
    peer: str = ""

    @property
    def is_met(self) -> bool:
        return self.ours <= self.target * (1 if self.against is None else self.against)


class Fleet(Scratch):
    """Repos with local remotes, whose agent is a shell script."""

    def __init__(self, root: Path, repos: int, agent: str = SILENT, *, base_url: str = "", **settings: object) -> None:
        super().__init__(root)
        self.state = StateFolder(self.folder / ".autospec-fleet")
        self.file = self.folder / "autospec-fleet.yml"
        self.names = [f"bench/repo-{number}" for number in range(repos)]
        self.urls = [f"{base_url or self.root}/{name}.git" for name in self.names]
        if not base_url:
            seed = self.remote("seed/seed", {"README": "seed\n"})
            for url in self.urls:  # Copies, since trial pushes to one shared remote would collide.
                shutil.copytree(seed, url, ignore=shutil.ignore_patterns("*.sample"))
        config = {
            "version": 1,
            "worker": "builtin",
            "parallel_repos": LIVE_RUNS,
            "poll_interval": "10m",
            "model_profiles": {"agent": {"harness": "command", "command": agent}},
            "repos": [{"url": url} for url in self.urls],
        }
        self.file.write_text(json.dumps(config | settings, indent=1))

    def add_tasks(self, repos: int) -> None:
        self.state.create()
        with Store.open(self.state.database) as store, store.transaction():
            for name in self.names[:repos]:
                store.tasks.add(name, "Fix the crash", "", (), time.time())

    @contextmanager
    def running(self, runs: int) -> Iterator[tuple[int, list[int]]]:
        """The pids of the supervisor and its workers, once there are so many and all have an agent."""
        argv = ["autospec-fleet", "run"]
        with subprocess.Popen(argv, cwd=self.folder, env=self.env, stderr=subprocess.DEVNULL) as daemon:
            try:
                wait_until(lambda: len(list(self.state.runs.glob("*/agent.log"))) >= runs, f"{runs} runs")
                yield daemon.pid, [worker["pid"] for worker in self.ask("status")["workers"]]
            finally:
                self.run("autospec-fleet", "stop", "--immediate")


@contextmanager
def supervisord(scratch: Scratch, scripts: Sequence[str], *, stopped: int = 0) -> Iterator[int]:
    """Its pid, once it runs a program for each script. `supervisorctl` finds it from the scratch folder."""
    folder = scratch.root / "supervisord"
    folder.mkdir()
    sections = [
        f"[supervisord]\nnodaemon=true\nlogfile={folder}/log\npidfile={folder}/pid\nchildlogdir={folder}",
        f"[unix_http_server]\nfile={folder}/socket",
        f"[supervisorctl]\nserverurl=unix://{folder}/socket",
        "[rpcinterface:supervisor]\nsupervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface",
    ]
    for number, script in enumerate([*scripts, *[SILENT] * stopped]):
        (folder / f"{number}.sh").write_text(script)
        options = f"autostart={number < len(scripts)}\nautorestart=true\nredirect_stderr=true\nstopasgroup=true"
        sections.append(f"[program:p{number}]\ncommand=sh {folder}/{number}.sh\n{options}")
    config = scratch.folder / "supervisord.conf"
    names = ",".join(f"p{number}" for number in range(len(scripts) + stopped))
    config.write_text("\n".join([*sections, f"[group:all]\nprograms={names}\n"]))  # A group is stopped at once.
    with subprocess.Popen(["supervisord", "-c", config], env=scratch.env, stdout=subprocess.DEVNULL) as daemon:
        try:
            log = folder / "log"
            wait_until(lambda: log.exists() and log.read_text().count("RUNNING") >= len(scripts), "supervisord")
            yield daemon.pid
        finally:
            daemon.terminate()


def wait_until(condition: Callable[[], object], what: str, *, pause: float = 0.05) -> None:
    give_up = time.monotonic() + 120
    while not condition():
        if time.monotonic() > give_up:
            raise SystemExit(f"gave up waiting for {what}")
        time.sleep(pause)


def interleaved(rounds: int, *measures: Callable[[], float]) -> list[float]:
    """The median of each. They take turns in a shuffled order, so that a drift in the machine's speed hits all."""
    samples: list[list[float]] = [[] for _ in measures]
    for _ in range(rounds):
        for index in random.sample(range(len(measures)), len(measures)):
            samples[index].append(measures[index]())
    return list(map(statistics.median, samples))


def wall_ms(scratch: Scratch, *argv: str) -> float:
    began = time.perf_counter()
    scratch.run(*argv)
    return (time.perf_counter() - began) * 1000


def command_cpu(scratch: Scratch, *argv: str) -> float:
    """In seconds, with that of every process that the command waited for."""
    before = os.times()
    scratch.run(*argv)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def total_cpu(fleet: Scratch, *argv: str) -> float:
    """In seconds, with that of every descendant, including a worker that outlives the command."""
    adopt_orphans()
    before = os.times()
    subprocess.run(argv, cwd=fleet.folder, env=fleet.env, stderr=subprocess.DEVNULL, check=True)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def cpu_so_far(*pids: int) -> float:
    """In seconds, from the clock that `clock_getcpuclockid` would name: /proc counts only in steps of 10 ms."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def high_water_mark(status: str) -> float:
    """The peak RSS in megabytes, from the text of a process's status file."""
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def pss_mb(pid: int) -> float:
    return float(psutil.Process(pid).memory_full_info().pss) / 1e6
