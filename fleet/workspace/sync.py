"""Cloning a checkout, and keeping it up to date."""

import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from fleet.model.address import parse_address
from fleet.model.errors import explain
from fleet.model.settings import Repo
from fleet.model.sync import Synced, SyncState
from fleet.process.files import sync_disk, sync_paths
from fleet.process.locks import Lock
from fleet.workspace.checkout import Checkout
from fleet.workspace.gitcall import GitError
from fleet.workspace.remote import Remote, is_login_failure
from fleet.workspace.repair import lock_of, repair_after_restart

AT_ONCE = 8
"""How many remotes are spoken to at a time."""

_LOCK_TIMEOUT = 0.3
# Git syncs a reftable before it has written the end of it, so a power cut could take every rescue ref at once.
_REFS_IN_FILES = {"GIT_DEFAULT_REF_FORMAT": "files"}


async def sync_all(
    repos: Iterable[Repo], remote_of: Callable[[Repo], Remote], report: Callable[[Repo, Synced], None]
) -> None:
    """Sync each repo and report it as it ends. One that fails or hangs holds up no other."""
    queue = iter(repos)

    async def work() -> None:
        for repo in queue:
            async with synced(repo, remote_of(repo)) as (result, _):
                report(repo, result)

    async with anyio.create_task_group() as group:
        for _ in range(AT_ONCE):
            group.start_soon(work)


@asynccontextmanager
async def synced(
    repo: Repo, remote: Remote, *, lock_timeout: float = _LOCK_TIMEOUT
) -> AsyncIterator[tuple[Synced, Lock | None]]:
    """Clone or update the checkout, and keep the repo's lock until the block ends.

    `lock_timeout` is how long to wait for that lock before saying `busy`.
    """
    checkout = Checkout(repo.checkout)
    with ExitStack() as stack:
        lock = None
        try:
            cloned = not repo.checkout.exists() and not repo.checkout.is_symlink()
            fresh = await _clone(remote, repo.checkout) if cloned else None
            conflict, lock = await run_sync(_inspect_and_lock, checkout, repo, lock_timeout)
            if conflict:
                result = Synced(SyncState.PATH_OCCUPIED, f"{repo.checkout} {conflict}. Move it away.")
            elif lock:
                stack.enter_context(lock)
                if fresh and repo.branch in (None, fresh.branch):
                    result = fresh
                else:
                    result = await _update(remote, checkout, repo, lock)
                if cloned and result.state in (SyncState.CURRENT, SyncState.UPDATED):
                    result = replace(result, state=SyncState.CLONED)
            else:
                result = Synced(SyncState.BUSY, f"a run or another sync is using {repo.checkout}.")
        except (GitError, OSError) as error:
            result = _failure(error, repo)
        yield result, lock


def login_remedy(url: str, repo: Repo | None) -> str:
    """What to do about a remote that refused git's login, or got none."""
    own_login = f"a credential helper or an ssh key, so that `git ls-remote {url}` asks nothing."
    takes_token = repo and repo.has_forge and repo.url.startswith("http")
    return (
        f"Give the fleet a valid token for that host, or set up {own_login}" if takes_token else f"Set up {own_login}"
    )


def _inspect_and_lock(checkout: Checkout, repo: Repo, timeout: float) -> tuple[str | None, Lock | None]:
    """What is in the checkout's way, or else its lock if that is free."""
    repair_after_restart(checkout.path)
    if conflict := _path_conflict(checkout, repo):
        return conflict, None
    return None, checkout.lock(lock_timeout=timeout)


def _failure(error: GitError | OSError, repo: Repo) -> Synced:
    if isinstance(error, GitError) and is_login_failure(error):
        return Synced(SyncState.AUTH_FAILED, f"{error}. {login_remedy(repo.url, repo)}")
    state = SyncState.FETCH_FAILED if repo.checkout.exists() else SyncState.CLONE_FAILED
    return Synced(state, explain(error))


async def _clone(remote: Remote, target: Path) -> Synced | None:
    """Clone beside the target and rename, so that a checkout is either complete or absent, even after a power cut.

    Returns what the clone saw, where that spares us asking the remote again.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{target.name}.clone-"
    names = os.listdir(target.parent)  # noqa: PTH208  A Path for every checkout, at every clone, adds up.
    for abandoned in (target.parent / name for name in names if name.startswith(prefix)):
        with suppress(FileNotFoundError):
            if lock := Lock.take(abandoned, create=False):
                with lock:
                    await run_sync(shutil.rmtree, abandoned, True)
    scratch = Path(tempfile.mkdtemp(prefix=prefix, dir=target.parent))
    try:
        with Lock.take(scratch, create=False) or ExitStack():
            await remote.clone(scratch / "clone", _REFS_IN_FILES)
            seen = _as_cloned(scratch / "clone" / ".git")
            lock_of(scratch / "clone").touch(0o600)
            await run_sync(sync_disk, scratch)
            try:
                (scratch / "clone").rename(target)
                sync_paths(target.parent)
            except OSError:
                if not target.exists():  # Otherwise another sync won the race, and its clone is as good.
                    raise
                return None
            return seen
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _as_cloned(git_dir: Path) -> Synced | None:
    """Read a new clone's branches from `packed-refs`. None for an empty clone, or another way of keeping refs."""
    with suppress(OSError, ValueError):
        branch = (git_dir / "HEAD").read_text().strip().removeprefix("ref: refs/heads/")
        packed = re.findall(r"(?m)^(\w+) refs/remotes/origin/(.+)$", (git_dir / "packed-refs").read_text())
        if base := next((commit for commit, name in packed if name == branch), None):
            return Synced(SyncState.CLONED, None, base, frozenset(name for _, name in packed), branch)
    return None


def _path_conflict(checkout: Checkout, repo: Repo) -> str | None:
    """What is in the checkout's place, if not a clone of this repo. A clone whose repo moved gets the new URL."""
    if not checkout.is_clone():
        return "exists and is not a git clone"
    if checkout.origin() == repo.url:
        return None
    if (origin := checkout.origin_address()) is None:
        return f"is a git repository, but its origin is not {repo.url}"
    if origin.name.casefold() != parse_address(repo.url, checkout.path).name.casefold():
        return f"is a clone of {origin.name}, not of {repo.name}"
    checkout.set_origin(repo.url)
    return None


async def _update(remote: Remote, checkout: Checkout, repo: Repo, lock: Lock) -> Synced:
    heads = await remote.heads(checkout.path)
    branch = repo.branch or heads.default
    if branch is None or not heads.tips:
        return Synced(SyncState.EMPTY, "the remote has no commit on its default branch. Push one, or set `branch`.")
    if branch not in heads.tips:
        return Synced(SyncState.FETCH_FAILED, f'the remote has no branch "{branch}". Correct `branch`.')

    branches = frozenset(heads.tips)
    if await run_sync(checkout.is_current, branch, heads.tips[branch]):
        return Synced(SyncState.CURRENT, None, heads.tips[branch], branches, branch)

    tracking = f"refs/remotes/origin/{branch}"
    base = await run_sync(checkout.resolve, tracking)
    if base != heads.tips[branch]:
        await remote.fetch(checkout.path, f"+refs/heads/{branch}:{tracking}")
        base = await run_sync(checkout.resolve, tracking)
    assert base
    state, detail = await run_sync(checkout.follow, branch, base, lock)
    return Synced(state, detail, base, branches, branch)
