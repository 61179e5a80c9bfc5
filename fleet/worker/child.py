"""A started command and its output."""

import os
import select
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress

from fleet.worker.log import CappedLog

_CHUNK = 65536
_LONGEST_EVENT = 64_000_000


class Output:
    """One pipe, passed on in whole lines: half a line cannot be parsed, and half a secret cannot be recognised."""

    def __init__(
        self, log: CappedLog, read: Callable[[bytes], None] | None = None, *, has_events: bool = False
    ) -> None:
        """`read` is given each line. Only an agent's events may be so long that they are held until their end."""
        self._log = log
        self._read = read
        self._longest = _LONGEST_EVENT if has_events else _CHUNK
        self._pending = bytearray()
        self.last_output_at = time.monotonic()

    def take(self, data: bytes) -> None:
        self.last_output_at = time.monotonic()
        self._pending += data
        if (end := data.rfind(b"\n")) >= 0:
            self._flush(len(self._pending) - len(data) + end + 1)
        elif len(self._pending) > self._longest:
            self._flush(self._pending.rfind(b" ") + 1 or len(self._pending))

    def close(self) -> None:
        self._flush(len(self._pending))
        self._log.close()

    def _flush(self, size: int) -> None:
        block, self._pending = bytes(self._pending[:size]), self._pending[size:]
        self._log.write(block)
        if self._read:
            for line in filter(None, block.split(b"\n")):
                self._read(line)


class Child:
    """A running command. It ends at its exit, never at the end of its output, which a grandchild may hold open."""

    def __init__(self, process: "subprocess.Popen[bytes]", outputs: list[Output], wakeups: int) -> None:
        self._process = process
        self._pipes = [pipe for pipe in (process.stdout, process.stderr) if pipe]
        self._outputs = {pipe.fileno(): output for pipe, output in zip(self._pipes, outputs, strict=True)}
        self._wakeups = wakeups

    def is_running(self) -> bool:
        return self._process.returncode is None

    def pump(self, seconds: float) -> None:
        """Pass output on for so long, or until a signal arrives."""
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            ready = select.select([self._wakeups, *self._outputs], [], [], left)[0]
            self._copy(ready)
            if self._wakeups in ready:
                os.read(self._wakeups, _CHUNK)
                self._reap()
                return

    def close(self) -> None:
        self._reap()
        give_up = time.monotonic() + 1
        while (ready := select.select(list(self._outputs), [], [], 0)[0]) and time.monotonic() < give_up:
            self._copy(ready)
        for pipe in self._pipes:
            pipe.close()

    def _copy(self, ready: list[int]) -> None:
        for pipe in self._outputs.keys() & ready:
            if data := os.read(pipe, _CHUNK):
                self._outputs[pipe].take(data)
            else:
                del self._outputs[pipe]

    def _reap(self) -> None:
        """Reap the children that have exited, adopted orphans too, or a long run would fill the process table."""
        with suppress(ChildProcessError):
            while (exited := os.waitpid(-1, os.WNOHANG))[0]:
                if exited[0] == self._process.pid and self.is_running():
                    self._process.returncode = os.waitstatus_to_exitcode(exited[1])
