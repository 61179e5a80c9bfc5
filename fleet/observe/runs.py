"""How runs stand according to their folders, which may be ahead of the store."""

from dataclasses import replace
from enum import Enum, auto
from pathlib import Path

from fleet.model.config import Config
from fleet.model.errors import explain
from fleet.model.evidence import Evidence
from fleet.model.folders import RunFolder, StateFolder
from fleet.model.runs import Assignment, Outcome, Result, Run
from fleet.model.spending import counted, entry_of
from fleet.model.tasks import Task, TaskState
from fleet.policy.snapshot import Snapshot
from fleet.policy.transitions import after_run
from fleet.process.locks import is_held
from fleet.worker.run_files import read_assignment, read_result

_AS_CONFIGURED_NOW = (
    "name",
    "url",
    "api_url",
    "label",
    "branch_prefix",
    "sign_off",
    "protected_paths",
    "pull_request",
    "issues",
)


class Liveness(Enum):
    ALIVE = auto()
    LOST = auto()
    """The worker is gone, and left no result that can be read."""


def inspect_run(folder: RunFolder) -> Result | Liveness:
    """The run's result, or why it has none. The lock is tested first, or a worker that just ended would look lost."""
    if is_held(folder.lock):
        return Liveness.ALIVE
    return read_result(folder) or Liveness.LOST


def with_latest_result(run: Run, state: StateFolder) -> Run:
    """The run as it is to be shown: with a result that nobody has collected yet, and with absolute paths."""
    run = run if run.outcome else _with_result(run, state.run(run.id))
    return replace(run, evidence=locate_logs(run.evidence, state)) if run.evidence else run


def locate_logs(evidence: Evidence, state: StateFolder) -> Evidence:
    return evidence.with_checks(lambda check: replace(check, log=str(state.locate(Path(check.log)))))


def current_assignment(folder: RunFolder, config: Config, repo_name: str | None = None) -> Assignment | None:
    """The run's assignment, with its repo's present addresses and rules for pushing.

    It still serves a repo that has left the config. `repo_name` is the repo's present name, in case it was renamed.
    """
    work = read_assignment(folder)
    if work and (repo := config.repos.get(repo_name or work.repo.name)) and repo.tracker is work.repo.tracker:
        checkout = work.repo.checkout if work.repo.checkout.exists() else repo.checkout
        present = {name: getattr(repo, name) for name in _AS_CONFIGURED_NOW}
        return replace(work, repo=replace(work.repo, checkout=checkout, **present))
    return work


def as_if_collected(snapshot: Snapshot, state: StateFolder, now: float) -> Snapshot:
    """The snapshot that the next supervisor will plan with, once it has recorded the results that wait."""
    uncollected = {run.id: ended for run in snapshot.live if (ended := with_latest_result(run, state)).outcome}
    if not uncollected:
        return snapshot
    finished = {run.id: run for run in uncollected.values() if run.ended_at is not None}

    def after(task: Task) -> Task:
        run, repo = finished.get(task.run_id or ""), snapshot.config.repos.get(task.repo)
        if run and task.state is TaskState.RUNNING and (result := read_result(state.run(run.id))):
            return after_run(task, run, result, repo.retry_backoff if repo else 0, now)
        return task

    return replace(
        snapshot,
        live=[run for run in snapshot.live if run.id not in finished],
        uncollected=uncollected,
        tasks=list(map(after, snapshot.tasks)),
        spent=[
            *snapshot.spent,
            *(replace(entry_of(run), ended_at=min(run.ended_at or 0, now)) for run in finished.values()),
        ],
        weeks={**snapshot.weeks, **{run.account: run for run in finished.values() if run.usage.week_used is not None}},
    ).with_limits(now)


def _with_result(run: Run, folder: RunFolder) -> Run:
    if run.lease_ends_at is not None and not folder.path.exists():  # It is another node's.
        return run
    try:
        found = inspect_run(folder)
    except OSError as error:
        return replace(run, outcome=Outcome.LOST, detail=f"its folder cannot be read: {explain(error)}.")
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
        base_commit=found.base_commit or run.base_commit,
        rescue_ref=found.rescue_ref,
        usage=found.usage,
        counted_usd=amount.usd or 0,
        counted_tokens=amount.tokens or 0,
        evidence=found.evidence,
        report=found.report,
        changes=found.changes,
        files_changed=found.files_changed,
        blocked_hosts=found.blocked_hosts,
    )
