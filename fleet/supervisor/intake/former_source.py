"""The tasks from a source that their repo no longer uses, since it has gained or lost `issues`.

One that has started is seen through with its own issue. The others are dropped.
"""

from dataclasses import replace

from fleet.model.config import Config
from fleet.model.settings import Repo
from fleet.model.tasks import ENDED, Gate, Task, TaskState
from fleet.store.store import Store
from fleet.supervisor.intake.issues import with_gate
from fleet.trackers.connections import Connections
from fleet.trackers.protocols import TrackerError


async def follow_former_issue(store: Store, connections: Connections, config: Config, repo: Repo, task: Task) -> Task:
    """Return the task with the gate that its issue gives it now."""
    if ended := dropped(task):
        return ended
    try:
        async with connections.issues(config, repo, task) as source:
            issue = await source.issue(repo.name, task.key)
    except TrackerError as error:
        return unreadable(task, error)
    if issue:
        store.conversations.note_version(task, task.key, issue.version)
    return with_gate(task, issue, repo)


def dropped(task: Task) -> Task | None:
    """Return the task as withdrawn, or None if it has work that is still to be seen through."""
    if task.gate is Gate.WITHDRAWN:
        return task
    if task.has_started and task.state not in (*ENDED, TaskState.SPLIT):
        return None
    return replace(task, gate=Gate.WITHDRAWN, gate_reason=f"{task.repo} no longer takes tasks from {task.source}.")


def unreadable(task: Task, error: TrackerError) -> Task:
    """Set the task aside. The repo's other tasks do not need that server, and go on."""
    reason = f"its issue is on {task.source}, which {task.repo} no longer uses, and could not be read: {error}"
    return replace(task, gate=Gate.UNREADABLE, gate_reason=reason)
