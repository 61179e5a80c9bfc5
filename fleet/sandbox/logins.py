"""A harness's login file, shared with sandboxes so that a refresh on either side is seen on both.

It is never copied, because a refresh makes the old token useless. Most harnesses refresh by renaming a new file over
the old one, which fails on a mounted file, and the folder that holds it also holds settings that run commands. So the
file moves into a folder of its own, and a link takes its place. An agent may write anything to that folder, so no
link in it is ever followed here.
"""

import errno
import os
import shutil
import stat
import time
from contextlib import suppress
from pathlib import Path

from fleet.model.logins import LoginSharing
from fleet.process.files import open_regular, sync_paths
from fleet.process.locks import Lock

LOGIN_FOLDER = "autospec-fleet-login"
_LARGEST_LOGIN = 1_000_000
_MOST_LINKS = 40
_LOCK_TIMEOUT = 10.0
_LEFTOVER_SECONDS = 600.0
"""The age at which another file in the folder can no longer be a lock or a draft of a refresh."""


class LoginFile:
    def __init__(self, path: Path) -> None:
        self._place, self._stored = _locate(path)
        self._sharing: LoginSharing | None = None
        self._original = ""

    def read(self) -> str:
        """The file's text, or "" if the user is logged out."""
        return _read(self._stored if self._place.is_symlink() else self._place)

    def share(self, sharing: LoginSharing) -> Path | None:
        """Prepare the file for a sandbox and return where it is, or None if there is no login.

        Mount the file if it is written in place, and otherwise its folder.
        """
        self._sharing, self._original = sharing, self.read()
        if sharing.is_written_in_place:
            return self._place if _is_file(self._place) else None
        try:
            self._reconcile(_LOCK_TIMEOUT)
        except OSError as error:
            problem = f"the login cannot be moved to {self._stored.parent} for the sandbox ({error.strerror})"
            raise OSError(error.errno, f"{problem}. Correct that, or name a key in the profile's pass_env") from error
        return self._stored if _is_file(self._stored) else None

    def maintain(self) -> None:
        """Apply a refresh or a logout from outside, and undo what an agent must not leave. Call it often."""
        with suppress(OSError):  # The next call tries again, and the next run reports a fault that lasts.
            if self._sharing and not self._sharing.is_written_in_place:
                self._reconcile(1.0)
            elif self._sharing and self._sharing.repair and _is_file(self._place):
                text = _read(self._place)
                if (repaired := self._sharing.repair(self._original, text)) != text:
                    self._place.write_text(repaired)  # In place, since other sandboxes have this file mounted.

    def _reconcile(self, timeout: float) -> None:
        if not self._place.parent.is_dir():
            return
        lock = Lock.take(self._place.parent, timeout=timeout, create=False)
        if not lock:
            raise OSError(errno.EBUSY, "another process holds its lock")
        with lock:
            self._clean_folder()
            # The user's place decides, whatever the times say. A harness that fails to refresh an outdated login
            # writes to it, which would make the useless file the newer one.
            if not self._place.is_symlink():
                self._return_to_renamed_link()
            if _is_file(self._place):
                self._move_to_folder()
            elif not self._place.is_symlink():  # The user has logged out.
                self._stored.unlink(missing_ok=True)

    def _return_to_renamed_link(self) -> None:
        """Put the file in the place of our link, if the user has renamed that to set the login aside."""
        for path in self._place.parent.iterdir() if _is_file(self._stored) else ():
            is_ours = path.name.startswith(f".{LOGIN_FOLDER}")
            if not is_ours and path.is_symlink() and path.parent / path.readlink() == self._stored:
                self._stored.replace(path)
                return

    def _move_to_folder(self) -> None:
        """Give the file a second name, and then replace the first. The user's place leads to it at every moment."""
        draft = self._place.with_name(f".{LOGIN_FOLDER}.tmp")
        self._stored.parent.mkdir(mode=0o700, exist_ok=True)
        draft.unlink(missing_ok=True)
        os.link(self._place, draft)
        moved = draft.lstat()
        draft.replace(self._stored)
        draft.unlink(missing_ok=True)  # A rename between two names of one file leaves both.
        sync_paths(self._stored.parent, self._place.parent)
        draft.symlink_to(self._stored.relative_to(self._place.parent))
        with suppress(FileNotFoundError):
            if os.path.samestat(moved, self._place.lstat()):  # The user's harness does not take our lock.
                draft.replace(self._place)
        draft.unlink(missing_ok=True)

    def _clean_folder(self) -> None:
        """Remove links and special files, which the user's harness would open, and whatever else is left over."""
        folder, name = self._stored.parent, self._stored.name
        if not folder.is_dir():
            return
        if stat.S_IMODE(folder.stat().st_mode) != stat.S_IRWXU:
            folder.chmod(stat.S_IRWXU)
        for path in folder.iterdir():
            with suppress(FileNotFoundError):
                status = path.lstat()
                is_lasting = path.name in (name, f"{name}.lock")
                is_old = time.time() - status.st_ctime > _LEFTOVER_SECONDS
                if stat.S_ISDIR(status.st_mode):
                    if is_lasting or is_old:
                        shutil.rmtree(path, ignore_errors=True)
                elif not stat.S_ISREG(status.st_mode) or (is_old and not is_lasting):
                    path.unlink()


def _locate(path: Path) -> tuple[Path, Path]:
    """Where the user keeps the file, and where we store it. Their own links are followed, up to one of ours."""
    place = path
    for _ in range(_MOST_LINKS):
        try:
            target = place.parent / place.readlink()
        except OSError:
            break
        if target.parent.name.startswith(LOGIN_FOLDER):
            if target.parent.parent == place.parent:
                return place, target
            return target.parent.with_name(target.parent.name.partition("+")[2] or target.name), target
        place = target
    # Each of the accounts that a link can choose between gets a folder of its own.
    folder = LOGIN_FOLDER if place.name == path.name else f"{LOGIN_FOLDER}+{place.name}"
    return place, place.parent / folder / path.name


def _is_file(path: Path) -> bool:
    try:
        return stat.S_ISREG(path.lstat().st_mode)
    except OSError:
        return False


def _read(path: Path) -> str:
    with suppress(OSError), open_regular(path) as file:
        return file.read(_LARGEST_LOGIN).decode(errors="replace")
    return ""
