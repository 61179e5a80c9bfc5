"""The fleet as a person sees it: the config that is really in force, the store, and names as people type them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from fleet.config import snapshot
from fleet.model.campaigns import Campaign
from fleet.model.config import Config, Sources
from fleet.model.errors import ConfigError, UsageError
from fleet.model.folders import StateFolder
from fleet.model.frozen import frozen
from fleet.model.runs import Run
from fleet.model.settings import Profile
from fleet.model.tasks import Task
from fleet.model.text import suggest
from fleet.observe.heartbeat import SupervisorHealth, check_supervisor
from fleet.process import wakeup_pipe
from fleet.reporting.status import Status
from fleet.store.store import Store

_TASK = re.compile(r"(.+)#([\w.-]{1,100})")


@frozen
class View:
    state: StateFolder
    loaded: snapshot.ConfigSnapshot
    supervisor: SupervisorHealth
    store: Store

    @property
    def config(self) -> Config:
        return self.loaded.config

    def status(self) -> Status:
        return Status(self.store, self.state, self.loaded, self.supervisor, self.store.now())

    def profile(self, name: str) -> Profile:
        if name not in self.config.profiles:
            raise UsageError(f'unknown profile "{name}". {suggest(name, self.config.profiles)}')
        return self.config.profiles[name]

    def campaign(self, name: str) -> Campaign:
        if campaign := self.store.campaigns.get(name):
            return campaign
        hint = suggest(name, (known.name for known in self.store.campaigns.all()))
        raise UsageError(f'unknown campaign "{name}". {hint or "`autospec-fleet campaign list` shows them all."}')

    def repo_name(self, text: str) -> str:
        """The full name of a configured repo, or of one that only history remembers."""
        try:
            return self.config.find_repo(text).name
        except UsageError:
            if text in self.store.runs.turns() or any(task.repo == text for task in self.store.tasks.all()):
                return text
            raise

    def why_no_logs(self, run: Run) -> str | None:
        """Why the run's logs cannot be read here. None if they can."""
        if self.state.run(run.id).path.exists():
            return None
        if self.config.owns(run):
            return (
                f"run {run.id} ended as {run.outcome}, and its logs are gone. `keep_logs` sets how long logs are kept."
            )
        return f"the logs of run {run.id} are on node {run.node}. Read them there, with `autospec-fleet logs {run.id}`."

    def means_a_task(self, text: str) -> bool:
        """Whether a name that could also be a repo's is written as a task's. A repo called `eng-12` keeps that name."""
        if "#" in text:
            return True
        names = {name.rpartition("/")[2].casefold() for name in self.config.repos}
        return bool(self._repos_for_key(text)) and text.strip().casefold() not in names

    def task(self, text: str) -> Task:
        """The task that a person means by `owner/name#7`, or by an issue's key alone, such as `ENG-12`."""
        if parts := _TASK.fullmatch(text.strip()):
            repos, key = [self.repo_name(parts[1])], re.sub("^0+(?=[0-9]+$)", "", parts[2])
        elif repos := self._repos_for_key(text):
            key = text.strip().upper()
        else:
            raise UsageError(f'"{text}" is not a task. Write it like owner/name#7.')
        find = self.store.tasks.find
        found = [task for repo in repos if (task := find(repo, key) or find(repo, key.upper()))]
        if len(found) > 1:
            raise UsageError(f'"{text}" could be {" or ".join(task.name for task in found)}. Give the repo too.')
        if not found:
            raise UsageError(f'there is no task "{text}". `autospec-fleet task list` shows those that exist.')
        return found[0]

    def _repos_for_key(self, text: str) -> list[str]:
        """The repos that take issues from the team whose key starts the text, if it is like `ENG-12`."""
        team, _, number = text.strip().upper().rpartition("-")
        repos = self.config.repos.values() if number.isdecimal() else ()
        return [repo.name for repo in repos if repo.issues and repo.issues.team == team]


@contextmanager
def open_view(sources: Sources, *, write: bool = False) -> Iterator[View]:
    """Open the config in force and the store. With `write`, the supervisor is woken afterwards to see what changed."""
    supervisor = check_supervisor(sources.state)
    loaded = snapshot.current(_in_force(sources, supervisor))
    if write and loaded.names_another_store:
        raise ConfigError(*loaded.problems)
    if write:
        sources.state.create()
    with Store.of(sources.state, loaded.config, create=write) as store:
        yield View(sources.state, loaded, supervisor, store)
        if write:
            store.notify_nodes()
    if write:
        wakeup_pipe.notify(sources.state.wakeup_pipe)


def config_in_force(sources: Sources) -> Config:
    """The config that `open_view` would give, without opening the store."""
    return snapshot.current(_in_force(sources, check_supervisor(sources.state))).config


def _in_force(asked: Sources, supervisor: SupervisorHealth) -> Sources:
    """The sources to read: unless told otherwise, the running supervisor's, or the last one's node file and probe."""
    beat = supervisor.heartbeat
    if beat is None or beat.sources.fleet_file != asked.fleet_file:
        return asked
    last = beat.sources
    probe = asked.overrides.queue_bin or asked.machine.queue_bin or last.overrides.queue_bin or last.machine.queue_bin
    if not asked.required and (supervisor.present or not asked.fleet_file.exists()):
        asked = last
    elif not asked.required and all(path.exists() for path in last.required):
        asked = replace(last, overrides=asked.overrides, machine=asked.machine)
    return replace(
        asked, overrides=replace(asked.overrides, queue_bin=probe if probe != asked.machine.queue_bin else None)
    )
