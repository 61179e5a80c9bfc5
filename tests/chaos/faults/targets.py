"""Finding something to break, and keeping other faults away from it."""

import time
from contextlib import ExitStack, contextmanager, suppress

import psutil

SEARCH_TIME = 6


class NoTargetError(Exception):
    """There is nothing to break, or another fault is breaking it. The fault does not count."""


def find(look):
    """Return what `look` finds within a few seconds."""
    deadline = time.monotonic() + SEARCH_TIME
    while not (found := look()):
        if time.monotonic() > deadline:
            raise NoTargetError
        time.sleep(0.3)
    return found


def busy_node(bed, rng):
    """Choose a node that has a live run."""
    return rng.choice(find(lambda: [node for node in bed.nodes if node.workers()]))


@contextmanager
def claimed(owner, *names):
    """Hold those locks of the testbed, a node or a remote."""
    with ExitStack() as stack:
        for name in names:
            if not owner.locks[name].acquire(timeout=2):
                raise NoTargetError
            stack.callback(owner.locks[name].release)
        yield


@contextmanager
def frozen(*processes):
    with ExitStack() as stack:
        thawing = [stack.callback(_thaw, process) for process in processes if _freeze(process)]
        if not thawing:
            raise NoTargetError
        yield


def kill(process):
    try:
        process.kill()
    except psutil.NoSuchProcess:
        raise NoTargetError from None


def supervisor_of(node):
    """The node's supervisor, once it has its lock open. To kill one that is still importing would test nothing."""

    def at_work():
        with suppress(psutil.Error, OSError):
            if node.supervisor.poll() is None:
                process = psutil.Process(node.supervisor.pid)
                return any(file.path.endswith("supervisor.lock") for file in process.open_files()) and process
        return None

    return find(at_work)


def _freeze(process):
    with suppress(psutil.NoSuchProcess):
        process.suspend()
        return True
    return False


def _thaw(process):
    with suppress(psutil.NoSuchProcess):
        process.resume()
