"""What the fleet did not see: when a node was not ticking, and which repos could not be read."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from fleet.model.frozen import frozen
from fleet.model.holds import Scope
from fleet.model.nodes import RETIRED_AFTER
from fleet.model.sync import SyncState
from fleet.model.units import MINUTE
from fleet.observe.heartbeat import MISSED_TICKS
from fleet.policy.snapshot import Snapshot
from fleet.store.coverage import Outage, UptimeInterval
from fleet.store.store import Store

_DAEMON_GAP_THRESHOLD = 3 * MINUTE
_CRON_GAP_THRESHOLD = 20 * MINUTE
_NO_ANSWER = (SyncState.AUTH_FAILED, SyncState.CLONE_FAILED, SyncState.FETCH_FAILED)


@frozen
class Gap:
    began_at: float
    ended_at: float | None
    """When the node ticked again, or None if it is still silent."""
    seconds: float


@frozen
class NodeCoverage:
    node: str
    gaps: tuple[Gap, ...]
    first_tick_at: float | None
    """The time of its very first tick, if that was in the period. The time before that is no gap."""
    last_tick_at: float | None


@frozen
class Coverage:
    nodes: tuple[NodeCoverage, ...]
    unread: tuple[Outage, ...]


def interval_after_tick(
    earlier: Sequence[UptimeInterval], node: str, now: float, interval: float | None
) -> UptimeInterval:
    """The uptime interval that a tick belongs to, given the node's last two.

    A pass from cron has no `interval`. We cannot read its schedule, so two equal waits in a row are taken for it.
    """
    patience = max(MISSED_TICKS * interval, _DAEMON_GAP_THRESHOLD) if interval else _CRON_GAP_THRESHOLD
    earlier = [uptime for uptime in earlier if uptime.began_at <= now]  # The clock may have been set back.
    if not earlier:
        return UptimeInterval(node, now, now, patience)
    last, wait = earlier[-1], now - earlier[-1].last_tick_at
    by_schedule = patience if interval else max(patience, 1.5 * wait)
    if wait <= last.patience:
        return UptimeInterval(node, last.began_at, now, by_schedule)
    if not interval and len(earlier) > 1:
        wait_before = last.last_tick_at - earlier[-2].last_tick_at
        if last.last_tick_at - last.began_at <= MINUTE and abs(wait - wait_before) <= MINUTE:
            return UptimeInterval(node, earlier[-2].began_at, now, by_schedule)
    return UptimeInterval(node, now, now, patience)


def unreadable(snapshot: Snapshot) -> dict[str, Outage]:
    """The enabled repos whose queue or remote could not be read at the last try."""
    node, repos = snapshot.config.node_id, snapshot.config.repos
    holds = (hold for hold in snapshot.holds if hold.scope is Scope.REPO and hold.cause in _NO_ANSWER)
    found = [Outage(node, hold.name, f"{hold.cause}: {hold.detail}", hold.since) for hold in holds]
    found += [Outage(node, q.repo, q.error, q.observed_at) for q in snapshot.queues.values() if q.error]
    return {outage.repo: outage for outage in found if outage.repo in repos and repos[outage.repo].enabled}


def read_coverage(store: Store, snapshot: Snapshot, since: float, now: float) -> Coverage:
    here = snapshot.config.node_id
    intervals: dict[str, list[UptimeInterval]] = defaultdict(list, {here: []})
    for uptime in store.coverage.intervals(since):
        intervals[uptime.node].append(uptime)
    nodes = (
        node_coverage(node, own, since, now)
        for node, own in sorted(intervals.items())
        if node == here or own[-1].last_tick_at > since - RETIRED_AFTER
    )
    # A command may have read a repo, or failed to, since the last tick.
    current, unread = unreadable(snapshot), []
    for outage in store.coverage.outages(since):
        if outage.node == here and outage.ended_at is None:
            latest = current.pop(outage.repo, None)
            outage = replace(outage, reason=latest.reason) if latest else replace(outage, ended_at=now)
        unread.append(outage)
    return Coverage(tuple(nodes), (*unread, *current.values()))


def node_coverage(node: str, intervals: Sequence[UptimeInterval], since: float, now: float) -> NodeCoverage:
    if not intervals:
        return NodeCoverage(node, (Gap(since, None, now - since),), None, None)
    gaps = []
    for uptime, next_tick in zip(intervals, [*(later.began_at for later in intervals[1:]), None], strict=True):
        began_at = max(uptime.last_tick_at, since)
        if next_tick is not None or now - uptime.last_tick_at > uptime.patience:
            gaps.append(Gap(began_at, next_tick, (next_tick or now) - began_at))
    first = intervals[0].began_at
    return NodeCoverage(node, tuple(gaps), first if first > since else None, intervals[-1].last_tick_at)
