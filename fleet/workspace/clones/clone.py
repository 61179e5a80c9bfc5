"""Making a run's clone. It borrows the checkout's objects, and has its own config, hooks, stash and refs."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from fleet.model.runs import Assignment
from fleet.process.files import remove_tree
from fleet.sandbox.base import Sandbox
from fleet.workspace import lfs
from fleet.workspace.changes import FileChange
from fleet.workspace.gitcall import LOCAL_TRANSPORT, GitError, git
from fleet.workspace.repository import Repository, missing_identity
from fleet.workspace.staging import Index

_MARK = "fleet.run"
_EDITOR_FILES = Path(__file__).with_name("litter.gitignore")

# The user's own git config says how they like to work. These keys of it would change what is checked out or
# committed, or make an agent's commit fail, so the clone sets each to git's default.
_DEFAULTS = {
    "core.autocrlf": "false",
    "core.eol": "native",
    "core.safecrlf": "false",
    "core.ignorestat": "false",
    "core.fsmonitor": "false",
    "core.attributesfile": os.devnull,
    "core.excludesfile": str(_EDITOR_FILES),
    "commit.gpgsign": "false",
    "tag.gpgsign": "false",
    "i18n.commitencoding": "UTF-8",
    "lfs.storage": "lfs",
}
# These only where the user has set them: git finds the first two out for each disk, and the third stops pre-commit.
_DEFAULTS_WHERE_SET = {"core.symlinks": "true", "core.ignorecase": "false", "core.hookspath": ".git/hooks"}
_COPIED = ("user.name", "user.email")
"""What may be set for the checkout's folder alone, and applies to its clones too."""


class CheckoutError(GitError):
    """The clone was made, but the commit's files cannot be checked out in it."""


class Clone:
    def __init__(self, work: Assignment, repository: Repository, sandbox: Sandbox) -> None:
        """The folder above the repository's is the clone's too, since a build may put things beside it."""
        self.path = repository.path
        self.repository = repository
        self._sandbox = sandbox
        self._repo = work.repo
        self._run_id = work.run_id
        self._base = work.base
        self._base_branch = work.base_branch

    @property
    def identity(self) -> dict[str, str]:
        """The variables that let a commit be made where git has no name or address configured."""
        return missing_identity(self._users_settings)

    @property
    def ignores_case(self) -> bool:
        """Whether the disk takes `README` and `readme` for one name."""
        return (self.path / ".GIT").exists()

    def create(self, commit: str, overlay: Sequence[FileChange] = ()) -> None:
        """Replace whatever is at the path with a fresh clone of the commit, with these changes laid over it."""
        self._sandbox.reset()
        self._make_room()
        settings = [f"--config={key}={value}" for key, value in self._settings().items()]
        options = ("--quiet", "--shared", "--no-checkout", "--origin=origin", "--template=", *settings)
        source, target = str(self._repo.checkout.absolute()), str(self.path.absolute())
        # This reads only the checkout, and so needs no sandbox. Checking files out can run filters.
        git(self.path.parent, *LOCAL_TRANSPORT, "clone", *options, "--", source, target)
        clone = self.repository
        for name in ("hooks", "info"):  # A template would have made them, but the user's may hold hooks.
            (clone.git_dir / name).mkdir(exist_ok=True)
        # Relative submodules, Git LFS and an agent's `git fetch` all need the real remote.
        clone.git("config", "remote.origin.url", self._repo.url)
        if overlay:
            commit = self._with_overlay(clone, commit, overlay)
        try:
            switch = ("checkout", "-q", "--no-recurse-submodules", "-B", f"fleet-run-{self._run_id}", commit, "--")
            clone.git(*switch, env={"GIT_LFS_SKIP_SMUDGE": "0"})
        except GitError as error:
            raise error if error.is_disk_full else CheckoutError(error.stderr, self.path) from None
        if branch := self._base_branch:  # The checkout's own branch is behind the base if a person has edits there.
            refs = (f"refs/heads/{branch}", f"refs/remotes/origin/{branch}")
            clone.git("update-ref", "--stdin", stdin="".join(f"update {ref} {self._base}\n" for ref in refs))

    def repair(self, repository: Repository) -> None:
        """Give the files a repository again, if the agent deleted or replaced the clone's own."""
        if repository.ask("config", "--local", "--get", _MARK) is None:
            object_format = Repository(self._repo.checkout).git("rev-parse", "--show-object-format")
            init = ("init", "--quiet", "--template=", f"--object-format={object_format}")
            git(self.path, *init, inherited=self.repository.env, runner=repository.runner)
            for key, value in self._settings().items():
                repository.git("config", key, value)

    @cached_property
    def _users_settings(self) -> dict[str, tuple[str, str]]:
        return Repository(self._repo.checkout).settings()

    def _settings(self) -> dict[str, str]:
        theirs = self._users_settings
        are_set = {key for key, (scope, _) in theirs.items() if scope != "local"}
        return {
            **_DEFAULTS,
            **{key: value for key, value in _DEFAULTS_WHERE_SET.items() if key in are_set},
            **{key: theirs[key][1] for key in _COPIED if key in theirs},
            **(lfs.own_selection(self._repo.checkout, self._base) if are_set & set(lfs.SELECTION) else {}),
            **(lfs.FILTER if lfs.is_installed() else {}),
            _MARK: self._run_id,
        }

    def _make_room(self) -> None:
        remove_tree(self.path.parent)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        for leftover in list(self.path.parent.iterdir()):  # Another user's files, as a test in a container leaves them.
            leftover.rename(leftover.with_name(f"leftover-{os.urandom(4).hex()}"))

    def _with_overlay(self, clone: Repository, commit: str, overlay: Sequence[FileChange]) -> str:
        index = Index(clone, clone.git_dir / "fleet-index")
        index.git("read-tree", commit)
        index.put({change.path: change.new for change in overlay})
        return clone.commit(index.write_tree(), [commit], "Lay some of the change's files over the base\n")


def borrowed_files(checkout: Path) -> tuple[Path, ...]:
    """What git in a clone of the checkout reads outside that clone."""
    git_dir = Repository(checkout).git_dir
    return (git_dir / "objects", git_dir / "lfs" / "objects", _EDITOR_FILES)
