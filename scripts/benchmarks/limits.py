"""The targets that have no peer: stopping, memory, and growth with repos and history."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import psutil

from benchmarks.rig import LIVE_RUNS, REPOS, SILENT, Fleet, Row, cpu_so_far, interleaved, pss_mb, wait_until, wall_ms
from fleet.model.units import DAY
from fleet.process import wakeup_pipe
from fleet.process.files import stamp

_STOP_GRACE = 3
_MEMORY_SAMPLES = 10
_CHATTY = """#!/bin/sh\nwhile sleep 1; do echo '{"type":"text","part":{"text":"Working."}}'; done\n"""


def stop(root: Path) -> Iterator[Row]:
    """Until the command returns, with the work saved and the runs recorded."""
    agent = f"trap '' TERM; echo unfinished >README; echo deaf; {SILENT}"
    fleet = Fleet(root, REPOS, agent, stop_grace=f"{_STOP_GRACE}s")
    fleet.add_tasks(LIVE_RUNS)
    with fleet.running(LIVE_RUNS) as (_, workers):
        wait_until(lambda: all(log.stat().st_size for log in fleet.state.runs.glob("*/agent.log")), "the agents")
        agents = [child for worker in workers for child in psutil.Process(worker).children()]
        seconds = wall_ms(fleet, "autospec-fleet", "stop", "--immediate") / 1000
        assert not any(agent.is_running() for agent in agents), "an agent outlived the stop"
    yield Row("Immediate stop of 20 agents that ignore TERM, beyond `stop_grace`", "s", seconds - _STOP_GRACE, 2)


def memory(root: Path) -> Iterator[Row]:
    fleet = Fleet(root, 1000, poll_interval="2s", model_profiles={"agent": {"harness": "opencode"}})
    agent = fleet.root / "opencode"  # A stand-in, so that each worker carries an adapter and parses a stream.
    agent.write_text(_CHATTY)
    agent.chmod(0o755)
    fleet.env["PATH"] = f"{fleet.root}:{fleet.env['PATH']}"
    fleet.run("autospec-fleet", "sync")
    fleet.add_tasks(LIVE_RUNS)
    samples = []
    with fleet.running(LIVE_RUNS) as (supervisor, workers):
        for _ in range(_MEMORY_SAMPLES):
            fleet.file.touch()  # A reload is the supervisor's worst moment.
            time.sleep(1)
            samples.append((pss_mb(supervisor), max(map(pss_mb, workers))))
    supervisor_mb, worker_mb = map(max, zip(*samples, strict=True))
    yield Row("Supervisor at 1,000 repos, highest sampled PSS", "MB", supervisor_mb, 60)
    yield Row("Largest worker at 1,000 repos, highest sampled PSS", "MB", worker_mb, 16)


def scaling(root: Path) -> Iterator[Row]:
    yield from _growth(root / "repos", [(100, 0), (1000, 0)], "1,000 repos", "100 repos", 12)
    yield from _growth(root / "runs", [(REPOS, 10_000), (REPOS, 100_000)], "100,000 past runs", "10,000 runs", 1.5)


def _growth(root: Path, sizes: list[tuple[int, int]], larger: str, smaller: str, target: float) -> Iterator[Row]:
    """Each repo has a ready task, which waits for the only slot."""
    ticks, statuses = [], []
    with ExitStack() as stack:
        for repos, past_runs in sizes:
            fleet = Fleet(root / f"{repos}-{past_runs}", repos, parallel_repos=1)
            fleet.add_tasks(repos)
            _add_history(fleet, past_runs)
            supervisor, _ = stack.enter_context(fleet.running(1))
            ticks.append(partial(_tick_ms, fleet, supervisor))
            statuses.append(partial(wall_ms, fleet, "autospec-fleet", "status", "--json"))
        for measure, pair in (("A tick's CPU", ticks), ("`status --json`", statuses)):
            small, large = interleaved(15, *pair)
            yield Row(f"{measure} at {larger}", "ms", large, target, small, f"ours at {smaller}")


def _tick_ms(fleet: Fleet, supervisor: int) -> float:
    beat, before = stamp(fleet.state.heartbeat), cpu_so_far(supervisor)
    wakeup_pipe.notify(fleet.state.wakeup_pipe)
    wait_until(lambda: stamp(fleet.state.heartbeat) != beat, "a tick")
    return (cpu_so_far(supervisor) - before) * 1000


def _add_history(fleet: Fleet, runs: int) -> None:
    """Over the last 90 days. One run in five failed."""
    columns = "id, position, repo, started_at, ended_at, outcome, node, profile, account, counted_usd, counted_tokens"
    sql = f"INSERT INTO runs ({columns}) VALUES (?, ?, ?, ?, ?, ?, 'node', 'agent', 'agent', 1, 1000)"
    now = time.time()
    with closing(sqlite3.connect(fleet.state.database)) as database, database:
        for number in range(runs):
            repo, ended = fleet.names[number % len(fleet.names)], now - 90 * DAY * (1 - number / runs)
            outcome = "verified" if number % 5 else "agent_failed"
            database.execute(sql, (f"past-{number}", number, repo, ended - 600, ended, outcome))
