"""Finds the reports that `verify` wrote in the clone, and not those that were there before it."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from fleet.evidence.reports.tally import NoReportError
from fleet.evidence.reports.untrusted import MAX_FILES

_NEVER_SEARCHED = (".git", "node_modules")
_MAX_DEPTH = 40

_Glob = tuple[str, ...]


class ReportFiles:
    """Globs start at the clone's top, and `**` stands for any folders. No link is followed."""

    def __init__(self, clone: Path, globs: Iterable[str]) -> None:
        self._clone = clone
        self._globs = {PurePosixPath(f"{glob}**/*.xml" if glob.endswith("/") else glob).parts for glob in globs}
        self._before = self._stamps()

    def written(self) -> list[Path]:
        return sorted(path for path, stamp in self._stamps().items() if self._before.get(path) != stamp)

    def _stamps(self) -> dict[Path, tuple[int, ...]]:
        if self._clone.is_symlink():
            raise NoReportError("the clone was replaced by a link")
        stamps: dict[Path, tuple[int, ...]] = {}
        for path, status in _search(self._clone, self._globs, 0):
            stamps[path] = (status.st_ino, status.st_size, status.st_mtime_ns)
            if len(stamps) > MAX_FILES:
                raise NoReportError(f"there are more than {MAX_FILES:,} test reports")
        return stamps


def _search(folder: Path, globs: set[_Glob], depth: int) -> Iterator[tuple[Path, os.stat_result]]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            rests = {rest for glob in globs for rest in _after(glob, entry.name)}
            if entry.is_dir(follow_symlinks=False):
                if any(rests) and depth < _MAX_DEPTH:
                    yield from _search(folder / entry.name, rests, depth + 1)
            elif {(), ("**",)} & rests and stat.S_ISREG((status := entry.stat(follow_symlinks=False)).st_mode):
                yield folder / entry.name, status


def _after(glob: _Glob, name: str) -> Iterator[_Glob]:
    """What may be left of the glob once it has matched this name."""
    if glob and glob[0] == "**":
        if name not in _NEVER_SEARCHED:
            yield glob
        yield from _after(glob[1:], name)
    elif glob and fnmatchcase(name, glob[0]):
        yield glob[1:]
