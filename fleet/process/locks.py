"""Liveness is a held lock: the kernel frees it when the last holder dies, however it dies."""

import fcntl
import os
import time
from pathlib import Path
from typing import Self


class Lock:
    """An exclusive `flock`. A child that inherits `fd` holds it too."""

    def __init__(self, fd: int) -> None:
        self.fd = fd

    @classmethod
    def take(cls, path: Path, *, timeout: float = 0.0, create: bool = True) -> Self | None:
        """Take the lock, or return None if someone holds it. `timeout` outlasts the brief probe of `is_held`.

        Without `create`, the path must exist and may be a folder.
        """
        fd = os.open(path, os.O_RDWR | os.O_CREAT if create else os.O_RDONLY, 0o600)
        deadline = time.monotonic() + timeout
        while not _try(fd, fcntl.LOCK_EX):
            if time.monotonic() >= deadline:
                os.close(fd)
                return None
            time.sleep(0.01)
        return cls(fd)

    def close(self) -> None:
        # Close, never unlock: a child may share this lock, and unlocking would free it there too.
        os.close(self.fd)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def is_held(path: Path) -> bool:
    """Whether someone holds the lock. It probes with a shared one, so two probes never take each other for a holder."""
    try:
        fd = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        return not _try(fd, fcntl.LOCK_SH)
    finally:
        os.close(fd)


def _try(fd: int, mode: int) -> bool:
    try:
        fcntl.flock(fd, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
