"""Git calls whose input and output are streamed, so that memory does not follow their size."""

import io
import os
import selectors
import subprocess
import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from fleet.model.units import HOUR, show_duration
from fleet.workspace.gitcall import GIT, UNATTENDED, GitError, GitMissingError

# Or git holds a whole blob, and maps a whole pack.
_OPTIONS = ("-c", "core.bigFileThreshold=8m", "-c", "core.packedGitWindowSize=8m", "-c", "core.packedGitLimit=32m")
_PIPE_SIZE = 2**16


@contextmanager
def git_stream(
    folder: Path, *arguments: str, stdin: Iterable[str] = (), env: Mapping[str, str] | None = None
) -> Iterator[io.BufferedReader]:
    """Run a local git command, and give its output as a file. `stdin` is taken a line at a time, as git wants it.

    If git fails, the read that reaches the end of the output raises GitError. Leaving early ends git.
    """
    try:
        process = subprocess.Popen(
            [*GIT, *_OPTIONS, "-C", folder, *arguments],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **UNATTENDED, **(env or {})},
            start_new_session=True,
        )
    except FileNotFoundError:
        raise GitMissingError from None
    with process, closing(_exchange(process, iter(stdin), folder, arguments[0])) as output:
        try:
            yield io.BufferedReader(_RawOutput(output), _PIPE_SIZE)
        finally:
            process.kill()


def fields(output: io.BufferedReader) -> Iterator[str]:
    """The entries of git's `-z` output."""
    unfinished = b""
    while chunk := output.read1():
        *finished, unfinished = (unfinished + chunk).split(b"\0")
        yield from map(os.fsdecode, finished)


def _exchange(
    process: subprocess.Popen[bytes], lines: Iterator[str], folder: Path, command: str
) -> Generator[bytes, None, None]:
    """Yield git's output while feeding its input. All three pipes are watched, since git stops when one is full."""
    assert process.stdin
    assert process.stdout
    assert process.stderr
    deadline = time.monotonic() + HOUR
    unsent = errors = b""
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdin, selectors.EVENT_WRITE)
        selector.register(process.stdout, selectors.EVENT_READ)
        selector.register(process.stderr, selectors.EVENT_READ)
        while selector.get_map():
            if not (ready := selector.select(deadline - time.monotonic())):
                raise GitError(f"git {command} did not finish in {show_duration(HOUR)}", folder)
            for key, _ in ready:
                if key.fileobj is process.stdin:
                    if unsent := unsent or os.fsencode("".join(f"{line}\n" for line in islice(lines, 64))):
                        unsent = unsent[_write(key.fd, unsent) :]
                    else:
                        selector.unregister(process.stdin)
                        process.stdin.close()
                elif not (chunk := os.read(key.fd, _PIPE_SIZE)):
                    selector.unregister(key.fileobj)
                elif key.fileobj is process.stdout:
                    yield chunk
                else:
                    errors = (errors + chunk)[:_PIPE_SIZE]
    if process.wait():
        raise GitError(errors.decode(errors="replace"), folder)


def _write(fd: int, data: bytes) -> int:
    """Write what the pipe will take, and return how many bytes are dealt with."""
    try:
        return os.write(fd, data)
    except BlockingIOError:
        return 0
    except BrokenPipeError:
        return len(data)  # Git has died, and its exit code will say so.


class _RawOutput(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._unread = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread or next(self._chunks, b"")
        size = min(len(data), len(buffer))
        buffer[:size], self._unread = data[:size], data[size:]
        return size
