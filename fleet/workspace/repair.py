"""Clearing up what a power cut left in a checkout. No process outlives a restart, so nothing older is still in use."""

import os
import time
from contextlib import suppress
from pathlib import Path

from fleet.process.files import predates_boot, write_atomically
from fleet.process.locks import Lock
from fleet.workspace.gitcall import GitError
from fleet.workspace.index_lock import IndexLock
from fleet.workspace.repository import Repository

_LOCK_TIMEOUT = 10.0
_CONFIG_BACKUP = "fleet-config.backup"
_GITS_LOCKS = ("*.lock", "refs/**/*.lock", "reftable/*.lock")


def lock_of(checkout: Path) -> Path:
    """The repo's lock file. Its time is that of the last repair."""
    return checkout / ".git" / "fleet.lock"


def back_up_config(checkout: Path) -> None:
    """Keep a durable copy of the config. Call it before a program runs that may rewrite that without syncing it."""
    config, backup = (checkout / ".git" / "config").read_bytes(), checkout / ".git" / _CONFIG_BACKUP
    if not backup.exists() or backup.read_bytes() != config:
        write_atomically(backup, config)


def repair_after_restart(checkout: Path) -> None:
    """Repair the checkout, unless that has been done since the machine started. Call it before writing there."""
    path = lock_of(checkout)
    if not (predates_boot(path) and (lock := Lock.take(path, timeout=_LOCK_TIMEOUT))):
        return
    with lock:
        index_lock, git_dir = IndexLock(checkout), path.parent
        _remove_stale({found for pattern in _GITS_LOCKS for found in git_dir.glob(pattern)} - {path, index_lock.path})
        if _lost_its_data(git_dir / "config") and (backup := git_dir / _CONFIG_BACKUP).exists():
            write_atomically(git_dir / "config", backup.read_bytes())
        # Git would take such a file for the object, and never write it again.
        _remove_stale(set(filter(_lost_its_data, git_dir.glob("objects/[0-9a-f][0-9a-f]/*"))))
        if predates_boot(index_lock.path):
            with suppress(GitError):  # The next sync then says what is wrong with the checkout.
                index_lock.undo_lost_update()
            _remove_stale({index_lock.path})
        if predates_boot(index := git_dir / "index") and _is_damaged(index, Repository(checkout)):
            index.unlink()  # Git syncs no index. The files that it listed are not touched.
            Repository(checkout).ask("read-tree", "HEAD")
        os.utime(path, (time.time(), time.time()))  # By our own clock, in case the file system has another.


def restore_head(checkout: Path, branch: str) -> None:
    """Point HEAD at the branch if a power cut has emptied it. Git never syncs HEAD, and cannot work without it."""
    if _lost_its_data(head := checkout / ".git" / "HEAD"):
        write_atomically(head, f"ref: refs/heads/{branch}\n")


def _remove_stale(files: set[Path]) -> None:
    for file in filter(predates_boot, files):
        file.unlink(missing_ok=True)


def _is_damaged(index: Path, repository: Repository) -> bool:
    """Whether the index itself is unreadable. Git also fails on a sound one, for example if its config has a typo."""
    if repository.ask("rev-parse", "--git-dir") is None:
        return _lost_its_data(index)
    return repository.ask("ls-files", "--unmerged") is None


def _lost_its_data(path: Path) -> bool:
    """Whether the file is empty or begins with zeros, as no config, ref, index or compressed object does."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(1) in (b"", b"\0")
    return False
