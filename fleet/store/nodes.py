"""The nodes that share the database, and the orders to stop and to resume that go to them."""

from fleet.model import codec
from fleet.model.nodes import Broadcast, Node
from fleet.store.database import Database


class Nodes:
    def __init__(self, database: Database) -> None:
        self._db = database

    def all(self) -> list[Node]:
        return [codec.loads(Node, row["data"]) for row in self._db.query("SELECT data FROM nodes ORDER BY name")]

    def get(self, name: str) -> Node | None:
        rows = self._db.query("SELECT data FROM nodes WHERE name = ?", name)
        return codec.loads(Node, rows[0]["data"]) if rows else None

    def save(self, node: Node) -> None:
        sql = "INSERT INTO nodes (name, data) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET data = excluded.data"
        self._db.query(sql, node.name, codec.dumps(node))

    def broadcast(self, stop: str | None, now: float, node: str | None = None) -> None:
        self._db.query(
            "INSERT INTO broadcasts (number, stop, at, node)"
            " VALUES ((SELECT COALESCE(MAX(number), 0) + 1 FROM broadcasts), ?, ?, ?)",
            *(stop, now, node),
        )

    def latest_broadcast(self, node: str | None) -> Broadcast | None:
        """The latest order that is for all nodes, or for that one."""
        sql = "SELECT number, stop, at FROM broadcasts WHERE node IS NULL OR node = ? ORDER BY number DESC LIMIT 1"
        rows = self._db.query(sql, node)
        return Broadcast(**rows[0]) if rows else None
