"""Pushing finished work and opening its pull request. It can be repeated at any point, and never reruns an agent."""

import logging
import os
from dataclasses import replace

from anyio.to_thread import run_sync

from fleet.harness.environment import key_values
from fleet.model.config import Config
from fleet.model.errors import explain
from fleet.model.folders import StateFolder
from fleet.model.holds import BRANCH_TAKEN, PUSH_FAILED, RATE_LIMITED, Hold, Scope
from fleet.model.runs import Assignment, Result, Run
from fleet.model.secrets import Redactor
from fleet.model.settings import TrackerKind
from fleet.model.tasks import Task, TaskState
from fleet.observe.runs import current_assignment
from fleet.policy.decisions import describe_hold
from fleet.process.clock import Clock
from fleet.process.files import read_record
from fleet.store.store import Store
from fleet.supervisor.intake.after_sync import remote_retry_wait
from fleet.supervisor.intake.issues import by_labels
from fleet.trackers.connections import Connections
from fleet.trackers.proposal import propose
from fleet.trackers.protocols import CodeHost, IssueSource, PullState, TrackerError
from fleet.trackers.pulls import follow, has_ended_since_retry, task_with
from fleet.workspace.checkout import Checkout
from fleet.workspace.gitcall import GitError, git
from fleet.workspace.leaks import holds_a_secret
from fleet.workspace.remote import Remote
from fleet.workspace.rescue import published_ref, rescue_ref

log = logging.getLogger(__name__)


class Publisher:
    def __init__(self, store: Store, state: StateFolder, forges: Connections, clock: Clock) -> None:
        self._store = store
        self._state = state
        self._forges = forges
        self._clock = clock

    async def publish(self, task: Task, config: Config) -> None:
        run = self._store.runs.get(task.run_id)
        assert run
        work = current_assignment(self._state.run(run.id), config)
        if not work or not await run_sync(Checkout(work.repo.checkout).resolve, run.commit_id or ""):
            self._park(task, f"its work is no longer in the checkout, or {self._state.run(run.id).path} is gone.")
            return
        try:
            if task.tracker is TrackerKind.LOCAL:
                if await self._push(task, run, work, config):
                    reason = f"{run.outcome}, and pushed to {task.branch}."
                    await self._finish(task, replace(task, state=TaskState.PUBLISHED, reason=reason), run, work)
            else:
                async with self._forges.visit(config, work.repo) as (forge, host):
                    await self._propose(forge, host, task, run, work, config)
        except (GitError, TrackerError, OSError) as error:
            if not self._is_still_to_publish(run):  # A hold would fall on whichever run has the task now.
                return
            until = error.retry_at if isinstance(error, TrackerError) else None
            detail = f"publishing {task.branch} failed: {explain(error).rstrip('.')}. Its work is in {run.rescue_ref}."
            hold = Hold(Scope.TASK, task.name, RATE_LIMITED if until else PUSH_FAILED, detail, self._clock(), until)
            log.warning(describe_hold(self._store.holds.record_failure(hold, remote_retry_wait(config)), self._clock()))

    async def _propose(
        self, forge: IssueSource, host: CodeHost, task: Task, run: Run, work: Assignment, config: Config
    ) -> None:
        repo = work.repo
        # Before the issue: had the reply to our last try been lost, a merge may have closed it since.
        pull = await host.find_pull(repo.name, task.branch, issue=str(task.number))
        if pull and has_ended_since_retry(task, pull):
            self._settle(task, task_with(task, pull))
            return
        current = self._store.tasks.get(task.repo, task.number) or task
        current = by_labels(current, await forge.issue(repo.name, str(task.number)), repo)
        if current.gate:
            self._store.tasks.note(current, self._clock())
            log.info("%s: not published: %s Its work is in %s.", task.name, current.gate_reason, run.rescue_ref)
            return
        if not await self._push(task, run, work, config):
            return
        result = read_record(self._state.run(run.id).result, Result)
        messages = await run_sync(git, repo.checkout, "log", "--format=%B", f"{work.base}..{run.commit_id}")
        proposal = propose(task, run, work, result.summary if result else "", messages)
        proposal = replace(proposal, body=Redactor(self._secrets()).text(proposal.body))
        if pull and pull.state is PullState.OPEN:
            await host.update_pull(repo.name, pull.number, proposal)
        else:
            pull = await host.open_pull(repo.name, proposal)
        published = task_with(task, pull)
        await self._finish(task, replace(published, reason=f"{run.outcome}; {published.reason}"), run, work)

    async def _push(self, task: Task, run: Run, work: Assignment, config: Config) -> bool:
        """False, with nothing sent, if the task has moved on, or if it would leak a secret or overwrite a commit."""
        repo, branch, commit = work.repo, task.branch, run.commit_id
        assert commit
        if await run_sync(holds_a_secret, repo.checkout, work.base, commit, self._secrets()):
            self._park(task, f"its change holds what looks like a secret, so it was not pushed. See {run.rescue_ref}.")
            return False
        remote, checkout = Remote(repo.url, config.git_timeout), Checkout(repo.checkout)
        ours = {earlier.commit_id for earlier in self._store.runs.history(task.repo, task.number)}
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
        hold = Hold(Scope.TASK, task.name, BRANCH_TAKEN, detail, self._clock())
        self._store.holds.place(hold)
        log.warning(describe_hold(hold, self._clock()))
        return False

    def _is_still_to_publish(self, run: Run) -> bool:
        task = self._store.tasks.of_run(run)
        return task is not None and (task.state, task.run_id) == (TaskState.PUBLISHING, run.id)

    async def _finish(self, task: Task, published: Task, run: Run, work: Assignment) -> None:
        with self._store.transaction():
            self._store.runs.mark_published(run.id, task.branch, published.pull_url)
            self._settle(task, published)
        # No longer in need of rescue, but still kept: the branch may be replaced or deleted.
        await run_sync(Checkout(work.repo.checkout).move_ref, rescue_ref(run.id), published_ref(run.id))

    def _park(self, task: Task, why: str) -> None:
        reason = f"{why} `autospec-fleet retry {task.name}` does it again."
        self._settle(task, replace(task, state=TaskState.PARKED, reason=reason))

    def _settle(self, task: Task, settled: Task) -> None:
        if follow(self._store, task, settled):
            self._store.holds.lift(Scope.TASK, task.name)
        self._store.ring()
        level = logging.WARNING if settled.state is TaskState.PARKED else logging.INFO
        fields = {"event": settled.state, "task": task.name, "run": task.run_id}
        log.log(level, "%s: %s", task.name, settled.reason, extra=fields)

    def _secrets(self) -> list[str]:
        return [*self._forges.tokens, *key_values(os.environ)]
