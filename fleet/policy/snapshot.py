"""Everything that the planner is given."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import field, replace
from functools import cached_property

from fleet.model.config import Config
from fleet.model.frozen import frozen
from fleet.model.holds import LIMITS, PAUSED, Hold, Scope
from fleet.model.nodes import Node
from fleet.model.queues import Queue
from fleet.model.runs import MissingResource, Run
from fleet.model.settings import Profile
from fleet.model.spending import LedgerEntry
from fleet.model.tasks import Task
from fleet.policy.budgets import BudgetLedger, limit_holds


@frozen
class Halt:
    """Why nothing may start on this node."""

    reason: str
    needs_resume: bool = False
    """Whether it lasts until a person runs `resume`."""
    is_total: bool = False
    """Whether the stored state cannot be trusted, so that nothing is collected, published or posted either."""


@frozen
class Snapshot:
    config: Config
    tasks: Sequence[Task] = ()
    """The tasks that have not ended, or whose issue does not show the end yet."""
    live: Sequence[Run] = ()
    """The live runs of every node."""
    starting: Mapping[str, str] = field(default_factory=dict)
    """The repos that are being synced for a launch, with their profiles. Each has a slot already."""
    holds: Sequence[Hold] = ()
    """The holds whose cause is not known to be gone, including those whose back-off has ended."""
    turns: Mapping[str, int] = field(default_factory=dict)
    """For each repo, a number that is higher the more recently it started a run."""
    halt: Halt | None = None
    is_stopping: bool = False
    """Whether the live runs have been asked to finish."""
    queues: Mapping[str, Queue] = field(default_factory=dict)
    """The queues of the repos whose work is not in the store alone."""
    suite_halted: str | None = None
    """Why no autospec-run worker may start, if that is so."""
    low_disk: str | None = None
    """Why there is no room for another run, if that is so."""
    spent: Sequence[LedgerEntry] = ()
    """The runs of the last 24 hours, if any account has a budget."""
    weeks: Mapping[str, Run] = field(default_factory=dict)
    """For each account with a reserve, the last run that said how much of its week is used."""
    orphans: Sequence[Run] = ()
    """This node's runs that another node has declared lost. They may still be at work."""
    peers: Sequence[Node] = ()
    """The other nodes that share the database."""
    job_claims: Mapping[str, str] = field(default_factory=dict)
    """The jobs that other nodes are doing for all, each with its node."""
    publishers: Mapping[str, str] = field(default_factory=dict)
    """For the id of each task that another node is to publish, that node."""
    uncollected: Mapping[str, Run] = field(default_factory=dict)
    """By id, the runs whose workers have ended, but which no supervisor has recorded yet."""
    red_bases: Set[str] = frozenset()
    """The parallel repos with a live run whose latest run's base is known to be red."""
    has_supervisor: bool = True
    """Whether a supervisor is running on this node, so that the plan will be carried out."""
    supervisor_problem: str | None = None
    """What is wrong with that supervisor, if it is unhealthy."""

    @property
    def here(self) -> list[Run]:
        """The runs that take this node's slots."""
        return [*filter(self.config.owns, self.live), *self.orphans]

    def working_peers(self, now: float) -> list[Node]:
        """The other nodes that are ticking and take work."""
        return [peer for peer in self.peers if peer.takes_work(now) and not peer.is_silent(now)]

    def ledger(self, now: float) -> BudgetLedger:
        slots = self.config.slots + sum(peer.slots for peer in self.peers if peer.takes_work(now))
        return BudgetLedger(self.config, self.spent, self.live, slots)

    def with_limits(self, now: float) -> "Snapshot":
        """A copy with the holds that follow from the budgets and reserves."""
        stored = [hold for hold in self.holds if hold.cause not in LIMITS]
        return replace(self, holds=[*stored, *limit_holds(self.config, self.ledger(now), self.weeks, now)])

    def tasks_of(self, repo: str) -> Sequence[Task]:
        return self._tasks_by_repo.get(repo, ())

    def holder_of_issue(self, task: Task) -> Task | None:
        """Another task that is at work on the same issue, which has moved from that task's repo."""
        holder = self._holders_by_issue.get(task.issue_id)
        return holder if holder and holder.id != task.id else None

    def runs_in(self, repo: str) -> Sequence[Run]:
        """The repo's runs that may be at work, on any node."""
        return self._runs_by_repo.get(repo, ())

    def uncollected_in(self, repo: str) -> list[Run]:
        return [run for run in self.uncollected.values() if run.repo == repo]

    def has_worker_in(self, repo: str) -> bool:
        return any(run.repo == repo and run.id not in self.uncollected for run in self.live)

    def holds_on(self, scope: Scope, name: str) -> Sequence[Hold]:
        return self._holds_by_target.get((scope, name), ())

    def hold(self, scope: Scope, name: str, now: float) -> Hold | None:
        """The hold in force that matters most: a person's pause, or else the one that lasts longest."""
        return _strongest(self.holds_on(scope, name), now)

    def hold_on(self, profile: Profile, now: float, *, needs_skill: bool) -> Hold | None:
        """The hold on a profile or its account. A missing skill holds only the runs that need it."""
        own = [
            hold
            for hold in self.holds_on(Scope.PROFILE, profile.name)
            if needs_skill or hold.lacking is not MissingResource.SKILL
        ]
        return _strongest(own, now) or self.hold(Scope.ACCOUNT, profile.account, now)

    @cached_property
    def _holders_by_issue(self) -> Mapping[str | None, Task]:
        return {task.issue_id: task for task in self.tasks if task.issue_id and task.holds_its_issue}

    @cached_property
    def _tasks_by_repo(self) -> dict[str, list[Task]]:
        found = defaultdict(list)
        for task in self.tasks:
            found[task.repo].append(task)
        return found

    @cached_property
    def _runs_by_repo(self) -> dict[str, list[Run]]:
        found = defaultdict(list)
        for run in (*self.orphans, *self.live):
            found[run.repo].append(run)
        return found

    @cached_property
    def _holds_by_target(self) -> dict[tuple[Scope, str], list[Hold]]:
        found = defaultdict(list)
        for hold in self.holds:
            found[hold.scope, hold.name].append(hold)
        return found


def _strongest(holds: Sequence[Hold], now: float) -> Hold | None:
    def strength(hold: Hold) -> tuple[bool, float]:
        # A limit with no end, such as a budget that live runs have taken, ends soon enough without a person.
        return hold.cause == PAUSED, hold.until or (0 if hold.cause in LIMITS else math.inf)

    return max((hold for hold in holds if hold.in_force(now)), key=strength, default=None)
