"""Pushing finished work and opening its pull request. It can be repeated at any point, and never reruns an agent."""

import logging
import os
from dataclasses import replace

from anyio.to_thread import run_sync

from fleet.harness.environment import credential_values
from fleet.model.config import Config
from fleet.model.errors import explain
from fleet.model.folders import StateFolder
from fleet.model.holds import BRANCH_TAKEN, CHANGE_REFUSED, PUSH_FAILED, RATE_LIMITED, Hold, Scope
from fleet.model.runs import Assignment, Run
from fleet.model.secrets import Redactor
from fleet.model.tasks import Task, TaskState
from fleet.observe.runs import current_assignment
from fleet.policy import transitions
from fleet.policy.holds import describe_hold
from fleet.store.store import Store
from fleet.supervisor.intake.issues import with_gate
from fleet.supervisor.isolation import remote_retry_wait
from fleet.trackers.connections import Connections
from fleet.trackers.proposal import propose
from fleet.trackers.protocols import CodeHost, IssueSource, Proposal, PullState, TrackerError, TrackerFault
from fleet.worker.run_files import read_result
from fleet.workspace.checkout import Checkout
from fleet.workspace.gitcall import GitError, git
from fleet.workspace.leaks import find_secrets
from fleet.workspace.push_check import takes_pushes
from fleet.workspace.remote import Remote, is_rejection
from fleet.workspace.rescue import published_ref, rescue_ref

log = logging.getLogger(__name__)

_CAUSES = (PUSH_FAILED, CHANGE_REFUSED, RATE_LIMITED)


class Publisher:
    def __init__(self, store: Store, state: StateFolder, connections: Connections) -> None:
        self._store = store
        self._state = state
        self._connections = connections

    async def publish(self, task: Task, config: Config) -> None:
        run, folder = self._store.runs.get(task.run_id), self._state.run(task.run_id or "")
        work = current_assignment(folder, config)
        if not run or not work or not await run_sync(Checkout(work.repo.checkout).resolve, run.commit_id or ""):
            self._park(task, f"its work is no longer in the checkout, or {folder.assignment} is missing or damaged.")
            return
        try:
            async with self._connections.visit(config, work.repo) as (issues, host):
                await self._publish(issues, host, task, run, work, config)
        except (GitError, TrackerError) as error:
            cause = await self._cause_of(error, task, work, config)
            if self._is_still_to_publish(run):  # Otherwise the hold would fall on whichever run has the task now.
                saved = f" Its work is in {run.rescue_ref}." if run.rescue_ref else ""
                detail = f"publishing {task.branch} failed: {explain(error).rstrip('.')}.{saved}"
                if cause == CHANGE_REFUSED:
                    detail += " To have it done another way, cancel the task and then retry it."
                until = error.retry_at if isinstance(error, TrackerError) else None
                self._hold(Hold(Scope.TASK, task.name, cause, detail, self._store.now(), until), config)

    async def _publish(
        self, issues: IssueSource, host: CodeHost, task: Task, run: Run, work: Assignment, config: Config
    ) -> None:
        repo = work.repo
        assert run.commit_id
        # Before the issue: had the reply to our last try been lost, a merge may have closed it since.
        pull = await host.find_pull(repo.name, task.branch, issue=task.key)
        if pull and transitions.has_ended_since_retry(task, pull):
            self._settle(task, transitions.with_pull(task, pull))
            return
        current = with_gate(self._store.tasks.get(task.id) or task, await issues.issue(repo.name, task.key), repo)
        if current.gate:
            self._store.tasks.save_issue(current, self._store.now())
            log.info("%s: not published: %s Its work is in %s.", task.name, current.gate_reason, run.rescue_ref)
            return
        if not await self._push(task, run, work, config):
            return
        proposal = await self._proposal(task, run, work)
        if pull and pull.state is PullState.OPEN:
            await host.update_pull(repo.name, pull.number, proposal)
        else:
            pull = await host.open_pull(repo.name, proposal)
        with self._store.transaction():
            self._store.runs.mark_published(run.id, task.branch, pull.url if pull else None)
            self._settle(task, transitions.pushed(task, run.commit_id, run.outcome, pull))
        # No longer in need of rescue, but still kept: the branch may be replaced or deleted.
        await run_sync(Checkout(repo.checkout).move_ref, rescue_ref(run.id), published_ref(run.id))

    async def _proposal(self, task: Task, run: Run, work: Assignment) -> Proposal:
        result = read_result(self._state.run(run.id))
        messages = await run_sync(git, work.repo.checkout, "log", "--format=%B", f"{work.base}..{run.commit_id}")
        proposal = propose(task, run, work, result.summary if result else "", messages)
        return replace(proposal, body=Redactor(self._secrets()).text(proposal.body))

    async def _push(self, task: Task, run: Run, work: Assignment, config: Config) -> bool:
        """Push the run's commit. Returns False if the task has moved on, or it would leak a secret or lose work."""
        repo, branch, commit = work.repo, task.branch, run.commit_id
        assert commit
        remote, checkout = Remote(repo.url, config.git_timeout), Checkout(repo.checkout)
        if await run_sync(checkout.resolve, published_ref(run.id)):
            return True  # The store had lost that. The branch may be merged and deleted by now, and must not come back.
        if await run_sync(find_secrets, repo.checkout, work.base, commit, self._secrets()):
            self._park(task, f"its change holds what looks like a secret, so it was not pushed. See {run.rescue_ref}.")
            return False
        ours = {earlier.commit_id for earlier in self._store.runs.of_task(task)} | {task.change and task.change.head}
        tip = (await remote.heads(repo.checkout)).tips.get(branch)
        # After the tip is read: should we freeze now and the task move on, the push will find another tip and fail.
        if not self._is_still_to_publish(run):
            return False
        if tip is None or tip in ours or await run_sync(checkout.contains, commit, tip):
            if tip != commit:
                await remote.push(repo.checkout, commit, branch, expected=tip)
            return True
        await remote.fetch(repo.checkout, f"+refs/heads/{branch}:refs/remotes/origin/{branch}")
        if await run_sync(checkout.contains, tip, commit):  # Ours with a review on top, after a reply was lost.
            return True
        detail = f"{branch} holds commits that are not ours; rename or delete it. Our work is in {run.rescue_ref}."
        self._hold(Hold(Scope.TASK, task.name, BRANCH_TAKEN, detail, self._store.now()), config)
        return False

    async def _cause_of(self, error: GitError | TrackerError, task: Task, work: Assignment, config: Config) -> str:
        """Whether this one change was refused, or the repo would take none. Only the second holds up other tasks."""
        if isinstance(error, TrackerError):
            if error.retry_at:
                return RATE_LIMITED
            return CHANGE_REFUSED if error.fault is TrackerFault.REFUSED else PUSH_FAILED
        if not is_rejection(error):
            return PUSH_FAILED
        was_refused = self._store.holds.get(Scope.TASK, task.name, CHANGE_REFUSED)
        remote = Remote(work.repo.url, config.git_timeout)
        takes_others = was_refused or await takes_pushes(remote, work.repo.checkout, work.base)
        return CHANGE_REFUSED if takes_others else PUSH_FAILED

    def _hold(self, hold: Hold, config: Config) -> None:
        """Hold the task's publishing. This try has shown what is wrong now, so it replaces the earlier causes."""
        with self._store.transaction():
            for cause in set(_CAUSES) - {hold.cause}:
                self._store.holds.lift(hold.scope, hold.name, cause)
            if hold.cause == BRANCH_TAKEN:
                self._store.holds.place(hold)
            else:
                hold = self._store.holds.record_failure(hold, remote_retry_wait(config))
        log.warning("%s", describe_hold(hold, self._store.now()))

    def _is_still_to_publish(self, run: Run) -> bool:
        task = self._store.tasks.of_run(run)
        return task is not None and (task.state, task.run_id) == (TaskState.PUBLISHING, run.id)

    def _park(self, task: Task, why: str) -> None:
        self._settle(task, transitions.parked(task, f"{why} `autospec-fleet retry {task.name}` does it again."))

    def _settle(self, task: Task, settled: Task) -> None:
        if self._store.tasks.advance(task, settled):
            self._store.holds.lift(Scope.TASK, task.name)
        self._store.notify_nodes()
        level = logging.WARNING if settled.state is TaskState.PARKED else logging.INFO
        fields = {"event": settled.state, "task": task.name, "run": task.run_id}
        log.log(level, "%s: %s", task.name, settled.reason, extra=fields)

    def _secrets(self) -> list[str]:
        return [*self._connections.tokens, *credential_values(os.environ)]
