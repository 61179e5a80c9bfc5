"""The difference between two commits as git prints it by default, whatever the user's config says."""

import io
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from fleet.model.evidence import FileStat
from fleet.workspace.gitcall import NO_INDEX
from fleet.workspace.screening.gitstream import fields, git_stream

# The checkout's own config and the environment can set these too, and `diff-tree` heeds them.
_DEFAULTS = (f"core.attributesFile={os.devnull}", "diff.suppressBlankEmpty=false")
_OPTIONS = ("-r", "--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=none", "--indent-heuristic")
_ENV = {
    "GIT_DIR": ".",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_DIFF_OPTS": "",
    **NO_INDEX,
}
_RENAMES = ("--find-renames", "-l1000")

Output = AbstractContextManager[io.BufferedReader]


def patch(checkout: Path, base: str, commit: str, *, with_binary: bool) -> Output:
    """Stream the patch. Without `with_binary` it only names a binary file, and `git apply` cannot make that."""
    options = ("--binary", "--full-index") if with_binary else ("--abbrev=10",)
    return _diff_tree(checkout, base, commit, "--patch", *_RENAMES, *options)


def readable_patch(checkout: Path, base: str, commit: str) -> Output:
    """Stream the patch for a page: names have no prefix, and only one with a quote or a control character is quoted."""
    return _diff_tree(checkout, base, commit, "--patch", *_RENAMES, "--no-prefix", quotes_paths=False)


def diffstat(checkout: Path, base: str, commit: str, width: int) -> Output:
    return _diff_tree(checkout, base, commit, f"--stat={width}", *_RENAMES)


def line_counts(checkout: Path, base: str, commit: str) -> Iterator[FileStat]:
    """Each changed file's line counts. A move counts as two files."""
    with _diff_tree(checkout, base, commit, "--numstat", "-z", "--no-renames") as output:
        for entry in fields(output):
            added, removed, path = entry.split("\t", 2)
            yield FileStat(path, None, None) if added == "-" else FileStat(path, int(added), int(removed))


def _diff_tree(checkout: Path, base: str, commit: str, *options: str, quotes_paths: bool = True) -> Output:
    settings = [part for setting in (*_DEFAULTS, f"core.quotePath={quotes_paths}") for part in ("-c", setting)]
    # From inside .git, no .gitattributes is in sight that could pass a text file off as binary.
    return git_stream(checkout / ".git", *settings, "diff-tree", *_OPTIONS, *options, base, commit, "--", env=_ENV)
