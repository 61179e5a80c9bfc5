"""Turning the files in a working folder into a tree, as `git add --all` there would."""

import os
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from fleet.model.frozen import frozen
from fleet.workspace.changes import TreeEntry
from fleet.workspace.gitcall import SUBMODULE, GitError, joined, split
from fleet.workspace.repository import Repository

LARGEST_FILE = 500_000_000
"""The size in bytes of the largest file that is saved outside Git LFS. GitHub refuses a fifth of that."""

_AHEAD = 2.0
# With any of these as a user or an agent may have set it, our index would overlook an edit.
_EXACT = (
    *("-c", "core.ignoreStat=false", "-c", "core.trustCtime=true", "-c", "core.checkStat=default"),
    *("-c", "core.untrackedCache=false", "-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false"),
    *("-c", "core.safecrlf=false"),
)


@frozen
class Staged:
    submodules: tuple[str, ...]
    """The paths that are staged as pointers to a commit. Each keeps the pointer that the repository's own index has."""
    nested: tuple[str, ...]
    """The other repositories inside the folder, which are left out. Each ends in a slash."""
    oversized: tuple[str, ...]
    """The files that are left out for their size."""


class Index:
    """An index of our own, since the repository's may be locked, mid-merge, or told to overlook a file.

    Use it only when no process of the run is at work in the folder.
    """

    def __init__(self, repository: Repository, path: Path) -> None:
        self._repository = repository
        self.path = path
        self._is_refreshed = False

    def stage_everything(self, head: str, spare: Collection[str] = ()) -> Staged:
        """Stage the files as they are, except those that `spare` names: files, and folders ending in a slash."""
        self.path.with_name(f"{self.path.name}.lock").unlink(missing_ok=True)
        self._is_refreshed = False
        entries, sparse = self._tracked(head)
        if spare:
            entries = {path: entry for path, entry in entries.items() if not is_within(path, spare)}
        self._reset_to(entries)
        submodules = {path for path, entry in entries.items() if entry.startswith(SUBMODULE)}

        self.git("update-index", "-q", "--ignore-submodules", "--refresh")
        self._is_refreshed = True
        fields = split(self.git("diff-files", "--name-status", "-z", "--ignore-submodules=dirty"))
        changed = dict(zip(fields[1::2], fields[::2], strict=True))
        # Deletions go first: a new file or link may stand where a deleted folder was.
        deleted = [path for path, status in changed.items() if status == "D" and path not in sparse]
        self.put(dict.fromkeys(deleted))
        edited = {path for path, status in changed.items() if status in "MT"}
        edited -= {path for path in submodules if changed.get(path) == "M"}
        new = split(self.git("ls-files", "-z", "--others", "--exclude-standard"))
        paths = {path for path in (*edited, *new) if not is_within(path, spare)}

        nested = {path for path in paths if os.path.lexists(self._repository.path / path / ".git")}
        oversized = set(filter(self._is_oversized, paths - nested))
        self._add(sorted(paths - nested - oversized))
        nested = {f"{path.rstrip('/')}/" for path in nested}
        return Staged(*(tuple(sorted(names)) for names in (submodules - paths - set(deleted), nested, oversized)))

    def put(self, entries: Mapping[str, TreeEntry | None]) -> None:
        """Set these paths, and remove those whose entry is None."""
        self._update({path: f"{new.mode} {new.object_id}" if new else None for path, new in entries.items()})

    def store_unconverted(self, path: str) -> str:
        """Store the file's bytes as they are, whatever its attributes say, and return the object's id."""
        return self.git("hash-object", "-w", "--no-filters", "--", path)

    def write_tree(self) -> str:
        return self.git("write-tree")

    def git(self, *arguments: str, stdin: str = "") -> str:
        """Run git on this index."""
        # Every command reads each file that is as new as the index, in case it was edited within that second. After a
        # fresh clone those are all of them. Nothing edits them once we have refreshed, so the index is dated ahead.
        if self._is_refreshed:
            self._set_time(time.time() + _AHEAD)
        try:
            env = {"GIT_INDEX_FILE": str(self.path.absolute())}
            return self._repository.git(*_EXACT, *arguments, stdin=stdin, env=env)
        finally:
            if self._is_refreshed:
                self._set_time(None)

    def _set_time(self, moment: float | None) -> None:
        with suppress(FileNotFoundError):  # An empty repository's index is never written.
            os.utime(self.path, None if moment is None else (moment, moment), follow_symlinks=False)

    def _tracked(self, head: str) -> tuple[dict[str, str], set[str]]:
        """The mode and id of each path in the repository's own index, and the paths that a sparse checkout hides."""
        listing = split(self._repository.ask("ls-files", "-z", "--stage", "-t") or "")
        if not listing:  # The index is damaged or gone.
            self.git("read-tree", head)
            listing = split(self.git("ls-files", "-z", "--stage", "-t"))
        return _entries(listing), {line.partition("\t")[2] for line in listing if line.startswith("S")}

    def _reset_to(self, wanted: Mapping[str, str]) -> None:
        """Make our entries those that are wanted. One that is right already is kept, so its file is not read again."""
        present = _entries(split(self.git("ls-files", "-z", "--stage", "-t"))) if self.path.exists() else {}
        stale: dict[str, str | None] = dict.fromkeys(present.keys() - wanted.keys())
        self._update(stale | {path: entry for path, entry in wanted.items() if present.get(path) != entry})

    def _update(self, entries: Mapping[str, str | None]) -> None:
        if removed := [path for path, entry in entries.items() if not entry]:
            self.git("update-index", "--force-remove", "-z", "--stdin", stdin=joined(removed))
        if lines := [f"{entry}\t{path}" for path, entry in entries.items() if entry]:
            self.git("update-index", "-z", "--index-info", stdin=joined(lines))

    def _add(self, paths: list[str]) -> None:
        try:
            if paths:
                self.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=joined(paths))
        except GitError as error:
            if "BOM" not in error.stderr and "failed to encode" not in error.stderr:
                raise
            # A file is not in the encoding that its `working-tree-encoding` attribute states. Find it by halves.
            if len(paths) > 1:
                self._add(paths[: len(paths) // 2])
                self._add(paths[len(paths) // 2 :])
            else:
                mode = "100755" if (self._repository.path / paths[0]).stat().st_mode & 0o100 else "100644"
                self.put({paths[0]: TreeEntry(mode, self.store_unconverted(paths[0]))})

    def _is_oversized(self, path: str) -> bool:
        with suppress(FileNotFoundError, NotADirectoryError):
            is_large = (self._repository.path / path).lstat().st_size > LARGEST_FILE
            return is_large and not self.git("check-attr", "filter", "--", path).endswith(": lfs")
        return False


def is_within(path: str, places: Collection[str]) -> bool:
    """Whether `places` names the path, or with a final slash a folder that it is in."""
    if not places:
        return False
    folders = (path[: index + 1] for index, character in enumerate(path) if character == "/")
    return path in places or f"{path}/" in places or any(folder in places for folder in folders)


def _entries(listing: Iterable[str]) -> dict[str, str]:
    """The mode and id of each path, from lines such as `H 100644 <id> 0<tab>path`."""
    return {path: fields[2:-2] for fields, _, path in (line.partition("\t") for line in listing)}
