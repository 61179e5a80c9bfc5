"""Resuming and cancelling a campaign. Each returns what it affected too, for `--json`."""

from collections.abc import Sequence

from fleet.model.config import Sources
from fleet.model.tasks import Task, TaskState
from fleet.model.text import count
from fleet.reporting.view import open_view
from fleet.supervisor.campaigns import cancel_campaign


def resume(sources: Sources, name: str) -> tuple[list[str], list[str]]:
    """Start the repos that wait for the canary. Returns the names of their tasks, and the sentences."""
    with open_view(sources, write=True) as view:
        released = view.store.campaigns.resume(view.campaign(name).name, view.store.now())
    if not released:
        return released, [f"No repo waits for {name} to resume."]
    return released, [f"{name} goes on with {count(len(released), 'more repo')}."]


def cancel(sources: Sources, name: str) -> tuple[list[Task], list[str]]:
    """Cancel the tasks that have not ended. Returns them as they were before, and the sentences."""
    with open_view(sources, write=True) as view:
        cancelled = cancel_campaign(view.store, view.state, view.campaign(name))
    if not cancelled:
        return cancelled, [f"Every task of {name} has ended already."]
    lines = [f"Cancelled {count(len(cancelled), 'task')} of {name}. `autospec-fleet retry TASK` brings one back."]
    if published := left_open(cancelled):
        lines.append(
            "These pull requests and branches stay as they are, and get no more follow-up rounds. Merge or close them:"
        )
        lines += [f"  {task.repo}: {task.pull_url or task.branch}" for task in published]
    return cancelled, lines


def left_open(cancelled: Sequence[Task]) -> list[Task]:
    return [task for task in cancelled if task.branch and task.state is not TaskState.PARKED]
