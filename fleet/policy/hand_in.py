"""How work that a person hands in is checked and published. Whatever happens to it, no agent is started."""

from dataclasses import replace

from fleet.model.config import Config
from fleet.model.errors import UsageError
from fleet.model.hand_in import NO_AGENT, HandedIn
from fleet.model.routes import ParkCause
from fleet.model.runs import PUBLISHED, Outcome, Result
from fleet.model.settings import HarnessKind, Profile
from fleet.model.tasks import Task, TaskState
from fleet.policy.decisions import Code, Waiting

PROFILE = Profile(NO_AGENT, HarnessKind.COMMAND, command=("true",), account=NO_AGENT, is_free=True)


def refuse_if_busy_or_done(task: Task) -> None:
    if task.approved_split:
        raise UsageError(f"{task.name} was split, so its subtasks have the work. Publish one of those instead.")
    if task.state is TaskState.RUNNING or (task.round and task.state is not TaskState.CANCELLED):
        raise UsageError(f"the fleet is working on {task.name}. Wait for that to end, or cancel the task first.")
    if task.state is TaskState.DONE:
        raise UsageError(f"{task.name} is done, so there is nothing to publish.")


def left_to_its_node(task: Task, work: HandedIn, config: Config) -> Waiting | None:
    if not config.database or work.node == config.node_id:
        return None
    reason = f"node {work.node} has the commit that was handed in, and will check it."
    command = f"autospec-fleet retry {task.name}"
    return Waiting(Code.NOT_ON_NODE, reason, None, f"node {work.node} does", command, is_local=True)


def after_check(task: Task, result: Result) -> tuple[Task, TaskState, str]:
    """The task with its new hints, its next state and the reason. Nothing is charged."""
    if result.outcome is Outcome.STOPPED and not result.signalled and task.hints.handed_in:
        return task, TaskState.READY, "The check of the work that was handed in was stopped, and starts again."
    task = replace(task, hints=replace(task.hints, handed_in=None, was_retried=False))
    saved = f" Its work is in {result.rescue_ref}." if result.rescue_ref else ""
    if result.outcome in PUBLISHED:
        return task, TaskState.PUBLISHING, f"{result.outcome}: {result.detail}{saved}"
    remedy = f"Fix it and run `autospec-fleet publish {task.name} --from DIR`, or retry the task with an agent."
    reason = f"the work that was handed in was not published ({result.outcome}): {result.detail}{saved} {remedy}"
    if task.has_current_pull:
        return task, TaskState.PUBLISHED, reason
    return replace(task, hints=replace(task.hints, park_cause=ParkCause.HAND_IN_FAILED)), TaskState.PARKED, reason
