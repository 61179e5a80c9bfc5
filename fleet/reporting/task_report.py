"""Where one task stands: its group in the report, how well its work is checked, and what it has cost."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from enum import StrEnum

from fleet.model.follow_up import CiState
from fleet.model.frozen import frozen
from fleet.model.runs import CHARGED, Outcome, Run
from fleet.model.tasks import Task, TaskState
from fleet.policy.decisions import Waiting
from fleet.reporting.costs import Cost, cost_of
from fleet.reporting.status import Status
from fleet.store.store import Store
from fleet.worker.run_files import read_result

_DOUBTFUL = (Outcome.DOUBTFUL, Outcome.NO_WORSE)
_DETAILS_AT_ONCE = 200


class Group(StrEnum):
    """The groups that tasks are listed in, in the order of the report."""

    NEEDS_YOU = "needs_you"
    READY_FOR_REVIEW = "ready_for_review"
    DOUBTFUL = "doubtful"
    NOT_READY = "not_ready"
    """Pull requests that are not known to be green and mergeable, and that the fleet is still seeing to."""
    FAILED = "failed"
    """Tasks that failed and have attempts left. One that has none is in `NEEDS_YOU`."""
    NOT_STARTED = "not_started"
    RUNNING = "running"
    SPLIT = "split"
    """Tasks whose work is, or was, in their subtasks. Those are listed by where they stand themselves."""
    MERGED = "merged"
    UNCHANGED = "unchanged"
    """A campaign's tasks that found nothing to change."""
    CLOSED = "closed"

    @property
    def has_ended(self) -> bool:
        return self in (Group.MERGED, Group.UNCHANGED, Group.CLOSED)

    @property
    def is_under_review(self) -> bool:
        return self in (Group.READY_FOR_REVIEW, Group.DOUBTFUL, Group.NOT_READY)


class Grade(StrEnum):
    """How far the fleet's own checks vouch for a finished change."""

    PROVED = "proved"
    """`verify` passes, and something fails without the change."""
    PASSING = "passing"
    """`verify` passes, but nothing shows that the change is needed."""
    DOUBTFUL = "doubtful"
    UNCHECKED = "unchecked"


def grade_of(run: Run) -> Grade | None:
    """The grade of the run's change, or None if the run did not end with one that is fit to publish."""
    if run.outcome is Outcome.VERIFIED:
        return Grade.PROVED if run.evidence and run.evidence.is_proof else Grade.PASSING
    if run.outcome in _DOUBTFUL:
        return Grade.DOUBTFUL
    return Grade.UNCHECKED if run.outcome is Outcome.UNVERIFIED else None


@frozen
class TaskReport:
    """Until `with_details` has been applied, `run` is in brief, and `left_out` and `grade` are empty."""

    task: Task
    state: TaskState
    why: Waiting
    group: Group
    run: Run | None
    """The run whose work it published, or else its latest."""
    cost: Cost
    """The cost of every run that it ever had, failures included."""
    history: tuple[Run, ...] = ()
    """Those runs in brief, oldest first."""
    left_out: tuple[str, ...] = ()
    """The files in which the agent's edits are not in the published change."""
    grade: Grade | None = None
    """The grade of the change that awaits review. Work that was held back has none, however its checks went."""

    @property
    def last_started_at(self) -> float:
        return self.history[-1].started_at if self.history else 0.0


def task_reports(store: Store, status: Status, tasks: Sequence[Task], loaded: Iterable[Run] = ()) -> list[TaskReport]:
    """A row for each task. `loaded` are runs in brief that need not be read from the store again."""
    histories = store.runs.briefs_of([task.id for task in tasks if task.run_id], loaded)
    return [_task_report(status, task, histories.get(task.id, ())) for task in tasks]


def with_details(store: Store, status: Status, rows: Sequence[TaskReport]) -> Iterator[TaskReport]:
    """The rows, each with the whole of the one run that it shows. Those are large, so few are read at once."""
    for start in range(0, len(rows), _DETAILS_AT_ONCE):
        batch = rows[start : start + _DETAILS_AT_ONCE]
        whole = store.runs.get_all([row.run.id for row in batch if row.run])
        for row in batch:
            yield _with_run(status, row, whole[row.run.id]) if row.run and row.run.id in whole else row


def _with_run(status: Status, row: TaskReport, run: Run) -> TaskReport:
    run = status.run(run)
    if row.state is not TaskState.PUBLISHED:
        return replace(row, run=run)
    result = read_result(status.state.run(run.id))
    return replace(row, run=run, left_out=result.left_out if result else (), grade=grade_of(run))


def _task_report(status: Status, task: Task, recorded: Sequence[Run]) -> TaskReport:
    history = tuple(map(status.run, recorded))
    latest = _run_to_show(task, history)
    row = status.task(task)
    group = _group_of(row.task, row.why, latest)
    return TaskReport(row.task, row.state, row.why, group, latest, cost_of(history), history)


def _run_to_show(task: Task, history: Sequence[Run]) -> Run | None:
    attempts = [run for run in history if run.kind.makes_changes]
    if task.state in (TaskState.PUBLISHING, TaskState.PUBLISHED, TaskState.DONE):
        # A later attempt, made to meet a reviewing model's objections or as a follow-up round, may have failed.
        pushed = [run for run in attempts if run.branch and task.state is not TaskState.PUBLISHING]
        attempts = pushed or [run for run in attempts if run.id == task.run_id] or attempts
    return attempts[-1] if attempts else None


def _group_of(task: Task, why: Waiting, latest: Run | None) -> Group:
    state = task.visible_state
    if state is TaskState.PUBLISHED:
        return _group_of_published(task, why, latest)
    if why.needs_you and not why.is_shared:
        return Group.NEEDS_YOU
    if state is TaskState.SPLIT or task.is_done_by_subtasks:
        return Group.SPLIT
    if task.needed_no_change:
        return Group.UNCHANGED
    if state in (TaskState.DONE, TaskState.CANCELLED):
        return Group.MERGED if state is TaskState.DONE and task.change and task.change.is_merged else Group.CLOSED
    if latest and latest.outcome in CHARGED and (task.attempts or state is TaskState.RUNNING):
        return Group.FAILED
    return Group.RUNNING if state in (TaskState.RUNNING, TaskState.PUBLISHING) else Group.NOT_STARTED


def _group_of_published(task: Task, why: Waiting, latest: Run | None) -> Group:
    """A pull request is ready if it is green, or has no CI, and is mergeable. A plain branch always is."""
    status = task.change.current_status if task.change else None
    is_broken = status is not None and (status.ci is CiState.FAILING or bool(status.conflicts))
    if why.needs_you and not why.is_shared and (is_broken or why.code != TaskState.PUBLISHED):
        return Group.NEEDS_YOU
    is_unknown = status is None or status.ci is CiState.PENDING or status.conflicts is None
    if task.pull and (is_broken or is_unknown):
        return Group.NOT_READY
    return Group.DOUBTFUL if latest and latest.outcome in _DOUBTFUL else Group.READY_FOR_REVIEW
