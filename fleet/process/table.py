"""Reading the process table: straight from /proc on Linux, and through psutil everywhere else.

Every step of a run ends with a sweep of the whole table, and psutil takes six times as long for each process. Its start
times also shift when the system's clock is set, and a process is known by its pid and its start time.
"""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import field
from pathlib import Path
from typing import Protocol

from fleet.model.frozen import frozen

_CHUNK = 4096


@frozen
class Process:
    """One entry of the process table. Two are equal only if they are the same process, and not merely the same pid."""

    pid: int
    started: float
    parent: int = field(compare=False)
    is_frozen: bool = field(compare=False)
    """Whether it is suspended, by Ctrl-Z or SIGSTOP."""
    cpu_seconds: float = field(compare=False)
    """Its CPU time, with that of its children that have ended."""
    memory: int = field(compare=False)
    """Resident bytes."""
    name: str = field(compare=False)
    """Its program's name, which the system may have cut short."""


class Table(Protocol):
    """The system's process table. No method raises for a process that is gone or belongs to another user."""

    def pids(self) -> Iterable[int]: ...

    def get(self, pid: int) -> Process | None:
        """The process with this pid, or None if it is gone or a zombie."""

    def parent_of(self, pid: int) -> int | None:
        """The pid of the process's parent, or None if it is gone. It is quicker than `get`."""

    def has_variable(self, pid: int, name: str, value: str) -> bool: ...

    def written_files(self, pid: int, name: str) -> set[Path]:
        """The files of this name that the process has open for writing, at their present paths."""

    def own_memory(self, process: Process) -> int:
        """The process's memory less what it shares, as far as the system tells. It is slower to read than `memory`."""


class ProcTable:
    def pids(self) -> Iterable[int]:
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]  # noqa: PTH208  Paths take twice as long.

    def get(self, pid: int) -> Process | None:
        head, _, rest = self._read(pid, "stat").rpartition(b")")
        if not (fields := rest.split()):
            return None
        state, parent, threads, started = fields[0], int(fields[1]), int(fields[17]), int(fields[19])
        # A process whose main thread has exited shows as a zombie while its other threads work on.
        if state in b"ZX" and threads <= 1:
            return None
        cpu_seconds = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
        memory, name = int(fields[21]) * os.sysconf("SC_PAGE_SIZE"), os.fsdecode(head.partition(b"(")[2])
        return Process(pid, started, parent, state == b"T", cpu_seconds, memory, name)

    def parent_of(self, pid: int) -> int | None:
        fields = self._read(pid, "stat").rpartition(b")")[2].split(maxsplit=2)
        return int(fields[1]) if fields else None

    def has_variable(self, pid: int, name: str, value: str) -> bool:
        return f"{name}={value}".encode() in self._read(pid, "environ").split(b"\0")

    def written_files(self, pid: int, name: str) -> set[Path]:
        found = set()
        with suppress(OSError):
            for link in Path(f"/proc/{pid}/fd").iterdir():
                with suppress(OSError):  # The link's own mode is that of the open file.
                    if (path := link.readlink()).name == name and link.lstat().st_mode & 0o200:
                        found.add(path)
        return found

    def own_memory(self, process: Process) -> int:
        _, found, rest = self._read(process.pid, "smaps_rollup").partition(b"\nPss:")
        return int(rest.split()[0]) * 1024 if found else process.memory

    def _read(self, pid: int, name: str) -> bytes:
        """Read one of the process's files. A sweep reads thousands, and a file object would double what each costs."""
        try:
            fd = os.open(f"/proc/{pid}/{name}", os.O_RDONLY)
            try:
                data = chunk = os.read(fd, _CHUNK)
                while len(chunk) == _CHUNK:
                    data += (chunk := os.read(fd, _CHUNK))
                return data
            finally:
                os.close(fd)
        except OSError:
            return b""


class PortableTable:
    def __init__(self) -> None:
        import psutil

        self._psutil = psutil

    def pids(self) -> Iterable[int]:
        return self._psutil.pids()

    def get(self, pid: int) -> Process | None:
        with suppress(self._psutil.Error, OSError):
            process = self._psutil.Process(pid)
            if (status := process.status()) != self._psutil.STATUS_ZOMBIE:
                is_frozen, cpu_seconds, memory = status == self._psutil.STATUS_STOPPED, 0.0, 0
                with suppress(self._psutil.AccessDenied):
                    cpu_seconds, memory = sum(process.cpu_times()[:4]), process.memory_info().rss
                started, parent = process.create_time(), process.ppid()
                return Process(pid, started, parent, is_frozen, cpu_seconds, memory, process.name())
        return None

    def parent_of(self, pid: int) -> int | None:
        with suppress(self._psutil.Error, OSError):
            return self._psutil.Process(pid).ppid()
        return None

    def has_variable(self, pid: int, name: str, value: str) -> bool:
        with suppress(self._psutil.Error, OSError):
            return self._psutil.Process(pid).environ().get(name) == value
        return False

    def written_files(self, pid: int, name: str) -> set[Path]:
        with suppress(self._psutil.Error, OSError):
            # macOS does not tell the mode.
            files = (
                Path(file.path) for file in self._psutil.Process(pid).open_files() if getattr(file, "mode", "") != "r"
            )
            return {path for path in files if path.name == name}
        return set()

    def own_memory(self, process: Process) -> int:
        with suppress(self._psutil.Error, OSError):
            return int(self._psutil.Process(process.pid).memory_full_info().uss)
        return process.memory


TABLE: Table = ProcTable() if sys.platform == "linux" and os.access("/proc/self/stat", os.R_OK) else PortableTable()
