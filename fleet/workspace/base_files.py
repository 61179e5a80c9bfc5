"""Reading small files from a commit, so that nothing in a working folder or in a later commit can stand in for them."""

from collections.abc import Iterable
from pathlib import Path

from fleet.workspace.gitcall import split
from fleet.workspace.repository import Repository


def small_files(checkout: Path, commit: str, folders: Iterable[str], most_bytes: int) -> dict[str, str]:
    """The object id of each regular file that lies directly in one of the folders, by its path. "" is the root."""
    found = {}
    for entry in split(Repository(checkout).git("ls-tree", "-z", "-l", commit, "--", *(f or "." for f in folders))):
        about, _, path = entry.partition("\t")
        mode, _, object_id, size = about.split()
        if mode.startswith("100") and int(size) <= most_bytes:
            found[path] = object_id
    return found
