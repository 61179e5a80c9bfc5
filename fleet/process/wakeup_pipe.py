"""Waking the supervisor through a named pipe, which unlike a pid cannot belong to a stranger."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def notify(path: Path) -> None:
    """Wake the supervisor. It never blocks or fails: with nobody listening, the next supervisor looks anyway."""
    with suppress(OSError):
        fd = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(fd, b"\n")
        finally:
            os.close(fd)


@contextmanager
def listen(path: Path) -> Iterator[int]:
    """Yield a descriptor that becomes readable at each notification."""
    if not path.is_fifo():
        path.unlink(missing_ok=True)
        os.mkfifo(path, 0o600)
    # Being a writer ourselves keeps the pipe from signalling end-of-file after each visitor.
    fd = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    try:
        yield fd
    finally:
        os.close(fd)
