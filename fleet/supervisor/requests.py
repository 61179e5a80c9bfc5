"""What a person can ask for a task, a repo or a profile, with or without a supervisor."""

import os
import shutil
from dataclasses import replace

from fleet.model.errors import UsageError
from fleet.model.folders import StateFolder
from fleet.model.follow_up import Signal
from fleet.model.hand_in import HandedIn
from fleet.model.holds import PAUSED, PROTECTED, Hold, Scope
from fleet.model.runs import Outcome
from fleet.model.settings import Profile
from fleet.model.tasks import ENDED, Gate, Task, TaskState
from fleet.policy import transitions
from fleet.policy.hand_in import refuse_if_busy_or_done
from fleet.reporting.latest_work import latest_work
from fleet.routing.doubt import numbered, open_question
from fleet.store.store import Store
from fleet.supervisor.runs.stopping import request_stop

_LONGEST_REQUEST = 65_536


def pause(store: Store, profile: Profile, seconds: float | None) -> Hold:
    """Keep new runs from using the profile, for that long or until it is resumed. Live runs carry on."""
    now = store.now()
    hold = Hold(Scope.PROFILE, profile.name, PAUSED, "paused by hand.", now, until=seconds and now + seconds)
    store.holds.place(hold)
    return hold


def resume_profile(store: Store, profile: Profile, *, everywhere: bool = False) -> list[str]:
    """Lift the holds on the profile and its account, and name those that there were."""
    keys = ((Scope.PROFILE, profile.name), (Scope.ACCOUNT, profile.account))
    return [f"{scope} {name}" for scope, name in keys if store.holds.lift(scope, name, everywhere=everywhere)]


def retry(store: Store, state: StateFolder, task: Task) -> Task:
    """Refill the allowance, and lift the holds on the task and its repo. It undoes a `cancel` of its subtasks too."""
    retried = transitions.retried(task, is_stranded=_is_stranded(store, task))
    with store.transaction():
        store.tasks.advance(task, retried)
        for subtask in _local_subtasks(store, task) if task.state is TaskState.CANCELLED else ():
            if subtask.state is TaskState.CANCELLED:
                store.tasks.advance(subtask, transitions.retried(subtask))
    if task.gate is Gate.UNREADABLE:  # Its next launch reads it afresh.
        store.tasks.save_issue(replace(retried, gate=None, gate_reason=None), store.now())
    store.holds.lift(Scope.TASK, task.name)
    _lift_repo_holds(store, state, task.repo)
    return retried


def request_round(store: Store, task: Task, text: str) -> None:
    """Ask for one more round on a published task. It refills `max_rounds`, and does not wait for `follow_up_delay`."""
    if task.state is not TaskState.PUBLISHED and not (task.round and task.state is not TaskState.CANCELLED):
        raise UsageError(f"{task.name} is {task.visible_state}, and only a published task can be followed up.")
    _check_length(text, "say what the follow-up round should do")
    add_request(store, task, Signal(f"request:{os.urandom(8).hex()}", author="the operator", text=text))


def add_request(store: Store, task: Task, request: Signal) -> None:
    """Record a person's request for a round, and lift what held the published task's rounds."""
    store.tasks.add_request(task, request)
    if task.state is TaskState.PUBLISHED:
        store.holds.lift(Scope.TASK, task.name)


def release(store: Store, task: Task) -> str:
    """Publish the task's saved work with no agent, and return a sentence that says what is to happen.

    A change that is held for touching `protected_paths` is simply released. A later run's needs its own release.
    """
    if task.run_id and store.holds.lift(Scope.TASK, task.name, PROTECTED):
        store.runs.mark_released(task.run_id)
        return f"The change of {task.name} is released, and will be pushed."
    refuse_if_busy_or_done(task)
    if task.state is TaskState.PUBLISHING:
        raise UsageError(f"{task.name} is being published already. `autospec-fleet why {task.name}` says more.")
    run = latest_work(store, task)
    if run is None or run.commit_id is None or run.branch:
        raise UsageError(f"{task.name} has no protected change to release, and no saved work that is unpublished.")
    is_an_agents = any(other.has_agent and other.commit_id == run.commit_id for other in store.runs.of_task(task))
    return hand_in(store, task, HandedIn(run.commit_id, run.node, is_by_hand=not is_an_agents))


def hand_in(store: Store, task: Task, work: HandedIn) -> str:
    """Have a commit checked and published as the task's work, and return a sentence that says so."""
    refuse_if_busy_or_done(task)
    if task.gate is Gate.WITHDRAWN:
        raise UsageError(f"{task.name} cannot be published: {task.gate_reason}")
    store.tasks.advance(task, queued := transitions.handed_in(task, work))
    if task.gate in (Gate.COVERED, Gate.CANARY):
        store.tasks.save_issue(replace(queued, gate=None, gate_reason=None), store.now())
    store.holds.lift(Scope.TASK, task.name)
    return f"Commit {work.commit[:12]} will be checked and published for {task.name}, without starting an agent."


def retry_repo(store: Store, state: StateFolder, repo: str) -> bool:
    """Lift the repo's holds, and free the tasks that wait for its base. Returns False if nothing was held."""
    waiting = [hold for hold in store.holds.on_repo_and_tasks(repo) if hold.cause == Outcome.BASE_RED]
    for hold in waiting:
        store.holds.lift(hold.scope, hold.name, hold.cause)
    return _lift_repo_holds(store, state, repo) or bool(waiting)


def _lift_repo_holds(store: Store, state: StateFolder, repo: str) -> bool:
    shutil.rmtree(state.base_checks(repo), ignore_errors=True)  # What `verify` gave on its bases may no longer be true.
    shutil.rmtree(state.setup_cache(repo), ignore_errors=True)
    return store.holds.lift(Scope.REPO, repo, everywhere=True)


def answer(store: Store, task: Task, reply: str) -> str:
    """Settle the task's question, and return the choice."""
    from fleet.routing.directives import choice_in

    if not (task.route and (question := open_question(task))):
        raise UsageError(f"{task.name} has no open question. To change its route, use `autospec-fleet route correct`.")
    if not (choice := choice_in(reply, question)):
        raise UsageError(f'"{reply[:80]}" is not one of the choices. {question.text} Choose {numbered(question)}.')
    store.tasks.advance(task, transitions.answered(task, choice))
    return choice


def reply_to_agent(store: Store, state: StateFolder, task: Task, text: str) -> None:
    """Answer the question that the task is parked on, and start it again."""
    _check_length(text, "give your answer")
    store.tasks.advance(task, answered := transitions.with_reply(task, text.strip()))
    retry(store, state, answered)


def _check_length(text: str, what_to_do: str) -> None:
    if not 0 < len(text.strip()) <= _LONGEST_REQUEST:
        raise UsageError(f"{what_to_do}, in 1 to {_LONGEST_REQUEST:,} characters.")


def cancel(store: Store, state: StateFolder, task: Task) -> None:
    """Cancel a task, and its local subtasks that have not ended. A live run is ended, with its work saved."""
    with store.transaction():  # Otherwise one subtask's end could start the next.
        unended = (each for each in _local_subtasks(store, task) if each.state not in ENDED)
        for each in (task, *unended):
            _cancel_one(store, state, each)


def _local_subtasks(store: Store, task: Task) -> list[Task]:
    """The task's subtasks, if they are local. An issue is handled on its own, as it may not have been read yet."""
    return [] if task.has_issue else store.tasks.subtasks(task)


def _cancel_one(store: Store, state: StateFolder, task: Task) -> None:
    store.tasks.advance(task, transitions.cancelled(task))
    store.holds.lift(Scope.TASK, task.name)
    if task.run_id and (folder := state.run(task.run_id)).path.exists():  # Another node sees to its own.
        if task.state is TaskState.RUNNING:
            request_stop(folder)
        folder.cancelled.touch()


def _is_stranded(store: Store, task: Task) -> bool:
    """Whether the task's last run, and so its commit, is on a node that has gone."""
    run = store.runs.get(task.run_id)
    node = store.nodes.get(run.node) if run and store.node and run.node != store.node else None
    return node is not None and node.is_gone(store.now())
