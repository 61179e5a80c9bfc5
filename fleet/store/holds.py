"""Holds, at most one for each scope, name and cause."""

from dataclasses import astuple, fields, replace

from fleet.model import codec
from fleet.model.holds import PER_NODE, Hold, Scope
from fleet.model.units import HOUR, back_off
from fleet.store.database import Database

_COLUMNS = [*(field.name for field in fields(Hold)), "node"]


class Holds:
    """The holds that this node sees: its own on profiles and repos, and everyone's on the rest."""

    def __init__(self, database: Database, node: str | None = None) -> None:
        self._db = database
        self._node = node or ""

    def all(self) -> list[Hold]:
        return self._select("1 = 1")

    def on(self, scope: Scope, name: str) -> list[Hold]:
        return self._select("scope = ? AND name = ?", scope, name)

    def get(self, scope: Scope, name: str, cause: str) -> Hold | None:
        return next((hold for hold in self.on(scope, name) if hold.cause == cause), None)

    def on_repo_and_tasks(self, repo: str) -> list[Hold]:
        where = "((scope = 'repo' AND name = ?) OR (scope = 'task' AND substr(name, 1, ?) = ?))"
        return self._select(where, repo, len(repo) + 1, f"{repo}#")

    def place(self, hold: Hold) -> None:
        """Save a hold, in place of any that has the same scope, name and cause."""
        with self._db.transaction():
            self.lift(hold.scope, hold.name, hold.cause)
            sql = f"INSERT INTO holds ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})"
            self._db.query(sql, *astuple(hold), self._node if hold.scope in PER_NODE else "")

    def record_failure(self, hold: Hold, first_wait: float, longest: float = HOUR) -> Hold:
        """Place a hold that lasts twice as long as the last one for the same cause did, and return it.

        A hold that states its own end gets just that the first time. A repeat keeps the first one's `since`.
        """
        now = hold.since
        with self._db.transaction():
            last = self.get(hold.scope, hold.name, hold.cause)
            if last and (last.settings, last.queue) == (hold.settings, hold.queue):
                # Runs that fail together, before the first one's hold is over, count as one failure.
                failures = last.failures + (not last.in_force(now))
                hold = replace(hold, since=last.since, failures=failures, until=max(hold.until or 0, last.until or 0))
            if hold.failures > 1 or not hold.until:
                hold = replace(hold, until=max(hold.until or 0, now + back_off(first_wait, hold.failures, longest)))
            self.place(hold)
            return hold

    def lift(self, scope: Scope, name: str, cause: str | None = None, *, everywhere: bool = False) -> bool:
        """Delete the hold for that cause, or with none all that are on the name. Returns whether there was any."""
        where = "scope = ? AND name = ? AND cause = COALESCE(?, cause) AND (node IN ('', ?) OR ? = 1)"
        sql = f"DELETE FROM holds WHERE {where} RETURNING name"
        return bool(self._db.query(sql, scope, name, cause, self._node, everywhere))

    def expire(self, cause: str, now: float) -> None:
        """End the back-off of every hold with this cause. Each keeps its error and its count of failures."""
        self._db.query("UPDATE holds SET until = ? WHERE cause = ? AND until > ?", now, cause, now)

    def _select(self, where: str, *parameters: object) -> list[Hold]:
        sql = f"SELECT * FROM holds WHERE node IN ('', ?) AND {where} ORDER BY scope, name, cause"
        return [codec.build(Hold, row) for row in self._db.query(sql, self._node, *parameters)]
