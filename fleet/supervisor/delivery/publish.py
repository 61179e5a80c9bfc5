"""Pushing finished work and opening its pull request. It can be repeated at any point, and never reruns an agent."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from anyio.to_thread import run_sync

from fleet.model.config import Config
from fleet.model.errors import explain
from fleet.model.folders import StateFolder
from fleet.model.holds import (
    BRANCH_TAKEN,
    CHANGE_REFUSED,
    PROTECTED,
    PUSH_FAILED,
    RATE_LIMITED,
    Hold,
    Scope,
    fingerprint,
)
from fleet.model.routes import ParkCause
from fleet.model.runs import Assignment, Run
from fleet.model.tasks import Task, TaskState
from fleet.model.text import first_few, one_line
from fleet.observe.runs import current_assignment
from fleet.policy import follow_up, transitions
from fleet.policy.holds import describe_hold
from fleet.store.store import Store
from fleet.supervisor.delivery.base_branch import with_present_base
from fleet.supervisor.delivery.pull_request import apply_settings, update_pull, write_proposal
from fleet.supervisor.intake.issues import with_gate
from fleet.supervisor.intake.other_work import OtherWork
from fleet.supervisor.isolation import remote_retry_wait
from fleet.supervisor.runs.branch_head import replaceable_commits
from fleet.supervisor.runs.preflight import forget_push, record_push
from fleet.trackers.closing import closed_on_tracker
from fleet.trackers.connections import Connections
from fleet.trackers.issue_keys import without_closing_keys
from fleet.trackers.labels import NOT_ADDED
from fleet.trackers.proposal.edits import with_marker
from fleet.trackers.proposal.references import without_closing
from fleet.trackers.protocols import CodeHost, IssueSource, Pull, PullState, TrackerError, TrackerFault
from fleet.trackers.remotes import remote_of
from fleet.trackers.rewriting import was_rewritten
from fleet.worker.run_files import read_result
from fleet.workspace import lfs
from fleet.workspace.checkout import Checkout
from fleet.workspace.gitcall import GitError
from fleet.workspace.push_check import try_push
from fleet.workspace.remote import is_rejection
from fleet.workspace.repair import repair_after_restart
from fleet.workspace.repository import Repository
from fleet.workspace.rescue import published_ref, rescue_ref, signed_ref
from fleet.workspace.screening.leaks import MOST_FINDINGS, find_secrets
from fleet.workspace.screening.protected import protected_changes
from fleet.workspace.signing import Signer

log = logging.getLogger(__name__)

_CAUSES = (PUSH_FAILED, CHANGE_REFUSED, RATE_LIMITED)
_MOST_NAMED = 10
_TRIES_FOR_SETTINGS = 3
_Search = Callable[[Path, str, str, Sequence[str]], list[str]]


class Publisher:
    def __init__(self, store: Store, state: StateFolder, connections: Connections) -> None:
        self._store = store
        self._state = state
        self._connections = connections

    async def publish(self, task: Task, config: Config) -> None:
        run, folder = self._store.runs.get(task.run_id), self._state.run(task.run_id or "")
        work = current_assignment(folder, config, task.repo)
        if work:
            await run_sync(repair_after_restart, work.repo.checkout)
        if not run or not work or not await run_sync(Repository(work.repo.checkout).resolve, run.commit_id or ""):
            self._give_up(
                task,
                "its work was lost",
                f"its work is no longer in the checkout, or {folder.assignment} is missing or damaged.",
            )
            return
        work = replace(work, base=run.base_commit or work.base)
        try:
            async with self._connections.visit(config, work.repo, task) as (issues, host):
                await self._publish(issues, host, task, run, work, config)
        except (GitError, TrackerError) as error:
            cause = await self._cause_of(error, task, work, config)
            if cause == PUSH_FAILED and work.repo.is_parallel:  # Or cancelling this task would start several agents.
                forget_push(self._state, work.repo)
            if self._is_still_to_publish(run):  # Otherwise the hold would fall on whichever run has the task now.
                saved = f" Its work is in {run.rescue_ref}." if run.rescue_ref else ""
                where = f" on node {self._store.node}" if self._store.node else ""
                detail = f"publishing {task.branch_in(work.repo)} failed{where}: {explain(error).rstrip('.')}.{saved}"
                if cause == CHANGE_REFUSED:
                    detail += " To have an agent do the work differently, cancel the task and then retry it."
                until = error.retry_at if isinstance(error, TrackerError) else None
                self._hold(Hold(Scope.TASK, task.name, cause, detail, self._store.now(), until), config)

    async def _publish(
        self, issues: IssueSource, host: CodeHost, task: Task, run: Run, work: Assignment, config: Config
    ) -> None:
        repo, branch = work.repo, task.branch_in(work.repo)
        stored, issue = self._store.tasks.get(task.id) or task, await issues.issue(repo.name, task.key)
        # After the issue is read, and before it is judged: had the reply to our last try been lost, a merge may be
        # what closed it.
        pull = await host.find_pull(repo.name, branch, issue=task.key)
        if pull and transitions.has_ended_since_retry(task, pull):
            self._settle(task, transitions.with_pull(task, pull))
            return
        current = await OtherWork(self._store, issues, host, repo).with_gate(with_gate(stored, issue, repo), issue)
        if current.gate:
            self._store.tasks.save_issue(current, self._store.now())
            log.info("%s: not published: %s Its work is in %s.", task.name, current.gate_reason, run.rescue_ref)
            return
        # The store may have lost that it was pushed. The branch may be merged and deleted, and must not come back.
        was_pushed = await run_sync(Repository(repo.checkout).resolve, published_ref(run.id))
        if not was_pushed and await self._is_withheld(task, run, work, config):
            return
        stays_open = run.is_document(repo) or was_rewritten(issue, self._store.runs.of_task(task))
        commit = await _sign(work, run, branch, config, _rewording(task, run, work, stays_open=stays_open))
        run = run if commit == run.commit_id else self._store.runs.replace_commit(run, commit)
        if not was_pushed and not await self._push(task, run, work, config):
            return
        if not (pull and pull.state is PullState.OPEN):
            work = await with_present_base(work, config)
        result, history = read_result(self._state.run(run.id)), self._store.runs.of_task(task)
        proposal = await run_sync(write_proposal, task, run, work, result, history, self._connections.secrets, issue)
        if pull and pull.state is PullState.OPEN:
            body = await update_pull(host, repo, pull, proposal)
            stays_open |= bool(task.team) and not closed_on_tracker("", body)  # A person may have taken `Closes` out.
        else:
            pull = await host.open_pull(repo.name, with_marker(proposal))
        # Before the task is settled, so that after a crash the next try finds the pull request and does this again.
        note = await self._apply_settings(host, task, work, pull) if pull and not work.round else ""
        published = transitions.pushed(task, branch, commit, run.outcome, pull, is_afresh=not work.builds_on)
        if issue and issue.stage:
            closing = transitions.closing(published, issue.stage, is_round=work.round is not None)
            published = transitions.closing_nothing(published) if stays_open else closing
        if (handed_in := work.task and work.task.hints.handed_in) and handed_in.is_by_hand:
            published = transitions.with_persons_commits(published)
        with self._store.transaction():
            self._store.runs.mark_published(run.id, branch, pull.url if pull else None)
            self._settle(task, replace(published, reason=f"{published.reason}{note}"))
        # No longer in need of rescue, but still kept: the branch may be replaced or deleted.
        await run_sync(Checkout(repo.checkout).move_ref, rescue_ref(run.id), published_ref(run.id))

    async def _apply_settings(self, host: CodeHost, task: Task, work: Assignment, pull: Pull) -> str:
        """Add the labels and reviewers. Returns a sentence on any that were refused, to follow the task's reason."""
        hold = self._store.holds.get(Scope.TASK, task.name, PUSH_FAILED)
        is_last_try = hold is not None and hold.failures >= _TRIES_FOR_SETTINGS - 1
        refusals = await apply_settings(host, work.repo, pull.number, is_last_try=is_last_try)
        if not refusals:
            return ""
        note = f"{NOT_ADDED}{_some(refusals)}. Check `pull_request` in the fleet file."
        log.warning("%s: %s", task.name, note)
        return f" {note}"

    async def _is_withheld(self, task: Task, run: Run, work: Assignment, config: Config) -> bool:
        """Whether the change must stay here, because it holds a secret or touches a protected path. If so, say why."""
        assert run.commit_id
        if found := await run_sync(_new_findings, find_secrets, work, run.commit_id, self._connections.secrets):
            why = f"its change holds what looks like a secret, so it was not pushed: {_some(found)}."
            self._give_up(
                task,
                "the new work holds what looks like a secret",
                f"{why} Its commit is {run.commit_id[:12]}, kept by {run.rescue_ref}.",
                ParkCause.SECRET,
            )
            return True
        globs = work.repo.protected_paths
        if not run.is_released and (
            paths := await run_sync(_new_findings, protected_changes, work, run.commit_id, globs)
        ):
            show = f"autospec-fleet diff {task.name}"
            detail = f"its change touches protected_paths, so it was not pushed: {_some(paths)}. `{show}` shows it."
            if self._is_still_to_publish(run):
                self._hold(
                    Hold(Scope.TASK, task.name, PROTECTED, detail, self._store.now(), settings=fingerprint(globs)),
                    config,
                )
            return True
        return False

    async def _push(self, task: Task, run: Run, work: Assignment, config: Config) -> bool:
        """Push the run's commit. Returns False if the task has moved on, or if the push would overwrite work."""
        repo, branch, commit = work.repo, task.branch_in(work.repo), run.commit_id
        assert commit
        remote, checkout = remote_of(config, repo), Checkout(repo.checkout)
        # Before the branch, which nobody could clone without them.
        await remote.push_lfs(repo.checkout, await run_sync(lfs.new_objects, repo.checkout, work.base, commit))
        ours = set() if work.builds_on else replaceable_commits(self._store, task)
        tip = (await remote.heads(repo.checkout)).tips.get(branch)
        # After the tip is read: should we freeze now and the task move on, the push will find another tip and fail.
        if not self._is_still_to_publish(run):
            return False
        if tip is None and work.round:
            self._give_up(
                task, "the branch was deleted", f"{branch} was deleted. The fleet's work is in {run.rescue_ref}."
            )
            return False
        if tip is None or tip in ours or await run_sync(_only_adds, checkout, work, commit, tip):
            if tip != commit:
                await remote.push(repo.checkout, commit, branch, expected=tip)
                record_push(self._state, repo)
            return True
        await remote.fetch(repo.checkout, f"+refs/heads/{branch}:refs/remotes/origin/{branch}")
        if await run_sync(checkout.contains, tip, commit):  # Ours with a review on top, after a reply was lost.
            return True
        if work.round:
            why = f"someone pushed to {branch} during the round. The fleet's work is in {run.rescue_ref}."
            self._give_up(task, follow_up.OVERTAKEN, why)
            return False
        detail = (
            f"{branch} holds commits that the fleet did not push. Rename or delete that branch. "
            f"The fleet's work is in {run.rescue_ref}."
        )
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
        # The remote has not got it, so the next try may sign it again, with whatever key and settings there are then.
        await run_sync(Repository(work.repo.checkout).ask, "update-ref", "-d", signed_ref(work.run_id))
        try:
            if not self._store.holds.get(Scope.TASK, task.name, CHANGE_REFUSED):
                await try_push(remote_of(config, work.repo), work.repo.checkout, work.repo, config.node_id)
        except GitError:
            return PUSH_FAILED
        return CHANGE_REFUSED

    def _hold(self, hold: Hold, config: Config) -> None:
        """Hold the task's publishing. This try has shown what is wrong now, so it replaces the earlier causes."""
        with self._store.transaction():
            for cause in set(_CAUSES) - {hold.cause}:
                self._store.holds.lift(hold.scope, hold.name, cause)
            if hold.cause in (BRANCH_TAKEN, PROTECTED):
                self._store.holds.place(hold)
            else:
                hold = self._store.holds.record_failure(hold, remote_retry_wait(config))
        log.warning("%s", describe_hold(hold, self._store.now()))

    def _is_still_to_publish(self, run: Run) -> bool:
        task = self._store.tasks.of_run(run)
        return task is not None and (task.state, task.run_id, task.repo) == (TaskState.PUBLISHING, run.id, run.repo)

    def _give_up(self, task: Task, in_public: str, why: str, cause: ParkCause = ParkCause.WORK_LOST) -> None:
        """Push nothing. That ends a round, and parks any other task."""
        if task.round:
            self._settle(
                task, transitions.round_failed(task, in_public, f"Its last follow-up round pushed nothing: {why}")
            )
        else:
            self._settle(
                task,
                transitions.parked(task, cause, f"{why} `autospec-fleet retry {task.name}` starts the task again."),
            )

    def _settle(self, task: Task, settled: Task) -> None:
        if self._store.tasks.advance(task, settled):
            self._store.holds.lift(Scope.TASK, task.name)
        self._store.notify_nodes()
        level = logging.WARNING if settled.state is TaskState.PARKED else logging.INFO
        fields = {"event": settled.state, "task": task.name, "run": task.run_id}
        log.log(level, "%s: %s", task.name, settled.reason, extra=fields)


def _rewording(task: Task, run: Run, work: Assignment, *, stays_open: bool) -> Callable[[str], str] | None:
    """The function that keeps a commit message from closing an issue that is to stay open. None if there is none."""
    if stays_open and (team := task.team):
        return lambda message: without_closing_keys(without_closing(message), team)
    return without_closing if work.repo.has_forge and run.is_document(work.repo) else None


async def _sign(work: Assignment, run: Run, branch: str, config: Config, reword: Callable[[str], str] | None) -> str:
    """The commit to push: signed if that is asked for, and with its messages reworded if they need that.

    That is done once, since doing it again would give a repeated push another id.
    """
    assert run.commit_id
    checkout = Repository(work.repo.checkout)
    signer = await run_sync(lambda: Signer(checkout, sign_off=work.repo.sign_off))
    if signed := await run_sync(checkout.resolve, signed_ref(run.id)):
        return signed
    if not (signer.has_work or reword) or await run_sync(checkout.resolve, published_ref(run.id)) is not None:
        return run.commit_id
    heads = await remote_of(config, work.repo).heads(checkout.path)
    others = [tip for name, tip in heads.tips.items() if name != branch] + list(filter(None, [work.builds_on]))
    signed = await run_sync(signer.rewrite, work.base, run.commit_id, others, reword or str)
    await run_sync(checkout.git, "update-ref", signed_ref(run.id), signed)
    return signed


def _only_adds(checkout: Checkout, work: Assignment, commit: str, tip: str) -> bool:
    """Whether the push takes nothing away, and brings back nothing that a person has taken off the branch."""
    return checkout.contains(commit, tip) and (not work.builds_on or checkout.contains(tip, work.builds_on))


def _new_findings(search: _Search, work: Assignment, commit: str, terms: Sequence[str]) -> list[str]:
    """What the search finds in the commits that neither the base nor the task's branch has already."""
    found = search(work.repo.checkout, work.base, commit, terms)
    if not (found and work.builds_on):
        return found
    since_last_push = search(work.repo.checkout, work.builds_on, commit, terms)
    if max(len(found), len(since_last_push)) >= MOST_FINDINGS:  # A list that was cut short can excuse nothing.
        return min(found, since_last_push, key=len)
    return [finding for finding in found if finding in since_last_push]


def _some(findings: Sequence[str]) -> str:
    return first_few([*map(one_line, findings)], _MOST_NAMED, separator="; ")
