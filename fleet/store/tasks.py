"""Tasks, each with its change."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import NamedTuple

from fleet.model import codec
from fleet.model.follow_up import PullStatus, Signal
from fleet.model.runs import Run
from fleet.model.settings import TrackerKind
from fleet.model.tasks import LOCAL_KEY_PREFIX, Change, Gate, Task, TaskState
from fleet.store.database import Database, Row, from_json

_OF_CHANGE = [field.name for field in fields(Change)]
_COLUMNS = ", ".join([*(field.name for field in fields(Task) if field.name != "change"), *_OF_CHANGE])
_JSON = ("labels", "route", "hints", "follow_up", "status", "requests")
_OF_TRANSITIONS = ("branch", "head", "pull", "pull_url", "past_pull", "is_merged", "follow_up")
_SAVE_CHANGE = (
    f"INSERT INTO changes (task_id, {', '.join(_OF_TRANSITIONS)}) VALUES (?{', ?' * len(_OF_TRANSITIONS)})"
    f" ON CONFLICT (task_id) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in _OF_TRANSITIONS)}"
)
_INSERT = (
    "INSERT INTO tasks (state, id, repo, source, key, body, created_at, title, labels, gate, gate_reason,"
    " version, approved_digest, route, tracker, campaign, profile, priority, issue_id, issue_api_url) VALUES"
)
_NEW_ROW = f"('ready'{', ?' * 19})"
_ROWS_AT_ONCE = 500
_TRACKER = "COALESCE(tracker, source)"
_CREDIT_MERGE = (
    "UPDATE runs SET is_merged = 1 WHERE id = (SELECT id FROM runs WHERE task_id = ? AND kind = 'task'"
    " AND branch IS NOT NULL ORDER BY started_at DESC LIMIT 1)"
)
# Word for word the condition of the index open_tasks, which is otherwise not used.
OPEN = (
    "state IN ('running', 'published')"
    " OR (state NOT IN ('done', 'cancelled') AND COALESCE(gate, '') <> 'withdrawn')"
    " OR (state = 'done' AND source <> 'local' AND gate IS NULL)"
    " OR substr(posted_status, 1, 4) = 'open'"
)


class TaskVersion(NamedTuple):
    """What tells cheaply whether a task that has ended is still as it was."""

    id: str
    repo: str
    key: str
    state: str
    run_id: str | None
    gate: str | None


class Tasks:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._open_by_row: dict[tuple[object, ...], Task] = {}

    def add(
        self,
        repo: str,
        title: str,
        body: str,
        labels: Iterable[str],
        now: float,
        tracker: TrackerKind = TrackerKind.LOCAL,
        profile: str | None = None,
    ) -> Task:
        """Add a ready task to the local list. Its key is the repo's next number, which on a forge has a prefix."""
        prefix = "" if tracker is TrackerKind.LOCAL else LOCAL_KEY_PREFIX
        with self._db.transaction():
            (last,) = self._db.query(
                f"SELECT COALESCE(MAX(CAST(replace(key, '{LOCAL_KEY_PREFIX}', '') AS INTEGER)), 0) AS n FROM tasks"
                " WHERE repo = ? AND source = 'local' AND campaign IS NULL",
                repo,
            )
            task = Task(repo, f"{prefix}{last['n'] + 1}", title, tuple(labels), tracker=tracker, profile=profile)
            self.save_issue(task, now, body)
        return task

    def add_all(self, tasks: Sequence[Task], now: float) -> None:
        """Add new tasks that have no body of their own, with few statements."""
        for batch in (tasks[start : start + _ROWS_AT_ONCE] for start in range(0, len(tasks), _ROWS_AT_ONCE)):
            values = (value for task in batch for value in _new_row(task, now, ""))
            self._db.query(f"{_INSERT} {', '.join([_NEW_ROW] * len(batch))}", *values)

    def save_issue(self, task: Task, now: float, body: str = "") -> None:
        """Save what the source says of a task, and add the task if it is new. Its state is left alone."""
        self._db.query(
            f"{_INSERT} {_NEW_ROW}"
            " ON CONFLICT (repo, key) DO UPDATE SET title = excluded.title, labels = excluded.labels,"
            " route = excluded.route, gate = excluded.gate, gate_reason = excluded.gate_reason,"
            " version = excluded.version, approved_digest = excluded.approved_digest, priority = excluded.priority,"
            " issue_id = excluded.issue_id, issue_api_url = excluded.issue_api_url",
            *_new_row(task, now, body),
        )

    def advance(self, old: Task, new: Task) -> bool:
        """Save a transition. Returns False, and saves nothing, if someone else has moved the task since `old` was read.

        Every change of state comes through here, so a `cancel` or a `retry` is never overwritten.
        """
        with self._db.transaction():
            moved = self._db.query(
                "UPDATE tasks SET ended_at = NULL, state = ?, attempts = ?, not_before = ?, reason = ?, run_id = ?,"
                " spent_usd = ?, route = ?, hints = ?"
                " WHERE id = ? AND state = ? AND attempts = ? AND COALESCE(run_id, '') = ? RETURNING id",
                *(new.state, new.attempts, new.not_before, new.reason, new.run_id),
                *(new.spent_usd, codec.dumps(new.route), codec.dumps(new.hints)),
                *(old.id, old.state, old.attempts, old.run_id or ""),
            )
            if moved and new.change and new.change != old.change:
                plain = (getattr(new.change, name) for name in _OF_TRANSITIONS[:-1])
                self._db.query(_SAVE_CHANGE, old.id, *plain, codec.dumps(new.change.follow_up))
            if moved and new.change and new.change.is_merged:
                self._db.query(_CREDIT_MERGE, new.id)
        return bool(moved)

    def save_status(self, task: Task, status: PullStatus) -> None:
        self._db.query("UPDATE changes SET status = ? WHERE task_id = ?", codec.dumps(status), task.id)

    def add_request(self, task: Task, request: Signal) -> None:
        """Ask for a round on the task's change. Repeating it with the same id changes nothing."""
        with self._db.transaction():
            change = (self.get(task.id) or task).change
            if change and all(known.id != request.id for known in change.requests):
                requests = codec.dumps((*change.requests, request))
                self._db.query("UPDATE changes SET requests = ? WHERE task_id = ?", requests, task.id)

    def mark_posted(self, task: Task, status: str) -> None:
        self._db.query("UPDATE tasks SET posted_status = ? WHERE id = ?", status, task.id)

    def trackers(self) -> set[tuple[str, str]]:
        """Each repo that has tasks, paired with each tracker that they were added under."""
        rows = self._db.query(f"SELECT DISTINCT repo, {_TRACKER} AS tracker FROM tasks")
        return {(row["repo"], row["tracker"]) for row in rows}

    def archive_previous_tracker(self, repo: str, tracker: TrackerKind) -> bool:
        """File the tasks of the repo's earlier tracker under `repo@tracker`, since their keys would clash.

        Returns False, and does nothing, while one of them is running.
        """
        with self._db.transaction():
            old = self._select(f"repo = ? AND {_TRACKER} <> ?", repo, tracker)
            if any(task.state is TaskState.RUNNING for task in old):
                return False
            if old:
                name = f"{repo}@{old[0].tracker or old[0].source}"
                while self.of(name):
                    name += "+"
                self._db.query("UPDATE tasks SET repo = ? WHERE repo = ?", name, repo)
                self._db.query("UPDATE runs SET repo = ? WHERE repo = ? AND task_id IS NOT NULL", name, repo)
            for task in old:  # The new source's task of the same name must not inherit them.
                self._db.query("DELETE FROM holds WHERE name = ?", task.name)
        return True

    def rename_repo(self, old: str, new: str) -> None:
        """File a repo's tasks and their runs under its new name, unless that has issues already.

        A local task stays behind if its key has been used under the new name.
        """
        with self._db.transaction():
            if any(task.has_issue for task in self.of(new)):
                return
            for name in (old, *(task.name for task in self.of(old))):
                self._db.query("DELETE FROM holds WHERE name = ?", name)
            is_free = "repo = ? AND {} NOT IN (SELECT key FROM tasks WHERE repo = ?)"
            sql = f"UPDATE runs SET repo = ? WHERE task_id IS NOT NULL AND {is_free.format('task_key')}"
            self._db.query(sql, new, old, new)
            self._db.query(f"UPDATE tasks SET repo = ? WHERE {is_free.format('key')}", new, old, new)

    def change_key(self, task: Task, key: str) -> None:
        """File the task, its runs, its holds and its thread under the key that its issue has now, if that is free."""
        with self._db.transaction():
            if self.find(task.repo, key):
                return
            self._db.query("UPDATE tasks SET key = ? WHERE id = ?", key, task.id)
            self._db.query("UPDATE runs SET task_key = ? WHERE task_id = ?", key, task.id)
            self._db.query("DELETE FROM holds WHERE name = ?", name := f"{task.repo}#{key}")
            self._db.query("UPDATE holds SET name = ? WHERE name = ?", name, task.name)
            for table in ("threads", "handled_comments"):
                self._db.query(
                    f"UPDATE {table} SET thread = ? WHERE task_id = ? AND thread = ?", key, task.id, task.key
                )

    def others_of_issue(self, task: Task) -> list[Task]:
        """The other tasks of the same issue on an issue tracker, which it has moved to or from, or also matches."""
        return self._select("issue_id = ? AND id <> ?", task.issue_id, task.id) if task.issue_id else []

    def added_at(self, task: Task) -> float | None:
        """Return when the task was first saved, or None if it has not been."""
        rows = self._db.query("SELECT created_at FROM tasks WHERE id = ?", task.id)
        return float(rows[0]["created_at"]) if rows else None

    def find(self, repo: str, key: str) -> Task | None:
        return next(iter(self._select("repo = ? AND key = ?", repo, key)), None)

    def get(self, task_id: str | None) -> Task | None:
        return next(iter(self._select("id = ?", task_id)), None)

    def of_run(self, run: Run) -> Task | None:
        return self.get(run.task_id)

    def body(self, task: Task) -> str:
        shared = "(SELECT body FROM campaigns WHERE name = tasks.campaign)"
        return str(self._db.query(f"SELECT COALESCE({shared}, body) AS b FROM tasks WHERE id = ?", task.id)[0]["b"])

    def all(self) -> list[Task]:
        return self._select("1 = 1")

    def get_all(self, ids: Sequence[str]) -> list[Task]:
        batches = (ids[start : start + _ROWS_AT_ONCE] for start in range(0, len(ids), _ROWS_AT_ONCE))
        return [task for batch in batches for task in self._select(f"id IN ({', '.join('?' * len(batch))})", *batch)]

    def versions(self) -> list[TaskVersion]:
        return [TaskVersion(**row) for row in self._db.query(f"SELECT {', '.join(TaskVersion._fields)} FROM tasks")]

    def of(self, repo: str) -> list[Task]:
        return self._select("repo = ?", repo)

    def subtasks(self, parent: Task) -> list[Task]:
        """The tasks that were filed from the parent's approved list, and from theirs in turn."""
        split = parent.approved_split
        found = filter(None, (self.find(parent.repo, key) for key in (split.keys if split else ())))
        return [each for task in found for each in (task, *self.subtasks(task))]

    def of_campaign(self, name: str) -> list[Task]:
        return self._select("campaign = ?", name)

    def open(self) -> list[Task]:
        """The tasks that have not ended, and those whose issue does not show the end yet or is still queued."""
        # Every tick asks, and few rows change between two. Building them all again was a third of a busy supervisor.
        rows, known = {tuple(row.values()): row for row in self._rows(OPEN)}, self._open_by_row
        self._open_by_row = {values: known.get(values) or _task_from(row) for values, row in rows.items()}
        return list(self._open_by_row.values())

    def date_endings(self, now: float) -> None:
        self._db.query("UPDATE tasks SET ended_at = ? WHERE state IN ('done', 'cancelled') AND ended_at IS NULL", now)

    def ended(self, since: float) -> list[Task]:
        """The tasks that became done or cancelled after `since`, or after the last tick."""
        where = "state IN ('done', 'cancelled') AND (ended_at IS NULL OR ended_at >= ?)"
        rows = self._db.query(f"SELECT id FROM tasks WHERE {where} ORDER BY repo, length(key), key", since)
        return self.get_all([row["id"] for row in rows])  # In batches, since there may be many thousands.

    def merged_heads(self, before: float) -> dict[str, list[str]]:
        """For each repo, the last commit that we pushed for each task that was merged before that time."""
        sql = "SELECT repo, head FROM tasks JOIN changes ON task_id = id WHERE is_merged = 1 AND head IS NOT NULL"
        heads: dict[str, list[str]] = {}
        for row in self._db.query(f"{sql} AND ended_at < ?", before):
            heads.setdefault(row["repo"], []).append(row["head"])
        return heads

    def published_without_pull(self, repo: str) -> list[Task]:
        """The repo's published tasks that have only a branch. Only a sync can tell how they end."""
        return self._select("repo = ? AND state = 'published' AND pull IS NULL", repo)

    def _select(self, where: str, *parameters: object) -> list[Task]:
        return list(map(_task_from, self._rows(where, *parameters)))

    def _rows(self, where: str, *parameters: object) -> list[Row]:
        sql = f"SELECT {_COLUMNS} FROM tasks LEFT JOIN changes ON task_id = id WHERE {where}"
        return self._db.query(f"{sql} ORDER BY repo, length(key), key", *parameters)


def _new_row(task: Task, now: float, body: str) -> tuple[object, ...]:
    return (
        *(task.id, task.repo, task.source, task.key, body, now, task.title, json.dumps(task.labels)),
        *(task.gate, task.gate_reason, task.version, task.approved_digest, codec.dumps(task.route)),
        *(task.tracker, task.campaign, task.profile, int(task.priority), task.issue_id, task.issue_api_url),
    )


def _task_from(row: Row) -> Task:
    """Build a task. One whose JSON columns are damaged gets a gate, so that it stops no other."""
    try:
        return _build(row | {name: from_json(row[name]) for name in _JSON})
    except codec.MALFORMED:
        reason = f"its row in the database is damaged. `autospec-fleet retry {row['repo']}#{row['key']}` rewrites it."
        intact = {name: value for name, value in row.items() if name not in _JSON}
        return _build(intact | {"gate": Gate.UNREADABLE, "gate_reason": reason, "follow_up": {"is_automatic": False}})


def _build(values: Row) -> Task:
    return codec.build(Task, values | {"change": values if values["branch"] else None})
