"""A builtin run's worktree: making it, telling the agent's work from setup's, and committing that work."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from fleet.model.frozen import frozen
from fleet.process.files import make_writable, read_record, remove_tree, write_atomically, write_record
from fleet.workspace.changes import FileChange
from fleet.workspace.gitcall import GitError, git
from fleet.workspace.rescue import Saved, WorkingFolder, split


@frozen
class _WorktreeStart:
    """The worktree as the agent found it."""

    tree: str
    untracked: tuple[str, ...] = ()
    nested: tuple[str, ...] = ()
    stashes: tuple[str, ...] = ()


class Worktree:
    def __init__(self, checkout: Path, path: Path, run_id: str, base: str) -> None:
        self.path = path
        self._checkout = checkout
        self._base = base
        self._made_at: Path | None = None
        # A branch of its own, so that nothing left by an earlier attempt is ever in the way.
        self._branch = f"fleet/run-{run_id}"
        self.git_dir = checkout / ".git" / "worktrees" / path.name
        self._start_record = self.git_dir / "fleet-start.json"
        self._folder = WorkingFolder(path, self.git_dir, run_id)
        self.identity = self._folder.identity

    def create(self) -> None:
        self.path.parent.mkdir(exist_ok=True)
        self._made_at = self.path.absolute()
        git(self._checkout, "worktree", "add", "-q", "--no-track", "-b", self._branch, str(self._made_at), self._base)

    def repair_if_moved(self) -> None:
        """Renew git's absolute links between the worktree and the checkout, if the fleet's folder has moved."""
        if self._has_moved():
            with suppress(GitError):  # Our own calls name both folders outright, so only `verify` could miss them.
                git(self._checkout, "worktree", "repair", str(self.path.absolute()))

    def note_start(self, *, after_setup: bool) -> None:
        """Remember what is here before the agent, so that it is never taken for the agent's work."""
        folder, stashes = self._folder, tuple(self._folder.reflog("refs/stash"))
        start = _WorktreeStart(self._base, stashes=stashes)
        if after_setup:
            nested = self._stage(self._base)
            start = _WorktreeStart(folder.staged("write-tree"), tuple(self._untracked()), tuple(nested), stashes)
        write_record(self._start_record, start)

    def merge_saved_work(self, work: str) -> str | None:
        """Merge an interrupted run's commit, and return the new HEAD. None, with no change, if it no longer merges."""
        options = (
            "-q",
            "--ff",
            "--no-edit",
            "--no-gpg-sign",
            "--no-verify-signatures",
            "-m",
            "Carry on from saved work",
        )
        try:
            self._folder.git("merge", *options, work, env=self.identity())
        except GitError:
            self._folder.ask("merge", "--abort")
            return None
        return self._folder.resolve("HEAD")

    def save(self, message: str) -> Saved:
        """Commit the edits and new files on top of the agent's own commits. The worktree ends up on that commit."""
        folder, base, start = self._folder, self._base, self._start()
        head = folder.resolve("HEAD") or base
        nested = self._stage(head)
        from_setup = self._unstage_what_setup_made(start)
        tree = folder.staged("write-tree")

        committed = set(split(folder.git("log", "--format=", "--name-only", "--no-renames", "-z", f"{base}..{head}")))
        # A history that left the base, or that swept up setup's files (a local .env, say), is kept but not built on.
        can_build_on_head = folder.contains(head, base) and not committed & from_setup
        commit = folder.commit(tree, [head if can_build_on_head else base], message)
        stashes = [stash for stash in folder.reflog("refs/stash") if stash not in start.stashes]
        aside = [head, *folder.reflog("HEAD"), *stashes, folder.resolve(f"refs/heads/{self._branch}") or base]
        ref = folder.keep(commit, aside, base, message)

        folder.index.replace(self.git_dir / "index")
        (self.git_dir / "index.lock").unlink(missing_ok=True)
        write_atomically(self.git_dir / "HEAD", f"{commit}\n")
        nested = sorted({*nested, *filter(folder.is_repository, committed)}.difference(start.nested))
        return Saved(commit if tree != folder.tree_of(base) else None, ref, tuple(nested))

    def changed_files(self, commit: str) -> list[str]:
        return split(self._folder.git("diff-tree", "-r", "-z", "--name-only", self._base, commit))

    def strip_to_commit(self) -> bool:
        """Delete all that will not be pushed, so that it cannot help `verify`. Then setup is needed again.

        Returns False, with nothing deleted, if there is only what setup made and the agent left that alone. What
        setup made may hold absolute paths, as a virtual environment does, so it never outlasts a move.
        """
        untracked, noted_at = self._untracked(), self._start_record.stat().st_ctime_ns
        is_as_set_up = tuple(untracked) == self._start().untracked and not self._has_moved()
        if is_as_set_up and not any(_changed_since(self.path / name, noted_at) for name in untracked):
            return False
        self._clean()
        return True

    def return_to_base(self, overlay: tuple[FileChange, ...]) -> None:
        """Leave nothing but the base's files, with these changes laid over them. Only once the work is saved."""
        folder, commit = self._folder, self._base
        if overlay:
            gone = "0 " + "0" * len(commit)
            entries = (f"{f'{c.new.mode} {c.new.object_id}' if c.new else gone}\t{c.path}\0" for c in overlay)
            folder.staged("read-tree", commit)
            folder.staged("update-index", "-z", "--index-info", stdin="".join(entries))
            commit = folder.commit(folder.staged("write-tree"), [commit], "The change's tests alone\n")
        (self.git_dir / "index.lock").unlink(missing_ok=True)
        write_atomically(self.git_dir / "HEAD", f"{commit}\n", durable=False)
        self._clean()

    def tidy(self) -> None:
        """Remove the worktree, once its work is saved. Whatever resists deletion stays."""
        for folder in (self.path, self.git_dir):
            remove_tree(folder)
        with suppress(GitError):
            git(self._checkout, "update-ref", "-d", f"refs/heads/{self._branch}")

    def _has_moved(self) -> bool:
        return self.path.absolute() != self._made_at

    def _stage(self, head: str) -> list[str]:
        """Stage all files, and return the folders whose work cannot be staged."""
        folder = self._folder
        return [*folder.stage_everything(head, self._excludes()), *folder.submodules_with_hidden_work(head)]

    def _clean(self) -> None:
        """Leave only HEAD's files, as in a new worktree."""
        make_writable(self.path)
        self._folder.git("reset", "-q", "--hard")
        self._folder.git("clean", "-qffdx")
        for name in self._folder.filled_submodules("HEAD"):
            shutil.rmtree(self.path / name)
            (self.path / name).mkdir()

    def _unstage_what_setup_made(self, start: _WorktreeStart) -> set[str]:
        """Put back the base's version of each file that is still as setup left it, and return their paths."""
        if start.tree == self._base:  # There was no setup.
            return set()
        changes = split(self._folder.git("diff-tree", "-r", "-z", "--no-renames", self._base, start.tree))
        touched = set(split(self._folder.staged("diff-index", "--cached", "--name-only", "-z", start.tree)))
        originals = {path: raw[1:].split() for raw, path in zip(changes[::2], changes[1::2], strict=True)}
        untouched = originals.keys() - touched
        entries = "".join(f"{originals[path][0]} {originals[path][2]}\t{path}\0" for path in untouched)
        self._folder.staged("update-index", "-z", "--index-info", stdin=entries)
        return untouched

    def _excludes(self) -> list[str]:
        """Git's options for the repo's ignore files and the user's.

        They leave out `info/exclude`, where one agent could hide another's work.
        """
        default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git" / "ignore"
        users = self._folder.ask("config", "--global", "--includes", "--path", "--get", "core.excludesFile") or default
        return ["--exclude-per-directory=.gitignore", *([f"--exclude-from={users}"] if Path(users).is_file() else [])]

    def _untracked(self) -> list[str]:
        """The untracked paths, including ignored files, empty folders and the content of submodules."""
        others = split(self._folder.git("ls-files", "-z", "--others", "--directory"))
        return others + self._folder.filled_submodules("HEAD")

    def _start(self) -> _WorktreeStart:
        return read_record(self._start_record, _WorktreeStart) or _WorktreeStart(self._base)


def _changed_since(path: Path, moment: int) -> bool:
    if path.lstat().st_ctime_ns >= moment:
        return True
    return path.is_dir() and not path.is_symlink() and any(_changed_since(entry, moment) for entry in path.iterdir())
