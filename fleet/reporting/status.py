"""How the fleet stands at this moment: the store, corrected by the locks, explained by the planner.

It needs no supervisor, and it writes nothing.
"""

from collections import Counter
from dataclasses import replace

from fleet.config.snapshot import ConfigSnapshot
from fleet.model.config import Config
from fleet.model.errors import disk_full
from fleet.model.folders import StateFolder
from fleet.model.frozen import frozen
from fleet.model.holds import PUSH_FAILED, RATE_LIMITED, Hold, Scope
from fleet.model.runs import FAILURES, Run, Shortage
from fleet.model.settings import Repo, TrackerKind, WorkerKind
from fleet.model.tasks import Gate, Task, TaskState
from fleet.model.text import count
from fleet.model.units import DAY, show_duration
from fleet.observe.heartbeat import Health, SupervisorHealth
from fleet.observe.runs import as_if_collected, with_latest_result
from fleet.observe.snapshot import low_disk, observe
from fleet.policy.decisions import Code, Decision, describe_hold
from fleet.policy.plan import plan
from fleet.process.files import disk_is_full
from fleet.process.stopfile import read_stop
from fleet.process.tree import Load, loads
from fleet.reporting.concerns import silence_of
from fleet.reporting.nodes import other_nodes, this_node
from fleet.store.store import Store
from fleet.store.transfer import LEFT_BEHIND, has_history

_RECENT = 7 * DAY
_MOST_FAILURES = 10
_MOST_NAMED = 3
_ALSO_WORTH_SAYING = (TaskState.PARKED, TaskState.HELD, TaskState.BLOCKED, TaskState.PUBLISHING, TaskState.PUBLISHED)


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
    """None where the tracker could not be read."""
    state: str
    reason: str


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
        self.supervisor = supervisor
        self.now = now
        self.stop = read_stop(state.stop) if heed_stop else None
        beat = supervisor.present
        halted = f"the fleet is {self.stop}" if self.stop else beat.halted if beat else None
        recorded = observe(
            store,
            state,
            self.config,
            now,
            starting=beat.starting if beat else {},
            halted=halted,
            is_stopping=bool(self.stop),
        )
        self.snapshot = as_if_collected(recorded, state, now)
        self._open_tasks = {task.name: task for task in self.snapshot.tasks}
        self.decisions = plan(self.snapshot, now)
        self._by_repo = {decision.repo: decision for decision in self.decisions if decision.is_about_repo}

        runs = [with_latest_result(run, state.run(run.id)) for run in recorded.live]
        self.uncollected = {run.repo: run for run in runs if run.outcome}
        self.workers = [run for run in runs if not run.outcome]
        failures = [*store.runs.failures(now - _RECENT, _MOST_FAILURES), *runs]
        self.failures = list({run.id: run for run in failures if run.outcome in FAILURES}.values())
        self.holds: list[Hold] = [hold for hold in self.snapshot.holds.values() if hold.in_force(now)]
        self.problems = node_problems(state, loaded) + ([supervisor.complaint] if supervisor.complaint else [])
        self.problems += [
            f"{task.name} cannot start, because {task.repo} is not in the fleet file. List it, or cancel the task."
            for task in self.snapshot.tasks
            if task.visible_state is TaskState.READY and task.repo not in self.config.repos
        ]
        # Expired holds too: only a run that gets further shows that the program has come.
        lacks = [hold for hold in self.snapshot.holds.values() if hold.lacking is Shortage.PROGRAM]
        self.problems += [
            f"the {hold.scope} {hold.name} lacked a program at its last run: {hold.detail}" for hold in lacks
        ]
        self.health = Health.UNHEALTHY if lacks else supervisor.health
        if self.config.notify_env and (error := store.alerts.last_error(self.config.node_id)):
            self.problems.append(f"the last notification failed: {error}")
        if is_left_behind(store, state, self.config):
            self.problems.append(LEFT_BEHIND.format(state.database, self.config.database))
        self.here = this_node(self.config, supervisor, self.health, self.stop, self.workers, self.problems)
        self.nodes = [self.here, *other_nodes(self.snapshot.peers, self.workers, now)]
        self.problems += [silence_of(peer, now) for peer in self.snapshot.peers if peer.is_silent(now)]

    def repos(self) -> list[RepoStatus]:
        states: dict[str, Counter[TaskState]] = {name: Counter() for name in self.config.repos}
        for task in self.snapshot.tasks:
            state = TaskState.BLOCKED if task.is_done_but_queued else self.state_of(task)
            is_anothers = state is TaskState.BLOCKED and task.gate is Gate.CLAIMED
            states.get(task.repo, Counter())[TaskState.RUNNING if is_anothers else state] += 1
        return [self._repo(repo, states[repo.name]) for repo in self.config.repos.values()]

    def loads(self) -> dict[str, Load]:
        """By run. A worker's pid can be trusted here, because its lock is held."""
        runs = {run.pid: run.id for run in self.workers if run.pid and self.config.owns(run)}
        return {runs[pid]: load for pid, load in loads(runs).items()}

    def decision_on(self, repo: str) -> Decision:
        return self._by_repo[repo]

    def takers(self, repo: str, task: Task | None = None) -> str | None:
        """The other nodes that are at work and may run it, in words."""
        if not self.snapshot.peers:
            return None
        settings = self.config.repos[repo]
        peers = [
            peer
            for peer in self.snapshot.peers
            if peer.takes_work(self.now) and not peer.is_silent(self.now)
            if not settings.nodes or peer.name in settings.nodes
        ]
        for profile in (*(self.config.preferred_for(task) if task else ()), settings.profile or ""):
            if names := [peer.name for peer in peers if profile in peer.profiles]:
                return f"node {' or '.join(names)}" if len(names) <= _MOST_NAMED else f"one of {len(names)} nodes"
            if self.config.is_for_us(settings) and self.config.may_run(profile):
                break
        return None

    def current(self, task: Task) -> Task:
        """The task as the planner was given it."""
        return self._open_tasks.get(task.name, task)

    def as_ended(self, run: Run) -> Run:
        """With its result, if that only awaits collection."""
        ended = self.uncollected.get(run.repo)
        return ended if ended and ended.id == run.id else run

    def explain(self, task: Task) -> Task:
        """The task with the state that a person should see, and the reason that it is where it is."""
        task = self.current(task)
        if task.is_done_but_queued:
            remedy = f"Its issue is still queued: close it, or run `autospec-fleet retry {task.name}` for more work."
            return replace(task, reason=f"{task.reason} {remedy}")
        if task.visible_state is not task.state:
            earlier = task.reason if task.run_id else None
            return replace(task, state=task.visible_state, reason=" ".join(filter(None, (task.gate_reason, earlier))))
        if task.state in (TaskState.READY, TaskState.RUNNING, TaskState.PUBLISHING):
            return replace(task, state=self.state_of(task), reason=self._reason_for(task))
        return task

    def state_of(self, task: Task) -> TaskState:
        hold = self.snapshot.hold(Scope.TASK, task.name, self.now)
        if task.visible_state not in (TaskState.READY, TaskState.PUBLISHING):
            return task.visible_state
        if hold and hold.cause not in (PUSH_FAILED, RATE_LIMITED):
            return TaskState.HELD
        return TaskState.BLOCKED if self._misfit(task) else task.state

    def _misfit(self, task: Task) -> str | None:
        return self.config.misfit(task) if task.state is TaskState.READY else None

    def _reason_for(self, task: Task) -> str:
        if reason := self._misfit(task):
            return reason
        if hold := self.snapshot.hold(Scope.TASK, task.name, self.now):
            return describe_hold(hold, self.now)
        if node := self.snapshot.publishers.get(task.name):
            return f"node {node} has its commit, and is to push it. If that node is gone, `retry` does the work again."
        if task.state is TaskState.PUBLISHING:
            return f"it is to be pushed to {task.branch}. {self._who_acts()}".strip()
        if task.repo not in self._by_repo:
            return f"{task.repo} is no longer in the fleet file."
        decision = self._by_repo[task.repo]
        reason = self._describe(decision)[1]
        repeats = task.state is TaskState.RUNNING or not task.reason or task.reason in reason
        return reason if repeats else f"{reason} {task.reason}"

    def _repo(self, repo: Repo, tasks: Counter[TaskState]) -> RepoStatus:
        decision = self._by_repo[repo.name]
        state, reason = self._describe(decision)
        if decision.code is Code.IDLE:
            others = [f"{count(tasks[s], 'task')} {s}" for s in _ALSO_WORTH_SAYING if tasks[s]]
            reason = f"no task is ready; {', '.join(others)}." if others else reason
            if self.supervisor.health is Health.UNHEALTHY:
                reason = f"{reason} {self._who_acts()}"
        return RepoStatus(repo, self._counts(repo, tasks), state, reason)

    def _counts(self, repo: Repo, tasks: Counter[TaskState]) -> Counts | None:
        seen, is_suite = self.snapshot.queues.get(repo.name), repo.worker is WorkerKind.AUTOSPEC_RUN
        if repo.enabled and (is_suite or repo.tracker is not TrackerKind.LOCAL) and (seen is None or seen.error):
            return None
        if seen and is_suite:
            return Counts(
                seen.ready, seen.blocked, seen.claimed, seen.conflicts, seen.batch, seen.open_prs, seen.observed_at
            )
        return Counts(
            ready=tasks[TaskState.READY],
            blocked=tasks[TaskState.BLOCKED] + tasks[TaskState.HELD] + tasks[TaskState.PARKED],
            claimed=tasks[TaskState.RUNNING] + tasks[TaskState.PUBLISHING],
            batch=min(tasks[TaskState.READY], 1),  # One task at a time, so no two ever conflict.
            open_prs=max(tasks[TaskState.PUBLISHED], (seen and seen.open_prs) or 0),
            observed_at=seen.observed_at if seen else self.now,
        )

    def _describe(self, decision: Decision) -> tuple[str, str]:
        if run := self.uncollected.get(decision.repo):
            return "ended", f"run {run.id} awaits collection as {run.outcome}: {run.detail} {self._who_acts()}".strip()
        if decision.code is Code.START:
            takers = self.supervisor.health is not Health.RUNNING and self.takers(decision.repo, decision.task)
            return "ready", f"{decision.reason} {f'It is left to {takers}.' if takers else self._who_acts()}".strip()
        if decision.code is Code.UNKNOWN and (seen := self.snapshot.queues.get(decision.repo)):
            age = show_duration(self.now - seen.observed_at)
            return decision.code, f"{decision.reason} That was {age} ago; `status --refresh` asks again."
        return decision.code, decision.reason

    def _who_acts(self) -> str:
        return {
            Health.RUNNING: "",
            Health.ABSENT: "It waits for the next `autospec-fleet run`.",
            Health.UNHEALTHY: "The supervisor is unhealthy.",
        }[self.supervisor.health]


def is_left_behind(store: Store, state: StateFolder, config: Config) -> bool:
    """Whether this node was pointed at an empty shared database without its history."""
    return bool(config.database) and store.retention.is_empty() and has_history(state.database)


def node_problems(state: StateFolder, loaded: ConfigSnapshot) -> list[str]:
    """What is wrong with the node as a whole."""
    problems = list(loaded.problems)
    if loaded.config.control and state.control_problem.exists():
        problems += state.control_problem.read_text().splitlines()
    problems = [f"{problem} The last good config stays in force." for problem in problems]
    if disk_is_full(state.path):
        problems.append(disk_full(state.path))
    elif shortage := low_disk(loaded.config, state):
        problems.append(shortage)
    return problems
