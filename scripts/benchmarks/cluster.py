"""Admission with 50 nodes and 10,000 repos on a real PostgreSQL. Exits 1 if a limit is broken.

Observing, planning, admitting and recording are the real ones. A node is a connection and a config; no git or
agent is run. The server is the tests' own: on loopback, with fsync off.
"""

import importlib
import logging
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from fleet.model.config import Config
from fleet.model.folders import StateFolder
from fleet.model.runs import Assignment, Outcome, Result, Run
from fleet.model.tasks import Task
from fleet.observe.snapshot import observe
from fleet.policy.decisions import Start
from fleet.policy.plan import plan
from fleet.store.store import Store
from fleet.supervisor.cluster.membership import Membership
from fleet.supervisor.runs.admission import admit
from fleet.supervisor.runs.collect import record

NODES = 50
REPOS = 10_000
SLOTS = 4
TIMED_TICKS = 7
RUSH_SECONDS = 6


class SimulatedNode:
    def __init__(self, store: Store, config: Config, state: StateFolder) -> None:
        self.store, self.config, self.state = store, config, state
        state.create()
        Membership(store, state, is_one_pass=False).renew(config)

    def tick(self) -> tuple[list[Task], float, float]:
        """The tasks that it would start, and the CPU seconds that observing and planning took."""
        began, now = time.process_time(), self.store.now()
        snapshot = observe(self.store, self.state, self.config, now)
        observed = time.process_time()
        starts = [d.task for d in plan(snapshot, now).actions if isinstance(d, Start) and d.task]
        return starts, observed - began, time.process_time() - observed

    def admit(self, task: Task) -> Run | None:
        repo, profile = self.config.repos[task.repo], self.config.profiles["p"]
        work = Assignment(f"{self.config.node_id}-{time.monotonic_ns()}", repo, profile, task, base="0" * 40)
        return admit(self.store, self.config, work, task, self.store.now())

    def finish(self, run: Run) -> None:
        result = Result(Outcome.NO_CHANGE, "simulated.", time.time())
        record(self.store, run, self.state.run(run.id), result, self.store.now())


def rush(nodes: Sequence[SimulatedNode], tasks: Sequence[Task]) -> tuple[float, list[float]]:
    """Each node admits and records tasks of its own, with no pause. Gives the rate, and each admission's time."""
    began = time.perf_counter()

    def work(position: int) -> list[float]:
        node, waits = nodes[position], []
        for task in tasks[position :: len(nodes)]:
            if (asked := time.perf_counter()) - began > RUSH_SECONDS:
                break
            run = node.admit(task)
            waits.append(time.perf_counter() - asked)
            assert run, f"{task.name} had a free slot, and was refused"
            node.finish(run)
        return waits

    with ThreadPoolExecutor(len(nodes)) as pool:
        waits = [wait for own in pool.map(work, range(len(nodes))) for wait in own]
    return len(waits) / (time.perf_counter() - began), waits


def race(nodes: Sequence[SimulatedNode], tasks: Sequence[Task]) -> int:
    """Every node tries for the same tasks at once. Gives how many tries were admitted."""
    barrier = threading.Barrier(len(nodes))

    def work(node: SimulatedNode) -> int:
        barrier.wait()
        return sum(node.admit(task) is not None for task in tasks)

    with ThreadPoolExecutor(len(nodes)) as pool:
        return sum(pool.map(work, nodes))


def measure(nodes: Sequence[SimulatedNode]) -> int:
    first = nodes[0]
    with first.store.transaction():
        for name in first.config.repos:
            first.store.tasks.save_issue(Task(name, "1", "Do it"), first.store.now())
    waiting = first.store.tasks.open()
    for node in nodes:  # Every node is busy, with one slot to spare.
        for _ in range(SLOTS - 1):
            node.admit(waiting.pop())
    print(f"{NODES} nodes, {REPOS} repos with a task each, {len(first.store.runs.live())} live runs")

    starts, observing, planning = zip(*(node.tick() for node in nodes[:TIMED_TICKS]), strict=True)
    print(f"a tick's CPU: observe {_ms(statistics.median(observing))}, plan {_ms(statistics.median(planning))}")
    half = len(waiting) // 2
    for rushing, tasks in ((nodes[:1], waiting[1:1001]), (nodes, waiting[half:])):
        rate, waits = rush(rushing, tasks)
        median, worst = statistics.median(waits), statistics.quantiles(waits, n=100)[-1]
        print(f"{len(rushing):2} at once: {rate:4.0f} admitted and recorded a second;", end=" ")
        print(f"admission takes {_ms(median)} (median), {_ms(worst)} (99th percentile)")
    admitted = race(nodes, starts[0])
    print(f"{NODES} nodes racing for {len(starts[0])} planned task: {admitted} admitted")
    return int(admitted != len(starts[0]))


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms"


def main() -> int:
    logging.disable()
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    builders, postgres = (importlib.import_module(f"tests.support.{name}") for name in ("builders", "postgres"))
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(stack.enter_context(postgres.postgres_server()).database())
        repos = [builders.a_repo(f"bench/repo-{number}") for number in range(REPOS)]
        config = builders.a_config(repos, slots=SLOTS, database=url)
        return measure(
            [
                SimulatedNode(
                    stack.enter_context(Store.connect(url, name)),
                    replace(config, node_id=name),
                    StateFolder(root / name),
                )
                for name in (f"node-{number}" for number in range(NODES))
            ]
        )


if __name__ == "__main__":
    sys.exit(main())
