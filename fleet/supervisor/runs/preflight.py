"""What is found out about a repo before an agent is paid: that its files can be had, and its work pushed."""

import logging
import os
from contextlib import suppress

from anyio.to_thread import run_sync

from fleet.model.config import Config
from fleet.model.folders import StateFolder
from fleet.model.holds import BRANCH_TAKEN, PUSH_FAILED, Hold, Scope, fingerprint
from fleet.model.runs import Outcome
from fleet.model.settings import Repo
from fleet.model.sync import Synced
from fleet.model.tasks import Task
from fleet.observe.snapshot import repo_fingerprint
from fleet.policy.holds import describe_hold
from fleet.process.files import tail, write_atomically
from fleet.store.store import Store
from fleet.supervisor.isolation import remote_retry_wait
from fleet.trackers.admin import MissingRight
from fleet.trackers.apps import has_app
from fleet.trackers.connections import Connections
from fleet.trackers.protocols import TrackerError
from fleet.trackers.remotes import remote_of
from fleet.workspace import lfs
from fleet.workspace.gitcall import GitError
from fleet.workspace.push_check import check_branch, name_conflict, try_push
from fleet.workspace.remote import Remote

log = logging.getLogger(__name__)


class Preflight:
    def __init__(self, store: Store, state: StateFolder, connections: Connections) -> None:
        self._store = store
        self._connections = connections
        self._state = state

    async def passes(self, config: Config, task: Task, synced: Synced) -> bool:
        """Whether the task may start. If not, a hold says why. The caller has the checkout's lock."""
        assert synced.base
        repo, branches = config.repos[task.repo], synced.branches or ()
        remote, branch = remote_of(config, repo), task.branch_in(repo)
        if conflict := name_conflict(branch, branches):
            is_the_prefix = name_conflict(check_branch(repo, config.node_id), branches)
            return self._hold(config, repo, BRANCH_TAKEN, conflict, None if is_the_prefix else task)
        if problem := await _fetch_lfs_objects(remote, repo, synced.base):
            return self._hold(config, repo, Outcome.SETUP_FAILED, problem)
        if problem := await self._prove_push(remote, config, repo, task):
            return self._hold(config, repo, PUSH_FAILED, problem)
        for hold in self._store.holds.on(Scope.REPO, repo.name):
            if hold.cause in (BRANCH_TAKEN, PUSH_FAILED):
                self._store.holds.lift(hold.scope, hold.name, hold.cause)
        return True

    async def _prove_push(self, remote: Remote, config: Config, repo: Repo, task: Task) -> str | None:
        """Try a push and the token's rights, once for each repo and node, and return what is wrong.

        A task that a person has retried goes without, since a remote may refuse the trial and take real work. So
        does the review of work that is paid for already. A retried task beside another run gets no such exception,
        so that only one agent is at stake.
        """
        is_alone = not repo.is_parallel or all(run.repo != repo.name for run in self._store.runs.live())
        skips_trial = (task.hints.was_retried and is_alone) or task.hints.pending_opinion
        if skips_trial or tail(self._state.push_check(repo.name)) == _push_settings(repo):
            return None
        if missing := await self._missing_right(config, repo):  # First, since a refused push would not name it.
            return f"no agent was started, because {missing.problem} {missing.remedy}"
        try:
            await try_push(remote, repo.checkout, repo, config.node_id)
        except GitError as error:
            return (
                f"a trial push failed, so no agent was started: {str(error).rstrip('.')}. "
                "If the remote would accept a real change, "
                f"`autospec-fleet retry {task.name}` goes ahead without the trial."
            )
        record_push(self._state, repo)
        return None

    async def _missing_right(self, config: Config, repo: Repo) -> MissingRight | None:
        """What would keep the forge's token from handing in work, if the forge says."""
        if repo.has_forge:
            with suppress(TrackerError):
                async with self._connections.forge(config, repo) as (_, host):
                    missing = await host.admin.missing_rights(repo.name, may_probe=True)
                    return next((right for right in missing if right.is_needed), None)
        return None

    def _hold(self, config: Config, repo: Repo, cause: str, detail: str, task: Task | None = None) -> bool:
        """Hold the task, or without one the repo. It returns False, for `passes` to pass on."""
        now = self._store.now()
        hold = Hold(Scope.REPO, repo.name, cause, detail, now, settings=repo_fingerprint(config, repo.name))
        hold = Hold(Scope.TASK, task.name, cause, detail, now) if task else hold
        hold = self._store.holds.record_failure(hold, remote_retry_wait(config))
        self._store.runs.move_to_back(repo.name)
        log.warning("%s", describe_hold(hold, now), extra={"event": "held", "repo": repo.name})
        return False


def record_push(state: StateFolder, repo: Repo) -> None:
    """Note that the remote has taken a push, so that no trial is needed while the settings stay as they are."""
    record = state.push_check(repo.name)
    with suppress(OSError):  # There is then another trial.
        record.parent.mkdir(exist_ok=True)
        write_atomically(record, _push_settings(repo), durable=False)


def forget_push(state: StateFolder, repo: Repo) -> None:
    """Ask for a new trial before the next agent."""
    with suppress(OSError):
        state.push_check(repo.name).unlink()


def _push_settings(repo: Repo) -> str:
    as_app = ("app",) if has_app(repo.server_of(repo.tracker), os.environ) else ()
    return fingerprint((repo.url, repo.branch_prefix, repo.sign_off, *as_app))


async def _fetch_lfs_objects(remote: Remote, repo: Repo, base: str) -> str | None:
    """Fetch the base's LFS objects into the checkout, where every clone finds them, and return what is wrong."""
    if not await run_sync(lfs.is_used, repo.checkout, base):
        return None
    if not lfs.is_installed():
        return lfs.MISSING
    try:
        await remote.fetch_lfs(repo.checkout, base)
    except GitError as error:
        return f"its Git LFS objects could not be fetched: {error}."
    return None
