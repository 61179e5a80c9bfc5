"""One task that changes 20,000 files, beside git taking the same steps."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.rig import Fleet, Row, total_cpu

FILES = 20_000
_SOURCE = "from shop import old_total\n\n\ndef price_{0}(cart):\n    return old_total(cart) + {0}\n"
_TEST = "from shop import old_total\n\n\ndef test_price_{0}():\n    assert old_total([{0}]) == {0}\n"
_EDIT = "git ls-files -z | xargs -0 sed -i s/old_total/new_total/"
_BY_HAND = f"""set -e
git clone -q --shared checkout work
(cd work; {_EDIT}; git add -A; git -c user.name=bench -c user.email=bench@localhost commit -qm Edit)
git -C work push -q origin HEAD:by-hand; rm -rf work
git -C checkout diff --numstat --patch main by-hand >/dev/null
git clone -q --shared --branch by-hand checkout check; rm -rf check
git clone -q --shared checkout check; rm -rf check
git clone -q --shared checkout check; git -C check checkout -q origin/by-hand -- tests; rm -rf check
git -C checkout push -q origin by-hand
"""


def large_change(root: Path) -> Iterator[Row]:
    """A function is renamed in every file, and a fifth of the files are tests. The edit itself is not counted."""
    fleet = Fleet(root, 1, _EDIT, base_url=f"file://{root.resolve()}", verify="true")
    seed = fleet.remote("seed", dict(map(_file, range(FILES))))
    theirs = fleet.root / "theirs.git"
    for remote in (fleet.root / f"{fleet.names[0]}.git", theirs):
        fleet.run("git", "clone", "-q", "--bare", f"file://{seed}", remote)
    fleet.run("git", "clone", "-q", f"file://{theirs}", "checkout")
    fleet.run("autospec-fleet", "sync")
    fleet.add_tasks(1)

    edit = total_cpu(fleet, "sh", "-c", f"cd {fleet.root}/seeds/seed; {_EDIT}")
    our_seconds = total_cpu(fleet, "autospec-fleet", "run", "--drain") - edit
    their_seconds = total_cpu(fleet, "sh", "-c", _BY_HAND) - edit

    (run,) = fleet.ask("runs")["runs"]
    assert (run["files_changed"], bool(run["branch"])) == (FILES, True), run["detail"]
    yield Row(f"A change of {FILES:,} files, CPU", "s", our_seconds, 3.0, their_seconds, "git alone")


def _file(number: int) -> tuple[str, str]:
    if number % 5:
        return f"src/part_{number % 199}/price_{number}.py", _SOURCE.format(number)
    return f"tests/part_{number % 199}/test_price_{number}.py", _TEST.format(number)
