"""What the checkout and `setup` did to a clone before the agent came, and how that is kept out of its commit."""

import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import field
from pathlib import Path

from fleet.model.frozen import frozen
from fleet.workspace.changes import FileChange, TreeEntry, changes_in
from fleet.workspace.gitcall import GitError
from fleet.workspace.repository import Repository
from fleet.workspace.staging import Index, is_within

_REGULAR_FILE = "100"
"""How the mode of a file starts, unlike that of a link or a submodule."""


@frozen
class Preparation:
    """The clone as the agent found it. This is stored, and 0.1.0 wrote its first four fields."""

    tree: str
    """Its files, without the ignored ones."""
    untracked: tuple[str, ...] = ()
    """The files and folders that `setup` made, ignored or not. A folder ends in a slash."""
    nested: tuple[str, ...] = ()
    """The repositories inside it that already had changes."""
    stashes: tuple[str, ...] = ()
    """The commits that it already had and the remote lacked."""
    checked_out: str | None = None
    """Its files before `setup`. They differ from the base's where a file predates an attribute that converts it."""
    stamps: dict[str, str] = field(default_factory=dict)
    """The size and time of each file in `untracked`, by which an edit to an ignored one is noticed."""


@frozen
class Separation:
    corrections: Mapping[str, TreeEntry | None]
    """What each path must be in the commit, where that is not what the clone has."""
    left_out: tuple[str, ...]
    separated: tuple[str, ...]


def stamps_of(folder: Path, paths: tuple[str, ...]) -> dict[str, str]:
    stamps = {}
    for path in (path for path in paths if not path.endswith("/")):
        with suppress(OSError):
            status = (folder / path).lstat()
            stamps[path] = f"{status.st_size}:{status.st_mtime_ns}"
    return stamps


def separate(
    repository: Repository, index: Index, before: Preparation, base: str, pending: Mapping[str, FileChange], tree: str
) -> Separation:
    """Tell the agent's work from what was there before it.

    `tree` has the clone's files now, `pending` is how they differ from what the commit builds on, and `base` is the
    commit that the clone was made of.
    """
    earlier = changes_in(repository, base, before.tree)
    edited = changes_in(repository, before.tree, tree) if earlier else pending
    by_setup = changes_in(repository, before.checked_out, before.tree) if earlier and before.checked_out else earlier
    made, corrections = set(before.untracked), dict[str, TreeEntry | None]()
    now = stamps_of(repository.path, before.untracked)
    left_out = {path for path, stamp in before.stamps.items() if now.get(path, stamp) != stamp and path not in earlier}
    separated = set()
    for path, change in pending.items():
        found = earlier.get(path)
        if found and path not in edited:
            corrections[path] = change.old
        elif change.new and not change.old and (found or is_within(path, made)):
            corrections[path] = None
            left_out.add(path)
        elif not (found and found.new and change.old and change.new):
            continue  # The agent alone changed it, or deleted it, or wrote it anew after `setup` had deleted it.
        elif path not in by_setup and change.new.mode.startswith(_REGULAR_FILE):
            # Converting it would rewrite every line, which is the attribute's doing and not the agent's.
            corrections[path] = TreeEntry(change.new.mode, index.store_unconverted(path))
        elif merged := _replay(repository, found.new, change.new, onto=change.old):
            corrections[path] = merged
            separated.add(path)
        else:
            corrections[path] = change.old
            left_out.add(path)
    return Separation(corrections, tuple(sorted(left_out)), tuple(sorted(separated)))


def _replay(repository: Repository, old: TreeEntry, new: TreeEntry, *, onto: TreeEntry) -> TreeEntry | None:
    """Apply the edit from `old` to `new` to another version of the file. None if it does not apply cleanly."""
    if not all(entry.mode.startswith(_REGULAR_FILE) for entry in (old, new, onto)):
        return None
    mode = onto.mode if old.mode == new.mode else new.mode
    if old.object_id in (new.object_id, onto.object_id):
        return TreeEntry(mode, onto.object_id if old.object_id == new.object_id else new.object_id)
    with tempfile.TemporaryDirectory(dir=repository.git_dir.absolute()) as scratch:
        files = [str(Path(scratch, name)) for name in ("onto", "old", "new")]
        for file, entry in zip(files, (onto, old, new), strict=True):
            repository.git("cat-file", "blob", entry.object_id, to=Path(file))
        try:
            repository.git("merge-file", "--quiet", *files)
        except GitError as error:
            if error.is_disk_full:
                raise
            return None
        return TreeEntry(mode, repository.git("hash-object", "-w", "--no-filters", files[0]))
