"""What to do about runs that are under way."""

from collections.abc import Iterator

from fleet.model.runs import RunKind
from fleet.model.tasks import Gate, TaskState
from fleet.policy.decisions import Abort, Dismiss, Reclaim, RunAction, WindDown
from fleet.policy.repos import off_hours
from fleet.policy.snapshot import Snapshot

EMPTY_POLLS = 2
"""How many poll intervals a suite run may sit on an empty queue. That gives it time to tidy up after its last issue."""
UNCLAIMED_POLLS = 30
"""How many poll intervals it may sit on a queue whose issues it never takes."""


def run_actions(snapshot: Snapshot, now: float) -> Iterator[RunAction]:
    yield from _abort_unwanted_runs(snapshot)
    yield from dismiss_idle_runs(snapshot)
    yield from _wind_down(snapshot, now)
    for run in snapshot.live:
        if not snapshot.config.owns(run) and (run.lease_ends_at or 0) <= now:
            yield Reclaim(run, f"node {run.node} stopped reporting on the run, whose `lease` has now expired.")


def _abort_unwanted_runs(snapshot: Snapshot) -> Iterator[Abort]:
    """End each run whose issue was withdrawn or paused, or whose task another node has cancelled or taken over."""
    running = {task.run_id: task for task in snapshot.tasks if task.state is TaskState.RUNNING}
    for run in snapshot.here:
        if (task := running.get(run.id)) and task.gate in (Gate.WITHDRAWN, Gate.BLOCKED):
            yield Abort(run, f"{task.name}: {task.gate_reason}", task)
        elif run.task and not task and snapshot.config.database:
            yield Abort(run, f"{run.task} was cancelled, or taken over by another run.")


def dismiss_idle_runs(snapshot: Snapshot) -> Iterator[Dismiss]:
    """End each suite run that has no issue. It would sleep for hours, keeping its slot and ignoring a stop."""
    for run in snapshot.here:
        if run.kind is not RunKind.SUITE or not (queue := snapshot.queues.get(run.repo)):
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
            yield Dismiss(run, f"run {run.id} has no issue to work on.")


def _wind_down(snapshot: Snapshot, now: float) -> Iterator[WindDown]:
    """Stop each suite run that may take no more work. Unlike other runs, it would take issue after issue."""
    suite_runs = [run for run in snapshot.here if run.kind is RunKind.SUITE]
    closed = off_hours(snapshot.config, now) if suite_runs else None
    for run in suite_runs:
        if closed or run.repo not in snapshot.config.repos:
            yield WindDown(run, closed.reason if closed else "it is no longer in the fleet file.")
