"""Finding the commit that a run must build on, if its task already has a branch on the remote."""

from dataclasses import replace

from anyio.to_thread import run_sync

from fleet.model.config import Config
from fleet.model.errors import FleetError
from fleet.model.follow_up import CiState, Trigger
from fleet.model.runs import RunKind
from fleet.model.settings import Repo
from fleet.model.sync import Synced
from fleet.model.tasks import Task
from fleet.policy import follow_up, transitions
from fleet.store.store import Store
from fleet.trackers.remotes import remote_of
from fleet.workspace import lfs
from fleet.workspace.repository import Repository


async def head_to_build_on(store: Store, config: Config, task: Task, kind: RunKind, synced: Synced) -> str | None:
    """Fetch and return the branch's head. None means that the run starts over, as nothing of a person's is at stake."""
    if task.change is None or not kind.makes_changes:
        return None
    repo, branch = config.repos[task.repo], task.change.branch
    if branch not in (synced.branches or ()):
        if kind is RunKind.FOLLOW_UP:
            raise FleetError(f"{branch} is no longer on the remote, so there is nothing to add to.")
        return None
    head = await _fetch(config, task, branch)
    is_merged = await run_sync(Repository(repo.checkout).contains, synced.base or "", head)
    # A person's clone may be older than the last round, whose commits must then not be pushed over.
    is_by_hand = task.hints.handed_in and task.hints.handed_in.is_by_hand
    if kind is RunKind.TASK and (is_merged or (not is_by_hand and head in replaceable_commits(store, task))):
        return None
    return head


async def with_pulls_base(config: Config, task: Task, synced: Synced) -> Synced:
    """The sync's result with the base of the task's pull request, which a person may have pointed at another branch."""
    branch = task.change.status.base_branch if task.change and task.change.status else ""
    if branch in ("", synced.branch) or branch not in (synced.branches or ()):
        return synced
    return replace(synced, branch=branch, base=await _fetch(config, task, branch))


def replaceable_commits(store: Store, task: Task) -> set[str | None]:
    """The commits that a fresh start may push over. Once a person has added to the branch, there are none."""
    if task.change and task.change.follow_up.has_others_commits:
        return set()
    by_agents = {run.commit_id for run in store.runs.of_task(task) if run.has_agent}
    return by_agents | {task.change.head if task.change else None}


def still_due(store: Store, repo: Repo, task: Task, head: str) -> Task | None:
    """Return the task if its round is due with the branch at `head`. A person may have pushed since the last poll."""
    change = task.change
    assert change
    if task.round and head != change.head and not task.round.is_requested:
        reason = f"Its last follow-up round was dropped, since someone pushed to {change.branch}."
        store.tasks.advance(task, transitions.round_failed(task, follow_up.OVERTAKEN, reason))
        return None
    if change.current_status and change.current_status.head != head:
        reviews = tuple(signal for signal in change.current_status.signals if signal.trigger is Trigger.REVIEW)
        status = replace(change.current_status, head=head, ci=CiState.PENDING, signals=reviews)
        store.tasks.save_status(task, status)
        task = replace(task, change=replace(change, status=status))
    return None if follow_up.waiting(task, repo, store.now()) else task


async def _fetch(config: Config, task: Task, branch: str) -> str:
    """Fetch a branch and its Git LFS objects into the checkout, and return its head."""
    repo = config.repos[task.repo]
    remote, ref = remote_of(config, repo), f"refs/remotes/origin/{branch}"
    await remote.fetch(repo.checkout, f"+refs/heads/{branch}:{ref}")
    head = await run_sync(Repository(repo.checkout).git, "rev-parse", ref)
    if await run_sync(lfs.is_used, repo.checkout, head):
        await remote.fetch_lfs(repo.checkout, head)
    return head
