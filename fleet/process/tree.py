"""Finding and ending every process of a run, and no other.

Process groups are not enough: agents start their tools in new sessions. A process belongs to a run if
it carries the run's id in its environment, has the run's tag file open for writing, or descends from
one that does. On Linux the worker also adopts orphans, so nothing escapes while it lives.
"""

import os
import signal
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from fleet.model.frozen import frozen
from fleet.process.table import TABLE, Process, Table

RUN_ID_VARIABLE = "FLEET_RUN_ID"

_PR_SET_CHILD_SUBREAPER = 36
_POLL = 0.05
_LISTINGS = 4
_KILL_TIMEOUT = 10.0


def adopt_orphans() -> None:
    """Become the parent of every descendant that loses its own, where the system allows it."""
    if sys.platform == "linux":
        import ctypes  # On demand, so that `status` starts sooner.

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


@frozen
class Load:
    cpu_seconds: float
    memory: int


def loads(roots: Collection[int], table: Table = TABLE, *, exact_above: float = float("inf")) -> dict[int, Load]:
    """What each of these processes uses, together with its descendants. One that is gone is left out.

    Shared pages count once for each process, unless that makes the sum pass `exact_above`.
    """
    children: dict[int | None, list[int]] = {}
    for pid in table.pids() if roots else ():
        children.setdefault(table.parent_of(pid), []).append(pid)
    found = {}
    for root in filter(None, map(table.get, roots)):
        family = [root]
        for process in family:  # It grows as it is read.
            family += filter(None, map(table.get, children.pop(process.pid, ())))
        memory = sum(process.memory for process in family)
        memory = sum(map(table.own_memory, family)) if memory > exact_above else memory
        found[root.pid] = Load(sum(process.cpu_seconds for process in family), memory)
    return found


@frozen
class Tree:
    run_id: str
    tag: Path | None = None
    root: int | None = None
    """A process whose descendants all count, marked or not."""
    table: Table = TABLE

    def members(self) -> set[Process]:
        """The run's living processes, never including the caller."""
        tag = self.tag and self.tag.resolve()
        children: dict[int, list[Process]] = {}
        members = set()
        # When the worker itself looks, most of the table is older than it, and so cannot have inherited its mark.
        # Only Linux has start times that can be compared after the clock was set.
        worker = self.table.get(os.getpid()) if self.root == os.getpid() and sys.platform == "linux" else None
        for process in self._all_processes():
            children.setdefault(process.parent, []).append(process)
            if worker and process.started < worker.started:
                continue
            is_marked = self.table.has_variable(process.pid, RUN_ID_VARIABLE, self.run_id)
            if is_marked or (tag and tag in self.table.written_files(process.pid, tag.name)):
                members.add(process)
        parents = [process.pid for process in members] + ([self.root] if self.root else [])
        while parents:
            for child in children.pop(parents.pop(), ()):
                members.add(child)
                parents.append(child.pid)
        return members

    def other_tag(self) -> Path | None:
        """The tag that the run's processes have open, if that is not ours. Our folder is then only a copy of theirs."""
        assert self.tag
        opened = (
            path for process in self._all_processes() for path in self.table.written_files(process.pid, self.tag.name)
        )
        return next((path for path in opened if path.parent.name == self.run_id and path != self.tag.resolve()), None)

    def end(self, grace: float, pause: Callable[[float], None] = time.sleep) -> None:
        """Send TERM, then KILL after `grace`, until none is left. What outlasts KILL still holds the repo's lock."""
        kill_at = time.monotonic() + grace
        give_up_at = float("inf")  # Counted from the first KILL: we may be frozen for any time before it.
        # Each round waits on the processes already found: once its parent is dead, one may be unfindable.
        while (living := self.members()) and time.monotonic() < give_up_at:
            if time.monotonic() < kill_at:
                self._send(living, signal.SIGTERM, signal.SIGCONT)
                living = self._wait(living, kill_at, pause)
            if living:
                self._send(living | self.members(), signal.SIGKILL)
                give_up_at = min(give_up_at, time.monotonic() + _KILL_TIMEOUT)
                self._wait(living, give_up_at, pause)

    def _all_processes(self) -> Iterator[Process]:
        """Every other process. The table is listed repeatedly, since one may fork and exit before it is read."""
        seen = {os.getpid()}
        for _ in range(_LISTINGS):
            if not (new := set(self.table.pids()) - seen):
                return
            seen |= new
            yield from filter(None, map(self.table.get, new))

    def _is_alive(self, process: Process) -> bool:
        return self.table.get(process.pid) == process

    def _send(self, processes: set[Process], *signals: signal.Signals) -> None:
        for process in filter(self._is_alive, processes):
            with suppress(ProcessLookupError, PermissionError):
                for number in signals:
                    os.kill(process.pid, number)

    def _wait(self, living: set[Process], deadline: float, pause: Callable[[float], None]) -> set[Process]:
        while (living := set(filter(self._is_alive, living))) and time.monotonic() < deadline:
            pause(_POLL)
        return living
