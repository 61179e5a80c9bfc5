"""A person's own clone of a task's work, which needs nothing of the fleet's folders once it is made."""

from pathlib import Path

from anyio.to_thread import run_sync

from fleet.model.errors import UsageError
from fleet.model.frozen import frozen
from fleet.model.settings import Repo
from fleet.model.tasks import Task
from fleet.process.files import remove_tree
from fleet.workspace import lfs
from fleet.workspace.gitcall import FETCH, LOCAL_TRANSPORT
from fleet.workspace.remote import Remote
from fleet.workspace.repository import Repository

SAVED_BRANCH = "fleet-saved"


@frozen
class TakenOver:
    branch: str
    commit: str
    source: str
    """`published`, `saved`, or `base` for a task that has no work yet."""
    has_saved_branch: bool = False
    """Whether saved work was put on `SAVED_BRANCH`, because it lacks commits that a person has pushed."""


async def clone_for_person(repo: Repo, task: Task, saved: str | None, folder: Path, remote: Remote) -> TakenOver:
    """Clone the remote, and switch to the task's branch. `saved` is work that the fleet's checkout has.

    The folder must be absent or empty, and is left that way if this fails.
    """
    existed = await run_sync(_claim, folder)
    try:
        await remote.clone(folder)
        return await run_sync(_switch_to_work, Repository(folder), repo, task, saved)
    except BaseException:
        _clear(folder, keep_folder=existed)
        raise


def _claim(folder: Path) -> bool:
    """Check that the folder is free, and return whether it exists."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} exists, and is not an empty folder. Name another.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    return folder.exists()


def _clear(folder: Path, *, keep_folder: bool) -> None:
    remove_tree(folder)
    if keep_folder:
        folder.mkdir(exist_ok=True)


def _switch_to_work(clone: Repository, repo: Repo, task: Task, saved: str | None) -> TakenOver:
    branch = task.branch_in(repo)
    # Until we have pushed, a branch of that name is someone else's.
    tip = clone.resolve(f"refs/remotes/origin/{branch}") if task.change or not saved else None
    if saved:
        clone.git(*LOCAL_TRANSPORT, "-c", "protocol.version=2", *FETCH, str(repo.checkout.absolute()), saved)
        lfs.copy_objects(Repository(repo.checkout).git_dir, clone.git_dir)
    if saved and tip and (clone.contains(tip, saved) or saved == (task.change and task.change.head)):
        saved = None
    is_only_ours = task.change is not None and tip == task.change.head
    if saved and (not tip or is_only_ours or clone.contains(saved, tip)):
        found = TakenOver(branch, saved, "saved")
    elif tip:
        found = TakenOver(branch, tip, "published", has_saved_branch=bool(saved))
    else:
        base = f"refs/remotes/origin/{repo.branch}" if repo.branch else "HEAD"
        found = TakenOver(branch, clone.git("rev-parse", "--verify", f"{base}^{{commit}}"), "base")
    clone.git("checkout", "--quiet", "--no-track", "-B", branch, found.commit)
    if tip:
        clone.git("branch", "--quiet", f"--set-upstream-to=origin/{branch}")
    if saved and found.has_saved_branch:
        clone.git("branch", "--quiet", SAVED_BRANCH, saved)
    return found
