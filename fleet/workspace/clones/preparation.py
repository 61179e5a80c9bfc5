"""What the checkout and `setup` did to a clone before the agent came, and how that is kept out of its commit."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import field
from pathlib import Path

from fleet.model.frozen import frozen
from fleet.workspace.changes import FileChange, TreeEntry, changes_in, renames_in
from fleet.workspace.clones.merging import Merge
from fleet.workspace.clones.replay import replay
from fleet.workspace.repository import Repository
from fleet.workspace.staging import Index, is_within


@frozen
class Preparation:
    """The clone as the agent found it. This is stored, and 0.1.0 wrote and named its first four fields."""

    tree: str
    """Its files, without the ignored ones."""
    untracked: tuple[str, ...] = ()
    """The files and folders that `setup` made, ignored or not. A folder ends in a slash."""
    nested: tuple[str, ...] = ()
    """The repositories inside it that already had changes, where it is not known which."""
    stashes: tuple[str, ...] = ()
    """The commits, stashed or not, that it already had and the remote lacked."""
    checked_out: str | None = None
    """Its files before `setup`. They differ from the base's where a file predates an attribute that converts it."""
    sizes: dict[str, int] = field(default_factory=dict)
    """The size of each such file, by which the agent's converting it is noticed."""
    stamps: dict[str, str] = field(default_factory=dict)
    """The size and time of each file in `untracked`, by which an edit to an ignored one is noticed."""
    nested_work: dict[str, str] = field(default_factory=dict)
    """A fingerprint of the changes that each repository inside it already had."""
    merge: Merge | None = None
    """The merge of the base branch that was made before `setup`, if one was."""


def stamps_of(folder: Path, paths: Iterable[str]) -> dict[str, str]:
    stamps = {}
    for path in (path for path in paths if not path.endswith("/")):
        with suppress(OSError):
            status = (folder / path).lstat()
            stamps[path] = f"{status.st_size}:{status.st_mtime_ns}"
    return stamps


def sizes_of(folder: Path, paths: Iterable[str]) -> dict[str, int]:
    return {path: int(stamp.partition(":")[0]) for path, stamp in stamps_of(folder, paths).items()}


class Separation:
    """The agent's work, told apart from what was there before it."""

    def __init__(self, repository: Repository, index: Index, before: Preparation, base: str, tree: str) -> None:
        """`base` is the commit that the clone was made of, and `tree` has its files now."""
        self._repository = repository
        self._index = index
        self._made = set(before.untracked)
        self._earlier = earlier = changes_in(repository, base, before.tree)
        self._by_setup = earlier
        self._edited: set[str] = set()
        self._origins: dict[str, str] = {}
        if earlier:
            self._by_setup = changes_in(repository, before.checked_out or base, before.tree)
            self._edited = set(changes_in(repository, before.tree, tree))
            sizes = sizes_of(repository.path, before.sizes.keys() - self._by_setup.keys())
            self._edited |= {path for path, size in sizes.items() if size != before.sizes[path]}
            self._origins = renames_in(repository, before.tree, tree)
        now = stamps_of(repository.path, before.stamps.keys() - earlier.keys())
        self.corrections: dict[str, TreeEntry | None] = {}
        """What each path must be in the commit, where that is not what the clone has."""
        self.left_out = {path for path, stamp in now.items() if stamp != before.stamps[path]}
        self.separated: set[str] = set()

    def judge(self, changes: Mapping[str, FileChange]) -> None:
        """Go through the differences between the clone's files and the commit that ours builds on."""
        for path, change in changes.items():
            origin = self._origins.get(path, path)
            earlier = self._earlier.get(origin)
            if earlier and path not in self._edited:
                self.corrections[path] = change.old
            elif change.new is None:
                continue
            elif not change.old and (not earlier.old if earlier else is_within(path, self._made)):
                self._leave_out(path, None)
            elif earlier and earlier.old and earlier.new:
                self._take_edit(path, origin, earlier.new, change.new, onto=change.old or earlier.old)

    def _take_edit(self, path: str, origin: str, seen: TreeEntry, now: TreeEntry, *, onto: TreeEntry) -> None:
        if origin not in self._by_setup and now.is_regular:
            # Converting it would rewrite every line, which is the attribute's doing and not the agent's.
            self.corrections[path] = TreeEntry(now.mode, self._index.store_unconverted(path))
        elif merged := replay(self._repository, seen, now, onto=onto):
            self.corrections[path] = merged
            self.separated.add(path)
        else:
            self._leave_out(path, onto)

    def _leave_out(self, path: str, entry: TreeEntry | None) -> None:
        self.corrections[path] = entry
        self.left_out.add(path)
