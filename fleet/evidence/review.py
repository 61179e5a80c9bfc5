"""What a commit does to the tests, as far as reading it can tell."""

import posixpath
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from pathlib import Path

from fleet.evidence.calls import follow
from fleet.evidence.layout import RepoTestLayout
from fleet.evidence.manifests import reader_for
from fleet.evidence.weakening import Edit, Weakening, WeakeningKind, matters, weakenings
from fleet.model.frozen import frozen
from fleet.model.settings import Repo, as_written
from fleet.model.text import one_line
from fleet.model.units import show_size
from fleet.workspace.changes import FileChange, TreeEntry, changes
from fleet.workspace.gitcall import SUBMODULE, git, git_bytes, split
from fleet.workspace.repository import Repository
from fleet.workspace.screening.history import read_objects

LARGEST_FILE = 2 * 10**6
"""The most bytes of a file that is read for its tests. Outlining one takes many times its size in memory."""


@frozen
class Review:
    tests: tuple[str, ...]
    """The test files that were added or altered, and not merely moved."""
    overlay: tuple[FileChange, ...]
    """The changes to tests that are laid over the base.

    Deletions are included: a moved test would clash with its old copy, and that failure would pass for proof.
    """
    is_only_tests: bool
    reverted: tuple[FileChange, ...]
    """The changes that put the base's tests, test scripts and test configuration back."""
    reverts_everything: bool
    findings: tuple[Weakening, ...]

    @property
    def reverted_but_for_new_tests(self) -> tuple[FileChange, ...]:
        """Those changes, less the removal of the test files that were added, which the source may refer to."""
        is_added = {path for path in self.tests if posixpath.basename(path) != "conftest.py"}
        return tuple(change for change in self.reverted if change.new or change.path not in is_added)

    @property
    def alters_old_tests(self) -> bool:
        """Whether any of those files is the base's, and not merely added."""
        return any(change.new for change in self.reverted)


def review(repo: Repo, base: str, commit: str) -> Review:
    layout = RepoTestLayout(as_written(repo.verify or ()), repo.test_files, repo.test_config)
    changed = changes(repo.checkout, base, commit)
    if any(change.old and not layout.belongs_to_tests(change.path) for change in changed):
        layout = _follow_verify(layout, repo.checkout, base)
    overlay = tuple(change for change in changed if layout.belongs_to_tests(change.path))
    moved = {change.old for change in overlay if not change.new}
    tests = tuple(one_line(c.path) for c in overlay if c.new and (c.old or c.new not in moved))
    reverted = tuple(FileChange(c.path, c.new, c.old) for c in changed if _decides_the_tests(c.path, layout))
    relevant = [change for change in changed if matters(change.path, layout)]
    too_large = _too_large(repo.checkout, [change for change in relevant if not layout.control(change.path)])
    edits = _edits(repo.checkout, [change for change in relevant if change not in too_large], layout)
    unread = (
        Weakening(WeakeningKind.COMMANDS, _describe_unread(change))
        for change in relevant
        if change in too_large and _may_weaken(change)
    )
    findings = (*weakenings(edits, layout), *unread)
    return Review(tests, overlay, len(overlay) == len(changed), reverted, len(reverted) == len(changed), findings)


def _decides_the_tests(path: str, layout: RepoTestLayout) -> bool:
    return layout.belongs_to_tests(path) or layout.is_configuration(path) or layout.is_script(path)


def _follow_verify(layout: RepoTestLayout, checkout: Path, base: str) -> RepoTestLayout:
    files = set(split(git(checkout, "ls-tree", "-r", "-z", "--name-only", base)))

    @cache
    def read(path: str) -> str:
        size = Repository(checkout).ask("cat-file", "-s", f"{base}:{path}")  # A submodule has none.
        is_readable = size is not None and int(size) <= LARGEST_FILE
        return git_bytes(checkout, "cat-file", "blob", f"{base}:{path}").decode(errors="replace") if is_readable else ""

    return follow(layout, files, read)


def _edits(checkout: Path, changed: list[FileChange], layout: RepoTestLayout) -> Iterator[Edit]:
    """Each change with its texts. One git call streams them all, since a change may touch thousands of tests."""
    # Any change to a file that controls the tests counts, so its text is not needed.
    read = {change.path for change in changed if not layout.control(change.path)}
    entries = (entry for change in changed if change.path in read for entry in (change.old, change.new))
    wanted = ((None, entry.object_id) for entry in entries if entry and entry.mode != SUBMODULE)
    with closing(read_objects(checkout, wanted)) as blobs:

        def text_of(entry: TreeEntry | None) -> str | None:
            if entry is None or entry.mode == SUBMODULE:
                return entry.object_id if entry else None
            return b"".join(next(blobs)[1]).decode(errors="replace")

        for change in changed:
            if change.path in read:
                yield Edit(change.path, text_of(change.old), text_of(change.new))
            else:
                yield Edit(change.path, "" if change.old else None, "" if change.new else None)


def _too_large(checkout: Path, changed: list[FileChange]) -> set[FileChange]:
    """The changes whose file is over the limit, before or after."""
    blobs: list[tuple[FileChange, TreeEntry]] = [
        (change, entry) for change in changed for entry in (change.old, change.new) if entry and entry.mode != SUBMODULE
    ]
    if not blobs:
        return set()
    ids = "".join(f"{entry.object_id}\n" for _, entry in blobs)
    sizes = git(checkout, "cat-file", "--batch-check=%(objectsize)", stdin=ids).splitlines()
    # A missing blob has no size. Reading it will raise git's own error.
    return {
        change for (change, _), size in zip(blobs, sizes, strict=True) if size.isdigit() and int(size) > LARGEST_FILE
    }


def _may_weaken(change: FileChange) -> bool:
    """Whether the change could take something from the old tests, whatever its text. Few new files can."""
    if change.old:
        return not change.new or change.new.object_id != change.old.object_id
    return posixpath.basename(change.path) == "conftest.py" or (
        "/" not in change.path and bool(reader_for(change.path))
    )


def _describe_unread(change: FileChange) -> str:
    verb = "added" if not change.old else "edited" if change.new else "deleted"
    return f"{one_line(change.path)} was {verb}, and is too large (over {show_size(LARGEST_FILE)}) to check its tests"
