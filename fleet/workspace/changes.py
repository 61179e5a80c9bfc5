"""What a commit changes, read from git's objects and never from a working folder."""

from pathlib import Path

from fleet.model.frozen import frozen
from fleet.workspace.gitcall import NO_INDEX, split
from fleet.workspace.repository import Repository


@frozen
class TreeEntry:
    mode: str
    object_id: str

    @property
    def is_regular(self) -> bool:
        """Whether it is a file, and not a link or a submodule."""
        return self.mode.startswith("100")


@frozen
class FileChange:
    """The change to one file; a move is two of these. An entry is None where the file does not exist."""

    path: str
    old: TreeEntry | None
    new: TreeEntry | None


def changes(checkout: Path, base: str, commit: str) -> list[FileChange]:
    return list(changes_in(Repository(checkout), base, commit).values())


def changes_in(repository: Repository, before: str, after: str) -> dict[str, FileChange]:
    """How two trees or commits differ, by path."""
    if before == after:
        return {}
    options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
    fields = split(repository.git("diff-tree", *options, before, after, env=NO_INDEX))
    found = {}
    for raw, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old, new, status = raw[1:].split()
        entries = (
            None if status == "A" else TreeEntry(old_mode, old),
            None if status == "D" else TreeEntry(new_mode, new),
        )
        found[path] = FileChange(path, *entries)
    return found


def renames_in(repository: Repository, before: str, after: str) -> dict[str, str]:
    """The old path of each file that was moved between two trees or commits, by its new path."""
    options = ("-r", "-z", "--find-renames", "--name-status", "--diff-filter=R")
    fields = split(repository.git("diff-tree", *options, before, after, env=NO_INDEX))
    return dict(zip(fields[2::3], fields[1::3], strict=True))
