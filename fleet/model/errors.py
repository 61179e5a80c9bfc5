"""Failures that we expect, and report without a traceback."""

import errno
from pathlib import Path


class FleetError(Exception):
    """Something failed. The message gives the place, the value and the way out."""

    exit_code = 1


class StoreError(FleetError):
    """The database as a whole cannot be used, whichever task or run was being written."""


class DatabaseDownError(StoreError):
    """The shared database does not answer. That usually passes."""


class UsageError(FleetError):
    """The request was wrong, and nothing was changed."""

    exit_code = 2


class ConfigError(UsageError):
    """Everything that is wrong with the config files, one problem a line."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


def disk_full(place: object) -> str:
    """The one wording for a full disk, whoever runs into it."""
    place = place.absolute() if isinstance(place, Path) else place
    return f"the disk that holds {place} is full. Free some space there; the fleet then carries on."


def is_out_of_space(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def unwrapped(error: Exception) -> Exception:
    """The error itself or, since a task group wraps what its tasks raise, the first one inside it."""
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return error


def explain(error: Exception) -> str:
    """A sentence for an exception, without Python's `[Errno 28]` decoration."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    if is_out_of_space(error):
        return disk_full(error.filename or "the fleet's files")
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror


def no_fleet_file(path: object) -> str:
    return f"{path}: no such file. Create it with `autospec-fleet init URL...`, or name another with --config."
