"""Submodules, worktrees and other repositories in a run's folder. No commit of ours can hold what was done in one."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from fleet.model.holds import fingerprint
from fleet.process.files import stays_within
from fleet.workspace.changes import FileChange
from fleet.workspace.gitcall import SUBMODULE, GitError, split
from fleet.workspace.repository import Repository
from fleet.workspace.staging import Staged


def head_of(outer: Repository, path: str) -> str | None:
    """The commit that a submodule has checked out, or None if it is not checked out."""
    return outer.inner(outer.path / path).resolve("HEAD") if _is_repository(outer.path / path) else None


def pointer_in(outer: Repository, tree: str, path: str) -> str | None:
    return outer.ask("rev-parse", "--verify", "--quiet", f"{tree}:{path}")


def moved_pointers(changes: Mapping[str, FileChange]) -> list[str]:
    return [path for path, change in changes.items() if change.new and change.new.mode == SUBMODULE]


def stray_pointers(outer: Repository, changes: Mapping[str, FileChange]) -> set[str]:
    """The repositories that `git add` has staged as pointers, though `.gitmodules` does not name them."""
    added = {path for path in moved_pointers(changes) if not ((old := changes[path].old) and old.mode == SUBMODULE)}
    listed = added and outer.ask("config", "--file=.gitmodules", "-z", "--get-regexp", r"^submodule\..*\.path$")
    return added - {entry.partition("\n")[2].rstrip("/") for entry in split(listed or "")}


def unsaved_work(outer: Repository, staged: Staged, start: str, strays: Iterable[str] = ()) -> dict[str, str]:
    """A fingerprint of the work in each repository that has some, by its path. Only a submodule's has no final slash.

    A submodule's HEAD does not count, since its remote is asked about that, and nor does its commit in `start`.
    """
    others = {*staged.nested, *(f"{path}/" for path in strays), *_linked_worktrees(outer)}
    found = {path: _work_in(outer, path) for path in others}
    for path in set(staged.submodules).difference(strays):
        found[path] = _work_in(outer, path, "HEAD", pointer_in(outer, start, path) or "HEAD")
    return {path: fingerprint(work) for path, work in sorted(found.items()) if work}


def _work_in(outer: Repository, path: str, *published: str) -> str:
    """A description of the edits and commits that would be lost with the folder, or "" if there are none.

    Commits that its remote has are safe, and so are the `published` ones. What cannot be read counts as work.
    """
    folder = outer.path / path
    if not stays_within(folder, outer.path.parent):
        return "a link to somewhere else"
    if not _is_repository(folder):  # A submodule that is not checked out.
        return "\0".join(sorted(str(file.relative_to(folder)) for file in folder.rglob("*")))
    inner = outer.inner(folder)
    try:
        work = inner.git("status", "--porcelain", "--untracked-files=all", "--ignore-submodules=none")
        work += inner.git("diff-files", "--patch") if work else ""
        # The commits of a linked worktree belong to the outer repository, and are saved with it.
        if _common_dir(inner) != _common_dir(outer):
            everything = ("--ignore-missing", "--reflog", "--branches", "HEAD")
            work += inner.git("rev-list", *everything, "--not", "--remotes", *published)
        entries = (line.partition("\t") for line in split(inner.git("ls-files", "-z", "--stage")))
        deeper = (name for fields, _, name in entries if fields.startswith(SUBMODULE))
        return work + "".join(_work_in(inner, name, "HEAD") for name in deeper)
    except GitError as error:
        return str(error)


def _linked_worktrees(outer: Repository) -> list[str]:
    """The repository's other worktrees that are deleted with it: those inside it, even if ignored, or beside it."""
    if not (outer.git_dir / "worktrees").exists():
        return []
    own, lines = outer.path.resolve(), outer.git("worktree", "list", "--porcelain").splitlines()
    folders = (Path(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree "))
    return [f"{os.path.relpath(f, own)}/" for f in folders if f != own and f.is_relative_to(own.parent) and f.exists()]


def _is_repository(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def _common_dir(repository: Repository) -> Path:
    return (repository.path / repository.git("rev-parse", "--git-common-dir")).resolve()
