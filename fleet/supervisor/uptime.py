"""What a supervisor writes down as it ticks, for later reports. Most ticks write nothing."""

from dataclasses import replace

from fleet.policy.snapshot import Snapshot
from fleet.reporting.coverage import interval_after_tick, unreadable
from fleet.store.coverage import UptimeInterval
from fleet.store.store import Store

_BETWEEN_WRITES = 30.0


class UptimeRecorder:
    def __init__(self, store: Store, *, is_one_pass: bool) -> None:
        self._store = store
        self._is_one_pass = is_one_pass
        self._interval: UptimeInterval | None = None
        self._unread: set[str] | None = None

    def note(self, snapshot: Snapshot, now: float) -> None:
        if not self._interval or abs(now - self._interval.last_tick_at) >= _BETWEEN_WRITES:
            with self._store.transaction():
                interval = self._interval_at(snapshot, now)
                self._store.coverage.save_interval(interval)
                self._store.tasks.date_endings(now)
            self._interval = interval
        self._note_outages(snapshot, now)

    def _interval_at(self, snapshot: Snapshot, now: float) -> UptimeInterval:
        config = snapshot.config
        poll_interval = None if self._is_one_pass else config.poll_interval
        interval = interval_after_tick(
            self._store.coverage.latest_intervals(config.node_id, 2), config.node_id, now, poll_interval
        )
        # The ticks of one slow pass say nothing about cron's schedule.
        return replace(interval, patience=self._interval.patience) if self._interval and self._is_one_pass else interval

    def _note_outages(self, snapshot: Snapshot, now: float) -> None:
        node, unread = snapshot.config.node_id, unreadable(snapshot)
        known = self._store.coverage.repos_in_outage(node) if self._unread is None else self._unread
        if known != unread.keys():
            with self._store.transaction():
                for repo in known - unread.keys():
                    self._store.coverage.end_outage(node, repo, now)
                for repo in unread.keys() - known:
                    self._store.coverage.begin_outage(unread[repo])
        self._unread = set(unread)
