"""Git LFS. Its objects lie beside a repository's own, so they must be fetched, handed over and pushed separately."""

import hashlib
import os
import re
import shutil
from pathlib import Path

from fleet.process.files import stays_within
from fleet.workspace.gitcall import git, git_bytes
from fleet.workspace.repository import Repository

FILTER = {
    "filter.lfs.clean": "git-lfs clean -- %f",
    "filter.lfs.smudge": "git-lfs smudge -- %f",
    "filter.lfs.process": "git-lfs filter-process",
    "filter.lfs.required": "true",
}
"""What `git lfs install` sets. A run's clone gets it whether or not the user has run that."""

SELECTION = ("lfs.fetchinclude", "lfs.fetchexclude")
"""The keys that choose which files are fetched."""

MISSING = "the repo keeps files in Git LFS, and git-lfs is not on PATH. Install it."

_LONGEST_POINTER = 1024
POINTER = re.compile(rb"version https://\S+\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\n")


def is_installed() -> bool:
    return shutil.which("git-lfs") is not None


def is_used(checkout: Path, commit: str) -> bool:
    """Whether the commit's attributes put any file in LFS."""
    search = ("grep", "--quiet", "--extended-regexp", r"^[^#]*[[:space:]]filter=lfs([[:space:]]|$)")
    return Repository(checkout).ask(*search, commit, "--", ":(glob)**/.gitattributes") is not None


def own_selection(checkout: Path, commit: str) -> dict[str, str]:
    """Which files the repo itself wants fetched, as settings that outrank the user's."""
    read = ("config", f"--blob={commit}:.lfsconfig", "--get")
    return {key: Repository(checkout).ask(*read, key) or "" for key in SELECTION}


def copy_objects(source: Path, target: Path, within: Path | None = None) -> None:
    """Copy the LFS objects of one git directory to another. One whose content does not match its name is left.

    With `within`, so is one that a link leads out of that folder.
    """
    for found in (source / "lfs" / "objects").glob("??/??/*"):
        copy = object_path(target, found.name)
        if found.is_file() and not copy.exists() and (within is None or stays_within(found, within)):
            copy.parent.mkdir(parents=True, exist_ok=True)
            draft = copy.with_name(f"{copy.name}.{os.getpid()}.tmp")
            try:
                shutil.copyfile(found, draft)
                with draft.open("rb") as file:
                    if hashlib.file_digest(file, "sha256").hexdigest() == found.name:
                        os.fsync(file.fileno())
                        draft.replace(copy)
            finally:
                draft.unlink(missing_ok=True)


def new_objects(checkout: Path, base: str, commit: str) -> list[str]:
    """The ids of the LFS objects in the checkout that the commits after `base` point to."""
    if not (checkout / ".git" / "lfs" / "objects").is_dir():
        return []
    small = ("--objects", "--no-object-names", f"--filter=blob:limit={_LONGEST_POINTER}")
    listed = git(checkout, "rev-list", *small, f"{base}..{commit}")
    contents = git_bytes(checkout, "cat-file", "--batch", stdin=listed) if listed else b""
    named = {found.decode() for found in POINTER.findall(contents)}
    return sorted(name for name in named if object_path(checkout / ".git", name).exists())


def object_path(git_dir: Path, name: str) -> Path:
    return git_dir / "lfs" / "objects" / name[:2] / name[2:4] / name
