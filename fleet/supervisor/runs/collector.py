"""Looking at each of this node's runs, and collecting those that have ended. One that fails stops no other."""

from collections.abc import Callable, Iterable
from functools import partial

from anyio.to_thread import run_sync

from fleet.model.config import Config
from fleet.model.folders import StateFolder
from fleet.model.holds import Scope
from fleet.model.runs import Result, Run
from fleet.observe.runs import Liveness, inspect_run
from fleet.store.store import Store
from fleet.supervisor.isolation import Isolation
from fleet.supervisor.jobs import JobKind, Jobs
from fleet.supervisor.runs.collect import record, set_aside
from fleet.supervisor.runs.stopping import ignores_stop, settle


class Collector:
    def __init__(self, store: Store, state: StateFolder, jobs: Jobs, isolation: Isolation) -> None:
        self._store = store
        self._state = state
        self._jobs = jobs
        self._isolation = isolation
        self.stuck: set[str] = set()
        """The runs that could not even be set aside. The next supervisor tries them again."""

    def collect(self, runs: Iterable[Run], config: Config, on_recorded: Callable[[Run], None]) -> None:
        for run in (run for run in runs if run.id not in self.stuck):
            folder = self._state.run(run.id)
            try:
                found = inspect_run(folder)
                if isinstance(found, Result):
                    record(self._store, run, folder, found, self._store.now())
                    on_recorded(run)
                elif found is Liveness.LOST or ignores_stop(folder):
                    self._jobs.start(JobKind.SETTLE, run.id, partial(self._settle, run, config))
            except Exception as error:
                self._set_aside(run, config, error)

    async def _settle(self, run: Run, config: Config) -> None:
        try:
            await run_sync(settle, run, self._state.run(run.id))
        except Exception as error:
            self._set_aside(run, config, error)

    def _set_aside(self, run: Run, config: Config, error: Exception) -> None:
        why = self._isolation.describe(error)
        try:
            set_aside(self._store, run, self._state.run(run.id), why, self._store.now())
        except Exception as second_error:
            self._isolation.hold(Scope.REPO, run.repo, f"recording run {run.id}", config, second_error)
            self.stuck.add(run.id)
