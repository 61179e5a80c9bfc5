"""Showing a task's state on its issue."""

import logging

from fleet.model.config import Config
from fleet.model.folders import StateFolder
from fleet.model.settings import Repo
from fleet.model.tasks import Task
from fleet.model.units import HOUR, back_off
from fleet.observe.runs import current_assignment
from fleet.process.clock import Clock
from fleet.routing.doubt import held_for_an_answer
from fleet.store.store import Store
from fleet.supervisor.intake.after_sync import remote_retry_wait
from fleet.trackers.connections import Connections
from fleet.trackers.protocols import TrackerError, TrackerFault
from fleet.trackers.showing import MARKER, WRITING, labels_shown, status_comment_for

log = logging.getLogger(__name__)


class StatusPoster:
    """A failure here holds up no work. It is tried again after a while, and by every new supervisor."""

    def __init__(self, store: Store, state: StateFolder, forges: Connections, clock: Clock) -> None:
        self._store = store
        self._state = state
        self._forges = forges
        self._clock = clock
        self._failures: dict[str, tuple[int, float]] = {}

    def is_due(self, task: Task) -> bool:
        return self._clock() >= self._failures.get(task.name, (0, 0.0))[1]

    async def show(self, planned: Task, config: Config) -> None:
        try:
            repo = self._repo_of(planned, config)
            async with self._forges.visit(config, repo) as (forge, _):
                task = self._store.tasks.get(planned.repo, planned.number)  # It may have moved on while we waited.
                task = task and held_for_an_answer(task, config.routing)
                if not task or not (notice := status_comment_for(task)) or notice.key == task.shown:
                    return
                add = [notice.label] if notice.label else []
                remove = [label for label in labels_shown(task) if label != notice.label]
                self._store.tasks.mark_shown(task, WRITING)
                try:
                    await forge.relabel(repo.name, str(task.number), add=add, remove=remove)
                    await forge.put_comment(repo.name, str(task.number), MARKER, notice.text)
                except TrackerError as error:
                    if (
                        error.fault is not TrackerFault.NOT_FOUND or not notice.is_final
                    ):  # A deleted issue shows nothing.
                        raise
                self._store.tasks.mark_shown(task, notice.key)
                self._failures.pop(task.name, None)
        except TrackerError as error:
            failures = self._failures.get(planned.name, (0, 0.0))[0] + 1
            retry_at = error.retry_at or self._clock() + back_off(remote_retry_wait(config), failures, HOUR)
            self._failures[planned.name] = (failures, retry_at)
            log.warning("%s: its labels and comment are out of date: %s", planned.name, error, extra={"event": "error"})

    def _repo_of(self, task: Task, config: Config) -> Repo:
        if (repo := config.repos.get(task.repo)) and repo.tracker is task.tracker and repo.api_url:
            return repo
        if work := current_assignment(self._state.run(task.run_id or ""), config):
            return work.repo
        raise TrackerError(TrackerFault.NOT_FOUND, f"{task.repo} is no longer in the fleet file.")
