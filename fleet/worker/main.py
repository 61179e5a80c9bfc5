"""A worker's life, from its assignment to the doorbell.

All that the run needs is imported before the work starts, so that an upgrade during the run cannot mix two releases.
"""

import os
from pathlib import Path

from fleet.model import codec
from fleet.model.errors import is_out_of_space
from fleet.model.folders import RunFolder
from fleet.model.runs import Assignment
from fleet.process import doorbell
from fleet.worker.commands import Commands


def run(path: str, run_lock: str, repo_lock: str) -> None:
    folder = RunFolder(Path(path))
    try:
        _carry_out(folder, int(repo_lock))
    except OSError as error:
        if not is_out_of_space(error):
            raise
        folder.reserve.unlink(missing_ok=True)
        folder.out_of_space.touch()  # The disk may have room again by the time that a supervisor looks.
    # Let go before ringing, or the supervisor could look while we still seem alive.
    os.close(int(repo_lock))
    os.close(int(run_lock))
    doorbell.ring(folder.state.doorbell)


def _carry_out(folder: RunFolder, repo_lock: int) -> None:
    assignment = codec.loads(Assignment, folder.assignment.read_bytes())
    commands = Commands(assignment, folder, repo_lock)
    if assignment.worker_id:
        from fleet.worker.drivers.suite import SuiteRun

        SuiteRun(assignment, folder, commands).carry_out()
    elif assignment.is_router:
        from fleet.worker.drivers.router import RouterRun

        RouterRun(assignment, folder, commands).carry_out()
    else:
        from fleet.worker.drivers.task import TaskRun

        TaskRun(assignment, folder, commands).carry_out()
