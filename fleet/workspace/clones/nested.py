"""Submodules and other repositories inside a run's clone. No commit of ours can hold what was done in one."""

import os
from pathlib import Path

from fleet.workspace.gitcall import SUBMODULE, GitError, split
from fleet.workspace.repository import Repository


def head_of(outer: Repository, path: str) -> str | None:
    """The commit that a submodule has checked out, or None if it is not checked out."""
    return Repository(outer.path / path, outer.env).resolve("HEAD") if _is_repository(outer.path / path) else None


def listed_submodules(repository: Repository) -> set[str]:
    """The paths that `.gitmodules` names."""
    found = repository.ask("config", "--file=.gitmodules", "-z", "--get-regexp", r"^submodule\..*\.path$")
    return {entry.partition("\n")[2].rstrip("/") for entry in split(found or "")}


def holds_work(outer: Repository, path: str, *published: str) -> bool:
    """Whether the folder has edits or commits that would be lost with it.

    Commits that its remote has are safe, and so are the `published` ones. In doubt, the answer is yes.
    """
    folder = outer.path / path
    if not _is_repository(folder):  # A submodule that is not checked out.
        return folder.is_dir() and any(folder.iterdir())
    inner = Repository(folder, outer.env)
    try:
        if inner.git("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"):
            return True
        # The commits of a linked worktree belong to the outer repository, and are saved with it.
        is_linked = _common_dir(inner) == _common_dir(outer)
        safe = ("--not", "--remotes", *published)
        if not is_linked and inner.git("rev-list", "-1", "--ignore-missing", "--reflog", "--branches", "HEAD", *safe):
            return True
        entries = (line.partition("\t") for line in split(inner.git("ls-files", "-z", "--stage")))
        return any(holds_work(inner, name, "HEAD") for fields, _, name in entries if fields.startswith(SUBMODULE))
    except GitError:
        return True


def _is_repository(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def _common_dir(repository: Repository) -> Path:
    return (repository.path / repository.git("rev-parse", "--git-common-dir")).resolve()
