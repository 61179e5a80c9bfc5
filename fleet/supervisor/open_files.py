"""Noticing that a file which the supervisor holds open is no longer the one at its path.

A supervisor that went on would work from a database that no command can see, or take every run for lost.
"""

from pathlib import Path


class OpenFiles:
    def __init__(self, *paths: Path) -> None:
        self._identities = {path: _identity(path) for path in paths}

    def replaced(self) -> Path | None:
        """The first file that has since been moved, deleted, emptied or replaced, if any."""
        return next((path for path, identity in self._identities.items() if _identity(path) != identity), None)


def _identity(path: Path) -> tuple[int, int, bool] | None:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino, status.st_size == 0
