"""The memory that `report` takes for a long history."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from scratch import Scratch

from benchmarks.history import fill
from benchmarks.rig import Row

_REPOS = 1000


def report(root: Path) -> Iterator[Row]:
    """The period covers every task and every run."""
    scratch = Scratch(root)
    fill(scratch, _REPOS, attempts_last_night=4)
    whole = ("report", "--since", "90d")
    peak = max(_peak_mb(scratch, *whole, *form) for form in ((), ("--markdown",), ("--json",)))
    found = scratch.ask(*whole)
    tasks, runs = len(found["tasks"]), sum(found["outcomes"].values())
    yield Row(f"Peak RSS of `report` on {tasks:,} tasks and {runs:,} runs", "MB", peak, 150)


def _peak_mb(scratch: Scratch, *arguments: str) -> float:
    argv = ("autospec-fleet", *arguments)
    with subprocess.Popen(argv, cwd=scratch.folder, env=scratch.env, stdout=subprocess.DEVNULL) as command:
        _, status, usage = os.wait4(command.pid, 0)
    assert status == 0, f"{argv} failed"
    return usage.ru_maxrss * 1024 / 1e6
