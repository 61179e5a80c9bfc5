"""When each node was ticking, and when it could not read a repo. A row is a stretch of time, never a single tick."""

from dataclasses import astuple

from fleet.model.frozen import frozen
from fleet.store.database import Database


@frozen
class UptimeInterval:
    """Ticks that followed each other with no gap."""

    node: str
    began_at: float
    last_tick_at: float
    patience: float
    """How long after the last tick the next may come and still belong here."""


@frozen
class Outage:
    node: str
    repo: str
    reason: str
    began_at: float
    ended_at: float | None = None


class CoverageLog:
    def __init__(self, database: Database) -> None:
        self._db = database

    def latest_intervals(self, node: str, most: int) -> list[UptimeInterval]:
        """The node's last `most` intervals, oldest first."""
        rows = self._db.query(
            "SELECT * FROM uptime_intervals WHERE node = ? ORDER BY began_at DESC LIMIT ?", node, most
        )
        return [UptimeInterval(**row) for row in reversed(rows)]

    def save_interval(self, interval: UptimeInterval) -> None:
        """Save an interval, in place of those of its node that began with it or later."""
        with self._db.transaction():
            self._db.query(
                "DELETE FROM uptime_intervals WHERE node = ? AND began_at >= ?", interval.node, interval.began_at
            )
            sql = "INSERT INTO uptime_intervals (node, began_at, last_tick_at, patience) VALUES (?, ?, ?, ?)"
            self._db.query(sql, *astuple(interval))

    def intervals(self, since: float) -> list[UptimeInterval]:
        """The intervals that began after `since`, and each node's last one before, oldest first."""
        rows = self._db.query(
            "SELECT * FROM uptime_intervals WHERE began_at > ? OR (node, began_at) IN"
            " (SELECT node, MAX(began_at) FROM uptime_intervals WHERE began_at <= ? GROUP BY node) ORDER BY began_at",
            *(since, since),
        )
        return [UptimeInterval(**row) for row in rows]

    def begin_outage(self, outage: Outage) -> None:
        sql = "INSERT INTO outages (node, repo, reason, began_at, ended_at) VALUES (?, ?, ?, ?, ?)"
        self._db.query(f"{sql} ON CONFLICT DO NOTHING", *astuple(outage))

    def end_outage(self, node: str, repo: str, now: float) -> None:
        sql = "UPDATE outages SET ended_at = ? WHERE node = ? AND repo = ? AND ended_at IS NULL"
        self._db.query(sql, now, node, repo)

    def repos_in_outage(self, node: str) -> set[str]:
        rows = self._db.query("SELECT repo FROM outages WHERE node = ? AND ended_at IS NULL", node)
        return {row["repo"] for row in rows}

    def outages(self, since: float) -> list[Outage]:
        """The outages that had not ended by `since`, oldest first."""
        rows = self._db.query("SELECT * FROM outages WHERE ended_at IS NULL OR ended_at > ? ORDER BY began_at", since)
        return [Outage(**row) for row in rows]
