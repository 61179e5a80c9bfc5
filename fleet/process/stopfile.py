"""A stop is a file, so it needs no supervisor and outlasts every one.

Two lines, as in the autospec suite's stop flag: the mode, then the time and `user@host`.
"""

import os
import pwd
from enum import StrEnum
from pathlib import Path

from fleet.model.folders import RunFolder
from fleet.model.frozen import frozen
from fleet.model.units import show_time
from fleet.process.files import write_atomically


class StopMode(StrEnum):
    GRACEFUL = "graceful"
    IMMEDIATE = "immediate"


@frozen
class Stop:
    mode: StopMode
    at: str = "an unknown time"
    by: str = "someone"

    def __str__(self) -> str:
        return f"stopped ({self.mode}) by {self.by} at {self.at}. `autospec-fleet resume` lifts the stop."


def read_stop(path: Path) -> Stop | None:
    """Read the stop, if there is one. Any file at all counts, so that a damaged one errs towards not spending."""
    try:
        mode, *signature = path.read_text(errors="replace").split() or [""]
    except FileNotFoundError:
        return None
    return Stop(StopMode.IMMEDIATE if mode == StopMode.IMMEDIATE else StopMode.GRACEFUL, *signature[:2])


def requested_stop(folder: RunFolder) -> StopMode | None:
    """The stronger of the fleet's stop and the run's own."""
    if folder.stop.exists():
        return StopMode.IMMEDIATE
    if stop := read_stop(folder.state.stop):
        return stop.mode
    return StopMode.GRACEFUL if folder.drain.exists() else None


def stop_text(mode: StopMode, now: float) -> str:
    return f"{mode}\n{show_time(now)} {_who()}\n"


def write_stop(path: Path, mode: StopMode, now: float) -> None:
    try:
        write_atomically(path, stop_text(mode, now))
    except OSError:
        path.touch()  # A full disk still has room for an empty file, and that is a stop too.


def _who() -> str:
    try:
        user = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        user = str(os.getuid())
    return f"{user}@{os.uname().nodename.partition('.')[0]}"
