"""Short local operations on a checkout. No `git.Repo` is kept: each one holds processes open."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from fleet.model.address import Address, parse_address
from fleet.model.frozen import frozen
from fleet.model.sync import SyncState
from fleet.process.files import write_atomically
from fleet.process.locks import Lock
from fleet.workspace.gitcall import GIT, UNATTENDED, GitError, GitMissingError, git
from fleet.workspace.index_lock import IndexLock, Update
from fleet.workspace.repair import lock_of

_COARSEST_FILE_TIME = 2.0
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
        self._index_lock = IndexLock(path)
        # Named outright: were `.git` damaged, git would search upwards and find some other repository.
        self._place = {"GIT_DIR": str(self._git_dir), "GIT_WORK_TREE": str(path)}

    def lock(self, *, lock_timeout: float = 0.0) -> Lock | None:
        """Take the repo's lock, or return None if a sync, or a run and its agent, holds it."""
        return Lock.take(lock_of(self.path), timeout=lock_timeout)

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
        self._configure({"remote.origin.url": url})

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
        current = _GitStatus(branch, tip, 0, f"origin/{branch}")
        began = time.time()
        with suppress(GitError):
            if not self._index_lock.path.exists() and self._status() == current:
                self._postdate_index(clean_at=began)
                return True
        return False

    def _postdate_index(self, *, clean_at: float) -> None:
        """Spare the next status from reading the files that this one has found unchanged.

        Git reads every file that is as new as the index, in case it was edited within that second, and after a checkout
        that may be all of them. It would then write the index again, but we forbid it to take the lock. Dating the
        index a little later does as much. An edit since `clean_at` is later still, and shows in the file's own time.
        """
        index = self._git_dir / "index"
        with suppress(OSError):
            if (later := index.stat().st_mtime + _COARSEST_FILE_TIME) + _COARSEST_FILE_TIME < clean_at:
                os.utime(index, (later, later))

    def follow(self, branch: str, tip: str, lock: Lock) -> tuple[SyncState, str | None]:
        """Put the checkout on `branch` at `tip`, unless that would disturb anything that a person made."""
        self._index_lock.release_if_ours()
        if self._index_lock.path.exists():
            remedy = "If no git command is running there, delete it."
            return SyncState.DIRTY_CHECKOUT, f"{self._index_lock.path} exists and is not ours. {remedy}"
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
            self._switch(branch, Update(status.branch or branch, status.commit, tip), lock)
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

    def _switch(self, branch: str, update: Update, lock: Lock) -> None:
        with self._index_lock.held_for(update) as env:
            # Git inherits the repo's lock: if we are killed, nobody tidies up while it is still at work.
            switch = ("checkout", "-q", "--no-overwrite-ignore", "-B", branch, update.new)
            self._run(*switch, env=env, pass_fds=[lock.fd])
        upstream = {f"branch.{branch}.remote": "origin", f"branch.{branch}.merge": f"refs/heads/{branch}"}
        self._configure({**upstream, "fleet.branch": branch})

    def _configure(self, settings: dict[str, str]) -> None:
        """Set these keys in a copy of the config, which then replaces it. Git would not sync the file."""
        config, draft = self._git_dir / "config", self._git_dir / f"fleet-config-{os.urandom(4).hex()}"
        try:
            draft.write_bytes(before := config.read_bytes())
            for key, value in settings.items():
                self._run("config", "--file", str(draft), key, value)
            if (after := draft.read_bytes()) != before:
                write_atomically(config, after)
        finally:
            draft.unlink(missing_ok=True)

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
