"""The checkout itself, lent to an autospec-run worker."""

from contextlib import suppress
from pathlib import Path

from fleet.model.frozen import frozen
from fleet.process.files import read_record, write_record
from fleet.workspace.gitcall import GitError
from fleet.workspace.rescue import Saved, WorkingFolder, rescue_ref, split


@frozen
class _CheckoutStart:
    commit: str
    branch: str | None
    was_clean: bool
    ignored: tuple[str, ...]
    """The files that git ignored, such as a person's `.env`. They stay theirs even if the run stops ignoring them."""


class SuiteCheckout:
    def __init__(self, checkout: Path, record: Path, run_id: str) -> None:
        self.path = checkout
        self.git_dir = checkout / ".git"
        self._record = record
        self._rescue_ref = rescue_ref(run_id)
        self._folder = WorkingFolder(checkout, self.git_dir, run_id)
        self.identity = self._folder.identity

    def note_start(self) -> None:
        folder = self._folder
        entries = split(folder.git("status", "--porcelain", "-z", "--untracked-files=all", "--ignored=matching"))
        ignored = tuple(entry[3:] for entry in entries if entry.startswith("!! "))
        # A worktree that an earlier run left inside is never touched, so it does not count as a change.
        changes = [entry for entry in entries if not entry.startswith("!! ") and not entry.endswith("/")]
        is_busy = any((self.git_dir / name).exists() for name in ("index.lock", "rebase-merge", "rebase-apply"))
        branch = folder.ask("symbolic-ref", "-q", "--short", "HEAD")
        write_record(
            self._record, _CheckoutStart(folder.git("rev-parse", "HEAD"), branch, not (changes or is_busy), ignored)
        )

    def save(self, message: str) -> Saved:
        """Keep what is uncommitted, and commits that the remote lacks. Nothing in the checkout changes."""
        folder, start = self._folder, read_record(self._record, _CheckoutStart)
        head = folder.git("rev-parse", "HEAD")
        folder.stage_everything(head, ["--exclude-standard"], spare=start.ignored if start else ())
        commit = folder.commit(folder.staged("write-tree"), [head], message)
        branch_tip = (start and start.branch and folder.resolve(f"refs/heads/{start.branch}")) or head
        if not self._unpushed(commit, branch_tip):
            return Saved()
        return Saved(commit, folder.keep(commit, [branch_tip], None, message))

    def tidy(self) -> None:
        """Make the checkout clean again, but only if it was so at the start. Call it once `save` has succeeded."""
        folder, start = self._folder, read_record(self._record, _CheckoutStart)
        if start and start.was_clean and folder.index.exists():
            with suppress(GitError):  # It then stays dirty, which `sync` reports.
                self._restore(start)
        folder.index.unlink(missing_ok=True)

    def _restore(self, start: _CheckoutStart) -> None:
        folder = self._folder
        (self.git_dir / "index.lock").unlink(missing_ok=True)  # There was none before, and the run's git is dead.
        for operation in ("rebase", "am", "cherry-pick"):
            folder.ask(operation, "--quit")
        tip = (start.branch and folder.resolve(f"refs/heads/{start.branch}")) or start.commit
        if self._unpushed(tip) and folder.contains(self._rescue_ref, tip):
            tip = start.commit
        # From the index that was saved, so that exactly the files in the rescue ref go and no other.
        folder.staged("read-tree", "--reset", "-u", tip)
        if start.branch:
            folder.git("update-ref", f"refs/heads/{start.branch}", tip)
            folder.git("symbolic-ref", "HEAD", f"refs/heads/{start.branch}")
        else:
            folder.git("update-ref", "--no-deref", "HEAD", tip)
        folder.git("reset", "-q")

    def _unpushed(self, *commits: str) -> bool:
        return bool(self._folder.git("rev-list", "-1", *commits, "--not", "--remotes"))
