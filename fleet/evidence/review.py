"""What a commit does to the tests, as far as reading it can tell."""

from fleet.evidence.layout import RepoTestLayout
from fleet.evidence.weakening import Edit, matters, weakenings
from fleet.model.frozen import frozen
from fleet.model.settings import Repo, as_written
from fleet.workspace.changes import FileChange, changes, text_of


@frozen
class Review:
    tests: tuple[str, ...]
    """The test files that were added or altered, and not merely moved."""
    overlay: tuple[FileChange, ...]
    """The changes to tests that are laid over the base.

    Deletions are included: a moved test would clash with its old copy, and that failure would pass for proof.
    """
    is_only_tests: bool
    weakened: tuple[str, ...]


def review(repo: Repo, base: str, commit: str) -> Review:
    layout = RepoTestLayout(as_written(repo.verify or ()), repo.test_files, repo.test_config)
    changed = changes(repo.checkout, base, commit)
    overlay = tuple(change for change in changed if layout.belongs_to_tests(change.path))
    moved = {change.old for change in overlay if not change.new}
    tests = tuple(change.path for change in overlay if change.new and (change.old or change.new not in moved))
    edits = (
        Edit(change.path, text_of(repo.checkout, change.old), text_of(repo.checkout, change.new))
        for change in changed
        if matters(change.path, layout)
    )
    return Review(tests, overlay, len(overlay) == len(changed), tuple(weakenings(edits, layout)))
