"""Ending runs on request, and settling those whose workers cannot."""

import time
from contextlib import suppress

from fleet.model.folders import RunFolder
from fleet.model.runs import Run
from fleet.process.locks import Lock
from fleet.process.stopfile import StopMode
from fleet.worker.recovery import end_processes, recover_run
from fleet.worker.run_files import read_assignment, read_result

_TIME_TO_SAVE = 30.0


def request_stop(folder: RunFolder, mode: StopMode = StopMode.IMMEDIATE) -> None:
    """Ask a worker to stop. The request is a file and not a signal, so that no pid needs trusting."""
    request = folder.stop if mode is StopMode.IMMEDIATE else folder.drain
    with suppress(FileNotFoundError):  # A run whose folder is gone has no worker that could hear.
        if not request.exists():
            request.touch()


def dismiss(folder: RunFolder) -> None:
    """End an autospec-run worker that has nothing to do. Unlike a stop, this does not touch the suite's flag."""
    folder.idle.touch()


def ignores_stop(folder: RunFolder) -> bool:
    """Whether a worker has had its grace and time to save, and is still there: frozen, most likely."""
    try:
        waited = time.time() - folder.stop.stat().st_mtime
    except FileNotFoundError:
        return False
    assignment = read_assignment(folder)
    return waited > (assignment.repo.stop_grace if assignment else 0) + _TIME_TO_SAVE


def settle(run: Run, folder: RunFolder) -> None:
    """Bring a run whose worker is dead, or ignores its stop, to a result. Blocks for up to `stop_grace`."""
    folder.path.mkdir(parents=True, exist_ok=True)
    lock = Lock.take(folder.lock, timeout=0.2)
    is_overdue = ignores_stop(folder)  # Whoever ends the worker, another may be first to the lock.
    if lock is None and is_overdue:
        end_processes(folder, grace=0)
        lock = Lock.take(folder.lock, timeout=2)
    if lock:
        with lock:
            if read_result(folder) is None:
                recover_run(run, folder, was_stopped=is_overdue)
