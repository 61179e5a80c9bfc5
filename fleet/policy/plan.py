"""Deciding what happens next to each task and each repo.

`run` carries out the actions. `status`, `why`, `report`, the dashboard and the issue comments show the same decisions.
"""

import heapq
from collections.abc import Iterator, Mapping, Sequence

from fleet.model.frozen import frozen
from fleet.model.holds import UNREADABLE, Scope
from fleet.model.settings import Repo, WorkerKind
from fleet.model.tasks import Task, TaskState
from fleet.policy import repos, sharing
from fleet.policy.assign import Assigner
from fleet.policy.decisions import Action, Code, Decision, Start, Waiting
from fleet.policy.pull_limit import PullLimit
from fleet.policy.slots import Slots
from fleet.policy.snapshot import Snapshot
from fleet.policy.tasks import decide_alone, retry_command
from fleet.policy.upkeep import run_actions


@frozen
class Plan:
    snapshot: Snapshot
    now: float
    tasks: Mapping[str, Decision]
    """The decision for each open task, by its id."""
    repos: Mapping[str, Start | Waiting]
    """What each repo does next, the least recently served first."""

    @property
    def actions(self) -> list[Action]:
        """What to do about tasks and runs that are under way, and then the next run to start in each repo."""
        if self.snapshot.halt and self.snapshot.halt.is_total:
            return []
        return [
            *(decision for decision in self.tasks.values() if not isinstance(decision, Start | Waiting)),
            *run_actions(self.snapshot, self.now),
            *(decision for decision in self.repos.values() if isinstance(decision, Start)),
        ]

    def later_starts(self, repo: str) -> list[Start]:
        """The repo's runs that have a slot too, and are launched by the next ticks."""
        decisions = (self.tasks.get(task.id) for task in self.snapshot.tasks_of(repo))
        return [each for each in decisions if isinstance(each, Start) and each is not self.repos[repo]]


def plan(snapshot: Snapshot, now: float) -> Plan:
    """Decide for every open task and every repo. It reads nothing but its arguments."""
    planner = _Planner(snapshot, now)
    in_turn = sorted(snapshot.config.repos.values(), key=lambda repo: snapshot.turns.get(repo.name, 0))
    planner.share_slots(in_turn)
    return Plan(snapshot, now, planner.decisions, {repo.name: planner.by_repo[repo.name] for repo in in_turn})


class _Planner:
    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self._snapshot = snapshot
        self._now = now
        self._slots = Slots(snapshot, now)
        self._assigner = Assigner(snapshot, self._slots, now)
        self._node_obstacle = repos.low_disk(snapshot) or repos.off_hours(snapshot.config, now)
        self._nearly_ready = 0
        """How many repos have no run only because a publish, or the first reading of a queue, is under way."""
        self.by_repo: dict[str, Start | Waiting] = {}
        self.decisions: dict[str, Decision] = {}
        for task in snapshot.tasks:
            if decision := decide_alone(task, snapshot, now):
                self.decisions[task.id] = decision

    def share_slots(self, in_turn: Sequence[Repo]) -> None:
        """Decide for each repo. Every slot goes to the one with the fewest runs, and among equals to the first."""
        waiting = [(len(self._under_way(repo)), turn, self._decide_repo(repo)) for turn, repo in enumerate(in_turn)]
        heapq.heapify(waiting)
        while waiting:
            runs, turn, starts = heapq.heappop(waiting)
            self._slots.reserved = self._nearly_ready if runs else 0
            if next(starts, None):
                heapq.heappush(waiting, (runs + 1, turn, starts))

    def _under_way(self, repo: Repo) -> list[str]:
        """The names of what is running or being launched in the repo."""
        names = [run.subject for run in self._snapshot.runs_in(repo.name)]
        is_starting = repos.starting(repo, self._snapshot) and (repo.is_parallel or not names)
        return [*names, "another task"] if is_starting else names

    def _decide_repo(self, repo: Repo) -> Iterator[Start]:
        """Decide for the repo's undecided tasks and for the repo as a whole, pausing after each task that starts."""
        snapshot, now = self._snapshot, self._now
        undecided = [task for task in snapshot.tasks_of(repo.name) if task.id not in self.decisions]
        busy = repos.busy(repo, snapshot, now)
        line = sorted((task for task in undecided if task.state is not TaskState.RUNNING), key=self._place_in_line)
        obstacle = self._obstacle(repo, has_work=self._has_work(repo, line))
        if obstacle and not busy:
            is_unread = obstacle.code is Code.UNKNOWN and repo.name not in snapshot.queues
            self._nearly_ready += is_unread or obstacle.code is Code.PUBLISHING
        if repo.worker is WorkerKind.AUTOSPEC_RUN:
            self.by_repo[repo.name] = decision = busy or obstacle or self._start_suite(repo)
            self.decisions |= dict.fromkeys((task.id for task in undecided), decision)
            return
        yield from self._decide_line(repo, line, obstacle)
        runs = {run.id: run for run in snapshot.runs_in(repo.name)}
        for task in (task for task in undecided if task.state is TaskState.RUNNING):
            own = repos.running(repo, runs[task.run_id], snapshot, now) if task.run_id in runs else busy
            self.decisions[task.id] = own or Waiting(Code.RUNNING, f"run {task.run_id} has just ended.")
        first = self._first_of(line)
        if not isinstance(first, Start) or repos.starting(repo, snapshot):
            first = busy or first
        self.by_repo[repo.name] = first or obstacle or self._task_hold(repo) or Waiting(Code.IDLE, "no task is ready.")

    def _obstacle(self, repo: Repo, *, has_work: bool) -> Waiting | None:
        """What keeps every task of the repo from starting. Most obstacles are worth naming only if there is work."""
        snapshot, now = self._snapshot, self._now
        unknown = repos.unknown_queue(repo, snapshot)
        if found := repos.config_obstacle(repo, snapshot.config):
            return found
        if unknown or not has_work:
            return repos.held(repo, snapshot, now) or unknown
        return (
            repos.halted(repo, snapshot)
            or repos.held(repo, snapshot, now)
            or repos.unpublished_work(repo, snapshot, now)
            or self._node_obstacle
        )

    def _has_work(self, repo: Repo, line: Sequence[Task]) -> bool:
        queue = self._snapshot.queues.get(repo.name)
        return bool(queue and queue.batch) if repo.worker is WorkerKind.AUTOSPEC_RUN else bool(line)

    def _start_suite(self, repo: Repo) -> Start | Waiting:
        queue = self._snapshot.queues.get(repo.name)
        if queue and queue.batch:
            return self._assigner.assign(repo, None)
        at_cap = "it has ready issues, but the autospec suite offers none, because its limit on workers is reached."
        return Waiting(Code.IDLE, at_cap if queue and queue.ready else "no task is ready.")

    def _decide_line(self, repo: Repo, line: Sequence[Task], obstacle: Waiting | None) -> Iterator[Start]:
        """Start the first tasks that can go. One that must wait does not hold up those behind it."""
        if not line:
            return
        snapshot, tasks = self._snapshot, self._snapshot.tasks_of(repo.name)
        red_base = repos.red_base(tasks, snapshot, self._now)
        pulls, ahead = PullLimit(repo, tasks, snapshot.queues.get(repo.name)), self._under_way(repo)
        full = sharing.no_room(repo, ahead, snapshot)
        launch = repos.starting(repo, snapshot) if repo.is_parallel else None
        for task in line:
            waiting = obstacle or pulls.obstacle(task) or (red_base if sharing.needs_green_base(task) else None)
            waiting = waiting or (self._backoff(task) if task.state is TaskState.READY else None)
            behind = launch or full or sharing.earlier_run(task, snapshot)
            self.decisions[task.id] = decision = waiting or self._assigner.assign(repo, task, behind)
            if isinstance(decision, Start):
                pulls.add(task)
                ahead.append(task.name)
                full = sharing.no_room(repo, ahead, snapshot)
                yield decision
            elif decision is launch and repo.name in snapshot.starting:
                # Our own launch is for this task. Those behind it keep their slots until it is their turn to sync.
                pulls.add(task)
                launch = None

    def _backoff(self, task: Task) -> Waiting | None:
        if task.not_before <= self._now:
            return None
        reason = f"{task.name} waits before it is tried again. {task.reason or ''}".strip()
        return Waiting(Code.BACKOFF, reason, task.not_before, command=retry_command(task))

    def _place_in_line(self, task: Task) -> tuple[object, ...]:
        """Finished changes go first, then rounds, then by priority and age. An unreadable issue goes to the back."""
        holds = self._snapshot.holds_on(Scope.TASK, task.name)
        unreadable_at = next((hold.since for hold in holds if hold.cause == UNREADABLE), 0.0)
        return (
            max(task.not_before, self._now),
            unreadable_at,
            not (task.hints.pending_opinion or task.hints.handed_in),
            task.state is not TaskState.PUBLISHED,
            task.rank,
            task.order,
        )

    def _first_of(self, line: Sequence[Task]) -> Start | Waiting | None:
        """The decision that says most about the repo: a start, a wait for a slot, or else the first in line."""
        decisions = [decision for task in line if isinstance(decision := self.decisions[task.id], Start | Waiting)]
        could_go = (decision for decision in decisions if decision.code in (Start.code, Code.NO_SLOT))
        return next(could_go, None) or next(iter(decisions), None)

    def _task_hold(self, repo: Repo) -> Waiting | None:
        """The hold on the first task that would otherwise be ready."""
        decisions = (
            self.decisions[task.id] for task in self._snapshot.tasks_of(repo.name) if task.state is TaskState.READY
        )
        return next((decision for decision in decisions if isinstance(decision, Waiting) and decision.hold), None)
