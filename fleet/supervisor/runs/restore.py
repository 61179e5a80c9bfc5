"""What `resume` does about state that could not be trusted: a copied folder, or a database that has lost runs."""

import os
from dataclasses import replace
from pathlib import Path

from fleet.model.config import Config
from fleet.model.folders import RunFolder, StateFolder
from fleet.model.routes import ParkCause
from fleet.model.runs import Outcome, Progress, Result, Run, RunKind, run_id_time
from fleet.model.tasks import Task, TaskState
from fleet.model.text import count
from fleet.observe.integrity import copied_from, unknown_runs
from fleet.observe.runs import inspect_run
from fleet.policy import transitions
from fleet.process.files import read_record, write_atomically
from fleet.routing.prompt import task_body_in
from fleet.store.store import Store
from fleet.supervisor.runs.admission import run_for
from fleet.supervisor.runs.collect import record, set_aside
from fleet.worker.run_files import read_assignment

_PARKED = "the database lost its history, so the fleet does not know what happened to it after its last run."


def record_location(state: StateFolder) -> None:
    """Note where the state folder is, so that a copy of it can tell. A copy goes on naming its original."""
    if original := copied_from(state):
        state.copy_marker.touch()
    location = os.fsencode((original or state).path)
    if not state.location.exists() or state.location.read_bytes() != location:
        write_atomically(state.location, location)


def accept_state(store: Store, state: StateFolder, config: Config) -> list[str]:
    """Make the state trustworthy again, as a person has asked. Returns a sentence for each thing that was done."""
    done = []
    if not store.node and (original := copied_from(state)):
        for run in store.runs.here():
            if original.run(run.id).path.exists():
                set_aside(
                    store, run, state.run(run.id), f"it belongs to the fleet in {original.path.parent}.", store.now()
                )
        write_atomically(state.location, os.fsencode(state.path))
        state.copy_marker.unlink(missing_ok=True)
        done.append(f"This copy of {original.path.parent} is now a fleet of its own.")
    if unknown := unknown_runs(store, state, config):
        parked = _restore_runs(store, [state.run(run_id) for run_id in unknown], config)
        done.append(f"Restored {count(len(unknown), 'run')} from the run folders. Local tasks that never ran are lost.")
        done += [f"{task.name} is parked, since {_PARKED}" for task in parked]
    elif state.emptied_database.exists() and store.retention.is_empty():
        done.append("The fleet goes on with an empty database.")
    for leftover in state.path.glob(f"{state.emptied_database.name}*"):
        leftover.unlink()
    return done


def _restore_runs(store: Store, folders: list[RunFolder], config: Config) -> list[Task]:
    """Record the runs again in their order, so that budgets count them and finished work is published, not repeated.

    Returns the tasks that would now run again, which it parks.
    """
    state = folders[0].state
    folders = sorted(folders, key=lambda folder: (run_id_time(folder.run_id), _modified(folder.prompt)))
    with store.transaction():
        for run in store.runs.here():  # The store may have lost the end of these too.
            _record_if_ended(store, run, state.run(run.id))
        for work in map(read_assignment, reversed(folders)):  # The latest run knows best whether it was resumed.
            if work and work.campaign:
                store.campaigns.add(work.campaign)
        for folder in folders:
            _record_if_ended(store, _admit_again(store, folder, config), folder)
        restored = {folder.run_id for folder in folders}
        for task in store.tasks.open():
            if task.run_id in restored and state.run(task.run_id).cancelled.exists():
                store.tasks.advance(task, transitions.cancelled(task))
        ready = [task for task in store.tasks.open() if task.run_id in restored and task.state is TaskState.READY]
        for task in ready:
            reason = (
                f"{_PARKED} {task.reason} `autospec-fleet retry {task.name}` starts it again, "
                "with a fresh count of attempts."
            )
            store.tasks.advance(task, transitions.parked(task, ParkCause.WORK_LOST, reason))
    return ready


def _admit_again(store: Store, folder: RunFolder, config: Config) -> Run:
    started_at, work = run_id_time(folder.run_id), read_assignment(folder)
    task = _task_again(store, work.task, folder) if work and work.task else None
    run = run_for(replace(work, task=task), config, started_at) if work else None
    if run is None or not store.runs.add(run):
        run = Run(folder.run_id, "(unknown)", RunKind.TASK, config.node_id, "", started_at)
        store.runs.add(run)
        store.runs.finish(run.id, Result(Outcome.LOST, f"it could not be restored from {folder.path}.", started_at))
    elif task and work and work.task:
        running = transitions.restored(task, work.task, run.id)
        if work.round and work.builds_on and work.task.change:
            running = transitions.restored_round(running, work.task.change, work.round, work.builds_on)
        store.tasks.advance(task, running)
    if progress := read_record(folder.progress, Progress):
        store.runs.set_pid(run.id, progress.pid)
    return run


def _task_again(store: Store, task: Task, folder: RunFolder) -> Task | None:
    """The task as the store has it, after adding it if the store has lost it. The run's prompt still holds its text."""
    if task.issue_id and (known := store.tasks.get(task.id)):  # Its issue may have got another key between two runs.
        return known
    if not store.tasks.find(task.repo, task.key):
        prompt = folder.prompt.read_text(errors="replace") if folder.prompt.exists() and not task.has_issue else ""
        store.tasks.save_issue(task, run_id_time(folder.run_id), task_body_in(prompt))
    return store.tasks.find(task.repo, task.key)


def _record_if_ended(store: Store, run: Run, folder: RunFolder) -> None:
    if isinstance(result := inspect_run(folder), Result):
        record(store, run, folder, result, store.now())


def _modified(path: Path) -> int:
    return path.stat().st_mtime_ns if path.exists() else 0
