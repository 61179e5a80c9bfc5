"""One change across 200 repos, beside `xargs -P` doing the same with git."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rig import REPOS, Fleet, Row, total_cpu

_FILES, _AT_ONCE = 200, 4
_EDIT = "sed -i s/old/new/ folder-0/file-0"
_CHECK = "grep -q line folder-0/file-0"
_BY_HAND = f"""set -e
{sys.executable} -c pass
mkdir "$(basename "$1")"; cd "$(basename "$1")"
git clone -q "$1" checkout
git clone -q --shared checkout work
(cd work; {_EDIT}; git -c user.name=bench -c user.email=bench@localhost commit -qam Edit)
git -C work push -q origin HEAD:by-hand
git clone -q --shared --branch by-hand checkout check; (cd check; sh -c '{_CHECK}')
git clone -q --shared checkout base; (cd base; sh -c '{_CHECK}')
rm -rf work check base
git -C checkout push -q origin by-hand
"""


def campaign(root: Path) -> Iterator[Row]:
    fleet = Fleet(root, REPOS, _EDIT, base_url=f"file://{root.resolve()}", verify=_CHECK, parallel_repos=_AT_ONCE)
    files = {f"folder-{number % 10}/file-{number}": f"old line {number}\n" * 100 for number in range(_FILES)}
    seed = fleet.remote("seed/seed", files)
    for name in fleet.names:
        fleet.run("git", "clone", "-q", "--bare", seed, fleet.root / f"{name}.git")
    (fleet.folder / "urls").write_text("\n".join(fleet.urls))
    (fleet.folder / "by-hand.sh").write_text(_BY_HAND)

    add = "autospec-fleet campaign add rename 'Say new, not old' --profile agent >/dev/null"
    ours = total_cpu(fleet, "sh", "-c", f"{add} && autospec-fleet run --drain")
    theirs = total_cpu(fleet, "sh", "-c", f"mkdir theirs; cd theirs; xargs -P{_AT_ONCE} -n1 sh ../by-hand.sh <../urls")

    assert [task["state"] for task in fleet.ask("campaign", "status", "rename")["tasks"]] == ["published"] * REPOS
    assert {run["outcome"] for run in fleet.ask("runs")["runs"]} == {"verified"}
    yield Row(f"A campaign over {REPOS} repos of {_FILES} files, CPU", "s", ours, 2.0, theirs, "`xargs -P4` with git")
