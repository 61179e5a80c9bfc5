"""Finding the commit that a run must build on, if its task already has a branch on the remote."""

from dataclasses import replace

from anyio.to_thread import run_sync

from fleet.model.config import Config
from fleet.model.errors import FleetError
from fleet.model.follow_up import PullStatus
from fleet.model.runs import RunKind
from fleet.model.settings import Repo
from fleet.model.sync import Synced
from fleet.model.tasks import Task
from fleet.policy import follow_up, transitions
from fleet.store.store import Store
from fleet.workspace import lfs
from fleet.workspace.remote import Remote
from fleet.workspace.repository import Repository


async def head_to_build_on(store: Store, config: Config, task: Task, kind: RunKind, synced: Synced) -> str | None:
    """Fetch and return the branch's head. None means that the run starts over, as only our own commits are there."""
    if task.change is None or not kind.makes_changes:
        return None
    repo, branch = config.repos[task.repo], task.change.branch
    if branch not in (synced.branches or ()):
        if kind is RunKind.FOLLOW_UP:
            raise FleetError(f"{branch} is no longer on the remote, so there is nothing to add to.")
        return None
    remote, ref = Remote(repo.url, config.git_timeout), f"refs/remotes/origin/{branch}"
    await remote.fetch(repo.checkout, f"+refs/heads/{branch}:{ref}")
    head = await run_sync(Repository(repo.checkout).git, "rev-parse", ref)
    if kind is RunKind.TASK and head in replaceable_commits(store, task):
        return None
    if await run_sync(lfs.is_used, repo.checkout, head):
        await remote.fetch_lfs(repo.checkout, head)
    return head


def replaceable_commits(store: Store, task: Task) -> set[str | None]:
    """The commits that a fresh start may push over. Once a person has added to the branch, there are none."""
    if task.change and task.change.follow_up.has_others_commits:
        return set()
    return {run.commit_id for run in store.runs.of_task(task)} | {task.change.head if task.change else None}


def still_due(store: Store, repo: Repo, task: Task, head: str) -> Task | None:
    """Return the task if its round is due with the branch at `head`. A person may have pushed since the last poll."""
    change = task.change
    assert change
    if task.round and head != change.head and not task.round.is_requested:
        reason = f"Its last round was given up, since someone pushed to {change.branch}."
        store.tasks.advance(task, transitions.round_failed(task, follow_up.OVERTAKEN, reason))
        return None
    if change.current_status and change.current_status.head != head:
        store.tasks.save_status(task, status := PullStatus(head, change.head))
        task = replace(task, change=replace(change, status=status))
    return None if follow_up.waiting(task, repo, store.now()) else task
