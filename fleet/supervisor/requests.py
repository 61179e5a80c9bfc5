"""What a person can ask of the fleet, with or without a supervisor."""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from fleet.model.config import Config
from fleet.model.errors import UsageError
from fleet.model.folders import StateFolder
from fleet.model.holds import PAUSED, Hold, Scope
from fleet.model.runs import Result, Run
from fleet.model.settings import Profile, TrackerKind
from fleet.model.tasks import Task, TaskState
from fleet.observe.heartbeat import Health, check_supervisor
from fleet.observe.runs import Liveness, inspect_run
from fleet.observe.snapshot import observe
from fleet.policy.decisions import Code
from fleet.policy.plan import plan
from fleet.policy.transitions import reset_attempts
from fleet.process import doorbell
from fleet.process.stopfile import StopMode, read_stop, write_stop
from fleet.process.suiteflag import forward_stop
from fleet.routing.doubt import numbered, open_question
from fleet.store.store import Store
from fleet.supervisor.cluster.membership import renew_leases, renewal_interval
from fleet.supervisor.runs.collect import record
from fleet.supervisor.runs.stopping import dismiss, ignores_stop, request_stop, settle
from fleet.trackers import local

_POLL = 0.1


def stop(state: StateFolder, mode: StopMode) -> str | None:
    """The file comes first, so that the fleet stops even if its store cannot be opened.

    Returns what was done about the suite's stop flag, if anything was.
    """
    state.create()
    earlier = read_stop(state.stop)
    if not earlier or earlier.mode is not StopMode.IMMEDIATE:
        write_stop(state.stop, mode, time.time())
    doorbell.ring(state.doorbell)
    return forward_stop(state, time.time())


def own_runs(store: Store, state: StateFolder) -> list[Run]:
    """Not those of a namesake, which only a supervisor would be refused for."""
    return [run for run in store.runs.here() if not store.node or state.run(run.id).path.exists()]


def wait_until_stopped(
    store: Store, state: StateFolder, mode: StopMode, config: Config | None, on_end: Callable[[Run], None]
) -> bool:
    """Until the workers are gone, and the supervisor too unless it stays. False if the stop was lifted first."""
    watched: set[str] = set()
    next_probe = 0.0
    while read_stop(state.stop):
        # Before the runs are read: a supervisor that is gone by now can have launched nothing since.
        supervisor_health = check_supervisor(state)
        supervisor = supervisor_health.heartbeat if supervisor_health.health is Health.RUNNING else None
        live = own_runs(store, state)
        for run in live:
            if mode is StopMode.IMMEDIATE:
                request_stop(state.run(run.id))
            if not supervisor:
                _collect(store, state, run)
        if config and not supervisor and time.monotonic() >= next_probe:
            if store.node and live:
                renew_leases(store, state, config)
            _dismiss_idle_runs(store, state, config, {run.repo for run in live if not run.task})
            next_probe = time.monotonic() + renewal_interval(config)
        for run in filter(None, map(store.runs.get, sorted(watched - {run.id for run in live}))):
            on_end(run)
        watched = {run.id for run in live}
        if not live and (not supervisor or supervisor.stays):
            return True
        time.sleep(_POLL)
    return False


def resume(state: StateFolder) -> bool:
    """False if the fleet was not stopped."""
    if state.path.exists():
        with suppress(OSError):
            state.resumed.touch()
    return lift_stop(state)


def lift_stop(state: StateFolder) -> bool:
    was_stopped = state.stop.exists()
    state.stop.unlink(missing_ok=True)
    for marker in state.suite_runs.glob("*"):  # A supervisor that was draining may be gone.
        state.run(marker.name).drain.unlink(missing_ok=True)
    forward_stop(state, time.time())
    doorbell.ring(state.doorbell)
    return was_stopped


def pause(store: Store, profile: Profile, seconds: float | None) -> Hold:
    """Live runs carry on."""
    now = store.now()
    hold = Hold(Scope.PROFILE, profile.name, PAUSED, "paused by hand.", now, until=seconds and now + seconds)
    store.holds.place(hold)
    return hold


def resume_profile(store: Store, profile: Profile, *, everywhere: bool = False) -> list[str]:
    """Lift the holds on the profile and its account, and name those that there were."""
    keys = ((Scope.PROFILE, profile.name), (Scope.ACCOUNT, profile.account))
    return [f"{scope} {name}" for scope, name in keys if store.holds.lift(scope, name, everywhere=everywhere)]


def retry(store: Store, state: StateFolder, task: Task) -> Task:
    """Refill the allowance, and lift the holds on the task and its repo."""
    if task.state is TaskState.DONE and task.tracker is TrackerKind.LOCAL:
        raise UsageError(f"{task.name} is done. Add a new task instead.")
    under_way = task.state is TaskState.RUNNING or (
        task.state is TaskState.PUBLISHING and not _is_stranded(store, task)
    )
    refilled = reset_attempts(task)
    if not under_way:
        refilled = replace(refilled, state=TaskState.READY, reason=None, past_pull=task.pull or 0)
    store.tasks.advance(task, refilled)
    store.holds.lift(Scope.TASK, task.name)
    retry_repo(store, state, task.repo)
    return refilled


def retry_repo(store: Store, state: StateFolder, repo: str) -> bool:
    """Lift the repo's hold, and forget what `verify` gave on its bases. False if it was not held."""
    shutil.rmtree(state.base_checks(repo), ignore_errors=True)
    return store.holds.lift(Scope.REPO, repo, everywhere=True)


def answer(store: Store, task: Task, reply: str) -> str:
    """Settle the task's question, and return the choice."""
    from fleet.routing.directives import choice_in

    if not (task.route and (question := open_question(task))):
        raise UsageError(f"{task.name} has no open question. To change its route, use `autospec-fleet route correct`.")
    if not (choice := choice_in(reply, question)):
        raise UsageError(f'"{reply[:80]}" is not one of the choices. {question.text} Choose {numbered(question)}.')
    steering = replace(task.steering, answer=choice)
    store.tasks.advance(task, replace(task, route=replace(task.route, question=None), steering=steering))
    return choice


def cancel(store: Store, state: StateFolder, task: Task) -> None:
    """A live run on the task is ended, with its work saved."""
    local.cancel(store, task)
    store.holds.lift(Scope.TASK, task.name)
    if task.state is TaskState.RUNNING and task.run_id and state.run(task.run_id).path.exists():
        request_stop(state.run(task.run_id))  # Another node sees to its own.


def _is_stranded(store: Store, task: Task) -> bool:
    """Its commit is on a node that has gone."""
    run = store.runs.get(task.run_id)
    node = store.nodes.get(run.node) if run and store.node and run.node != store.node else None
    return node is not None and node.is_gone(store.now())


def _collect(store: Store, state: StateFolder, run: Run) -> None:
    folder = state.run(run.id)
    found = inspect_run(folder)
    if isinstance(found, Result):
        record(store, run, folder, found, store.now())
    elif found is Liveness.LOST or ignores_stop(folder):
        settle(run, folder)


def _dismiss_idle_runs(store: Store, state: StateFolder, config: Config, repos: set[str]) -> None:
    """What a supervisor would do, for autospec-run workers that sleep through a graceful stop."""
    if not repos:
        return
    from fleet.supervisor.intake.probing import read_now

    read_now(store, config, [repo for repo in config.watched(repos) if repo.name in repos], store.now)
    for decision in plan(observe(store, state, config, store.now(), is_stopping=True), store.now()):
        if decision.code is Code.DISMISS and decision.run_id:
            dismiss(state.run(decision.run_id))
