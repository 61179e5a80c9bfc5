"""What the planner is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from enum import StrEnum

from fleet.model.config import Config
from fleet.model.frozen import frozen
from fleet.model.holds import LIMITS, Hold, Scope
from fleet.model.nodes import Node
from fleet.model.queues import Queue
from fleet.model.runs import Run, Shortage
from fleet.model.settings import Profile
from fleet.model.spending import LedgerEntry
from fleet.model.tasks import Task
from fleet.model.units import show_duration
from fleet.policy.budgets import BudgetLedger, limit_holds


@frozen
class Snapshot:
    config: Config
    tasks: Sequence[Task] = ()
    """Those that are neither done nor cancelled."""
    live: Sequence[Run] = ()
    """On any node."""
    starting: Mapping[str, str] = field(default_factory=dict)
    """Repos being synced for a launch, with their profiles. Each has a slot already."""
    holds: Mapping[tuple[Scope, str], Hold] = field(default_factory=dict)
    turns: Mapping[str, int] = field(default_factory=dict)
    halted: str | None = None
    """Why nothing may start, if that is so."""
    is_stopping: bool = False
    """The live runs have been asked to finish."""
    queues: Mapping[str, Queue] = field(default_factory=dict)
    """Of the repos whose queue is not in the store alone."""
    suite_halted: str | None = None
    """Why no autospec-run worker may start, if that is so."""
    low_disk: str | None = None
    """Why there is no room for another run, if that is so."""
    spent: Sequence[LedgerEntry] = ()
    """The runs of the last 24 hours, if any account has a budget."""
    weeks: Mapping[str, Run] = field(default_factory=dict)
    """For each account with a reserve, the last run that said how much of its week is used."""

    orphans: Sequence[Run] = ()
    """This node's. They have ended for the fleet, but may still be at work."""
    peers: Sequence[Node] = ()
    """The other nodes that share the database."""
    job_claims: Mapping[str, str] = field(default_factory=dict)
    """What they are doing for all, and which of them is."""
    publishers: Mapping[str, str] = field(default_factory=dict)
    """For each task that another node is to publish, that node."""

    @property
    def here(self) -> list[Run]:
        """The runs that take this node's slots."""
        return [*filter(self.config.owns, self.live), *self.orphans]

    def ledger(self, now: float) -> BudgetLedger:
        slots = self.config.slots + sum(peer.slots for peer in self.peers if peer.takes_work(now))
        return BudgetLedger(self.config, self.spent, self.live, slots)

    def with_limits(self, now: float) -> "Snapshot":
        """With the holds that follow from the books. Of two on one account, the one that lasts longer stands."""
        holds = {key: hold for key, hold in self.holds.items() if hold.cause not in LIMITS}
        for limit in limit_holds(self.config, self.ledger(now), self.weeks, now):
            other = holds.get((limit.scope, limit.name))
            if not (other and other.in_force(now)) or (other.until or 0) < (limit.until or 0):
                holds[limit.scope, limit.name] = limit
        return replace(self, holds=holds)

    def hold(self, scope: Scope, name: str, now: float) -> Hold | None:
        hold = self.holds.get((scope, name))
        return hold if hold and hold.in_force(now) else None

    def hold_on(self, profile: Profile, now: float, *, needs_skill: bool) -> Hold | None:
        own = self.hold(Scope.PROFILE, profile.name, now)
        if own and (needs_skill or own.lacking is not Shortage.SKILL):
            return own
        return self.hold(Scope.ACCOUNT, profile.account, now)


class Code(StrEnum):
    """The first eight are actions. Each of the others is a reason for none."""

    START = "start"
    PUBLISH = "publish"
    PARK = "park"
    DISMISS = "dismiss"
    WIND_DOWN = "wind_down"
    ABORT = "abort"
    RECLAIM = "reclaim"
    SHOW = "show"

    RUNNING = "running"
    STARTING = "starting"
    IDLE = "idle"
    UNKNOWN = "unknown"
    DISABLED = "disabled"
    UNSUPPORTED = "unsupported"
    NO_PROFILE = "no_profile"
    NOT_ON_NODE = "not_on_node"
    STOPPED = "stopped"
    HELD = "held"
    BACKOFF = "backoff"
    PR_LIMIT = "pr_limit"
    NO_SLOT = "no_slot"
    PROFILE_FULL = "profile_full"
    ACCOUNT_FULL = "account_full"
    PROBING = "probing"
    OFF_HOURS = "off_hours"
    LOW_DISK = "low_disk"


_ABOUT_WORK_UNDER_WAY = (Code.PUBLISH, Code.PARK, Code.DISMISS, Code.WIND_DOWN, Code.ABORT, Code.RECLAIM, Code.SHOW)

NEEDS_A_PERSON = frozenset({Code.UNSUPPORTED, Code.NO_PROFILE})
"""Faults in the config, which no amount of waiting mends."""


@frozen
class Decision:
    repo: str
    code: Code
    reason: str
    task: Task | None = None
    until: float | None = None
    """When the reason ends by itself."""
    profile: Profile | None = None
    """What to start with."""
    fallback_from: str | None = None
    is_router: bool = False
    run_id: str | None = None
    """What to dismiss, wind down, abort or reclaim."""
    hold: Hold | None = None
    """What is in the way, if it is held."""

    @property
    def is_about_repo(self) -> bool:
        return self.code not in _ABOUT_WORK_UNDER_WAY


def job_name(code: Code, subject: str) -> str:
    """The name under which a node claims an action, so that no other repeats it."""
    return f"{code} {subject}"


def held(repo: str, hold: Hold, now: float) -> Decision:
    return Decision(repo, Code.HELD, describe_hold(hold, now), until=hold.until, hold=hold)


def command_to_lift(hold: Hold, profile: str = "NAME") -> str | None:
    """`profile` is one of a held account's. No command lifts a limit that the config sets."""
    if hold.cause in LIMITS or hold.scope is Scope.TRACKER:
        return None
    if hold.scope in (Scope.TASK, Scope.REPO):
        return f"autospec-fleet retry {hold.name}"
    return f"autospec-fleet resume --profile {hold.name if hold.scope is Scope.PROFILE else profile}"


def describe_hold(hold: Hold, now: float) -> str:
    command = command_to_lift(hold)
    ends = (
        hold.until and f"{show_duration(hold.until - now)} from now",
        hold.base and "its base changes",
        LIMITS.get(hold.cause),
        command and f"`{command}`{' for one of its profiles' if hold.scope is Scope.ACCOUNT else ''}",
    )
    until = ", or ".join(end for end in ends if isinstance(end, str) and end)
    return f"{hold.scope} {hold.name} is held ({hold.cause}): {hold.detail.rstrip('.')}. Held until {until}."
