"""Turning whatever is in a working folder into a commit, and keeping it in a run's rescue ref."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from fleet.model.frozen import frozen
from fleet.workspace.gitcall import SUBMODULE, GitError, git

_FALLBACK_IDENTITY = {"name": "autospec-fleet", "email": "autospec-fleet@localhost"}


def rescue_ref(run_id: str) -> str:
    return f"refs/fleet/rescue/{run_id}"


def published_ref(run_id: str) -> str:
    return f"refs/fleet/published/{run_id}"


@frozen
class Saved:
    commit_id: str | None = None
    """The run's work, if its files differ from those that it started with."""
    rescue_ref: str | None = None
    """The ref that holds that commit, and any that the run made and left aside. None if there is neither."""
    nested: tuple[str, ...] = ()
    """Changed repositories inside the folder. No commit of ours can hold their content."""


class WorkingFolder:
    """A worktree or a checkout. Only for one in which no process of the run is left."""

    def __init__(self, path: Path, git_dir: Path, run_id: str) -> None:
        self.path = path
        self.index = git_dir / "fleet-rescue-index"
        """An index of our own: the agent's may be locked, mid-merge, or told to overlook a file."""
        self._git_dir = git_dir
        self._run_id = run_id
        self._ref = rescue_ref(run_id)

    def stage_everything(self, head: str, excludes: Iterable[str], spare: Collection[str] = ()) -> list[str]:
        """Fill our index with the files as they are. Returns the nested repositories, which it leaves out.

        It also leaves out what `spare` names: files, and folders ending in a slash.
        """
        for leftover in (self.index, self.index.with_suffix(".lock")):
            leftover.unlink(missing_ok=True)
        self.staged("read-tree", head)
        self.staged("update-index", "-q", "--refresh")
        # Deletions go first: a new file or link may stand where a deleted folder was.
        if deleted := self.staged("diff-files", "--name-only", "-z", "--diff-filter=D"):
            self.staged("update-index", "--force-remove", "-z", "--stdin", stdin=deleted)
        staged_though_ignored = self.git("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
        paths = {
            *split(self.staged("diff-files", "--name-only", "-z", "--ignore-submodules=none")),
            *split(self.staged("ls-files", "-z", "--others", *excludes)),
            *split(staged_though_ignored),
        }
        folders = tuple(name for name in spare if name.endswith("/"))
        paths = {path for path in paths.difference(spare) if not path.startswith(folders)}
        nested = sorted(filter(self.is_repository, paths))
        files = "".join(f"{path}\0" for path in sorted(paths.difference(nested)))
        self.staged("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=files)
        return nested

    def submodules_with_hidden_work(self, commit: str) -> Iterator[str]:
        """The submodules, at any depth, with work that no diff shows.

        That is files in one that is not checked out, and commits or stashes set aside.
        """
        for path in self.filled_submodules(commit):
            inner = WorkingFolder(self.path / path, self.path / path / ".git", self._run_id)
            if not self.is_repository(path) or inner.git("rev-list", "-1", "--reflog", "--not", "--remotes", "HEAD"):
                yield path
            else:
                yield from (f"{path}/{deeper}" for deeper in inner.submodules_with_hidden_work("HEAD"))

    def filled_submodules(self, commit: str) -> list[str]:
        """The commit's submodules that have anything in their folder."""
        entries = split(self.git("ls-tree", "-r", "-d", "-z", commit))
        paths = (entry.partition("\t")[2] for entry in entries if entry.startswith(SUBMODULE))
        return [path for path in paths if (self.path / path).is_dir() and any((self.path / path).iterdir())]

    def commit(self, tree: str, parents: list[str], message: str) -> str:
        """Commit a tree and return the commit. If it adds nothing to a single parent, that parent is returned."""
        if len(parents) == 1 and tree == self.tree_of(parents[0]):
            return parents[0]
        flags = [flag for parent in parents for flag in ("-p", parent)]
        return self.git("commit-tree", tree, *flags, stdin=message, env=self.identity())

    def keep(self, commit: str, aside: Iterable[str], base: str | None, message: str) -> str | None:
        """Make the rescue ref show `commit`'s files and reach every commit `aside`. None if `base` has them all."""
        tips = dict.fromkeys(filter(None, (commit, base, *aside, self.resolve(self._ref))))
        apart = set(self.git("merge-base", "--independent", *tips).split()) - {commit, base}
        rescue_commit = self.commit(self.tree_of(commit), [commit, *sorted(apart)], message)
        if base and self.contains(base, rescue_commit):
            return None
        self.git("update-ref", self._ref, rescue_commit)
        return self._ref

    def identity(self) -> dict[str, str]:
        """The variables that let a commit be made where git has no name or address configured."""
        missing: dict[str, str] = {}
        for key, fallback in _FALLBACK_IDENTITY.items():
            if not self.git("config", "--default=", "--get", f"user.{key}"):
                missing |= {f"GIT_{role}_{key.upper()}": fallback for role in ("AUTHOR", "COMMITTER")}
        return {name: os.environ.get(name) or value for name, value in missing.items()}

    def reflog(self, name: str) -> list[str]:
        return (self.ask("reflog", "show", "--format=%H", name, "--") or "").split()

    def is_repository(self, path: str) -> bool:
        return os.path.lexists(self.path / path / ".git")

    def resolve(self, name: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", ancestor, commit) is not None

    def tree_of(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}")

    def staged(self, *arguments: str, stdin: str = "") -> str:
        """Run git on our own index."""
        return self.git(*arguments, stdin=stdin, env={"GIT_INDEX_FILE": str(self.index.absolute())})

    def ask(self, *arguments: str) -> str | None:
        """Run git and return its output, or None if it answers "no" with its exit code."""
        try:
            return self.git(*arguments)
        except GitError:
            return None

    def git(self, *arguments: str, stdin: str = "", env: dict[str, str] | None = None) -> str:
        # Named outright: had the agent deleted `.git`, git would search upwards and find some other repository.
        place = {"GIT_DIR": str(self._git_dir.absolute()), "GIT_WORK_TREE": str(self.path.absolute())}
        return git(self.path, *arguments, stdin=stdin, env=place | (env or {}))


def split(listing: str) -> list[str]:
    """The entries of git's `-z` output."""
    return [entry for entry in listing.split("\0") if entry]
