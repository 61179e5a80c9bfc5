"""How far each schedule has got."""

from datetime import datetime

from fleet.model.schedules import Schedule
from fleet.store.database import Database


class Schedules:
    def __init__(self, database: Database) -> None:
        self._db = database

    def handled_until(self, schedule: Schedule) -> datetime | None:
        """The time up to which its occurrences are dealt with. None if it is new, or has a new expression."""
        rows = self._db.query("SELECT * FROM schedules WHERE name = ? AND cron = ?", schedule.name, schedule.cron)
        return datetime.fromisoformat(rows[0]["handled_until"]) if rows else None

    def mark_handled(self, schedule: Schedule, until: datetime) -> None:
        self._db.query(
            "INSERT INTO schedules (name, cron, handled_until) VALUES (?, ?, ?)"
            " ON CONFLICT (name, cron) DO UPDATE SET handled_until = excluded.handled_until",
            *(schedule.name, schedule.cron, until.isoformat()),
        )

    def keep_only(self, schedules: tuple[Schedule, ...]) -> None:
        """Forget the others, so that one that comes back does not make up for the time that it was away."""
        wanted = {(schedule.name, schedule.cron) for schedule in schedules}
        for row in self._db.query("SELECT name, cron FROM schedules"):
            if (row["name"], row["cron"]) not in wanted:
                self._db.query("DELETE FROM schedules WHERE name = ? AND cron = ?", row["name"], row["cron"])

    def repos_still_open(self, schedule: Schedule) -> set[str]:
        """The repos in which a task from one of its earlier campaigns is neither done nor cancelled."""
        rows = self._db.query(
            "SELECT DISTINCT repo FROM tasks JOIN campaigns ON campaigns.name = tasks.campaign"
            " WHERE schedule = ? AND state NOT IN ('done', 'cancelled')",
            schedule.name,
        )
        return {row["repo"] for row in rows}
