"""What one task costs: its CPU beside a shell script that takes the same steps, and its memory with a large file."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.rig import Fleet, Row, high_water_mark, interleaved, total_cpu, wait_until

_FILES, _FOLDERS, _TASKS = 5000, 100, 5
_EDIT = "date +%N >> folder-0/file-0"
_BY_HAND = f"""set -e
{sys.executable} -c pass
git -C "$1" pull -q --ff-only
git clone -q --shared "$1" work
cd work; {_EDIT}; git add -A; git -c user.name=bench -c user.email=bench@localhost commit -qm Edit
git push -qf origin HEAD:refs/heads/by-hand; cd ..; rm -rf work
git clone -q --shared --branch by-hand "$1" check; sh -c true; rm -rf check
git -C "$1" push -q origin by-hand:refs/heads/by-hand-$$
"""


def task(root: Path) -> Iterator[Row]:
    yield _cpu(root / "cpu")
    small, large = (_peak_memory(root / f"memory-{size}", size) for size in (10, 200))
    for who, before, after in zip(("supervisor", "worker"), small, large, strict=True):
        yield Row(f"The {who}'s peak RSS with a 200 MB added file", "MB", after, 1.1, before, "ours with 10 MB")


def _cpu(root: Path) -> Row:
    fleet = Fleet(root, 1, _EDIT, verify="true")
    seed, bare = fleet.root / "seeds" / "seed" / "seed", fleet.urls[0]
    for number in range(_FILES):
        path = seed / f"folder-{number % _FOLDERS}" / f"file-{number}"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"line {number} of a source file\n" * 100)
    fleet.run("git", "add", "-A", cwd=seed)
    fleet.run("git", "-c", "user.name=bench", "-c", "user.email=bench@localhost", "commit", "-qm", "Grow", cwd=seed)
    fleet.run("git", "push", "-q", bare, "main", cwd=seed)
    fleet.run("git", "clone", "-q", bare, "theirs")
    fleet.add_tasks(1)
    drain = partial(total_cpu, fleet, "autospec-fleet", "run", "--drain")
    drain()  # The first clone and the trial push are paid once for a repo, and so is their clone above.

    def ours() -> float:
        idle = drain()  # A daemon starts once, and not for each task.
        for _ in range(_TASKS):
            fleet.add_tasks(1)
        return (drain() - idle) / _TASKS

    def theirs() -> float:
        script = ("sh", "-c", _BY_HAND, "sh", str(fleet.folder / "theirs"))
        return sum(total_cpu(fleet, *script) for _ in range(_TASKS)) / _TASKS

    our_seconds, their_seconds = interleaved(5, ours, theirs)
    assert {run["outcome"] for run in fleet.ask("runs")["runs"]} == {"verified"}
    return Row("A task in a repo of 5,000 files, CPU", "s", our_seconds, 1.5, their_seconds, "a shell script")


def _peak_memory(root: Path, megabytes: int) -> tuple[float, float]:
    """The peak RSS of the supervisor and of the worker, for a task that adds so large a file of text."""
    agent = f"seq 1 100000000 | head -c {megabytes}000000 > data.txt"
    fleet = Fleet(root, 1, agent, verify="grep VmHWM /proc/$PPID/status > ~/worker")  # Its work is saved by then.
    fleet.add_tasks(1)
    with fleet.running(1) as (supervisor, _):
        wait_until(lambda: fleet.ask("task", "list")["tasks"][0]["state"] == "published", "the push", pause=1)
        ours = Path(f"/proc/{supervisor}/status").read_text()
    worker = Path(fleet.env["HOME"], "worker").read_text()
    return high_water_mark(ours), high_water_mark(worker)
