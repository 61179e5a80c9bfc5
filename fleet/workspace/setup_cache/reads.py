"""Finding the tracked files that `setup` reads, by their access times.

What a compiler makes has no likeness to its source, so only the reading shows that one depends on the other. Even a
disk with `relatime` records the first read after a write, and each file of a fresh clone has just been written.
"""

import os
import tempfile
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

_CLOCK_LAG = 0.02
"""The most by which the times of files lag behind the clock."""


def records_reads(folder: Path) -> bool:
    """Whether the disk that has this folder records the reading of a file and the listing of a folder."""
    with tempfile.TemporaryDirectory(prefix=".probe-", dir=folder) as name:
        file = Path(name, "file")
        file.write_bytes(b"probe")
        probes = (file, file.parent)
        for path in probes:
            os.utime(path, ns=(0, path.stat().st_mtime_ns))
        file.read_bytes()
        list(file.parent.iterdir())
        return all(map(_access_time, probes))


class ReadTracker:
    def __init__(self, clone: Path, paths: Iterable[str]) -> None:
        """Start to track these files of a fresh clone. This takes up to a second."""
        self._clone = clone
        self._files = self._mark(paths)
        self._folders: dict[str, int] = {}
        self.empty_files = [path for path in self._files if not (clone / path).lstat().st_size]
        """These may have been used without a read, since `tar` and compilers see from the size that none is needed."""
        # Git distrusts the index for files from the same second as it, so `git status` would read them all.
        time.sleep(1 - time.time() % 1 + _CLOCK_LAG)
        os.utime(clone / ".git" / "index")

    def track_folders(self) -> None:
        """Start to track the folders that hold the files. The caller must have finished listing them itself."""
        self._folders = self._mark({path.rpartition("/")[0] for path in self._files})

    def files_read(self) -> list[str]:
        return self._accessed(self._files)

    def folders_listed(self) -> list[str]:
        """Their paths, where that of the clone itself is empty."""
        return self._accessed(self._folders)

    def _mark(self, paths: Iterable[str]) -> dict[str, int]:
        before = {}
        for path in paths:
            with suppress(FileNotFoundError):
                before[path] = _mark_unread(self._clone / path)
        return before

    def _accessed(self, before: Mapping[str, int]) -> list[str]:
        return sorted(path for path, marked in before.items() if _access_time(self._clone / path) != marked)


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
