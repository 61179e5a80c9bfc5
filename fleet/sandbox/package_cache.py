"""A repo's package caches. Only its base commit's commands fill them, and every clone works on a copy."""

import fcntl
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fleet.process.files import remove_tree, sync_disk, sync_paths
from fleet.sandbox.home import is_free

LARGEST_CACHE = 5_000_000_000
"""The size in bytes past which a repo's cache is emptied, to be filled again with only what is still used."""

CACHES = (
    *(".cache", ".npm/_cacache", ".yarn/berry/cache", ".local/share/pnpm/store", ".bun/install/cache"),
    *(".cargo/registry", ".cargo/git", "go/pkg/mod", ".m2/repository", ".gradle/caches", ".gradle/wrapper"),
    *(".nuget/packages", ".pub-cache"),
)
"""The folders in HOME that hold downloads. What is installed there is left out, or it could hide a missing package."""
_INSTALLED = (".cache/pypoetry/virtualenvs",)
# A copy, since a hard link would let a clone's code write to the original.
_COPY = ("cp", "-a", "--reflink=auto", "--update", "--remove-destination", "--")


class PackageCache:
    """Nothing here ever fails a run. A cache that cannot be copied whole is dropped."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files = folder / "files"
        self._complete = folder / "complete"

    def copy_to(self, home: Path) -> None:
        """Put a copy of the cache in a new HOME."""
        with suppress(OSError), self._locked(fcntl.LOCK_SH):
            for name in CACHES if self._complete.exists() else ():
                self._copy_around_links(home, name)

    def update_from(self, home: Path) -> None:
        """Add what is new in a HOME. Only trusted commands may have used it, and none may still be running."""
        names = [name for name in CACHES if (home / name).is_dir() and (home / name).resolve() == home.resolve() / name]
        if not names:
            return
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            with self._locked(fcntl.LOCK_EX):
                if not self._complete.exists():
                    remove_tree(self._files)
                self._complete.unlink(missing_ok=True)
                sync_paths(self._folder)
                if all(_copy(home, self._files, name) for name in names) and self._is_small_enough():
                    self._drop_installed()
                    sync_disk(self._folder)  # Few package managers would notice a file that a power cut has emptied.
                    self._complete.touch()
                else:
                    remove_tree(self._files)

    def _copy_around_links(self, home: Path, name: str) -> None:
        """Copy a folder, or its parts if HOME has it already for the sake of a link inside."""
        if (self._files / name).is_symlink() or not (self._files / name).exists():
            return
        if is_free(home, Path(name)):
            if not _copy(self._files, home, name):
                remove_tree(home / name)
        elif (self._files / name).is_dir() and (home / name).resolve() == home.resolve() / name:
            for part in (self._files / name).iterdir():
                self._copy_around_links(home, f"{name}/{part.name}")

    def _drop_installed(self) -> None:
        for name in _INSTALLED:
            if (self._files / name).resolve() == self._files.resolve() / name:
                remove_tree(self._files / name)

    def _is_small_enough(self) -> bool:
        size = subprocess.run(("du", "-sk", "--", self._files), capture_output=True).stdout.split()[:1]
        return bool(size) and int(size[0]) * 1024 <= LARGEST_CACHE

    @contextmanager
    def _locked(self, mode: int) -> Iterator[None]:
        lock = os.open(self._folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(lock, mode)
            yield
        finally:
            os.close(lock)


def _copy(source: Path, target: Path, name: str) -> bool:
    (target / name).parent.mkdir(parents=True, exist_ok=True)
    return subprocess.run((*_COPY, source / name, (target / name).parent), capture_output=True).returncode == 0
