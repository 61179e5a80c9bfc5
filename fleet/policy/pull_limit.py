"""`max_open_prs`, for the planner and for admission."""

from collections.abc import Sequence

from fleet.model.queues import Queue
from fleet.model.settings import Repo
from fleet.model.tasks import Task, TaskState
from fleet.model.text import count
from fleet.policy.decisions import Code, Waiting


class PullLimit:
    """Counts a repo's open pull requests and, if it has parallel runs, the changes that are about to become one."""

    def __init__(self, repo: Repo, tasks: Sequence[Task], queue: Queue | None) -> None:
        self._repo = repo
        busy = [task for task in tasks if repo.is_parallel and _is_under_way(task)]
        coming = [task for task in busy if not task.round]
        published = [task for task in tasks if task.visible_state is TaskState.PUBLISHED]
        published += [task for task in busy if task.round]
        # The forge also counts those of cancelled tasks, and a retried task reuses its own.
        reused = {task.id for task in (*coming, *(t for t in tasks if t.visible_state is TaskState.READY)) if task.pull}
        self._open = max(len(published), _open_on_forge(queue, published) - len(reused))
        self._coming = {task.id for task in coming}

    def add(self, task: Task) -> None:
        """Count a task that is about to start."""
        if self._repo.is_parallel and task.state is TaskState.READY:
            self._coming.add(task.id)

    def obstacle(self, task: Task) -> Waiting | None:
        """Why the task may not start. A round opens no pull request, and a change in review is counted already."""
        if not self._repo.has_forge or task.state is not TaskState.READY:
            return None
        most, is_open = self._repo.max_open_prs, f"it has {count(self._open, 'pull request')} open from the fleet"
        clears_when = "one of those pull requests is merged or closed"
        if self._open >= most:
            reason = f"{is_open}, and its max_open_prs allows no more. Review one."
            return Waiting(Code.PR_LIMIT, reason, clears_when=clears_when, needs_you=True, is_shared=True)
        if task.id in self._coming or self._open + len(self._coming) < most:
            return None
        coming = f"{count(len(self._coming), 'change')} under way or waiting to be pushed"
        reason = f"{is_open} and {coming}, and its max_open_prs is {most}."
        clears_when = "one of those changes fails, or a pull request is merged or closed"
        return Waiting(Code.PR_LIMIT, reason, clears_when=clears_when, is_shared=True)


def _open_on_forge(queue: Queue | None, published: Sequence[Task]) -> int:
    """The forge's last count, and those that have been opened since."""
    if queue is None:
        return 0
    newest = queue.newest_pr
    return (queue.open_prs or 0) + sum(newest is not None and (task.pull or 0) > newest for task in published)


def _is_under_way(task: Task) -> bool:
    is_in_review = task.visible_state is TaskState.READY and task.hints.pending_opinion is not None
    return task.state is TaskState.RUNNING or task.visible_state is TaskState.PUBLISHING or is_in_review
