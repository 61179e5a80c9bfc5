"""Each probed repo's queue, as it was last seen."""

from dataclasses import astuple, fields, replace

from fleet.model import codec
from fleet.model.queues import Queue
from fleet.store.database import Database

_COLUMNS = [field.name for field in fields(Queue)]
_LONGEST_SWEEP = 600


class Queues:
    def __init__(self, database: Database) -> None:
        self._db = database

    def all(self) -> dict[str, Queue]:
        return {row["repo"]: codec.build(Queue, row) for row in self._db.query("SELECT * FROM queues")}

    def save(self, queue: Queue) -> None:
        """Save an observation, unless a later one is there, and carry over how long the queue has been idle."""
        with self._db.transaction():
            rows = self._db.query("SELECT * FROM queues WHERE repo = ?", queue.repo)
            last = codec.build(Queue, rows[0]) if rows else Queue(queue.repo, 0)
            # Only a moment later, though: an observation from the far future means that the clock was set back.
            if 0 < last.observed_at - queue.observed_at < _LONGEST_SWEEP:
                return
            if queue.error:
                queue = replace(queue, signature=last.signature, changed_at=last.changed_at)
            elif not queue.claimed:
                queue = replace(
                    queue,
                    unclaimed_since=last.unclaimed_since or queue.observed_at,
                    empty_since=None if queue.batch else last.empty_since or queue.observed_at,
                )
            self._db.query("DELETE FROM queues WHERE repo = ?", queue.repo)
            marks = ", ".join("?" * len(_COLUMNS))
            self._db.query(f"INSERT INTO queues ({', '.join(_COLUMNS)}) VALUES ({marks})", *astuple(queue))
