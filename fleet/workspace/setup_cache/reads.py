"""Finding the tracked files that `setup` reads, by their access times.

What a compiler makes has no likeness to its source, so only the reading shows that one depends on the other. Even a
disk with `relatime` records the first read after a write, and each file of a fresh clone has just been written.
"""

import os
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_CLOCK_LAG = 0.02
"""The most by which the times of files lag behind the clock."""


class ReadTracker:
    def __init__(self, clone: Path, paths: Iterable[str]) -> None:
        """Start to track these files of a fresh clone. This takes up to a second."""
        self._clone = clone
        self._before: dict[str, int] = {}
        for path in paths:
            with suppress(FileNotFoundError):
                self._before[path] = _mark_unread(clone / path)
        with tempfile.TemporaryFile(dir=clone.parent, buffering=0) as probe:
            probe.write(b"probe")
            written = os.fstat(probe.fileno()).st_atime_ns
            # Git distrusts the index for files from the same second as it, so `git status` would read them all.
            time.sleep(1 - time.time() % 1 + _CLOCK_LAG)
            os.utime(clone / ".git" / "index")
            os.pread(probe.fileno(), 1, 0)
            self.is_supported = os.fstat(probe.fileno()).st_atime_ns != written
            """Whether the disk records reads at all."""

    def files_read(self) -> list[str]:
        return [path for path, before in self._before.items() if _access_time(self._clone / path) != before]


def _mark_unread(path: Path) -> int:
    """Make sure that the next read is recorded, and return the access time until then."""
    status = path.lstat()
    if status.st_atime_ns <= status.st_mtime_ns:
        return status.st_atime_ns
    os.utime(path, ns=(0, status.st_mtime_ns), follow_symlinks=False)
    return 0


def _access_time(path: Path) -> int | None:
    try:
        return path.lstat().st_atime_ns
    except OSError:
        return None
