"""A worker from start to end: read the assignment, drive the run, write the result, and wake the supervisor.

All that the run needs is imported before the work starts, so that an upgrade during the run cannot mix two releases.
"""

import os
from pathlib import Path

from fleet.model.errors import FleetError, is_out_of_space
from fleet.model.folders import RunFolder
from fleet.process import wakeup_pipe
from fleet.worker.commands import Commands, without_sandbox
from fleet.worker.drivers.registry import driver_for
from fleet.worker.finish import finish_run
from fleet.worker.run_files import read_assignment


def run(path: str, run_lock: str, *repo_lock: str) -> None:
    # From here on paths are relative to the fleet's folder, so they still lead somewhere if that is renamed.
    state = RunFolder(Path(path)).state
    os.chdir(state.path.parent)
    folder = RunFolder(state.relative(Path(path)))
    try:
        _drive(folder, tuple(map(int, repo_lock)))
    except OSError as error:
        if not is_out_of_space(error):
            raise
        folder.reserve.unlink(missing_ok=True)
        folder.out_of_space.touch()  # The disk may have room again by the time that a supervisor looks.
    # Release the locks before waking the supervisor, or it could look while we still seem alive.
    for lock in (*repo_lock, run_lock):
        os.close(int(lock))
    wakeup_pipe.notify(folder.state.wakeup_pipe)


def _drive(folder: RunFolder, shared_locks: tuple[int, ...]) -> None:
    if (assignment := read_assignment(folder)) is None:
        raise FleetError(f"{folder.assignment.absolute()} is missing or damaged.")
    commands = Commands(assignment, folder, shared_locks)
    driver = driver_for(assignment)(assignment, folder, commands)
    problem = commands.sandbox.why_unavailable()
    result = without_sandbox(problem) if problem else driver.run()
    finish_run(folder, driver.work_area(assignment, folder, commands.sandbox), result)
