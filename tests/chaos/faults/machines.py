"""Faults of a node's machine: its files, its disk, its power, its network and its database."""

import os
import time
from contextlib import contextmanager, suppress

import psutil

from tests.chaos.faults.log import Effect
from tests.chaos.faults.processes import ask_status
from tests.chaos.faults.targets import busy_node, claimed, frozen
from tests.chaos.testbed import GIT_TIMEOUT, LEASE


def break_config(bed, log, rng):
    with claimed(node := rng.choice(bed.nodes), "folder"):
        good = node.file.read_text()
        node.save(rng.choice(["", "repos: [\n", good + "paralel_repos: 2\n", good + "version: 1\n"]))
        time.sleep(rng.uniform(0.5, 2))
        if status := ask_status(node, log):
            is_shown = any(node.file.name in problem for problem in status["problems"])
            log.answers.append((f"{node.name}'s fleet file is broken", is_shown))
        node.save(good)


def fill_disk(bed, log, rng):
    node = rng.choice(bed.nodes)
    filler = node.folder / "filler"
    effects = (Effect.INTERRUPTS, Effect.NO_STORE)
    with claimed(node, "folder"), claimed(bed, "workers"), log.affecting([node], *effects):
        with filler.open("wb", buffering=0) as file:
            mend_at = time.monotonic() + rng.uniform(1.5, 3)
            while time.monotonic() < mend_at:  # The fleet frees space as it goes.
                disk = os.statvfs(filler)
                with suppress(OSError):
                    os.posix_fallocate(file.fileno(), filler.stat().st_size, disk.f_bfree * disk.f_frsize)
                time.sleep(0.02)
        filler.unlink()


def cut_power(bed, log, rng):
    node = busy_node(bed, rng)
    time.sleep(rng.uniform(0, 2))
    with claimed(node, "stop", "folder", "supervisor", "files"), log.affecting([node], *Effect):
        node.disk.cut_power(node.processes, rng)


def cut_off_from_forge(bed, log, rng):
    with claimed(node := rng.choice(bed.nodes), "link"), node.link.cut("forge"):
        time.sleep(rng.uniform(0.2, 1.3) * GIT_TIMEOUT)


def partition_node(bed, log, rng):
    """Cut a node off from the database, and so from the other nodes. At times it can still reach the forge."""
    services = rng.choice([["database"], ["database", "forge"]])
    with _outage(bed, log, rng) as node, claimed(node, "link"), node.link.cut(*services):
        time.sleep(rng.uniform(0.3, 1.3) * LEASE)


def kill_node(bed, log, rng):
    with _outage(bed, log, rng) as node, claimed(node, "stop", "supervisor"):
        with frozen(*(processes := node.processes())):
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        time.sleep(rng.uniform(0.1, 1.3) * LEASE)


def freeze_node(bed, log, rng):
    with _outage(bed, log, rng) as node, claimed(node, "supervisor"), frozen(*node.processes()):
        time.sleep(rng.uniform(0.6, 1.3) * LEASE)


def crash_database(bed, log, rng):
    with claimed(bed, "database"), log.affecting(bed.nodes, Effect.INTERRUPTS, Effect.NO_STORE):
        bed.database.stop()
        time.sleep(rng.uniform(0, 2))
        bed.database.start()


def hide_remote(bed, log, rng):
    remote = rng.choice([remote for remote in bed.remotes if not remote.kind.is_on_forge])
    with claimed(remote, "folder"):
        hidden = remote.path.rename(remote.path.with_suffix(".gone"))
        time.sleep(rng.uniform(1, 4))
        hidden.rename(remote.path)


@contextmanager
def _outage(bed, log, rng):
    """Choose a node that is at work. Only one is out at a time, so that the others can take over."""
    with claimed(bed, "outage"):
        node = busy_node(bed, rng)
        with log.affecting([node], *Effect):
            yield node
