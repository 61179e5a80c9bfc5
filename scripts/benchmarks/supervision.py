"""A running fleet beside a running supervisord."""

import os
import statistics
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.rig import (
    LIVE_RUNS,
    REPOS,
    SILENT,
    Fleet,
    Row,
    cpu_so_far,
    high_water_mark,
    interleaved,
    supervisord,
    wait_until,
    wall_ms,
)

_HANDOVERS = 9
_IDLE_SECONDS = 20
_OUTPUT_BYTES = 200_000_000
_OUTPUT = (
    'tests/api/test_orders.py::test_total[{0}-EUR] PASSED  File "/src/shop/order_book.py", line {0}, in add_item',
    "    total = sum(item.unit_price * item.count for item in self._items[{0}:])  # Tax is added at the next step.",
    "I will read the failing test first, and then fix the rounding in the {0} places that compute an order's total.",
    "2025-01-07T10:15:{0} INFO request_id={0} method=GET path=/api/v1/orders status=200 user-agent=curl time=12ms",
)
_LINK = "See https://example.org/docs/errors?code={0} for more about this warning."


def status(root: Path) -> Iterator[Row]:
    fleet = Fleet(root, REPOS)
    fleet.add_tasks(REPOS)
    with fleet.running(LIVE_RUNS), supervisord(fleet, [SILENT] * REPOS):
        as_json, as_text, theirs = interleaved(
            21,
            partial(wall_ms, fleet, "autospec-fleet", "status", "--json"),
            partial(wall_ms, fleet, "autospec-fleet", "status"),
            partial(wall_ms, fleet, "supervisorctl", "-c", "supervisord.conf", "status"),
        )
    yield Row("`status --json`, wall time", "ms", as_json, 0.6, theirs, "`supervisorctl status`")
    yield Row("`status`, wall time", "ms", as_text, 1.0, theirs, "`supervisorctl status`")


def handover(root: Path) -> Iterator[Row]:
    """With one slot. Each agent lives longer than the second that supervisord takes for a failed start."""
    journals = root / "ours", root / "theirs"
    agent = "date +%s.%N >>{0}; echo fixed >{1}; sleep 1.5; date +%s.%N >>{0}"
    fleet = Fleet(root, REPOS, agent.format(journals[0], "README"), parallel_repos=1)
    fleet.run("autospec-fleet", "sync")
    fleet.add_tasks(REPOS)

    def gaps(journal: Path) -> list[float]:
        times = list(map(float, journal.read_text().split()))
        return [(start - end) * 1000 for end, start in zip(times[1::2], times[2::2], strict=False)]

    with supervisord(fleet, [agent.format(journals[1], root / "README"), *[SILENT] * (REPOS - 1)]), fleet.running(1):
        wait_until(lambda: all(len(gaps(journal)) >= _HANDOVERS for journal in journals), "the agents", pause=0.5)
        ours, theirs = (statistics.median(gaps(journal)) for journal in journals)
    yield Row("One agent's exit to the next one's start", "ms", ours, 0.5, theirs, "supervisord")


def idle(root: Path) -> Iterator[Row]:
    fleet = Fleet(root, REPOS)
    fleet.add_tasks(LIVE_RUNS)
    with (
        fleet.running(LIVE_RUNS) as (supervisor, workers),
        supervisord(fleet, [SILENT] * LIVE_RUNS, stopped=REPOS - LIVE_RUNS) as peer,
    ):
        before = {pid: cpu_so_far(pid) for pid in (supervisor, peer, *workers)}
        time.sleep(_IDLE_SECONDS)
        ours, theirs, *each = (100 * (cpu_so_far(pid) - cpu) / _IDLE_SECONDS for pid, cpu in before.items())
    yield Row("Idle supervisor, share of a core", "%", ours, 1.0, theirs, "supervisord")
    yield Row("Busiest idle worker, share of a core", "%", max(each), 0.1)


def output(root: Path) -> Iterator[Row]:
    yield from _output(root / "whole", keeps_all=True)
    yield from _output(root / "capped", keeps_all=False)


def _output(root: Path, *, keeps_all: bool) -> Iterator[Row]:
    """With `keeps_all` the cap is out of reach, so every byte is redacted and written, as supervisord writes each.

    supervisord visits every program, even a stopped one, each time it reads. So it is given only the one that writes.
    """
    root.mkdir()
    text = root / "text"
    block = "".join(f"{(_OUTPUT[n % 4] if n % 100 else _LINK).format(n)}\n" for n in range(10_000)).encode()
    with text.open("wb") as file:
        file.writelines([block] * (_OUTPUT_BYTES // len(block)) + [block[: _OUTPUT_BYTES % len(block)]])
    gates = root / "ours", root / "theirs"
    for gate in gates:
        os.mkfifo(gate)
        os.mkfifo(gate.with_suffix(".done"))
    agents = [f"while :; do : <{gate}; dd if={text} bs=4096 status=none; : >{gate}.done; done" for gate in gates]

    def intake(gate: Path, *pids: int) -> float:
        before = cpu_so_far(*pids)
        gate.write_text("")
        gate.with_suffix(".done").read_text()
        time.sleep(0.2)  # For what is still in the pipe.
        return cpu_so_far(*pids) - before

    fleet = Fleet(root, REPOS, agents[0], max_log_size="1GB" if keeps_all else "20MB")
    fleet.add_tasks(1)
    with fleet.running(1) as (supervisor, (worker,)), supervisord(fleet, agents[1:]) as peer:
        peak = _peak_mb(worker)
        ours, theirs = interleaved(3, partial(intake, gates[0], supervisor, worker), partial(intake, gates[1], peer))
        growth = _peak_mb(worker) - peak
        (log,) = fleet.state.runs.glob("*/agent.log")
        assert (log.stat().st_size > 2.99 * _OUTPUT_BYTES) == keeps_all, "the cap did not act as meant"
    how = "all of it kept" if keeps_all else "with the default `max_log_size`"
    yield Row(f"Taking in 200 MB of output, {how}, CPU", "s", ours, 1.5 if keeps_all else 1.0, theirs, "supervisord")
    yield Row("Growth of the worker's peak RSS meanwhile", "MB", growth, 1)


def _peak_mb(pid: int) -> float:
    return high_water_mark(Path(f"/proc/{pid}/status").read_text())
