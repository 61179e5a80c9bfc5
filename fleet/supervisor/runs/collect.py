"""Recording ended runs in the store. Any process may do this, any number of times."""

import logging
import time
from contextlib import suppress
from dataclasses import replace

from fleet.model.folders import RunFolder
from fleet.model.routes import ParkCause
from fleet.model.runs import FAILURES, PROVIDER_FAULTS, PUBLISHED, Outcome, Progress, Result, Run, RunKind
from fleet.model.tasks import TaskState
from fleet.observe.runs import locate_logs
from fleet.policy import transitions
from fleet.process.files import read_record
from fleet.store.store import Store
from fleet.supervisor.runs.consequences import learn_from, update_holds
from fleet.worker.run_files import plausible_usage, read_assignment, read_result
from fleet.workspace.rescue import rescue_ref

log = logging.getLogger(__name__)


def record(store: Store, run: Run, folder: RunFolder, result: Result, now: float) -> bool:
    """Save the outcome, the task's allowance and any hold, in one transaction. Returns False if already done."""
    assignment = read_assignment(folder)
    if store.node:  # The worker went by this machine's clock and folder, which mean nothing to the other nodes.
        evidence = result.evidence and locate_logs(result.evidence, folder.state)
        result = replace(result, ended_at=result.ended_at + now - time.time(), evidence=evidence)
    result = replace(result, ended_at=min(result.ended_at, now))
    with store.transaction():
        is_superseded = (store.runs.get(run.id) or run).is_orphan and not _take_back(store, run, result)
        if is_superseded and result.outcome in PUBLISHED:
            detail = f"it ended as {result.outcome}, but by then its lease had expired and its task had moved on."
            result = replace(result, outcome=Outcome.LOST, detail=detail)
        if not store.runs.finish(run.id, result):
            return False
        task = store.tasks.of_run(run)
        if task and (task.state, task.run_id) == (TaskState.RUNNING, run.id):
            first_wait = assignment.repo.retry_backoff if assignment else 0
            depth = assignment.depth if assignment else 0
            store.tasks.advance(task, transitions.after_run(task, run, result, first_wait, now, depth))
            learn_from(store, task, run, result, now)
        fields = {"event": "ended", "repo": run.repo, "task": run.task, "run": run.id, "outcome": result.outcome}
        is_expected = task and task.campaign and result.outcome is Outcome.NO_CHANGE
        level = logging.WARNING if result.outcome in FAILURES and not is_expected else logging.INFO
        log.log(level, "%s: %s: %s", run.subject, result.outcome, result.detail, extra=fields)
        if assignment and (not is_superseded or result.outcome in PROVIDER_FAULTS):
            update_holds(store, assignment, result, run.started_at, now)
        store.notify_nodes()
    return True


def set_aside(store: Store, run: Run, folder: RunFolder, why: str, now: float) -> None:
    """End a run that cannot be recorded as it is, which frees its repo and its slot. Its files stay as they are.

    Its task is parked: the work may be finished, and only a person can tell whether to pay for it again.
    """
    where = f"Any work is in {rescue_ref(run.id)} in the checkout, or in {folder.work}."
    result = Result(Outcome.LOST, f"run {run.id} could not be recorded: {why} {where}", now)
    with suppress(OSError):
        progress = read_record(folder.progress, Progress)
        if known := read_result(folder) or (progress and progress.so_far):
            result = replace(result, rescue_ref=known.rescue_ref, usage=plausible_usage(known.usage))
            result = replace(result, blocked_hosts=known.blocked_hosts)
    with store.transaction():
        if not store.runs.finish(run.id, result):
            return
        task = store.tasks.of_run(run)
        if task and (task.state, task.run_id) == (TaskState.RUNNING, run.id):
            reason = f"{result.detail} `autospec-fleet retry {task.name}` starts the task again."
            store.tasks.advance(task, transitions.parked(task, ParkCause.WORK_LOST, reason))
        store.notify_nodes()
    log.warning("%s: %s", run.subject, result.detail, extra={"event": "error", "repo": run.repo, "run": run.id})


def reclaim(store: Store, run: Run, why: str, now: float) -> None:
    """Record another node's run as lost, which frees its repo and its task."""
    result = Result(Outcome.LOST, f"{why} Any work is still on that node.", now)
    with store.transaction():
        if store.runs.orphan(run.id, result):
            log.warning("%s: lost: %s", run.subject, result.detail, extra={"event": "reclaimed", "run": run.id})
            task = store.tasks.of_run(run)
            if task and (task.state, task.run_id) == (TaskState.RUNNING, run.id):
                # Even a router run is charged here, since `_take_back` refunds an attempt.
                store.tasks.advance(task, transitions.after_run(task, replace(run, kind=RunKind.TASK), result, 0, now))
            store.notify_nodes()


def _take_back(store: Store, run: Run, result: Result) -> bool:
    """Undo what reclaiming did to the run's task. Returns False if the task has moved on."""
    if (task := store.tasks.of_run(run)) is None:
        return True
    corrected = transitions.after_late_result(task, run, result)
    if corrected != task:
        store.tasks.advance(task, corrected)
    return (corrected.state, corrected.run_id) == (TaskState.RUNNING, run.id)
