"""Short local operations on a checkout. No `git.Repo` is kept: each one holds processes open."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fleet.model.address import Address, parse_address
from fleet.model.frozen import frozen
from fleet.model.sync import SyncState
from fleet.process.files import write_atomically
from fleet.process.locks import Lock
from fleet.workspace.gitcall import GIT, UNATTENDED, GitError, GitMissingError, git

_OUR_INDEX_LOCK = b"autospec-fleet is updating this checkout\n"
_ORIGIN_AS_CLONED = re.compile(r'^\[remote "origin"\]\n\turl = ([\w/:@.~+-]+)$', re.MULTILINE)


@frozen
class _GitStatus:
    branch: str | None
    commit: str | None
    changes: int
    level_with: str | None
    """The branch's upstream, if that is at the same commit."""


class Checkout:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._git_dir = path / ".git"
        self._index = self._git_dir / "index"
        self._index_lock = self._git_dir / "index.lock"
        self._our_index = self._git_dir / "fleet-index"
        # Named outright: were `.git` damaged, git would search upwards and find some other repository.
        self._place = {"GIT_DIR": str(self._git_dir), "GIT_WORK_TREE": str(path)}

    def lock(self, *, lock_timeout: float = 0.0) -> Lock | None:
        """Take the repo's lock, or return None if a sync, or a run and its agent, holds it."""
        return Lock.take(self._git_dir / "fleet.lock", timeout=lock_timeout)

    def is_clone(self) -> bool:
        return (self._git_dir / "HEAD").is_file()

    def origin(self) -> str | None:
        """The URL of `origin`. Every sync needs it, so git is not run if the config has one plain URL, as cloned."""
        with suppress(OSError, ValueError):
            text = (self._git_dir / "config").read_text()
            if len(re.findall(r"(?i)\burl\s*=", text)) == 1 and (found := _ORIGIN_AS_CLONED.search(text)):
                return found[1]
        return self._ask("config", "--local", "--get", "remote.origin.url")

    def origin_address(self) -> Address | None:
        """The repo that `origin` names, whatever login its URL holds, or None if it names none."""
        try:
            return parse_address(re.sub(r"(?<=://)[^/]*@", "", self.origin() or ""), self.path)
        except ValueError:
            return None

    def set_origin(self, url: str) -> None:
        self._run("config", "--local", "remote.origin.url", url)

    def resolve(self, name: str) -> str | None:
        return self._ask("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")

    def contains(self, commit: str, ancestor: str) -> bool:
        """Whether `ancestor` is in the history of `commit`. One that was never fetched is not."""
        return self._ask("merge-base", "--is-ancestor", ancestor, commit) is not None

    def move_ref(self, old: str, new: str) -> None:
        """Rename a ref. Nothing happens if it is gone already."""
        if self._ask("update-ref", new, old) is not None:
            git(self.path, "update-ref", "-d", old, env=self._place)

    def is_current(self, branch: str, tip: str) -> bool:
        """Whether there is nothing to fetch, to follow or to report. It is the usual case, and takes one git call."""
        with suppress(GitError):
            return not self._index_lock.exists() and self._status() == _GitStatus(branch, tip, 0, f"origin/{branch}")
        return False

    def follow(self, branch: str, tip: str, lock: Lock) -> tuple[SyncState, str | None]:
        """Put the checkout on `branch` at `tip`, unless that would disturb anything that a person made."""
        self._finish_interrupted_update()
        if self._index_lock.exists():
            remedy = "If no git command is running there, delete it."
            return SyncState.DIRTY_CHECKOUT, f"{self._index_lock} exists and is not ours. {remedy}"
        status = self._status()
        if status.changes:
            return SyncState.DIRTY_CHECKOUT, f"local changes present at {self.path}. Commit or remove them."
        if (status.branch, status.commit) == (branch, tip):
            return SyncState.CURRENT, None
        if obstacle := self._obstacle(status, branch):
            return SyncState.DIVERGED, f"update at {self.path} would not fast-forward: {obstacle}"

        detail = None
        if (old := self.resolve(f"refs/heads/{branch}")) and not self.contains(tip, old):
            kept = f"refs/fleet/replaced/{old[:12]}"
            self._run("update-ref", kept, old)
            detail = f"{branch} was force-pushed; its old tip is kept as {kept}"
        try:
            self._switch(branch, tip, lock)
        except GitError as error:
            if error.is_disk_full:
                raise
            return SyncState.DIRTY_CHECKOUT, f"git would not update {self.path}: {error}"
        return SyncState.UPDATED, detail

    def _obstacle(self, status: _GitStatus, branch: str) -> str | None:
        if status.commit and status.branch not in (branch, self._branch_we_chose()):
            where = f"the branch {status.branch}" if status.branch else "a detached HEAD"
            return f"it is on {where}. Switch it back to {branch}."
        for name in filter(None, dict.fromkeys((status.branch, branch))):
            if self._has_own_commits(name):
                return f"{name} has commits that the remote never had. Push them, or move them to a branch."
        return None

    def _branch_we_chose(self) -> str:
        """The base branch at our last update or at the clone, as opposed to one that a person switched to."""
        chosen = self._ask("config", "--local", "--get", "fleet.branch")
        cloned = self._ask("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD") or ""
        return chosen or cloned.removeprefix("refs/remotes/origin/")

    def _has_own_commits(self, branch: str) -> bool:
        local, upstream = f"refs/heads/{branch}", f"refs/remotes/origin/{branch}"
        tip = self.resolve(local)
        if tip is None or self.contains(upstream, tip):
            return False
        # The reflog tells commits that were force-pushed away from commits that were made here.
        return self._ask("merge-base", "--fork-point", upstream, local) != tip

    def _switch(self, branch: str, tip: str, lock: Lock) -> None:
        with self._locked_index() as env:
            # Git inherits the repo's lock: if we are killed, nobody tidies up while it is still at work.
            self._run("checkout", "-q", "--no-overwrite-ignore", "-B", branch, tip, env=env, pass_fds=[lock.fd])
        self._run("config", "--local", f"branch.{branch}.remote", "origin")
        self._run("config", "--local", f"branch.{branch}.merge", f"refs/heads/{branch}")
        self._run("config", "--local", "fleet.branch", branch)

    @contextmanager
    def _locked_index(self) -> Iterator[dict[str, str]]:
        """Take `index.lock` ourselves, signed, while git works on a copy. A stale one is then provably ours."""
        signed = self._git_dir / "fleet-index-lock"
        write_atomically(signed, _OUR_INDEX_LOCK, durable=False)
        self._our_index.unlink(missing_ok=True)
        try:
            os.link(signed, self._index_lock)
        except FileExistsError:
            raise GitError(f"{self._index_lock} exists", self.path) from None
        try:
            if self._index.exists():
                copy = self._our_index.with_suffix(".copy")
                shutil.copy2(self._index, copy)
                copy.replace(self._our_index)
            yield {"GIT_INDEX_FILE": str(self._our_index)}
        finally:
            self._finish_interrupted_update()

    def _finish_interrupted_update(self) -> None:
        try:
            if self._index_lock.read_bytes() != _OUR_INDEX_LOCK:
                return
        except FileNotFoundError:
            return
        self._our_index.with_suffix(".lock").unlink(missing_ok=True)
        if self._our_index.exists():
            self._our_index.replace(self._index)
        self._index_lock.unlink()

    def _status(self) -> _GitStatus:
        options = ("--porcelain=v2", "--branch", "--untracked-files=normal")
        lines = git(self.path, "status", *options, env=self._place).splitlines()
        headers = dict(line[2:].split(" ", 1) for line in lines if line.startswith("# "))
        branch, commit = headers["branch.head"], headers["branch.oid"]
        return _GitStatus(
            branch=None if branch == "(detached)" else branch,
            commit=None if commit == "(initial)" else commit,
            changes=len(lines) - len(headers),
            level_with=headers.get("branch.upstream") if headers.get("branch.ab") == "+0 -0" else None,
        )

    def _ask(self, *arguments: str) -> str | None:
        """Run git and return its output, or None if it answers "no" with its exit code."""
        try:
            return git(self.path, *arguments, env=self._place)
        except GitError:
            return None

    def _run(self, *arguments: str, env: dict[str, str] | None = None, **options: Any) -> str:
        """Run a git command that changes the checkout. Only these load GitPython, which is slow to import."""
        try:
            from git import Git
        except ImportError:
            raise GitMissingError from None
        code, stdout, stderr = Git().execute(
            [*GIT, "-C", str(self.path), *arguments],
            env=UNATTENDED | self._place | (env or {}),
            with_extended_output=True,
            with_exceptions=False,
            start_new_session=True,  # Ctrl-C asks us to drain; it must not interrupt git halfway.
            **options,
        )
        if code:
            raise GitError(str(stderr), self.path)
        return str(stdout)
