"""How the fleet stands at this moment: the store, corrected by the locks, and explained by the planner.

It needs no supervisor, and it writes nothing.
"""

from collections import Counter
from dataclasses import replace

from fleet.config.snapshot import ConfigSnapshot
from fleet.model.config import Config
from fleet.model.errors import disk_full
from fleet.model.folders import StateFolder
from fleet.model.frozen import frozen
from fleet.model.runs import FAILURES, MissingResource, Run
from fleet.model.settings import Repo, WorkerKind
from fleet.model.tasks import Gate, Task, TaskState
from fleet.model.units import DAY
from fleet.observe.heartbeat import Health, SupervisorHealth
from fleet.observe.integrity import check_integrity
from fleet.observe.runs import as_if_collected, with_latest_result
from fleet.observe.snapshot import low_disk, observe, stop_halt
from fleet.policy.decisions import Code, Waiting
from fleet.policy.explain import repo_state, task_state, why_repo, why_task
from fleet.policy.holds import describe, is_unresolved
from fleet.policy.plan import plan
from fleet.policy.snapshot import Halt
from fleet.process.files import disk_is_full
from fleet.process.stopfile import read_stop
from fleet.process.tree import Load, loads
from fleet.reporting.nodes import other_nodes, this_node
from fleet.store.store import Store
from fleet.store.transfer import UNCOPIED_HISTORY, has_history

_RECENT = 7 * DAY
_MOST_FAILURES = 10


@frozen
class Counts:
    ready: int = 0
    blocked: int = 0
    claimed: int = 0
    conflicts: int = 0
    batch: int = 0
    open_prs: int | None = 0
    observed_at: float | None = None


@frozen
class RepoStatus:
    repo: Repo
    counts: Counts | None
    """None if the tracker could not be read."""
    state: str
    reason: str
    """The answer of `why`, with what clears it."""


@frozen
class TaskStatus:
    task: Task
    state: TaskState
    why: Waiting


class Status:
    def __init__(
        self,
        store: Store,
        state: StateFolder,
        loaded: ConfigSnapshot,
        supervisor: SupervisorHealth,
        now: float,
        *,
        heed_stop: bool = True,
    ) -> None:
        self.config = loaded.config
        self.state = state
        self.supervisor = supervisor
        self.now = now
        self.stop = read_stop(state.stop) if heed_stop else None
        beat, integrity_fault = supervisor.present, check_integrity(store, state, self.config)
        halt = integrity_fault or stop_halt(self.stop) or (Halt(beat.halted) if beat and beat.halted else None)
        starting = beat.starting if beat else {}
        recorded = observe(store, state, self.config, now, starting=starting, halt=halt, is_stopping=bool(self.stop))
        self.snapshot = replace(
            as_if_collected(recorded, state, now),
            has_supervisor=supervisor.health is not Health.ABSENT,
            supervisor_problem=supervisor.complaint,
        )
        self.plan = plan(self.snapshot, now)
        self._open_tasks = {task.id: task for task in self.snapshot.tasks}

        ended = self.snapshot.uncollected
        self.workers = [run for run in recorded.live if run.id not in ended]
        unchanged = {task.run_id for task in self.snapshot.tasks if task.needed_no_change}
        failures = [*map(self.run, store.runs.failures(now - _RECENT, _MOST_FAILURES))]
        failures += [run for run in ended.values() if run.id not in unchanged]
        self.failures = list({run.id: run for run in failures if run.outcome in FAILURES}.values())
        self.holds = [hold for hold in self.snapshot.holds if is_unresolved(hold, now)]

        self.problems = node_problems(state, loaded, integrity_fault) + self._other_problems(store)
        lacks_program = any(hold.lacking is MissingResource.PROGRAM for hold in self.holds)
        self.health = Health.UNHEALTHY if lacks_program else supervisor.health
        self.here = this_node(self.config, supervisor, self.health, self.stop, self.workers, self.problems)
        self.nodes = [self.here, *other_nodes(self.snapshot.peers, self.workers, now)]
        self.problems += [peer.describe_silence(now) for peer in self.snapshot.peers if peer.is_silent(now)]

    def task(self, task: Task) -> TaskStatus:
        """A task as the planner saw it, with its state and the reason for that."""
        task = self._open_tasks.get(task.id, task)
        why = why_task(self.plan, task)
        return TaskStatus(task, task_state(task, why), why)

    def repos(self) -> list[RepoStatus]:
        return [self._repo(repo) for repo in self.config.repos.values()]

    def with_open_pulls(self) -> list[Task]:
        """The tasks whose pull request is open, including those that are in a follow-up round."""
        return [task for task in self.snapshot.tasks if task.pull and (task.state is TaskState.PUBLISHED or task.round)]

    def run(self, run: Run) -> Run:
        """A run from the store, with its result if that only awaits collection."""
        return with_latest_result(run, self.state)

    def loads(self) -> dict[str, Load]:
        """What each of this node's live runs uses. A worker's pid can be trusted here, because its lock is held."""
        runs = {run.pid: run.id for run in self.workers if run.pid and self.config.owns(run)}
        return {runs[pid]: load for pid, load in loads(runs).items()}

    def _other_problems(self, store: Store) -> list[str]:
        problems = [self.supervisor.complaint] if self.supervisor.complaint else []
        problems += [
            f"{task.name} cannot start, because {task.repo} is not in the fleet file. Add it there, or cancel the task."
            for task in self.snapshot.tasks
            if task.visible_state is TaskState.READY and task.repo not in self.config.repos
        ]
        problems += [
            f"the {hold.scope} {hold.name} could not find a program in its last run: {hold.detail}"
            for hold in self.holds
            if hold.lacking is MissingResource.PROGRAM
        ]
        if self.config.notify_env and (error := store.alerts.last_error(self.config.node_id)):
            problems.append(f"the last notification failed: {error}")
        if is_left_behind(store, self.state, self.config):
            problems.append(UNCOPIED_HISTORY.format(self.state.database, self.config.database))
        return problems

    def _repo(self, repo: Repo) -> RepoStatus:
        has_ended = self.snapshot.uncollected_in(repo.name) and not self.snapshot.has_worker_in(repo.name)
        state = Code.ENDED if has_ended else repo_state(self.plan.repos[repo.name])
        return RepoStatus(repo, self._counts(repo), state, describe(why_repo(self.plan, repo.name), self.now))

    def _counts(self, repo: Repo) -> Counts | None:
        seen, is_suite = self.snapshot.queues.get(repo.name), repo.worker is WorkerKind.AUTOSPEC_RUN
        if repo.enabled and (is_suite or repo.has_server) and (seen is None or seen.error):
            return None
        if seen and is_suite:
            return Counts(
                seen.ready, seen.blocked, seen.claimed, seen.conflicts, seen.batch, seen.open_prs, seen.observed_at
            )
        tasks = Counter(map(self._counted_as, self.snapshot.tasks_of(repo.name)))
        return Counts(
            ready=tasks[TaskState.READY],
            blocked=tasks[TaskState.BLOCKED] + tasks[TaskState.HELD] + tasks[TaskState.PARKED],
            claimed=tasks[TaskState.RUNNING] + tasks[TaskState.PUBLISHING],
            batch=min(tasks[TaskState.READY], repo.most_runs),
            open_prs=max(tasks[TaskState.PUBLISHED], (seen and seen.open_prs) or 0),
            observed_at=seen.observed_at if seen else self.now,
        )

    def _counted_as(self, task: Task) -> TaskState:
        state = TaskState.BLOCKED if task.is_done_but_queued else task_state(task, self.plan.tasks[task.id])
        return TaskState.RUNNING if state is TaskState.BLOCKED and task.gate is Gate.CLAIMED else state


def is_left_behind(store: Store, state: StateFolder, config: Config) -> bool:
    """Whether this node was pointed at an empty shared database without its history."""
    return bool(config.database) and store.retention.is_empty() and has_history(state.database)


def node_problems(state: StateFolder, loaded: ConfigSnapshot, integrity_fault: Halt | None) -> list[str]:
    """What is wrong with the node as a whole. `integrity_fault` is what the check of its state found."""
    problems = list(loaded.problems)
    if loaded.config.control and state.control_problem.exists():
        problems += state.control_problem.read_text().splitlines()
    problems = [f"{problem} The last good config stays in force." for problem in problems]
    if disk_is_full(state.path):
        problems.append(disk_full(state.path))
    elif shortage := low_disk(loaded.config, state):
        problems.append(shortage)
    return [integrity_fault.reason, *problems] if integrity_fault else problems
