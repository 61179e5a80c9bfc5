"""What a pull request means for its task."""

from dataclasses import replace

from fleet.model.tasks import Task, TaskState
from fleet.store.store import Store
from fleet.trackers.protocols import Pull, PullState


def has_ended_since_retry(task: Task, pull: Pull | None) -> bool:
    """Whether it has ended, and since the last `retry`. One that a person closed is never opened again unasked."""
    return pull is not None and pull.state is not PullState.OPEN and pull.number > task.past_pull


def task_with(task: Task, pull: Pull) -> Task:
    state, reason = {
        PullState.OPEN: (TaskState.PUBLISHED, f"{pull.url} awaits review."),
        PullState.MERGED: (TaskState.DONE, f"{pull.url} was merged."),
        PullState.CLOSED: (
            TaskState.PARKED,
            f"{pull.url} was closed unmerged. Only `autospec-fleet retry {task.name}` opens another.",
        ),
    }[pull.state]
    past_pull = min(task.past_pull, pull.number - 1)  # One that outlived a `retry` counts again.
    return replace(task, state=state, reason=reason, pull=pull.number, pull_url=pull.url, past_pull=past_pull)


def follow(store: Store, old: Task, new: Task) -> bool:
    """Advance a task on a forge, where only a merge makes it done."""
    with store.transaction():
        if (advanced := store.tasks.advance(old, new)) and new.state is TaskState.DONE:
            store.runs.mark_merged(new.run_id)
    return advanced
