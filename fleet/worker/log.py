"""A command's output on disk, redacted and within a cap."""

import os
from collections import deque
from pathlib import Path

from fleet.model.secrets import Redactor
from fleet.worker.log_redactor import LogRedactor

_LARGEST_TAIL = 256_000
_NOTICE_ROOM = 200


class CappedLog:
    """A log that writes its start, and holds its end in memory until `close`: the end explains failures.

    A write never fails, so a full disk costs log lines and not the run.
    """

    def __init__(self, path: Path, cap: int, redactor: Redactor) -> None:
        self._redactor = LogRedactor(redactor)
        self._fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._tail_size = min(_LARGEST_TAIL, cap // 4)
        self._room = cap - self._tail_size - _NOTICE_ROOM
        self._tail: deque[bytes] = deque()
        self._in_tail = 0
        self._overflow = 0
        self._why = "max_log_size was reached"

    def write(self, data: bytes) -> None:
        if self._room <= 0:
            data = self._redactor.hide_only_keys(data)
        else:
            data = self._redactor.redact(data)
            written = self._append(data[: self._room])
            self._room = self._room - written if written == len(data) else 0
            data = data[written:]
        if data:
            self._overflow += len(data)
            self._in_tail += len(data)
            self._tail.append(data)
            while self._in_tail - len(self._tail[0]) >= self._tail_size:
                self._in_tail -= len(self._tail.popleft())

    def close(self) -> None:
        # The tail is redacted only now, because most of what passes through it is dropped.
        held = self._redactor.redact(b"".join(self._tail))
        tail = held[-self._tail_size :]
        if dropped := self._overflow - self._in_tail + len(held) - len(tail):
            self._append(f"\n[autospec-fleet: {dropped} bytes dropped here: {self._why}]\n".encode())
        self._append(tail)
        os.close(self._fd)

    def _append(self, data: bytes) -> int:
        written = 0
        try:
            while written < len(data):
                written += os.write(self._fd, data[written:])
        except OSError as error:
            self._why = f"the disk refused them ({error.strerror})"
        return written
