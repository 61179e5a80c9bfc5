"""Runs the named comparisons, or all, and prints their table. Exits 1 if a target is missed."""

import os
import platform
import re
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from benchmarks.campaign import campaign
from benchmarks.large_change import large_change
from benchmarks.limits import memory, scaling, stop
from benchmarks.night import night
from benchmarks.report import report
from benchmarks.results import results
from benchmarks.rig import Row
from benchmarks.sandbox import sandbox
from benchmarks.supervision import handover, idle, output, status
from benchmarks.sync import sync
from benchmarks.task import task

_PARTS = (
    *(status, sync, task, large_change, sandbox, night, campaign),
    *(handover, idle, output, stop, memory, scaling, report, results),
)
COMPARISONS = {each.__name__: each for each in _PARTS}


def cells(row: Row) -> list[str]:
    def amount(value: float) -> str:
        number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        return f"{number} {row.unit}".rstrip()

    verdict = "met" if row.is_met else "**missed**"
    if row.against is None:
        return [row.measure, amount(row.ours), "", "", amount(row.target), verdict]
    peer, ratio = f"{row.peer}: {amount(row.against)}", f"{row.ours / row.against:.2f}x"
    return [row.measure, amount(row.ours), peer, ratio, f"{row.target}x", verdict]


def conditions() -> str:
    """The machine and the peers, as two lines to stand above the table."""
    git = subprocess.check_output(("git", "--version"), text=True).split()[2]
    disk = subprocess.check_output(("stat", "--file-system", "--format=%T", tempfile.gettempdir()), text=True).strip()
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"Measured on Linux with {os.cpu_count()} cores ({model[1] if model else platform.machine()}), with files on "
        f"{disk}, at a load average of {os.getloadavg()[0]:.1f} at the start.\n"
        f"The programs were Python {platform.python_version()}, git {git} and supervisor {version('supervisor')}."
    )


def main(names: list[str]) -> int:
    if unknown := [name for name in names if name not in COMPARISONS]:
        print(f'unknown name "{unknown[0]}". `scripts/bench --help` lists the names.', file=sys.stderr)
        return 2
    print(f"{conditions()}\n")
    print("| Measure | Ours | Against | Ratio | Target, at most | |\n|---|---|---|---|---|---|", flush=True)
    missed = False
    for name in names or COMPARISONS:
        with tempfile.TemporaryDirectory() as root:
            for row in COMPARISONS[name](Path(root)):
                print(f"| {' | '.join(cells(row))} |", flush=True)
                missed |= not row.is_met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
