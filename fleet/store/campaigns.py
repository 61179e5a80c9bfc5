"""Campaigns. Their tasks are rows of `tasks` like any other, but share the campaign's one copy of the body."""

from dataclasses import astuple, fields

from fleet.model.campaigns import Campaign
from fleet.model.tasks import Gate, TaskState
from fleet.store.database import Database

_COLUMNS = [field.name for field in fields(Campaign)]


class Campaigns:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, campaign: Campaign) -> None:
        """Save the campaign, unless there is one of that name."""
        marks = ", ".join("?" * len(_COLUMNS))
        sql = f"INSERT INTO campaigns ({', '.join(_COLUMNS)}) VALUES ({marks}) ON CONFLICT DO NOTHING"
        self._db.query(sql, *astuple(campaign))

    def get(self, name: str) -> Campaign | None:
        return next(iter(self._select("name = ?", name)), None)

    def all(self) -> list[Campaign]:
        """Every campaign, the oldest first."""
        return self._select("1 = 1")

    def set_canary(self, name: str, canary: int) -> None:
        """Make the campaign wait to be resumed, even if it was before."""
        self._db.query("UPDATE campaigns SET canary = ?, resumed_at = NULL WHERE name = ?", canary, name)

    def resume(self, name: str, now: float) -> list[str]:
        """Free the tasks that wait for the canary, and name those that can now start. Later ones will not wait."""
        with self._db.transaction():
            sql = "UPDATE campaigns SET resumed_at = ? WHERE name = ? AND canary IS NOT NULL AND resumed_at IS NULL"
            self._db.query(sql, now, name)
            sql = "UPDATE tasks SET gate = NULL, gate_reason = NULL WHERE campaign = ? AND gate = ?"
            freed = self._db.query(f"{sql} RETURNING repo, state", name, Gate.CANARY)
        return sorted(f"{row['repo']}#{name}" for row in freed if row["state"] == TaskState.READY)

    def _select(self, where: str, *parameters: object) -> list[Campaign]:
        sql = f"SELECT {', '.join(_COLUMNS)} FROM campaigns WHERE {where} ORDER BY created_at, name"
        return [Campaign(**row) for row in self._db.query(sql, *parameters)]
