"""Faults that kill, freeze or stop the fleet's processes."""

import time
from contextlib import contextmanager

from tests.chaos.faults.log import Effect
from tests.chaos.faults.targets import busy_node, claimed, find, frozen, kill, supervisor_of
from tests.chaos.nodes import ChaosNode, exit_code


def kill_supervisor(bed, log, rng):
    with _without_supervisor(bed, log, rng) as node:
        kill(supervisor_of(node))
        time.sleep(rng.uniform(0, 1))


def freeze_supervisor(bed, log, rng):
    with _without_supervisor(bed, log, rng) as node, frozen(supervisor_of(node)):
        time.sleep(rng.uniform(0.2, 2))
        if status := ask_status(node, log):
            shown = status["supervisor"]
            is_shown = shown["state"] != "running" or shown["pid"] != node.supervisor.pid
            log.answers.append((f"{node.name}'s supervisor is frozen", is_shown))
            has_reasons = all(repo["reason"] for repo in status["repos"] if repo["state"] != "running")
            log.answers.append((f"each of {node.name}'s waiting repos has a reason", has_reasons))


def overlap_cron_passes(bed, log, rng):
    with _without_supervisor(bed, log, rng) as node:
        kill(supervisor_of(node))
        passes = []
        for _ in range(2):
            passes.append(node.start("run", "--once"))
            time.sleep(rng.uniform(0, 0.3))
        for each in passes:
            log.stops.append((f"run --once on {node.name}", exit_code(each) is not None))


def kill_worker(bed, log, rng):
    log.killed.add((worker := _choose(bed, ChaosNode.workers, rng)).run)
    kill(worker)


def freeze_worker(bed, log, rng):
    worker = _choose(bed, ChaosNode.workers, rng)
    # Not while a disk is full. A worker that slept through that could not know why its agent failed.
    with claimed(bed, "workers"), frozen(worker):
        time.sleep(rng.uniform(0.5, 3))


def kill_agent(bed, log, rng):
    log.killed.add((agent := _choose(bed, ChaosNode.agents, rng)).run)
    kill(agent)


def freeze_agent(bed, log, rng):
    with frozen(_choose(bed, ChaosNode.agents, rng)):
        time.sleep(rng.uniform(0.5, 3))


def stop_gracefully(bed, log, rng):
    with claimed(node := rng.choice(bed.nodes), "stop"):
        _stop(node, log, "--graceful")


def stop_immediately(bed, log, rng):
    node = busy_node(bed, rng)
    with claimed(node, "stop"), _agents_hanging(bed, node), log.affecting([node], Effect.INTERRUPTS):
        _stop(node, log, "--immediate")


def ask_status(node, log):
    """Return the node's status, or None. It may fail only for want of its database."""
    asked_at = time.time()
    status = node.report("status")
    if not status and not log.affected(node.name, Effect.NO_STORE, asked_at):
        log.answers.append((f"status answers on {node.name}", False))
    return status


def _choose(bed, processes_of, rng):
    def candidates():
        return [process for node in bed.nodes for process in processes_of(node)]

    find(candidates)
    time.sleep(rng.uniform(0, 1))  # Or most would be found just as they start.
    return rng.choice(find(candidates))


def _stop(node, log, how):
    asked_at = time.time()
    code = exit_code(node.start("stop", how))
    if not code or not log.affected(node.name, Effect.NO_STORE, asked_at):  # To hang has no excuse.
        log.stops.append((f"stop {how} on {node.name} (exit code {code})", code == 0 and not node.agents()))
    node.attempt("resume")


@contextmanager
def _without_supervisor(bed, log, rng):
    with claimed(node := rng.choice(bed.nodes), "supervisor"), log.affecting([node], Effect.NO_SUPERVISOR):
        yield node


@contextmanager
def _agents_hanging(bed, node):
    """Make the node's agents work on for ever and ignore TERM, and wait until one has come that far."""
    flag, before = bed.shared / f"hang.{node.name}", len(bed.journal.entries("hanging"))
    flag.touch()
    try:
        find(lambda: [entry for entry in bed.journal.entries("hanging")[before:] if entry.node == node.name])
        yield
    finally:
        flag.unlink()
