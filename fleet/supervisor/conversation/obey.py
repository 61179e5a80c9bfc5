"""What each `/fleet` command does to a task. The words that it returns follow "autospec-fleet" in a public comment."""

import math

from fleet.model.errors import UsageError
from fleet.model.folders import StateFolder
from fleet.model.follow_up import Signal
from fleet.model.holds import PROTECTED, Scope
from fleet.model.tasks import ENDED, Gate, Task, TaskState, as_reference
from fleet.model.text import printable
from fleet.policy.tasks import retry_command
from fleet.store.store import Store
from fleet.supervisor import requests
from fleet.trackers.commands import Command, Verb
from fleet.trackers.protocols import IssueComment

_HELP = (
    "takes `/fleet retry`, `/fleet stop` and `/fleet publish`, each alone on a comment's first line. "
    "Anything else after `/fleet` is an instruction for the agent."
)


def obey(
    store: Store, state: StateFolder, task: Task, command: Command, comment: IssueComment, *, is_on_issue: bool
) -> str:
    """Carry out a trusted person's command, and say what was done or why not. Call it within a transaction."""
    match command.verb:
        case Verb.RETRY:
            return _retry(store, state, task)
        case Verb.STOP:
            return _stop(store, state, task)
        case Verb.PUBLISH:
            return _publish(store, task, comment)
        case Verb.HELP:
            return _HELP
        case None if _has_open_pull(task):
            text = printable(command.text)
            requests.add_request(
                store, task, Signal(f"request:{comment.id}", None, comment.at, comment.author or "", text)
            )
            return "will work on that, and add the result to the pull request."
        case None if is_on_issue:
            return _instruct(store, state, task)
        case None:
            way_out = f"Comment on {as_reference(task.key)} instead." if task.has_issue else _how_to_restart(task)
            return f"did nothing, because it no longer works on this pull request. {way_out}"


def _has_open_pull(task: Task) -> bool:
    if task.state is TaskState.PUBLISHED:
        return True
    return task.has_current_pull and task.state not in (*ENDED, TaskState.PARKED, TaskState.SPLIT)


def _retry(store: Store, state: StateFolder, task: Task) -> str:
    if task.gate is Gate.WITHDRAWN:
        return "did not retry this, because its issue is closed or no longer has the label that queues it."
    if task.state is TaskState.DONE and (task.approved_split or not task.has_issue):
        return "did not retry this, because it is done."
    retried = requests.retry(store, state, task)
    if retried.state is TaskState.SPLIT:
        return (
            "starts no run here, because the work is in the approved subtasks. It creates any that are still missing."
        )
    if retried.state in (TaskState.RUNNING, TaskState.PUBLISHING):
        return "is still at work on this. It has reset the count of attempts, and lifted any hold."
    if task.state is TaskState.PUBLISHED:
        return "will start over and replace its work in the pull request, or build on that if a person has added to it."
    return "will try this again, with a fresh count of attempts."


def _stop(store: Store, state: StateFolder, task: Task) -> str:
    if task.state in ENDED:
        return "had already stopped working on this."
    requests.cancel(store, state, task)
    if task.approved_split and task.has_issue:
        return "has stopped working on this, and creates no more subtasks. Queued ones go on until each is stopped."
    kept = "The pull request stays as it is." if _has_open_pull(task) else "Any work so far is saved."
    return f"has stopped working on this. {kept} {_how_to_restart(task)}"


def _how_to_restart(task: Task) -> str:
    if task.has_issue:
        return "Comment `/fleet retry` on the issue to start it again."
    return f"The fleet's operator can start it again with `{retry_command(task)}`."


def _publish(store: Store, task: Task, comment: IssueComment) -> str:
    run = store.runs.get(task.run_id)
    if run and comment.at < math.floor(run.ended_at or 0):
        return "published nothing, because its last run ended after that comment. Comment again to publish its work."
    is_protected = store.holds.get(Scope.TASK, task.name, PROTECTED) is not None
    try:
        requests.release(store, task)
    except UsageError:  # Its message is for the operator.
        return "published nothing, because no finished work waits to be published."
    if is_protected:
        return "will publish the change, though it touches protected files."
    return "will check the saved work without starting an agent, and publish it if it passes."


def _instruct(store: Store, state: StateFolder, task: Task) -> str:
    """Handle an instruction for a task with no open pull request. Its next prompt has the issue's trusted comments."""
    if task.approved_split:
        return "did nothing, because the work is in the approved subtasks. Comment on one of those instead."
    match task.state:
        case TaskState.PARKED:
            requests.retry(store, state, task)
            return "will try this again, and give the agent that comment."
        case TaskState.READY:
            return "will give the agent that comment when its next run starts."
        case TaskState.RUNNING | TaskState.PUBLISHING:
            return (
                "cannot add that to the work that is under way. Repeat it on the pull request, "
                "or comment `/fleet stop` and then `/fleet retry` to start again with it."
            )
    return "did nothing, because it has stopped working on this. Comment `/fleet retry` to start again with that."
