"""What waiting will not mend. Pure: notifications, `why` and `report` all draw the line here."""

from collections.abc import Iterator, Sequence

from fleet.model.config import Config
from fleet.model.frozen import frozen
from fleet.model.holds import LIMITS, PAUSED, RATE_LIMITED, Hold, Scope, fingerprint
from fleet.model.nodes import Node
from fleet.model.queues import Queue
from fleet.model.runs import Outcome, Shortage
from fleet.model.sync import SyncState
from fleet.model.tasks import Gate, TaskState
from fleet.model.units import show_duration
from fleet.policy.decisions import NEEDS_A_PERSON, Code, Decision, Snapshot, command_to_lift
from fleet.trackers.protocols import TrackerFault

_PERSISTENT_FAILURES = 4
"""After so many failures in a row, a fault that usually passes is taken not to."""

_NO_FAULT = {*LIMITS, PAUSED, RATE_LIMITED, Outcome.USAGE_LIMIT, SyncState.EMPTY}
_LASTING = {
    *(Outcome.AUTH_FAILED, Outcome.SETUP_FAILED, Outcome.BASE_RED),
    *(SyncState.DIRTY_CHECKOUT, SyncState.DIVERGED, SyncState.PATH_OCCUPIED),
}


@frozen
class Concern:
    cause: str
    """The same for as long as this trouble lasts, and on every node that shares it."""
    headline: str
    detail: str
    command: str | None = None
    task: str | None = None


def needs_a_person(hold: Hold) -> bool:
    if hold.cause in _NO_FAULT:
        return False
    lacks = hold.lacking in (Shortage.SKILL, Shortage.DISK)
    return hold.until is None or hold.cause in _LASTING or lacks or hold.strikes >= _PERSISTENT_FAILURES


def is_refused(queue: Queue | None) -> bool:
    return queue is not None and queue.trouble not in (None, TrackerFault.RATE_LIMITED, TrackerFault.UNREACHABLE)


def lifting(hold: Hold, config: Config) -> str | None:
    """The command that lifts the hold, ready to be pasted."""
    profiles = (profile.name for profile in config.profiles.values() if profile.account == hold.name)
    return command_to_lift(hold, next(profiles, "NAME"))


def concerns(snapshot: Snapshot, decisions: Sequence[Decision], now: float) -> Iterator[Concern]:
    node = snapshot.config.node_id
    parking = {d.task.name: d.reason for d in decisions if d.code is Code.PARK and d.task}  # No tick need follow.
    for task in snapshot.tasks:
        if task.visible_state is TaskState.PARKED or task.name in parking:
            detail = f"{task.title}: {parking.get(task.name, task.reason)}"
            cause, retry = f"parked {task.name} {task.run_id}", f"autospec-fleet retry {task.name}"
            yield Concern(cause, f"{task.name} is parked", detail, retry, task.name)
        elif task.gate is Gate.ASKED:
            yield Concern(f"asked {task.name}", f"{task.name} has a question", task.gate_reason or "", task=task.name)
    # A hold that has run out counts too, until a run shows that the trouble is over.
    open_tasks = {task.name for task in snapshot.tasks}
    for hold in filter(needs_a_person, snapshot.holds.values()):
        if hold.scope is Scope.TASK and hold.name not in open_tasks:
            continue
        yield Concern(
            _cause_of(hold),
            f"{hold.scope} {hold.name} {'is' if hold.in_force(now) else 'was'} held ({hold.cause})",
            hold.detail,
            lifting(hold, snapshot.config),
            hold.name if hold.scope is Scope.TASK else None,
        )
    for peer in snapshot.peers:
        if peer.is_silent(now):
            yield node_concern(peer.name, silence_of(peer, now), f"silent since {peer.last_tick_at}")
    for decision in decisions:
        if decision.code in NEEDS_A_PERSON:
            yield Concern(f"{decision.code} {decision.repo} {node}", f"{decision.repo} cannot run", decision.reason)
        elif decision.code is Code.UNKNOWN and is_refused(queue := snapshot.queues.get(decision.repo)):
            cause = f"unread {decision.repo} {queue and queue.trouble} {node}"
            yield Concern(cause, f"{decision.repo} cannot be read", decision.reason, "autospec-fleet doctor")


def silence_of(peer: Node, now: float) -> str:
    return f"node {peer.name} has not ticked for {show_duration(now - peer.last_tick_at)}. It was at {peer.place}."


def node_concern(node: str, problem: str, kind: str | None = None) -> Concern:
    """Give a `kind` where the words change while the trouble stays."""
    return Concern(f"node {node} {kind or fingerprint(problem)}", f"node {node} is unhealthy", problem)


def _cause_of(hold: Hold) -> str:
    if hold.cause == Outcome.BASE_RED and hold.base:  # One red commit holds task after task.
        return f"{hold.cause} {hold.repo} {hold.base}"
    return f"held {hold.scope} {hold.name} {hold.cause} {hold.since!r}"
