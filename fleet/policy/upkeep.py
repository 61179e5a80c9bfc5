"""The half of the plan that starts nothing: what to do about tasks and runs that are under way. Pure."""

from collections.abc import Iterator

from fleet.model.holds import Scope
from fleet.model.settings import Repo
from fleet.model.spending import ASSUMED, least_useful
from fleet.model.tasks import Gate, Task, TaskState
from fleet.model.text import count
from fleet.policy.decisions import Code, Decision, Snapshot, job_name
from fleet.trackers.showing import status_comment_for

EMPTY_POLLS = 2
"""How many poll intervals an autospec-run worker may sit on an empty queue: time to tidy up after its last issue."""
UNCLAIMED_POLLS = 30
"""And how many on a queue whose issues it never takes."""


def upkeep(snapshot: Snapshot, off_hours: Decision | None, now: float) -> Iterator[Decision]:
    yield from _finish_tasks(snapshot, now)
    yield from _dismiss_idle_runs(snapshot)
    yield from _wind_down(snapshot, off_hours)
    yield from _settle_with_peers(snapshot, now)
    yield from _show_states(snapshot)


def used_up(task: Task, repo: Repo | None) -> str | None:
    """The allowance that the task has come to the end of, if any."""
    if repo and task.attempts >= repo.max_attempts:
        return count(task.attempts, "attempt")
    most = repo.max_usd if repo else None
    if most is not None and most - task.spent_usd < least_useful(most, ASSUMED.usd or 0):
        return f"using ${task.spent_usd:.2f}, estimates included, of its max_usd of ${most:.2f}"
    return None


def _finish_tasks(snapshot: Snapshot, now: float) -> Iterator[Decision]:
    """None of these spends anything, so no stop, limit or change of config prevents them."""
    for task in snapshot.tasks:
        if task.state is TaskState.RUNNING and task.gate in (Gate.WITHDRAWN, Gate.BLOCKED):
            if task.run_id in {run.id for run in snapshot.here}:
                yield Decision(task.repo, Code.ABORT, f"{task.name}: {task.gate_reason}", task, run_id=task.run_id)
        elif task.visible_state is TaskState.PUBLISHING:
            if not (snapshot.hold(Scope.TASK, task.name, now) or task.name in snapshot.publishers):
                yield Decision(task.repo, Code.PUBLISH, f"{task.name} is ready to be pushed to {task.branch}.", task)
        elif task.state is TaskState.READY and (used := used_up(task, snapshot.config.repos.get(task.repo))):
            sentences = (f"parked after {used}.", task.reason, f"`autospec-fleet retry {task.name}` starts it afresh.")
            yield Decision(task.repo, Code.PARK, " ".join(filter(None, sentences)), task)


def _settle_with_peers(snapshot: Snapshot, now: float) -> Iterator[Decision]:
    """End their runs whose leases have, and ours whose tasks they have cancelled or taken over."""
    if not snapshot.config.database:
        return
    for run in snapshot.live:
        if not snapshot.config.owns(run) and (run.lease_ends_at or 0) <= now:
            yield Decision(run.repo, Code.RECLAIM, f"node {run.node} did not renew its lease.", run_id=run.id)
    wanted = {task.run_id for task in snapshot.tasks if task.state is TaskState.RUNNING}
    for run in snapshot.here:
        if run.task and run.id not in wanted:
            yield Decision(run.repo, Code.ABORT, f"{run.task} is no longer this run's.", run_id=run.id)


def _show_states(snapshot: Snapshot) -> Iterator[Decision]:
    for task in snapshot.tasks:
        notice = status_comment_for(task)
        if notice and notice.key != task.shown and job_name(Code.SHOW, task.name) not in snapshot.job_claims:
            yield Decision(task.repo, Code.SHOW, f"{task.name} is to be shown as {task.visible_state}.", task)


def _dismiss_idle_runs(snapshot: Snapshot) -> Iterator[Decision]:
    """/autospec-run sleeps for hours on an empty queue, holding its slot and deaf to a stop."""
    for run in snapshot.here:
        if run.task or not (queue := snapshot.queues.get(run.repo)):
            continue
        limits = (
            (queue.empty_since, EMPTY_POLLS),
            (queue.unclaimed_since, EMPTY_POLLS if snapshot.is_stopping else UNCLAIMED_POLLS),
        )
        if any(
            since is not None
            and queue.observed_at - max(since, run.started_at) >= polls * snapshot.config.poll_interval
            for since, polls in limits
        ):
            yield Decision(run.repo, Code.DISMISS, f"run {run.id} has no issue to work on.", run_id=run.id)


def _wind_down(snapshot: Snapshot, off_hours: Decision | None) -> Iterator[Decision]:
    """A builtin run ends with its task, but /autospec-run would take issue after issue."""
    for run in snapshot.here:
        if not run.task and (off_hours or run.repo not in snapshot.config.repos):
            reason = off_hours.reason if off_hours else "it is no longer in the fleet file."
            yield Decision(run.repo, Code.WIND_DOWN, reason, run_id=run.id)
