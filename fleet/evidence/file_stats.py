"""The files of a change with their numbers of lines, and which of them look like an agent's scratch files."""

import re
from pathlib import Path

from fleet.model.evidence import FileStat
from fleet.model.text import one_line
from fleet.workspace.changes import changes
from fleet.workspace.gitcall import NO_INDEX, git, split

MOST_FILES = 1000

_ANYWHERE = (
    r".*(\.(orig|rej|bak|old|tmp|temp|pyc)|~)|nohup\.out|\.coverage"
    r"|(test|build|pytest)[_-]?(output|results?)\.(txt|log)"
)
_AT_THE_ROOT = (
    r"(plan|notes?|todo|progress|analysis|changes_made|implementation\w*|(\w+_)?(summary|plan|notes))\.(md|txt)"
    r"|(repro(duce|duction)?|debug|scratch|te?mp|try|verify_fix|test_fix)([_-]\w+)?\.\w+"
    r"|(out(put)?|results?|errors?)\.txt|.*\.(log|out|patch|diff)"
)
_FIXTURES = re.compile(r"(^|/)(fixtures?|testdata|__snapshots__)/")


def file_stats(checkout: Path, base: str, commit: str) -> list[FileStat]:
    """Every changed file, the leftovers first."""
    new = {change.path for change in changes(checkout, base, commit) if change.old is None}
    listing = git(checkout, "diff-tree", "-r", "-z", "--numstat", "--no-renames", base, commit, env=NO_INDEX)
    stats = [
        FileStat(one_line(path), _number(added), _number(removed), path in new and looks_like_scratch(path))
        for added, removed, path in (entry.split("\t", 2) for entry in split(listing))
    ]
    return sorted(stats, key=lambda stat: not stat.is_leftover)


def looks_like_scratch(path: str) -> bool:
    folder, _, name = path.lower().rpartition("/")
    is_named_so = re.fullmatch(_ANYWHERE, name) or (not folder and re.fullmatch(_AT_THE_ROOT, name))
    return bool(is_named_so) and not _FIXTURES.search(path)


def _number(lines: str) -> int | None:
    return None if lines == "-" else int(lines)
