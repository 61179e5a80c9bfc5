"""Merging the base branch into a task's branch, and telling whether the conflicts were resolved."""

from collections.abc import Mapping, Sequence

from fleet.model.frozen import frozen
from fleet.workspace.gitcall import GitError, split
from fleet.workspace.repository import Repository

MERGE = ("merge", "-q", "--ff", "--no-edit", "--no-gpg-sign", "--no-verify-signatures", "--no-autostash", "--no-log")


@frozen
class Merge:
    commit: str
    """If there are conflicts, this commit holds their markers. It is only a starting point, and is never pushed."""
    conflicts: tuple[str, ...] = ()


def merge_base_branch(clone: Repository, tip: str, message: str, identity: Mapping[str, str]) -> Merge:
    """Merge `tip` into HEAD and commit the result, conflicts and all."""
    conflicts: tuple[str, ...] = ()
    try:
        clone.git(*MERGE, "-m", message, tip, env=identity)
    except GitError:
        conflicts = tuple(split(clone.git("diff", "--name-only", "--diff-filter=U", "-z")))
        if not conflicts:
            raise
        clone.git("add", "--update")
        listing = "".join(f"\n{path}" for path in conflicts)
        clone.git("commit", "-q", "--no-verify", "-F-", stdin=f"{message}\n\nConflicts:{listing}\n", env=identity)
    return Merge(clone.git("rev-parse", "HEAD"), conflicts)


def with_markers(repository: Repository, commit: str, conflicts: Sequence[str], others: Sequence[str]) -> list[str]:
    """The files that hold a conflict marker in the commit.

    In `others`, only the marker of our own merge counts, which names a commit, since a test may hold one on purpose.
    """
    found = []
    for marker, paths in (("^(<{7,}|>{7,}) ", conflicts), ("^>{7,} [0-9a-f]{40}", others)):
        search = ("grep", "--no-color", "-lzE", marker, commit, "--", *(f":(literal){path}" for path in paths))
        found += split(repository.ask(*search) or "") if paths else []
    return sorted({name.removeprefix(f"{commit}:") for name in found})
