"""The operator's decisions about one task."""

from collections.abc import Iterator
from pathlib import Path

from fleet.model.config import Sources
from fleet.model.errors import UsageError
from fleet.model.hand_in import HandedIn
from fleet.model.tasks import Task, TaskState
from fleet.model.text import count
from fleet.operations.new_tasks import refuse_if_history_is_lost
from fleet.policy.hand_in import refuse_if_busy_or_done
from fleet.policy.parking import awaits_reply
from fleet.reporting.view import open_view
from fleet.supervisor import requests
from fleet.supervisor.conversation import approval
from fleet.supervisor.intake.routers import RouterCache
from fleet.workspace.hand_in import fetch_from_person


def version_of(task: Task) -> str:
    """A text that changes when the task gets another run, is pushed or is done."""
    return f"{task.run_id} {task.change and task.change.head} {task.state is TaskState.DONE}"


def refuse_if_changed(sources: Sources, name: str, seen: str) -> None:
    """Refuse a decision that was made about another version of the task, as on a page that has not been refreshed."""
    with open_view(sources) as view:
        task = view.task(name)
    if seen != version_of(task):
        raise UsageError(f"{task.name} has changed since this was shown, so nothing was done. Look at it again.")


def cancel(sources: Sources, name: str) -> Iterator[str]:
    with open_view(sources, write=True) as view, view.store.transaction():
        task = view.task(name)
        requests.cancel(view.store, view.state, task)
    if task.approved_split:
        go_on = "Its queued issues go on until each is cancelled."
        yield go_on if task.has_issue else "Its subtasks that had not ended are cancelled with it."
    yield f"{task.name} is cancelled. `autospec-fleet retry {task.name}` brings it back."


def answer(sources: Sources, name: str, reply: str) -> list[str]:
    """Answer the agent's question in words, or the question about the route with a choice."""
    with open_view(sources, write=True) as view, view.store.transaction():
        task = view.task(name)
        if awaits_reply(task):
            requests.reply_to_agent(view.store, view.state, task, reply)
            return [f"{task.name} goes on, and its agent is given your answer."]
        return [f"{task.name} goes ahead as {requests.answer(view.store, task, reply)}."]


def approve(sources: Sources, name: str) -> list[str]:
    """Approve the proposed subtasks. Returns the names of those that were added, or else a sentence."""
    with open_view(sources, write=True) as view, view.store.transaction():
        task = view.task(name)
        refuse_if_history_is_lost(view)
        split = approval.approve(view.store, view.config.find_repo(task.repo), task, "the operator")
        routers = RouterCache(view.store, view.store.now)
        added = [each for key in split.keys if (each := view.store.tasks.find(task.repo, key))]
        names = [routers.route_local(each, view.config.routing).name for each in added]
    return names or [f"{task.name} is approved. The supervisor files {count(len(split.subtasks), 'issue')} for it."]


def follow_up(sources: Sources, name: str, text: str) -> list[str]:
    with open_view(sources, write=True) as view, view.store.transaction():
        task = view.task(name)
        requests.request_round(view.store, task, text)
    if task.repo not in view.config.repos:
        return [
            f"{task.name} gets no follow-up round until {task.repo} is in the fleet file again. Your request is kept."
        ]
    return [f"{task.name} gets a follow-up round, which adds commits to {task.branch}."]


def publish(sources: Sources, name: str, folder: Path | None = None) -> list[str]:
    """Have the task's saved work checked and published, or else the commit that the clone in `folder` is on."""
    with open_view(sources, write=True) as view:
        task, work = view.task(name), None
        if folder:  # Outside the transaction, which would hold up the supervisor for as long as git copies.
            refuse_if_busy_or_done(task)
            commit = fetch_from_person(view.config.find_repo(task.repo).checkout, folder)
            work = HandedIn(commit, view.config.node_id, is_by_hand=True)
        with view.store.transaction():
            task = view.task(name)
            message = requests.hand_in(view.store, task, work) if work else requests.release(view.store, task)
    return [f"{message} If no supervisor is running, that happens at the next `autospec-fleet run`."]
