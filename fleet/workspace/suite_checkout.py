"""The checkout itself, lent to an autospec-run worker."""

from contextlib import suppress
from pathlib import Path

from fleet.model.folders import RunFolder
from fleet.model.frozen import frozen
from fleet.process.files import read_record, remove_tree, sync_disk, write_record
from fleet.workspace.gitcall import SYNCED, GitError, split
from fleet.workspace.repair import back_up_config, restore_head
from fleet.workspace.repository import Repository
from fleet.workspace.rescue import Saved, rescue_ref
from fleet.workspace.staging import Index


@frozen
class _CheckoutStart:
    commit: str
    branch: str | None
    was_clean: bool
    ignored: tuple[str, ...]
    """The files that git ignored, such as a person's `.env`. They stay theirs even if the run stops ignoring them."""


class SuiteCheckout:
    def __init__(self, checkout: Path, folder: RunFolder) -> None:
        self.path = checkout
        self.git_dir = checkout / ".git"
        self._record = folder.checkout_before
        self._notes = folder.clone_notes
        self._rescue_ref = rescue_ref(folder.run_id)
        self._repository = Repository(checkout)
        self._index = Index(self._repository, self.git_dir / "fleet-rescue-index")
        self.identity = self._repository.identity

    def note_start(self) -> None:
        repository = self._repository
        back_up_config(self.path)
        if repository.ask("config", "--local", "core.fsync") is None:  # The agent's own git writes here too.
            repository.git("config", "core.fsync", SYNCED)
        entries = split(repository.git("status", "--porcelain", "-z", "--untracked-files=all", "--ignored=matching"))
        ignored = tuple(entry[3:] for entry in entries if entry.startswith("!! "))
        # A worktree that an earlier run left inside is never touched, so it does not count as a change.
        changes = [entry for entry in entries if not entry.startswith("!! ") and not entry.endswith("/")]
        is_busy = any((self.git_dir / name).exists() for name in ("index.lock", "rebase-merge", "rebase-apply"))
        branch = repository.ask("symbolic-ref", "-q", "--short", "HEAD")
        write_record(
            self._record, _CheckoutStart(repository.git("rev-parse", "HEAD"), branch, not (changes or is_busy), ignored)
        )

    def save(self, message: str) -> Saved:
        """Keep what is uncommitted, and commits that the remote lacks. Nothing in the checkout changes."""
        repository, start = self._repository, read_record(self._record, _CheckoutStart)
        if start and start.branch:
            restore_head(self.path, start.branch)
        head = repository.git("rev-parse", "HEAD")
        self._index.path.unlink(missing_ok=True)
        self._index.stage_everything(head, spare=set(start.ignored if start else ()))
        tree = self._index.write_tree()
        commit = head if tree == repository.tree_of(head) else repository.commit(tree, [head], message)
        branch_tip = (start and start.branch and repository.resolve(f"refs/heads/{start.branch}")) or head
        if not self._unpushed(commit, branch_tip):
            return Saved()
        tips = filter(None, (commit, branch_tip, repository.resolve(self._rescue_ref)))
        aside = sorted(set(repository.git("merge-base", "--independent", *tips).split()) - {commit})
        repository.git(
            "update-ref", self._rescue_ref, repository.commit(tree, [commit, *aside], message) if aside else commit
        )
        return Saved(commit, self._rescue_ref)

    def tidy(self) -> None:
        """Make the checkout clean again, but only if it was so at the start. Call it once `save` has succeeded."""
        start = read_record(self._record, _CheckoutStart)
        if start and start.was_clean and self._index.path.exists():
            with suppress(GitError):  # It then stays dirty, which `sync` reports.
                self._restore(start)
        self._index.path.unlink(missing_ok=True)
        remove_tree(self._notes)

    def _restore(self, start: _CheckoutStart) -> None:
        repository = self._repository
        (self.git_dir / "index.lock").unlink(missing_ok=True)  # There was none before, and the run's git is dead.
        for operation in ("rebase", "am", "cherry-pick"):
            repository.ask(operation, "--quit")
        tip = (start.branch and repository.resolve(f"refs/heads/{start.branch}")) or start.commit
        if self._unpushed(tip) and repository.contains(self._rescue_ref, tip):
            tip = start.commit
        # From the index that was saved, so that exactly the files in the rescue ref go and no other.
        self._index.git("read-tree", "--reset", "-u", tip)
        if start.branch:
            repository.git("update-ref", f"refs/heads/{start.branch}", tip)
            repository.git("symbolic-ref", "HEAD", f"refs/heads/{start.branch}")
        else:
            repository.git("update-ref", "--no-deref", "HEAD", tip)
        repository.git("reset", "-q")
        sync_disk(self.git_dir)  # A file that a power cut had emptied would look like a person's edit.

    def _unpushed(self, *commits: str) -> bool:
        return bool(self._repository.git("rev-list", "-1", *commits, "--not", "--remotes"))
