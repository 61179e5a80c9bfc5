"""Tasks and their allowance of attempts."""

import json
from collections.abc import Iterable
from dataclasses import fields

from fleet.model import codec
from fleet.model.runs import Run
from fleet.model.settings import TrackerKind
from fleet.model.tasks import Task, TaskState
from fleet.store.database import Database

_COLUMNS = ", ".join(field.name for field in fields(Task))
_JSON = ("labels", "route", "steering")
# Word for word the condition of the index open_tasks, which is otherwise not used.
OPEN = (
    "state IN ('running', 'published')"
    " OR (state NOT IN ('done', 'cancelled') AND COALESCE(gate, '') <> 'withdrawn')"
    " OR (state = 'done' AND tracker <> 'local' AND gate IS NULL)"
    " OR substr(shown, 1, 4) = 'open'"
)


class Tasks:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, repo: str, title: str, body: str, labels: Iterable[str], now: float) -> Task:
        """A ready task with the repo's next number."""
        with self._db.transaction():
            (last,) = self._db.query("SELECT COALESCE(MAX(number), 0) AS n FROM tasks WHERE repo = ?", repo)
            task = Task(repo, last["n"] + 1, title, tuple(labels))
            self.note(task, now, body)
        return task

    def note(self, task: Task, now: float, body: str = "") -> None:
        """Save what the tracker says of a task, adding it if it is new. Where it stands with us is left alone."""
        self._db.query(
            "INSERT INTO tasks (repo, number, body, created_at, state, tracker, title, labels, gate, gate_reason,"
            " version, seal, route) VALUES (?, ?, ?, ?, 'ready', ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (repo, number) DO"
            " UPDATE SET title = excluded.title, labels = excluded.labels, route = excluded.route,"
            " gate = excluded.gate, gate_reason = excluded.gate_reason, version = excluded.version,"
            " seal = excluded.seal",
            *(task.repo, task.number, body, now, task.tracker.value, task.title, json.dumps(task.labels)),
            *(task.gate and task.gate.value, task.gate_reason, task.version, task.seal, codec.dumps(task.route)),
        )

    def mark_shown(self, task: Task, shown: str) -> None:
        self._db.query("UPDATE tasks SET shown = ? WHERE repo = ? AND number = ?", shown, task.repo, task.number)

    def archive_previous_tracker(self, repo: str, tracker: TrackerKind) -> bool:
        """After a change of tracker, move the old one's tasks and runs to `repo@old`: the numbers would clash.

        False while one of them is still being worked on.
        """
        with self._db.transaction():
            old = self._select("repo = ? AND tracker <> ?", repo, tracker.value)
            if any(task.state is TaskState.RUNNING for task in old):
                return False
            if old:
                name = f"{repo}@{old[0].tracker}"
                while self.of(name):
                    name += "+"
                self._db.query("UPDATE tasks SET repo = ? WHERE repo = ?", name, repo)
                self._db.query("UPDATE runs SET repo = ? WHERE repo = ? AND task_number IS NOT NULL", name, repo)
        return True

    def get(self, repo: str, number: int) -> Task | None:
        return next(iter(self._select("repo = ? AND number = ?", repo, number)), None)

    def of_run(self, run: Run) -> Task | None:
        return None if run.task_number is None else self.get(run.repo, run.task_number)

    def body(self, task: Task) -> str:
        (row,) = self._db.query("SELECT body FROM tasks WHERE repo = ? AND number = ?", task.repo, task.number)
        return str(row["body"])

    def all(self) -> list[Task]:
        return self._select("1 = 1")

    def of(self, repo: str) -> list[Task]:
        return self._select("repo = ?", repo)

    def open(self) -> list[Task]:
        """Those that have not ended, and those whose issue does not show it yet or is still queued."""
        return self._select(OPEN)

    def date_endings(self, now: float) -> None:
        self._db.query("UPDATE tasks SET ended_at = ? WHERE state IN ('done', 'cancelled') AND ended_at IS NULL", now)

    def ended(self, since: float) -> list[Task]:
        """Done or cancelled after `since`, or after the last tick."""
        return self._select("state IN ('done', 'cancelled') AND (ended_at IS NULL OR ended_at >= ?)", since)

    def published(self, repo: str) -> list[Task]:
        """On the local tracker, where only a sync can tell how they end."""
        return self._select("repo = ? AND state = 'published' AND tracker = 'local'", repo)

    def advance(self, old: Task, new: Task) -> bool:
        """Save where a task now stands, unless someone else moved it since `old` was read.

        Every change of state comes through here, so a `cancel` or a `retry` is never overwritten.
        """
        return bool(
            self._db.query(
                "UPDATE tasks SET ended_at = NULL, state = ?, attempts = ?, not_before = ?, reason = ?, run_id = ?,"
                " pull = ?, pull_url = ?, past_pull = ?, spent_usd = ?, route = ?, steering = ?"
                " WHERE repo = ? AND number = ? AND state = ? AND attempts = ? AND COALESCE(run_id, '') = ?"
                " RETURNING number",
                *(new.state.value, new.attempts, new.not_before, new.reason, new.run_id),
                *(
                    new.pull,
                    new.pull_url,
                    new.past_pull,
                    new.spent_usd,
                    codec.dumps(new.route),
                    codec.dumps(new.steering),
                ),
                *(old.repo, old.number, old.state.value, old.attempts, old.run_id or ""),
            )
        )

    def _select(self, where: str, *parameters: object) -> list[Task]:
        rows = self._db.query(f"SELECT {_COLUMNS} FROM tasks WHERE {where} ORDER BY repo, number", *parameters)
        return [codec.build(Task, row | {name: json.loads(row[name] or "null") for name in _JSON}) for row in rows]
