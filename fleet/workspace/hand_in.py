"""Bringing a person's commits into the checkout, and giving them to the run that checks them."""

from pathlib import Path

from fleet.model.errors import FleetError, UsageError
from fleet.model.text import first_few
from fleet.workspace import lfs
from fleet.workspace.gitcall import LOCAL_TRANSPORT, GitError, git, split
from fleet.workspace.repository import Repository
from fleet.workspace.rescue import Saved, rescue_ref

_MOST_NAMED = 3


def fetch_from_person(checkout: Path, folder: Path) -> str:
    """Copy the commit that the folder is on into the checkout, and return it. The folder is only read."""
    commit, git_dir = _committed_head(folder)
    repository, ref = Repository(checkout), _ref(commit)
    if not (base := repository.resolve("HEAD")):
        raise FleetError(f"there is no checkout at {checkout} yet. Run `autospec-fleet sync` first.")
    repository.fetch(str(git_dir), f"+{commit}:{ref}", *LOCAL_TRANSPORT, "-c", "protocol.version=2")
    fork = repository.ask("merge-base", base, ref)
    if fork in (None, commit):
        repository.git("update-ref", "-d", ref)
        problem = "has no commit that the base branch lacks" if fork else "shares no history with the task's repo"
        raise UsageError(f"{folder} {problem}, so there is nothing to publish.")
    lfs.copy_objects(git_dir, repository.git_dir)
    return commit


class HandedInWork:
    """A run's work area, for work that is committed already. Its commits are never merged or made again."""

    def __init__(self, checkout: Path, base: str, commit: str, run_id: str) -> None:
        self.path = checkout
        self._repository = Repository(checkout)
        self._base = base
        self._commit = commit
        self._rescue_ref = rescue_ref(run_id)

    def save(self, message: str) -> Saved:
        """Put the commit in the run's rescue ref. It is measured against the point where it left the base branch."""
        repository, commit = self._repository, self._commit
        repository.git("update-ref", self._rescue_ref, commit)
        repository.git("update-ref", "-d", _ref(commit))
        fork = repository.ask("merge-base", self._base, commit) or self._base
        is_empty = repository.tree_of(fork) == repository.tree_of(commit)
        return Saved(None if is_empty else commit, self._rescue_ref, fork)

    def tidy(self) -> None:
        """There is nothing to remove, since the commit needs no clone until it is checked."""


def _ref(commit: str) -> str:
    return f"refs/fleet/handed-in/{commit}"


def _committed_head(folder: Path) -> tuple[str, Path]:
    """The commit that the folder is on, and its git directory. Raises UsageError if any edit is not committed."""
    try:
        commit = git(folder, "rev-parse", "--verify", "HEAD^{commit}")
        git_dir = folder.absolute() / git(folder, "rev-parse", "--git-common-dir")
        entries = split(git(folder, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"))
    except GitError as error:
        raise UsageError(f"{folder} is not a git clone with a commit: {error}.") from None
    if entries:
        names = first_few([entry[3:] for entry in entries], _MOST_NAMED)
        raise UsageError(f"{folder} has uncommitted changes: {names}. Commit or remove them, and publish again.")
    return commit, git_dir
