"""Putting an entry's files into a fresh clone and its sandbox. No link is ever followed."""

# Paths are strings here, since `pathlib` would take longer than the system calls do.
# ruff: noqa: PTH101, PTH102, PTH108, PTH211

import errno
import os
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from fleet.model.folders import RunFolder
from fleet.process.files import remove_tree
from fleet.sandbox.base import PrivateFolder
from fleet.workspace.setup_cache.capture import WORK
from fleet.workspace.setup_cache.entry import CHUNK, Action, Checkpoint, DamagedError, EntryReader, Item


def restore(entry: EntryReader, folder: RunFolder, private: Collection[PrivateFolder], checkpoint: Checkpoint) -> None:
    """Repeat what `setup` did. Raises DamagedError, or OSError if the commit has a file in the way or lacks a folder.

    After either, the clone must be made again.
    """
    entry.check(checkpoint)
    roots = {root.name: _Root(str(root.path)) for root in (PrivateFolder(WORK, folder.work), *private)}
    for item in entry.items(folder.run_id):
        checkpoint()
        path = roots[item.root].locate(item.path)
        if item.action == Action.REMOVE:
            roots[item.root].forget()
            _remove(path)
        elif item.action == Action.FINISH_FOLDER:
            os.chmod(path, item.mode)
            os.utime(path, ns=(item.mtime, item.mtime))
        elif item.root != WORK and _keep_or_remove(path, item):
            continue
        elif item.action == Action.FOLDER:
            os.mkdir(path, stat.S_IRWXU)
        elif item.action == Action.LINK:
            os.symlink(item.target, path)
            os.utime(path, ns=(item.mtime, item.mtime), follow_symlinks=False)
        else:
            _write(path, item, entry.fd, folder.run_id.encode(), checkpoint)


class _Root:
    def __init__(self, path: str) -> None:
        self._path = path
        self._checked = ""
        """A folder that is known to be reached through no link, as are those above it."""

    def locate(self, name: str) -> str:
        """The path for a name. Raises OSError unless real folders lead to it, since a commit may put a link there."""
        self._check(name.rpartition("/")[0])
        return f"{self._path}/{name}"

    def forget(self) -> None:
        self._checked = ""

    def _check(self, folder: str) -> None:
        if folder and not f"{self._checked}/".startswith(f"{folder}/"):
            if not stat.S_ISDIR(os.lstat(path := self.locate(folder)).st_mode):
                raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), path)
            self._checked = folder


def _keep_or_remove(path: str, item: Item) -> bool:
    """Return whether the package cache has put this item here already. Anything else that is here is removed."""
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return False
    if item.action == Action.FOLDER and stat.S_ISDIR(status.st_mode):
        os.chmod(path, stat.S_IRWXU)
        return True
    found = (status.st_mode, status.st_size, status.st_mtime_ns)
    if item.action == Action.FILE and not item.run_ids and found == (stat.S_IFREG | item.mode, item.size, item.mtime):
        return True
    _remove(path)
    return False


def _remove(path: str) -> None:
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(os.lstat(path).st_mode):
            remove_tree(Path(path))
        else:
            os.unlink(path)


def _write(path: str, item: Item, source: int, run_id: bytes, checkpoint: Checkpoint) -> None:
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        done = 0
        while done < item.size:
            if not (copied := _copy(source, fd, item.start + done, item.size - done)):
                raise DamagedError
            done += copied
            checkpoint()
        for offset in item.run_ids:
            os.pwrite(fd, run_id, offset)
        os.fchmod(fd, item.mode)
        os.utime(fd, ns=(item.mtime, item.mtime))
    finally:
        os.close(fd)


def _copy(source: int, target: int, start: int, size: int) -> int:
    """Copy some of the bytes, and return how many. On a disk with reflinks, the kernel's copy shares their blocks."""
    with suppress(OSError, AttributeError):  # It does not cross file systems, and macOS lacks it.
        return os.copy_file_range(source, target, min(size, 64 * CHUNK), start)
    return os.write(target, os.pread(source, min(size, CHUNK), start))
