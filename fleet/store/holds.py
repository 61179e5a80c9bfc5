"""Holds, at most one for each task, repo, profile or account."""

from dataclasses import replace

from fleet.model import codec
from fleet.model.holds import PAUSED, Hold, Scope
from fleet.model.units import HOUR, back_off
from fleet.store.database import Database

PER_NODE = (Scope.PROFILE, Scope.REPO)


class Holds:
    """Another node's profiles and checkouts are its own affair. Tasks, accounts and trackers are everyone's."""

    def __init__(self, database: Database, node: str | None = None) -> None:
        self._db = database
        self._node = node or ""

    def all(self) -> list[Hold]:
        return self._select("1 = 1 ORDER BY scope, name")

    def get(self, scope: Scope, name: str) -> Hold | None:
        return next(iter(self._select("scope = ? AND name = ?", scope.value, name)), None)

    def on_repo_and_tasks(self, repo: str) -> list[Hold]:
        where = "((scope = 'repo' AND name = ?) OR (scope = 'task' AND substr(name, 1, ?) = ?))"
        return self._select(where, repo, len(repo) + 1, f"{repo}#")

    def place(self, hold: Hold) -> None:
        with self._db.transaction():
            self.lift(hold.scope, hold.name)
            self._db.query(
                "INSERT INTO holds (scope, name, cause, detail, since, until, strikes, settings, base, queue, lacking,"
                " node) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(hold.scope.value, hold.name, hold.cause, hold.detail, hold.since, hold.until),
                *(hold.strikes, hold.settings, hold.base, hold.queue, hold.lacking and hold.lacking.value),
                self._node if hold.scope in PER_NODE else "",
            )

    def record_failure(self, hold: Hold, first_wait: float, longest: float = HOUR) -> Hold:
        """Place a hold that lasts twice as long as the last one for the same thing did.

        A hold that states its own end gets just that the first time. A repeat keeps the first one's `since`.
        """
        now = hold.since
        with self._db.transaction():
            last = self.get(hold.scope, hold.name)
            if last and last.in_force(now) and (last.until is None or last.cause == PAUSED):
                return last
            if last and last.cause != PAUSED and (last.settings, last.queue) == (hold.settings, hold.queue):
                # Runs that fail together, before the first one's hold is over, are one strike.
                strikes = last.strikes + (not last.in_force(now))
                hold = replace(hold, since=last.since, strikes=strikes, until=max(hold.until or 0, last.until or 0))
            if hold.strikes > 1 or not hold.until:
                hold = replace(hold, until=max(hold.until or 0, now + back_off(first_wait, hold.strikes, longest)))
            self.place(hold)
            return hold

    def lift(self, scope: Scope, name: str, *, everywhere: bool = False) -> bool:
        sql = "DELETE FROM holds WHERE scope = ? AND name = ? AND (node IN ('', ?) OR ? = 1) RETURNING name"
        return bool(self._db.query(sql, scope.value, name, self._node, int(everywhere)))

    def expire(self, cause: str, now: float) -> None:
        """End these holds now, keeping their strikes."""
        self._db.query("UPDATE holds SET until = ? WHERE cause = ? AND until > ?", now, cause, now)

    def _select(self, where: str, *parameters: object) -> list[Hold]:
        rows = self._db.query(f"SELECT * FROM holds WHERE node IN ('', ?) AND {where}", self._node, *parameters)
        return [codec.build(Hold, row) for row in rows]
