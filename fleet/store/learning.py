"""What routing has learned: corrections, and the model of kinds."""

from fleet.model import codec
from fleet.model.routing import Correction
from fleet.store.database import Database

_MOST_CORRECTIONS = 1000


class Learning:
    def __init__(self, database: Database) -> None:
        self._db = database

    def correct(self, correction: Correction) -> None:
        self._db.query(
            "INSERT INTO corrections (position, field, value, words, at, was, task, by_hand)"
            " VALUES ((SELECT COALESCE(MAX(position), 0) + 1 FROM corrections), ?, ?, ?, ?, ?, ?, ?)",
            *(correction.field, correction.value, " ".join(sorted(correction.words)), correction.at),
            *(correction.was, correction.task, int(correction.by_hand)),
        )

    def corrections(self) -> list[Correction]:
        """The most recent corrections, the latest first."""
        rows = self._db.query("SELECT * FROM corrections ORDER BY position DESC LIMIT ?", _MOST_CORRECTIONS)
        return [codec.build(Correction, row | {"words": row["words"].split()}) for row in rows]

    def forget_corrections(self, task: str | None, words: frozenset[str]) -> int:
        """Delete the corrections of the task, or of a text that has these words, and return how many there were."""
        rows = self._db.query("SELECT position, task, words FROM corrections")
        found = [r for r in rows if (r["task"] == task if task else words <= set(r["words"].split()))]
        for row in found:
            self._db.query("DELETE FROM corrections WHERE position = ?", row["position"])
        return len(found)

    def adopt(self, model: str, now: float) -> None:
        self._db.query(
            "INSERT INTO models (name, trained_at, data) VALUES ('kind', ?, ?)"
            " ON CONFLICT (name) DO UPDATE SET trained_at = excluded.trained_at, data = excluded.data",
            *(now, model),
        )

    def forget_model(self) -> bool:
        return bool(self._db.query("DELETE FROM models WHERE name = 'kind' RETURNING name"))

    def trained_at(self) -> float | None:
        rows = self._db.query("SELECT trained_at FROM models WHERE name = 'kind'")
        return rows[0]["trained_at"] if rows else None

    def model(self) -> str | None:
        rows = self._db.query("SELECT data FROM models WHERE name = 'kind'")
        return rows[0]["data"] if rows else None
