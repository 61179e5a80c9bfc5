"""Deciding what happens next to each task and each repo.

`run` carries out the actions. `status`, `why`, `report`, the dashboard and the issue comments show the same decisions.
"""

from collections.abc import Mapping, Sequence

from fleet.model.frozen import frozen
from fleet.model.holds import UNREADABLE, Scope
from fleet.model.runs import Run
from fleet.model.settings import Repo, WorkerKind
from fleet.model.tasks import Task, TaskState
from fleet.policy import repos
from fleet.policy.assign import Assigner
from fleet.policy.decisions import Action, Code, Decision, Start, Waiting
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
        """What to do about tasks and runs that are under way, and then what to start."""
        if self.snapshot.halt and self.snapshot.halt.is_total:
            return []
        return [
            *(decision for decision in self.tasks.values() if not isinstance(decision, Start | Waiting)),
            *run_actions(self.snapshot, self.now),
            *(decision for decision in self.repos.values() if isinstance(decision, Start)),
        ]


def plan(snapshot: Snapshot, now: float) -> Plan:
    """Decide for every open task and every repo. It reads nothing but its arguments."""
    planner = _Planner(snapshot, now)
    in_turn = sorted(snapshot.config.repos.values(), key=lambda repo: snapshot.turns.get(repo.name, 0))
    by_repo = {repo.name: planner.decide_repo(repo) for repo in in_turn}
    return Plan(snapshot, now, planner.decisions, by_repo)


class _Planner:
    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self._snapshot = snapshot
        self._now = now
        self._assigner = Assigner(snapshot, now)
        self._live = {run.repo: run for run in (*snapshot.orphans, *snapshot.live)}
        self._node_obstacle = repos.low_disk(snapshot) or repos.off_hours(snapshot.config, now)
        self.decisions: dict[str, Decision] = {}
        for task in snapshot.tasks:
            if decision := decide_alone(task, snapshot, now):
                self.decisions[task.id] = decision

    def decide_repo(self, repo: Repo) -> Start | Waiting:
        """Decide for the repo's undecided tasks, and return what the repo as a whole does next."""
        undecided = [task for task in self._snapshot.tasks_of(repo.name) if task.id not in self.decisions]
        run = self._live.get(repo.name)
        busy = repos.busy(repo, run, self._snapshot, self._now)
        line = sorted((task for task in undecided if task.state is not TaskState.RUNNING), key=self._place_in_line)
        obstacle = self._obstacle(repo, has_work=self._has_work(repo, line))
        if repo.worker is WorkerKind.AUTOSPEC_RUN:
            first = busy or obstacle or self._start_suite(repo)
            self.decisions |= dict.fromkeys((task.id for task in undecided), first)
            return first
        self._decide_line(repo, line, obstacle, _in_line(repo, run) if busy else None)
        for task in undecided:  # Those that are left are running.
            self.decisions.setdefault(task.id, busy or Waiting(Code.RUNNING, f"run {task.run_id} has just ended."))
        return (
            busy or self._first_of(line) or obstacle or self._task_hold(repo) or Waiting(Code.IDLE, "no task is ready.")
        )

    def _obstacle(self, repo: Repo, *, has_work: bool) -> Waiting | None:
        """What keeps every task of the repo from starting. Most obstacles are worth naming only if there is work."""
        snapshot, tasks, now = self._snapshot, self._snapshot.tasks_of(repo.name), self._now
        unknown = repos.unknown_queue(repo, snapshot)
        if found := repos.config_obstacle(repo, snapshot.config):
            return found
        if unknown or not has_work:
            return repos.held(repo, snapshot, now) or unknown
        return (
            repos.halted(repo, snapshot)
            or repos.held(repo, snapshot, now)
            or repos.unpublished_work(tasks, snapshot, now)
            or self._node_obstacle
        )

    def _has_work(self, repo: Repo, line: Sequence[Task]) -> bool:
        queue = self._snapshot.queues.get(repo.name)
        return bool(queue and queue.batch) if repo.worker is WorkerKind.AUTOSPEC_RUN else bool(line)

    def _start_suite(self, repo: Repo) -> Start | Waiting:
        queue = self._snapshot.queues.get(repo.name)
        if queue and queue.batch:
            return self._assigner.assign(repo, None)
        at_cap = "its issues are ready, but the suite offers none: other workers have reached its cap."
        return Waiting(Code.IDLE, at_cap if queue and queue.ready else "no task is ready.")

    def _decide_line(self, repo: Repo, line: Sequence[Task], obstacle: Waiting | None, behind: Waiting | None) -> None:
        """Start the first task that can go. One that must wait does not hold up those behind it."""
        snapshot, tasks = self._snapshot, self._snapshot.tasks_of(repo.name)
        red_base = repos.red_base(tasks, snapshot, self._now) if line else None
        pull_limit = repos.pull_limit(repo, tasks, snapshot.queues.get(repo.name)) if line else None
        for task in line:
            waiting = obstacle
            if task.state is TaskState.READY:  # A round opens no pull request, and does not start from the base.
                is_exempt = task.may_fix_base or task.hints.pending_opinion
                waiting = obstacle or pull_limit or (None if is_exempt else red_base) or self._backoff(task)
            self.decisions[task.id] = decision = waiting or self._assigner.assign(repo, task, behind)
            if isinstance(decision, Start):
                behind = _in_line(repo, decision)

    def _backoff(self, task: Task) -> Waiting | None:
        if task.not_before <= self._now:
            return None
        reason = f"{task.name} waits before it is tried again. {task.reason or ''}".strip()
        return Waiting(Code.BACKOFF, reason, task.not_before, command=retry_command(task))

    def _place_in_line(self, task: Task) -> tuple[object, ...]:
        """Finished changes go first, then rounds, urgent tasks and the oldest. An unreadable issue goes to the back."""
        holds = self._snapshot.holds_on(Scope.TASK, task.name)
        unreadable_at = next((hold.since for hold in holds if hold.cause == UNREADABLE), 0.0)
        return (
            max(task.not_before, self._now),
            unreadable_at,
            not (task.hints.pending_opinion or task.hints.handed_in),
            task.state is not TaskState.PUBLISHED,
            not task.is_urgent,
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


def _in_line(repo: Repo, ahead: Run | Start | None) -> Waiting:
    name = ahead.subject if isinstance(ahead, Run) else ahead.task.name if ahead and ahead.task else "another task"
    reason = f"{repo.name} has one run at a time, and {name} is ahead of it."
    return Waiting(Code.IN_LINE, reason, clears_when="the tasks ahead of it have run", is_shared=True)
