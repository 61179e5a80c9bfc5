"""Admitting a run and starting its worker."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from fleet.model.config import Config
from fleet.model.errors import explain
from fleet.model.folders import RunFolder, StateFolder
from fleet.model.routing import TaskText
from fleet.model.runs import Assignment, Outcome, Result, Run, RunKind
from fleet.model.settings import FORGES, REMOTE_TRACKERS, TrackerKind
from fleet.model.tasks import Task
from fleet.process.awake import keep_awake
from fleet.process.clock import uptime
from fleet.process.files import sync_paths, write_atomically, write_record
from fleet.process.lease import copy_lease
from fleet.process.locks import Lock, is_held
from fleet.process.tree import RUN_ID_VARIABLE
from fleet.routing.prompt import suite_arguments, write_prompt
from fleet.store.store import Store
from fleet.supervisor.runs.admission import admit
from fleet.supervisor.runs.attachments import missing_attachments, save_attachments
from fleet.trackers.adapter import is_token_of
from fleet.trackers.apps import is_app_variable, key_files
from fleet.worker.run_files import assign_work_dir, write_assignment

_RESERVE_BYTES = 65536


class Launcher:
    def __init__(self, store: Store, state: StateFolder) -> None:
        self._store = store
        self._state = state
        self._workers: list[subprocess.Popen[bytes]] = []

    def launch(
        self,
        config: Config,
        assignment: Assignment,
        task: Task | None,
        text: TaskText | None,
        repo_lock: Lock,
        now: float,
    ) -> Run | None:
        """Admit the run and start its worker. Returns None if it was not admitted.

        Dying at any point here leaves a run that collection can settle.
        """
        folder = self._state.run(assignment.run_id)
        folder.path.mkdir(parents=True)
        # Taken before the run is visible in the store, so that it never looks lost.
        run_lock = Lock.take(folder.lock)
        assert run_lock
        with run_lock:
            run = None
            try:
                self._write_run_inputs(folder, assignment, text, config, now)
                run = admit(self._store, config, assignment, task, now)
            finally:
                if not run:
                    shutil.rmtree(folder.path, ignore_errors=True)
            if not run:
                return None
            try:
                env = worker_environment(assignment, config, os.environ)
                # Only a suite run works in the checkout. The others have clones, and leave it free to be synced.
                locks = (run_lock, repo_lock) if assignment.kind is RunKind.SUITE else (run_lock,)
                worker = spawn_worker(folder, env, *locks)
            except OSError as error:
                detail = f"the worker could not start: {explain(error)}"
                write_record(folder.result, Result(Outcome.UNAVAILABLE, detail, time.time()))
                return run
            self._workers.append(worker)
            self._store.runs.set_pid(run.id, worker.pid)
            if waker := keep_awake(worker.pid, folder.lock, env.get("PATH", os.defpath)):
                self._workers.append(waker)  # To be reaped like one.
        return replace(run, pid=worker.pid)

    def liveness_check(self, run: Run) -> Callable[[], bool]:
        """A test of whether the run's worker is alive. If it is our child, that is cheaper than probing its lock."""
        child = next((worker for worker in self._workers if worker.pid == run.pid), None)
        return (lambda: child.poll() is None) if child else partial(is_held, self._state.run(run.id).lock)

    def reap(self) -> None:
        self._workers = [worker for worker in self._workers if worker.poll() is None]

    def _write_run_inputs(
        self, folder: RunFolder, assignment: Assignment, text: TaskText | None, config: Config, now: float
    ) -> None:
        write_assignment(folder, replace(hiding_keys(assignment), missing_attachments=missing_attachments(text)))
        if assignment.kind is not RunKind.SUITE:
            assign_work_dir(folder, config.work_dir)
        if config.database and assignment.task:
            copy_lease(folder, uptime() - max(self._store.now() - now, 0), config.lease)
        write_atomically(folder.reserve, os.urandom(_RESERVE_BYTES), durable=False)
        if text:
            save_attachments(folder, text)
            report, attached = folder.agent_report.absolute(), folder.attachments.absolute()
            prompt = write_prompt(assignment, text, config.routing, report, attached)
        else:
            prompt = suite_arguments(assignment.profile, assignment.worker_id or "")
            folder.suite_marker.parent.mkdir(parents=True, exist_ok=True)
            folder.suite_marker.touch()
        write_atomically(folder.prompt, prompt)
        sync_paths(self._state.runs)


def hiding_keys(assignment: Assignment) -> Assignment:
    """The assignment, with the apps' key files for its sandbox to hide."""
    return replace(assignment, secret_files=tuple(key_files(os.environ).values()))


def worker_environment(assignment: Assignment, config: Config, ours: Mapping[str, str]) -> dict[str, str]:
    """Our environment, less the secrets that only the supervisor needs. An agent could read them from its worker.

    No run learns of an app.
    """
    withheld = {config.notify_env, *({"PGPASSWORD"} - set(assignment.pass_env)), *filter(is_app_variable, ours)}
    for kind in REMOTE_TRACKERS:
        tokens = (name for name in ours if is_token_of(kind, name))
        withheld.update(name for name in tokens if not _may_have_token(assignment, config, kind, name))
    return {name: value for name, value in ours.items() if name not in withheld}


def _may_have_token(assignment: Assignment, config: Config, kind: TrackerKind, name: str) -> bool:
    """Whether the run gets the token. The suite pushes by itself; others get only an unused GitLab or Linear one."""
    if assignment.kind is RunKind.SUITE:
        return kind in FORGES or name in assignment.pass_env
    if name not in assignment.pass_env or kind in (TrackerKind.GITHUB, TrackerKind.GITEA):
        return False
    return not any(kind in (repo.tracker, repo.source) for repo in config.repos.values())


def spawn_worker(folder: RunFolder, env: dict[str, str], *locks: Lock) -> "subprocess.Popen[bytes]":
    """Start a detached worker. It must outlive us, and anyio kills its children when it is cancelled."""
    descriptors = [lock.fd for lock in locks]
    with folder.log("worker").open("ab") as log:
        return subprocess.Popen(
            # -P and the working folder: a repo with a `fleet` package of its own must not become the worker.
            [sys.executable, "-P", "-m", "fleet.worker", folder.path, *map(str, descriptors)],
            cwd=folder.path,
            env={**env, RUN_ID_VARIABLE: folder.run_id},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=descriptors,
            start_new_session=True,
        )
