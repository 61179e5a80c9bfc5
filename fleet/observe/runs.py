"""How runs stand according to their folders, which may be ahead of the store."""

from dataclasses import replace
from enum import Enum, auto

from fleet.model.config import Config
from fleet.model.folders import RunFolder, StateFolder
from fleet.model.runs import Assignment, Outcome, Result, Run
from fleet.model.spending import counted, entry_of
from fleet.model.tasks import Task, TaskState
from fleet.policy.decisions import Snapshot
from fleet.policy.transitions import task_after
from fleet.process.files import read_record
from fleet.process.locks import is_held


class Liveness(Enum):
    ALIVE = auto()
    LOST = auto()


def inspect_run(folder: RunFolder) -> Result | Liveness:
    """The lock is tested first: the other way round, a worker that ended in between would look lost."""
    if is_held(folder.lock):
        return Liveness.ALIVE
    return read_record(folder.result, Result) or Liveness.LOST


def with_latest_result(run: Run, folder: RunFolder) -> Run:
    """A run as it will be recorded, if its worker has ended and nobody has collected it yet."""
    is_elsewhere = run.lease_ends_at is not None and not folder.path.exists()
    found = Liveness.ALIVE if run.outcome or is_elsewhere else inspect_run(folder)
    if found is Liveness.ALIVE:
        return run
    if found is Liveness.LOST:
        detail = "the worker died. Its agent may still be at work, until `run` or `stop` ends it and saves the work."
        return replace(run, outcome=Outcome.LOST, detail=detail)
    amount = counted(found)
    return replace(
        run,
        ended_at=found.ended_at,
        outcome=found.outcome,
        detail=found.detail,
        exit_code=found.exit_code,
        commit_id=found.commit_id,
        rescue_ref=found.rescue_ref,
        usage=found.usage,
        counted_usd=amount.usd or 0,
        counted_tokens=amount.tokens or 0,
        evidence=found.evidence,
    )


def current_assignment(folder: RunFolder, config: Config) -> Assignment | None:
    """The run as it was assigned, at today's addresses. It still serves a repo that has left the config."""
    work = read_record(folder.assignment, Assignment)
    if work and (repo := config.repos.get(work.repo.name)) and repo.tracker is work.repo.tracker:
        return replace(work, repo=replace(work.repo, url=repo.url, api_url=repo.api_url, label=repo.label))
    return work


def as_if_collected(snapshot: Snapshot, state: StateFolder, now: float) -> Snapshot:
    """What the next supervisor will plan with, once it has recorded the results that wait."""
    runs = {run.id: run for run in snapshot.live}
    ended = {run.id: found for run in snapshot.live if isinstance(found := inspect_run(state.run(run.id)), Result)}
    if not ended:
        return snapshot

    def after(task: Task) -> Task:
        repo, result = snapshot.config.repos.get(task.repo), ended.get(task.run_id or "")
        if not result or task.state is not TaskState.RUNNING:
            return task
        return task_after(task, runs[task.run_id or ""], result, repo.retry_backoff if repo else 0, now)

    live = [run for run in snapshot.live if run.id not in ended]
    finished = [with_latest_result(runs[run_id], state.run(run_id)) for run_id in ended]
    return replace(
        snapshot,
        live=live,
        tasks=list(map(after, snapshot.tasks)),
        spent=[*snapshot.spent, *map(entry_of, finished)],
        weeks={**snapshot.weeks, **{run.account: run for run in finished if run.usage.week_used is not None}},
    ).with_limits(now)
