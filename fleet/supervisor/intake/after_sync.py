"""What a sync means for the store: holds placed and lifted, and published tasks that have ended."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from fleet.model.config import Config
from fleet.model.holds import Hold, Scope
from fleet.model.settings import Repo
from fleet.model.sync import Synced, SyncState
from fleet.model.tasks import Task, TaskState
from fleet.observe.snapshot import repo_fingerprint
from fleet.store.store import Store
from fleet.trackers import local
from fleet.workspace.checkout import Checkout

log = logging.getLogger(__name__)


def remote_retry_wait(config: Config) -> float:
    """Asking a remote again costs no model time, so it starts sooner than any other retry."""
    return min(max(config.poll_interval, 5.0), 60.0)


def hold_repo(store: Store, config: Config, repo: Repo, synced: Synced, now: float) -> Hold:
    """After a sync that gave no base to work from."""
    settings = repo_fingerprint(config, repo.name)
    hold = Hold(Scope.REPO, repo.name, synced.state.value, synced.detail or "", now, settings=settings)
    return store.holds.record_failure(hold, remote_retry_wait(config))


def apply_sync(store: Store, repo: Repo, synced: Synced, published: Sequence[Task]) -> None:
    """After a sync that gave a base.

    `published` must have been read before the remote was asked, or a branch pushed in between would look deleted.
    """
    base, branches = synced.base, synced.task_branches
    assert base
    assert branches is not None
    for hold in store.holds.on_repo_and_tasks(repo.name):
        if _is_resolved(hold, base):
            store.holds.lift(hold.scope, hold.name)
    for task in published:
        run = store.runs.get(task.run_id)
        assert run
        if is_merged := Checkout(repo.checkout).contains(base, run.commit_id or ""):
            store.runs.mark_merged(run.id)
        ending = local.ending(task, branches, is_merged=is_merged)
        if ending and store.tasks.advance(task, replace(task, state=TaskState.DONE, reason=ending)):
            log.info("%s: done; %s", task.name, ending, extra={"event": "done", "task": task.name})


def _is_resolved(hold: Hold, base: str) -> bool:
    """A good sync ends a hold that a bad one placed, and one that waits for a new base."""
    return (hold.scope is Scope.REPO and hold.cause in set(SyncState)) or hold.base not in (None, base)
