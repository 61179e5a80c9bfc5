"""Which of a task's runs holds its work."""

from fleet.model.runs import Run
from fleet.model.tasks import Task
from fleet.store.store import Store


def latest_work(store: Store, task: Task) -> Run | None:
    """The task's last run that made a change, published or only saved."""
    return next((run for run in reversed(store.runs.of_task(task)) if run.kind.makes_changes and run.commit_id), None)
