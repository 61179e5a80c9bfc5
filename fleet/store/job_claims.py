"""Work that one node does for all, such as a poll. A claim only saves effort: nothing's safety rests on one."""

from collections.abc import Iterator
from contextlib import contextmanager

from fleet.store.database import Database


class JobClaims:
    def __init__(self, database: Database, node: str | None) -> None:
        """Claim jobs in the name of `node`. If that is None there are no other nodes, and every job is ours."""
        self._db = database
        self._node = node

    def claim(self, name: str, seconds: float) -> bool:
        """Claim a job for `seconds`, or extend our claim. Returns False while another node has it."""
        now = self._db.now()
        return self._node is None or bool(
            self._db.query(
                "INSERT INTO job_claims (name, node, until) VALUES (?, ?, ?)"
                " ON CONFLICT (name) DO UPDATE SET node = excluded.node, until = excluded.until"
                " WHERE job_claims.until <= ? OR job_claims.node = excluded.node RETURNING name",
                *(name, self._node, now + seconds, now),
            )
        )

    @contextmanager
    def doing(self, name: str, longest: float) -> Iterator[bool]:
        """Claim a job for the length of the block, and yield whether we got it. Other nodes are woken afterwards."""
        is_ours = self.claim(name, longest)
        try:
            yield is_ours
        finally:
            if is_ours and self._node:
                self.give_up(name)
                self._db.notify_nodes()

    def give_up(self, name: str) -> None:
        self._db.query("DELETE FROM job_claims WHERE name = ? AND node = ?", name, self._node)

    def give_up_all(self) -> None:
        self._db.query("DELETE FROM job_claims WHERE node = ?", self._node)

    def of_others(self) -> dict[str, str]:
        """The jobs that other nodes have claimed, each with its node."""
        sql = "SELECT name, node FROM job_claims WHERE node <> ? AND until > ?"
        rows = self._db.query(sql, self._node, self._db.now()) if self._node else []
        return {row["name"]: row["node"] for row in rows}
