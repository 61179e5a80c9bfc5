"""What ended runs leave on the disk, and which of it may go. Nothing here can delete unpushed work."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from fleet.model.config import Config
from fleet.model.folders import RunFolder, StateFolder
from fleet.model.units import HOUR, MINUTE
from fleet.process.files import remove_tree
from fleet.process.locks import is_held
from fleet.sandbox.base import NO_SANDBOX
from fleet.store.store import Store
from fleet.supervisor.runs.sandbox_garbage import SandboxGarbage
from fleet.supervisor.runs.setup_garbage import SetupGarbage
from fleet.worker.run_files import read_assignment, read_result
from fleet.workspace.clones.worktree import clone_or_worktree
from fleet.workspace.gitcall import GitError
from fleet.workspace.merged_refs import prune_merged_refs
from fleet.workspace.repository import Repository


class GarbageCollector:
    """Finds and deletes what ended runs left. It asks the store only when made, so the rest can run in a thread."""

    def __init__(self, store: Store, state: StateFolder, config: Config) -> None:
        self._state = state
        self._cutoff = time.time() - config.keep_logs
        # Listed first: a run that is admitted after the store was asked must not look forgotten.
        self.runs = _folders(state, state.runs)
        self._from_old_release = _folders(state, state.worktrees)
        live = store.runs.here()
        self._live = {run.id for run in live}
        self.sandbox = SandboxGarbage(state, config, {run.repo for run in live})
        self.setup = SetupGarbage(state, config)
        merged = store.tasks.merged_heads(store.now() - config.keep_logs)
        self._merged_heads = {repo.checkout: merged[name] for name, repo in config.repos.items() if name in merged}
        tasks = store.tasks.open()
        self._latest_of_open_tasks = {task.run_id for task in tasks}
        self._latest_of_open_tasks |= {opinion.run_id for task in tasks if (opinion := task.hints.pending_opinion)}

    @cached_property
    def _with_clones(self) -> list[RunFolder]:
        """The runs whose clones exist. They are found through our own runs, since `work_dir` may hold other things."""
        return [folder for folder in dict.fromkeys((*self._from_old_release, *self.runs)) if folder.work.exists()]

    def finished_clones(self) -> list[RunFolder]:
        """The ended runs whose clones remain though their work is saved. A worker removes its own, unless killed."""
        return [folder for folder in self._with_clones if self._has_ended(folder) and _is_saved(folder)]

    def kept_clones(self) -> list[RunFolder]:
        """The ended runs whose clones must stay, since they may hold the only copy of something."""
        return [folder for folder in self._with_clones if self._has_ended(folder) and not _is_saved(folder)]

    def old_runs(self) -> list[RunFolder]:
        needed = self._latest_of_open_tasks | {folder.run_id for folder in self.kept_clones()}
        old = (folder for folder in self.runs if folder.run_id not in needed and self._is_old(folder.path))
        return list(filter(self._has_ended, old))

    def sweep(self) -> list[str]:
        """Delete all that may go. Returns the runs that no longer have a rescue ref, since their work was merged."""
        for folder in self.finished_clones():
            remove_clone(folder)
        for folder in self.old_runs():
            if not folder.work.exists():  # Its result is all that says that the clone may go.
                remove_tree(folder.path)
                folder.suite_marker.unlink(missing_ok=True)
        for check in filter(self._is_old, (*self._state.bases.glob("*/*"), *self._state.base_locks.glob("*/*"))):
            check.unlink(missing_ok=True)
        self.sandbox.sweep()
        self.setup.sweep()
        return self._prune_refs()

    def _prune_refs(self) -> list[str]:
        """Prune only the refs of runs whose folders are gone. Until then, a ref is what says that a run was pushed."""
        pruned = []
        for checkout, heads in self._merged_heads.items():
            with suppress(GitError):  # It is for a sync to report a checkout that is missing or damaged.
                pruned += prune_merged_refs(
                    Repository(checkout), heads, lambda run: not self._state.run(run).path.exists()
                )
        return pruned

    def _has_ended(self, folder: RunFolder) -> bool:
        return folder.run_id not in self._live and not is_held(folder.lock)

    def _is_old(self, path: Path) -> bool:
        with suppress(OSError):
            return path.stat().st_mtime < self._cutoff
        return False


def remove_clone(folder: RunFolder) -> None:
    if work := read_assignment(folder):
        clone_or_worktree(work, folder, {}, NO_SANDBOX).tidy()
    remove_tree(folder.work)


def gc_is_due(state: StateFolder, *, is_urgent: bool) -> bool:
    """Whether to clean up now, which it then records. That is about hourly, across supervisors and passes from cron."""
    with suppress(FileNotFoundError):
        if abs(time.time() - state.cleaned.stat().st_mtime) < (MINUTE if is_urgent else HOUR):
            return False
    try:
        state.cleaned.touch()
        # By our own clock. Were the file system's an hour off, every tick would clean, and so bring on the next.
        os.utime(state.cleaned, (time.time(), time.time()))
    except OSError:
        return False
    return True


def _is_saved(folder: RunFolder) -> bool:
    with suppress(OSError):
        return (result := read_result(folder)) is not None and not result.kept_worktree
    return False


def _folders(state: StateFolder, parent: Path) -> list[RunFolder]:
    return list(map(state.run, sorted(_names_in(parent))))


def _names_in(parent: Path) -> Iterator[str]:
    return (entry.name for entry in parent.glob("*") if entry.is_dir() and not entry.is_symlink())
