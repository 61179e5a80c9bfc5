"""What a sync means for the store: holds placed and lifted, and published branches that have ended."""

import logging
from collections.abc import Sequence

from anyio.to_thread import run_sync

from fleet.model.config import Config
from fleet.model.holds import ERROR, Hold, Scope
from fleet.model.settings import Repo
from fleet.model.sync import Synced, SyncState
from fleet.model.tasks import Change, Task
from fleet.observe.snapshot import repo_fingerprint
from fleet.policy import transitions
from fleet.store.store import Store
from fleet.supervisor.isolation import remote_retry_wait
from fleet.workspace.checkout import Checkout

log = logging.getLogger(__name__)

_SYNC_FAILURES = frozenset(SyncState)


def hold_repo(store: Store, config: Config, repo: Repo, synced: Synced, now: float) -> Hold:
    """Hold a repo whose sync gave no base to work from. Whatever an earlier sync ran into is no longer the cause."""
    hold = Hold(
        Scope.REPO,
        repo.name,
        synced.state.value,
        synced.detail or "",
        now,
        settings=repo_fingerprint(config, repo.name),
    )
    with store.transaction():
        for earlier in store.holds.on(Scope.REPO, repo.name):
            if earlier.cause in _SYNC_FAILURES - {hold.cause}:
                store.holds.lift(earlier.scope, earlier.name, earlier.cause)
        return store.holds.record_failure(hold, remote_retry_wait(config))


async def apply_sync(store: Store, repo: Repo, synced: Synced, published: Sequence[Task]) -> None:
    """Lift the holds that a good sync resolves, and end the tasks whose branch was merged or deleted.

    `published` must have been read before the remote was asked, or a branch pushed in between would look deleted.
    """
    base, branches = synced.base, synced.branches
    assert base
    assert branches is not None
    for hold in store.holds.on_repo_and_tasks(repo.name):
        was_the_sync = hold.scope is Scope.REPO and hold.cause in (*_SYNC_FAILURES, ERROR)
        if was_the_sync or hold.base not in (None, base):
            store.holds.lift(hold.scope, hold.name, hold.cause)
    for task in published:
        change = task.change or Change(task.branch_in(repo))
        is_merged = await run_sync(Checkout(repo.checkout).contains, base, change.head or "")
        if is_merged or change.branch not in branches:
            done = transitions.branch_ended(task, change.branch, is_merged=is_merged)
            if store.tasks.advance(task, done):
                log.info("%s: done; %s", task.name, done.reason, extra={"event": "done", "task": task.name})
