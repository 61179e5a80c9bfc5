"""Forgetting what ended long ago."""

from fleet.store.database import Database
from fleet.store.tasks import OPEN

_OLD_RUNS = (
    f"FROM runs WHERE ended_at < ? AND NOT EXISTS (SELECT 1 FROM tasks WHERE tasks.id = runs.task_id AND ({OPEN}))"
)


class Retention:
    """Deletes old history. A task that is still open keeps every run that it had."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def old_runs(self, before: float) -> int:
        return int(self._db.query(f"SELECT COUNT(*) AS n {_OLD_RUNS}", before)[0]["n"])

    def last_forgotten_run(self) -> str:
        """The id of the latest run that was deleted for its age, or an empty string."""
        return str(self._db.query("SELECT COALESCE(MAX(last_id), '') AS id FROM forgotten_runs")[0]["id"])

    def is_empty(self) -> bool:
        return not any(self._db.query(f"SELECT 1 FROM {table} LIMIT 1") for table in ("tasks", "runs"))

    def forget(self, before: float) -> None:
        with self._db.transaction():
            latest = f"SELECT id {_OLD_RUNS} ORDER BY id DESC LIMIT 1"
            self._db.query(f"INSERT INTO forgotten_runs {latest} ON CONFLICT DO NOTHING", before)
            self._db.query("DELETE FROM forgotten_runs WHERE last_id < ?", self.last_forgotten_run())
            self._db.query(f"DELETE {_OLD_RUNS}", before)
            # Not a repo's last task, or its number, and so its branch, would be used again. Nor one whose issue is
            # still queued, or the next poll would bring it back as new.
            self._db.query(
                f"DELETE FROM tasks WHERE ended_at < ? AND NOT COALESCE({OPEN}, FALSE)"
                " AND (source = 'local' OR gate = 'withdrawn') AND campaign IS NULL"
                " AND EXISTS (SELECT 1 FROM tasks AS later WHERE later.repo = tasks.repo"
                " AND later.source = tasks.source AND later.campaign IS NULL"
                " AND (length(later.key), later.key) > (length(tasks.key), tasks.key))",
                before,
            )
            # A campaign goes whole or not at all. Otherwise adding it again would repeat the repos that it had lost.
            self._db.query(
                "DELETE FROM campaigns WHERE created_at < ? AND NOT EXISTS (SELECT 1 FROM tasks"
                " WHERE campaign = campaigns.name AND (ended_at IS NULL OR ended_at >= ?))",
                *(before, before),
            )
            self._db.query(
                "DELETE FROM tasks WHERE campaign IS NOT NULL AND campaign NOT IN (SELECT name FROM campaigns)"
            )
            for table in ("changes", "threads", "handled_comments"):
                self._db.query(f"DELETE FROM {table} WHERE task_id NOT IN (SELECT id FROM tasks)")
            self._db.query("DELETE FROM job_claims WHERE until < ?", before)
            self._db.query("DELETE FROM uptime_intervals WHERE last_tick_at < ?", before)
            self._db.query("DELETE FROM outages WHERE ended_at < ?", before)
