"""Which causes a person has been told of, so that none is sent twice, by any supervisor on any node."""

from collections.abc import Collection

from fleet.model.units import HOUR, MINUTE, back_off
from fleet.store.database import Database

_FIRST_WAIT = 2 * MINUTE
"""The wait before the first retry, which is longer than a try can last."""


class Alerts:
    def __init__(self, database: Database) -> None:
        self._db = database

    def claim(self, node: str, causes: Collection[str], batch: str, now: float) -> set[str]:
        """Note that the causes still stand, and take those that are new, or unsent and due for another try."""
        claimed = set()
        with self._db.transaction():
            for cause in causes:
                (row,) = self._db.query(
                    "INSERT INTO alerts (cause, node, seen_at, due_at) VALUES (?, ?, ?, ?)"
                    " ON CONFLICT (cause) DO UPDATE SET seen_at = excluded.seen_at RETURNING due_at, tries",
                    *(cause, node, now, now),
                )
                if row["due_at"] is not None and row["due_at"] <= now:
                    due_at = now + back_off(_FIRST_WAIT, row["tries"] + 1, HOUR)
                    sql = "UPDATE alerts SET node = ?, batch = ?, due_at = ?, tries = tries + 1 WHERE cause = ?"
                    self._db.query(sql, node, batch, due_at, cause)
                    claimed.add(cause)
        return claimed

    def settle(self, batch: str, *, is_sent: bool, error: str | None) -> None:
        """Record how sending a batch went. One that only some services took is sent, and has an error too."""
        no_more_tries = ", due_at = NULL" if is_sent else ""
        with self._db.transaction():
            sql = "UPDATE alerts SET error = NULL WHERE node IN (SELECT node FROM alerts WHERE batch = ?)"
            self._db.query(sql, batch)
            self._db.query(f"UPDATE alerts SET error = ?{no_more_tries} WHERE batch = ?", error, batch)

    def forget(self, node: str, unseen_since: float) -> None:
        self._db.query("DELETE FROM alerts WHERE node = ? AND seen_at < ?", node, unseen_since)

    def last_error(self, node: str) -> str | None:
        """What went wrong in the node's latest try."""
        rows = self._db.query("SELECT error FROM alerts WHERE node = ? AND error IS NOT NULL LIMIT 1", node)
        return str(rows[0]["error"]) if rows else None
