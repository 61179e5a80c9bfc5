"""Finding the protected paths that a change touches."""

import re
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

from fleet.workspace.gitcall import SUBMODULE
from fleet.workspace.screening.history import commits_between, differing, touched_by


def protected_changes(checkout: Path, base: str, commit: str, globs: Sequence[str]) -> list[str]:
    """The sorted paths that match the globs, read as a `.gitignore`, and that the change touches in any way.

    Every commit counts, since every commit is pushed. So does the difference from the base, since a merge can undo
    the base's edits while agreeing with its other parent. Raises GitError if git fails.
    """
    if not globs:
        return []
    matches = path_matcher(globs)
    touched = chain(touched_by(checkout, commits_between(checkout, base, commit)), differing(checkout, base, commit))
    return sorted({file.path for file in touched if matches(file.path, file.mode)})


def path_matcher(globs: Sequence[str]) -> Callable[[str, str], bool]:
    """A test of whether a path, with its mode in git, matches the globs, read as a `.gitignore`."""
    from pathspec import GitIgnoreSpec

    spec = GitIgnoreSpec.from_lines(re.sub(r"^(!?)\./", r"\1/", glob) for glob in globs)
    return lambda path, mode: spec.match_file(_matchable(path, mode))


def _matchable(path: str, mode: str) -> str:
    """The path as pathspec needs it: its `**` stops at a line end, and it refuses bytes that are not UTF-8."""
    path = re.sub("[\n\ud800-\udfff]", "\N{REPLACEMENT CHARACTER}", path)
    return f"{path}/" if mode == SUBMODULE else path
