"""Holding a checkout's `index.lock` while we update its files, in a way that a kill or a power cut cannot wedge.

We take the lock ourselves and sign it, while git works on a copy of the index. A stale lock is then provably ours, and
says which update it was for.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fleet.model import codec
from fleet.model.frozen import frozen
from fleet.process.clock import boot_time
from fleet.process.files import sync_disk, sync_paths, write_atomically
from fleet.workspace.gitcall import NO_INDEX, GitError, joined, split
from fleet.workspace.repository import Repository

_SIGNATURE = b"autospec-fleet is updating this checkout\n"


@frozen
class Update:
    branch: str
    """The branch that the checkout was on."""
    old: str | None
    """The commit that it was at, unless it had none."""
    new: str


class IndexLock:
    def __init__(self, checkout: Path) -> None:
        self._repository = Repository(checkout)
        self._git_dir = self._repository.git_dir
        self._index = self._git_dir / "index"
        self._our_index = self._git_dir / "fleet-index"
        self.path = self._git_dir / "index.lock"

    @contextmanager
    def held_for(self, update: Update) -> Iterator[dict[str, str]]:
        """Take the lock, and yield the variables that make git use our copy of the index."""
        signed = self._git_dir / "fleet-index-lock"
        write_atomically(signed, _SIGNATURE + codec.dumps(update).encode())
        self._our_index.unlink(missing_ok=True)
        try:
            os.link(signed, self.path)
        except FileExistsError:
            raise GitError(f"{self.path} exists", self._repository.path) from None
        try:
            sync_paths(self._git_dir)
            if self._index.exists():
                copy = self._our_index.with_suffix(".copy")
                shutil.copy2(self._index, copy)
                copy.replace(self._our_index)
            yield {"GIT_INDEX_FILE": str(self._our_index)}
        finally:
            self.release_if_ours()

    def release_if_ours(self) -> None:
        """Put our copy of the index in place, and give up the lock. That also completes an update that was killed."""
        if self._signed_text() is None:
            return
        self._our_index.with_suffix(".lock").unlink(missing_ok=True)
        if self._our_index.exists():
            self._our_index.replace(self._index)
        sync_disk(self._git_dir)  # Git syncs no file that it checks out, and an emptied one would look like an edit.
        self.path.unlink()
        sync_paths(self._git_dir)

    def undo_lost_update(self) -> None:
        """Put the checkout back as it was before an update during which the machine went down, if there was one."""
        try:
            update = codec.loads(Update, self._signed_text() or b"")
        except ValueError:
            return
        repository, branch = self._repository, f"refs/heads/{update.branch}"
        if not (self._git_dir / "reftable").exists():  # With HEAD emptied, git would not see a repository here.
            write_atomically(self._git_dir / "HEAD", f"ref: {branch}\n")
        repository.git("symbolic-ref", "HEAD", branch)
        repository.git("update-ref", *((branch, update.old) if update.old else ("-d", branch)))
        old = update.old or repository.git("hash-object", "-t", "tree", os.devnull)
        changed = split(repository.git("diff-tree", "-r", "-z", "--name-only", old, update.new, env=NO_INDEX))
        self._set_aside(changed)

        self._our_index.unlink(missing_ok=True)
        ours = {"GIT_INDEX_FILE": str(self._our_index)}
        repository.git("read-tree", old, env=ours)
        gone = set(changed).intersection(split(repository.git("ls-files", "-z", "--deleted", env=ours)))
        repository.git("checkout-index", "-z", "--stdin", stdin=joined(gone), env=ours)
        repository.git("update-index", "-q", "--refresh", env=ours)
        self.release_if_ours()

    def _set_aside(self, names: list[str]) -> None:
        """Move away those files that were written after the update began, and before the machine started again.

        They are not deleted, since a person could have written one of them.
        """
        began, ended = self.path.stat().st_mtime, boot_time()
        for name in names:
            path = self._repository.path / name
            with suppress(FileNotFoundError, NotADirectoryError):
                if began <= path.lstat().st_mtime < ended and (path.is_file() or path.is_symlink()):
                    os.renames(path, self._git_dir / "fleet-lost-update" / str(int(began)) / name)

    def _signed_text(self) -> bytes | None:
        """What follows our signature in the lock, or None if there is no lock of ours."""
        with suppress(FileNotFoundError):
            if (text := self.path.read_bytes()).startswith(_SIGNATURE):
                return text.removeprefix(_SIGNATURE)
        return None
