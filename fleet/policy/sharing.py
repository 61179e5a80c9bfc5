"""When a run may start beside the others in its repo."""

from collections.abc import Sequence

from fleet.model.holds import Scope
from fleet.model.runs import Outcome, RunKind
from fleet.model.settings import Repo
from fleet.model.tasks import Task, TaskState
from fleet.policy import repos
from fleet.policy.decisions import Code, Waiting
from fleet.policy.snapshot import Snapshot

ONE_AT_A_TIME = "has one run at a time"


def no_room(repo: Repo, ahead: Sequence[str], snapshot: Snapshot) -> Waiting | None:
    """Why the repo can take no run beside those `ahead`, which are the names of what is running or starting."""
    if not ahead:
        return None
    if not repo.is_parallel or any(run.kind is RunKind.SUITE for run in snapshot.runs_in(repo.name)):
        return _in_line(f"{repo.name} {ONE_AT_A_TIME}, and {ahead[-1]} is ahead of it.")
    if len(ahead) >= repo.most_runs:
        return _in_line(f"{repo.name} has {repo.most_runs} runs at a time, and its parallel_tasks allows no more.")
    if any(hold.cause == Outcome.SETUP_FAILED for hold in snapshot.holds_on(Scope.REPO, repo.name)):
        reason = f"`setup` failed earlier in {repo.name}, so one run goes first to find out whether it works again."
    elif repo.name in snapshot.red_bases:
        reason = f"the tests already fail on the base of {repo.name}, so it has only one run at a time."
    else:
        return None
    return Waiting(Code.PROBING, reason, clears_when="the run ahead of it ends", is_shared=True)


def earlier_run(task: Task, snapshot: Snapshot) -> Waiting | None:
    """The wait for a run that still has the task, as one does for a while after `task cancel` and `retry`."""
    run = next((run for run in snapshot.runs_in(task.repo) if run.task_id == task.id), None)
    if run is None:
        return None
    return Waiting(Code.IN_LINE, f"its earlier run {run.id} has yet to end.", clears_when="that run ends")


def is_overtaken(repo: Repo, task: Task, snapshot: Snapshot, now: float) -> bool:
    """Whether what another run found while the checkout was synced now keeps the task from starting."""
    return bool(
        repos.held(repo, snapshot, now)
        or repos.unpublished_work(repo, snapshot, now)
        or no_room(repo, [run.subject for run in snapshot.runs_in(repo.name)], snapshot)
        or (needs_green_base(task) and repos.red_base(snapshot.tasks_of(repo.name), snapshot, now))
    )


def needs_green_base(task: Task) -> bool:
    """Whether the task waits once another has met a red base. A round does not start from the base."""
    return task.state is TaskState.READY and not (task.may_fix_base or task.hints.pending_opinion)


def _in_line(reason: str) -> Waiting:
    return Waiting(Code.IN_LINE, reason, clears_when="the tasks ahead of it have run", is_shared=True)
