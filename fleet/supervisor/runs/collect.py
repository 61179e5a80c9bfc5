"""Finding out how runs stand, and recording the ended ones. Any process may do this, any number of times."""

import logging
import time
from dataclasses import replace

from fleet.model.folders import RunFolder
from fleet.model.runs import CHARGED, FAILURES, PROVIDER_FAULTS, PUBLISHED, Assignment, Outcome, Result, Run
from fleet.model.spending import ASSUMED, counted
from fleet.model.tasks import TaskState
from fleet.policy.transitions import task_after
from fleet.process.files import read_record
from fleet.store.store import Store
from fleet.supervisor.runs.consequences import learn_from, update_holds

log = logging.getLogger(__name__)


def record(store: Store, run: Run, folder: RunFolder, result: Result, now: float) -> bool:
    """The outcome, the task's allowance and any hold, in one transaction. False if it was recorded before."""
    assignment = read_record(folder.assignment, Assignment)
    if store.node:  # The worker went by this machine's clock.
        result = replace(result, ended_at=min(result.ended_at + now - time.time(), now))
    with store.transaction():
        is_superseded = (store.runs.get(run.id) or run).is_orphan and not _take_back(store, run, result)
        if is_superseded and result.outcome in PUBLISHED:
            detail = f"it was {result.outcome}, but only after its lease had ended and its task had moved on."
            result = replace(result, outcome=Outcome.LOST, detail=detail)
        if not store.runs.finish(run.id, result):
            return False
        fields = {"event": "ended", "repo": run.repo, "task": run.task, "run": run.id, "outcome": result.outcome}
        level = logging.WARNING if result.outcome in FAILURES else logging.INFO
        log.log(level, "%s: %s: %s", run.subject, result.outcome, result.detail, extra=fields)
        task = store.tasks.of_run(run)
        if task and (task.state, task.run_id) == (TaskState.RUNNING, run.id):
            first_wait = assignment.repo.retry_backoff if assignment else 0
            store.tasks.advance(task, task_after(task, run, result, first_wait, now))
            learn_from(store, task, run, result, now)
        if assignment and (not is_superseded or result.outcome in PROVIDER_FAULTS):
            update_holds(store, assignment, result, now)
        store.ring()
    return True


def reclaim(store: Store, run_id: str, why: str, now: float) -> None:
    """Count another node's run as lost, which frees its repo and its task."""
    result = Result(Outcome.LOST, f"{why} Any work is still on that node.", now)
    with store.transaction():
        if store.runs.orphan(run_id, result) and (run := store.runs.get(run_id)):
            log.warning("%s: lost: %s", run.subject, result.detail, extra={"event": "reclaimed", "run": run.id})
            task = store.tasks.of_run(run)
            if task and (task.state, task.run_id) == (TaskState.RUNNING, run.id):
                store.tasks.advance(task, task_after(task, replace(run, is_router=False), result, 0, now))
            store.ring()


def _take_back(store: Store, run: Run, result: Result) -> bool:
    """Undo what reclaiming did to the run's task, now that the truth is known. False if the task has moved on."""
    task = store.tasks.of_run(run)
    if task is None:
        return True
    refunded = replace(task, attempts=max(task.attempts - 1, 0))
    spent_usd = max(task.spent_usd - (ASSUMED.usd or 0), 0)
    if task.run_id == run.id and task.state in (TaskState.READY, TaskState.PARKED):
        return store.tasks.advance(task, replace(refunded, state=TaskState.RUNNING, spent_usd=spent_usd))
    if task.state in (TaskState.READY, TaskState.RUNNING):
        corrected = task if result.outcome in CHARGED | PUBLISHED else refunded
        store.tasks.advance(task, replace(corrected, spent_usd=spent_usd + (counted(result).usd or 0)))
    return False
