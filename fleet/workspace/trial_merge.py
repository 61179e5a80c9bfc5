"""Finds out whether two commits of a remote conflict, by merging them in a scratch repository."""

import tempfile
from pathlib import Path

from anyio.to_thread import run_sync

from fleet.model.settings import Repo
from fleet.workspace.gitcall import GitError, git
from fleet.workspace.remote import Remote
from fleet.workspace.repository import Repository

_SHA256_LENGTH = 64


async def conflicts(repo: Repo, remote: Remote, head: tuple[str, str], base: tuple[str, str]) -> bool:
    """Return whether the head conflicts with the base. Each is a branch and a commit on it. It may raise GitError.

    The checkout only lends its objects, if there is one, so its lock is not needed and no run is held up.
    """
    with tempfile.TemporaryDirectory(prefix="autospec-fleet-merge-") as folder:
        scratch = await run_sync(_create, Path(folder), repo.checkout, len(head[1]) == _SHA256_LENGTH)
        for name, (branch, _) in {"base": base, "head": head}.items():
            await remote.fetch(scratch.path, f"refs/heads/{branch}:refs/fleet/{name}")
        return await run_sync(_merge_conflicts, scratch, head[1], base[1])


def _create(folder: Path, checkout: Path, is_sha256: bool) -> Repository:
    git(folder, "init", "--quiet", "--template=", f"--object-format={'sha256' if is_sha256 else 'sha1'}")
    scratch, objects = Repository(folder), checkout.absolute() / ".git" / "objects"
    if objects.is_dir():
        (scratch.git_dir / "objects" / "info" / "alternates").write_bytes(bytes(objects) + b"\n")
    return scratch


def _merge_conflicts(scratch: Repository, head: str, base: str) -> bool:
    # A real merge, since `merge-tree --write-tree` needs git 2.38.
    env = {"GIT_LFS_SKIP_SMUDGE": "1", **scratch.identity()}
    scratch.git("checkout", "--quiet", "--detach", head, env=env)
    try:
        scratch.git("merge", "--no-commit", "--no-ff", "--no-verify-signatures", base, env=env)
    except GitError:
        if not scratch.git("ls-files", "--unmerged"):
            raise
        return True
    return False
