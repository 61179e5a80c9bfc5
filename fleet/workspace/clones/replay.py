"""Applying an agent's edits to other versions of its files than those that it saw."""

import tempfile
from pathlib import Path

from fleet.model.errors import FleetError
from fleet.workspace.changes import TreeEntry, changes_in
from fleet.workspace.gitcall import GitError
from fleet.workspace.repository import Repository


def replay(repository: Repository, old: TreeEntry, new: TreeEntry, *, onto: TreeEntry) -> TreeEntry | None:
    """Apply the edit from `old` to `new` to another version of the file. None if it does not apply cleanly."""
    if not all(entry.is_regular for entry in (old, new, onto)):
        return None
    mode = onto.mode if old.mode == new.mode else new.mode
    if old.object_id in (new.object_id, onto.object_id):
        return TreeEntry(mode, onto.object_id if old.object_id == new.object_id else new.object_id)
    with tempfile.TemporaryDirectory(dir=repository.scratch.absolute()) as scratch:
        files = [str(Path(scratch, name)) for name in ("onto", "old", "new")]
        for file, entry in zip(files, (onto, old, new), strict=True):
            repository.git("cat-file", "blob", entry.object_id, to=Path(file))
        try:
            repository.git("merge-file", "--quiet", "--stdout", *files, to=(merged := Path(scratch, "merged")))
        except GitError as error:
            if error.is_disk_full:
                raise
            return None
        return TreeEntry(mode, repository.git("hash-object", "-w", "--no-filters", str(merged)))


def onto_base(
    repository: Repository, seen: str, tree: str, base: str, *, edits_win: bool = False
) -> dict[str, TreeEntry | None]:
    """The entries that move `tree`, which was edited from the commit `seen`, onto the base.

    An agent may end on an old commit, as after `git bisect`, and must not thereby undo what came after that. Raises
    FleetError if its edits conflict with what did, unless `edits_win`.
    """
    edits, corrections = changes_in(repository, seen, tree), {}
    for path, since in changes_in(repository, seen, base).items():
        if (edit := edits.get(path)) is None:
            corrections[path] = since.new
        elif since.old and edit.new and edit.new != since.new:
            corrections[path] = since.new and replay(repository, since.old, edit.new, onto=since.new)
            if not corrections[path] and edits_win:
                del corrections[path]
            elif not corrections[path]:
                raise FleetError(f"the agent edited {path} as it was in {seen[:12]}, and that conflicts with the base")
    return corrections
