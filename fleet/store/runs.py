"""Runs, live and past."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import fields, replace

from fleet.model import codec
from fleet.model.runs import FAILURES, Outcome, Result, Run, RunKind
from fleet.model.spending import WINDOW, LedgerEntry, counted
from fleet.model.tasks import Task
from fleet.model.units import CLOCK_TOLERANCE, DAY
from fleet.store.database import Database, Row, from_json

_KNOWN_AT_ADMISSION = (
    *("id", "repo", "kind", "node", "profile", "started_at", "task_id", "task_key", "base_commit", "start_commit"),
    *("fallback_from", "account", "counted_usd", "counted_tokens", "lease_ends_at", "text_digest"),
)
_USAGE = ("cost_usd", "input_tokens", "output_tokens", "quota", "week_ends_at")
_JSON = ("quota", "route", "evidence", "report", "changes", "blocked_hosts")
_DETAILS = ("route", "evidence", "report", "changes")
_BRIEF = ", ".join([*(each.name for each in fields(Run) if each.name not in (*_DETAILS, "usage")), *_USAGE])
"""The columns of a run in brief. Its details are most of its size, and a list of thousands shows none of them."""

_REPEATED = ("repo", "node", "profile", "account", "task_id", "task_key")
"""The columns whose few values recur in thousands of runs, which can share one copy of each."""
_IDS_AT_ONCE = 1000


class Runs:
    def __init__(self, database: Database, node: str | None = None) -> None:
        """Access the runs as `node`. If that is None, every run is ours."""
        self._db = database
        self._node = node

    def admit(
        self, run: Run, *, slots: int, profile_slots: int | None, account_slots: int | None = None, repo_slots: int = 1
    ) -> bool:
        """Record a live run, unless its task has one or a limit is reached."""
        with self._db.transaction():
            in_repo = self._db.query("SELECT kind FROM runs WHERE ended_at IS NULL AND repo = ?", run.repo)
            if len(in_repo) >= repo_slots or any(row["kind"] == RunKind.SUITE for row in in_repo):
                return False
            here = self.here()
            if len(here) >= slots:
                return False
            if profile_slots and sum(other.profile == run.profile for other in here) >= profile_slots:
                return False
            if account_slots and self._live_on(run.account) >= account_slots:
                return False
            if admitted := self.add(run):
                self.move_to_back(run.repo)
            return admitted

    def add(self, run: Run) -> bool:
        """Record a live run, whatever the limits. Returns False if its task, or a suite run's repo, has one."""
        values = {name: getattr(run, name) for name in _KNOWN_AT_ADMISSION}
        values |= {"route": codec.dumps(run.route), "sandboxed": int(run.sandboxed)}
        sql = (
            f"INSERT INTO runs (position, {', '.join(values)})"
            f" VALUES ((SELECT COALESCE(MAX(position), 0) + 1 FROM runs){', ?' * len(values)})"
            " ON CONFLICT DO NOTHING RETURNING id"
        )
        return bool(self._db.query(sql, *values.values()))

    def move_to_back(self, repo: str) -> None:
        """Send the repo to the back of the line."""
        self._db.query(
            "INSERT INTO turns (repo, turn) VALUES (?, (SELECT COALESCE(MAX(turn), 0) + 1 FROM turns))"
            " ON CONFLICT (repo) DO UPDATE SET turn = excluded.turn",
            repo,
        )

    def set_pid(self, run_id: str, pid: int) -> None:
        self._db.query("UPDATE runs SET pid = ? WHERE id = ?", pid, run_id)

    def finish(self, run_id: str, result: Result) -> bool:
        """Record a run's result. Returns False if the run was finished already."""
        usage, amount = result.usage, counted(result)
        return bool(
            self._db.query(
                "UPDATE runs SET ended_at = ?, outcome = ?, detail = ?, exit_code = ?, commit_id = ?,"
                " rescue_ref = ?, early_death = ?, cost_usd = ?, input_tokens = ?, output_tokens = ?, quota = ?,"
                " week_ends_at = ?, counted_usd = ?, counted_tokens = ?, evidence = ?, is_orphan = 0,"
                " base_commit = COALESCE(?, base_commit), report = ?, changes = ?, files_changed = ?,"
                " blocked_hosts = ? WHERE id = ? AND (ended_at IS NULL OR is_orphan = 1) RETURNING id",
                *(result.ended_at, result.outcome.value, result.detail, result.exit_code, result.commit_id),
                *(result.rescue_ref, result.early_death, usage.cost_usd, usage.input_tokens, usage.output_tokens),
                *(json.dumps(usage.quota), usage.week_ends_at, amount.usd, amount.tokens),
                *(codec.dumps(result.evidence), result.base_commit),
                *(codec.dumps(result.report), codec.dumps(result.changes), result.files_changed),
                *(codec.dumps(result.blocked_hosts), run_id),
            )
        )

    def renew(self, until: float) -> list[Run]:
        """Extend the leases of this node's live runs, and return those."""
        with self._db.transaction():
            self._db.query("UPDATE runs SET lease_ends_at = ? WHERE node = ? AND ended_at IS NULL", until, self._node)
            return self._select("node = ? AND ended_at IS NULL", self._node)

    def orphan(self, run_id: str, result: Result) -> bool:
        """End a run whose lease ran out, or return False if it was renewed.

        Its grant stays counted, since it may have been spent.
        """
        sql = (
            "UPDATE runs SET ended_at = ?, outcome = ?, detail = ?, is_orphan = 1"
            " WHERE id = ? AND ended_at IS NULL AND lease_ends_at <= ? RETURNING id"
        )
        return bool(self._db.query(sql, result.ended_at, result.outcome.value, result.detail, run_id, self._db.now()))

    def correct_outcome(self, run_id: str, outcome: Outcome) -> None:
        self._db.query("UPDATE runs SET outcome = ? WHERE id = ?", outcome.value, run_id)

    def mark_published(self, run_id: str, branch: str, pull_url: str | None = None) -> None:
        self._db.query(
            "UPDATE runs SET branch = ?, pull_url = ?, rescue_ref = NULL WHERE id = ?", branch, pull_url, run_id
        )

    def mark_released(self, run_id: str) -> None:
        self._db.query("UPDATE runs SET is_released = 1 WHERE id = ?", run_id)

    def replace_commit(self, run: Run, commit: str) -> Run:
        """Record that the run's work is now this commit, which has the same files. Its evidence then names it too."""
        evidence = run.evidence and run.evidence.with_checks(
            lambda check: replace(check, commit=commit) if check.commit == run.commit_id else check
        )
        sql = "UPDATE runs SET commit_id = ?, evidence = ? WHERE id = ?"
        self._db.query(sql, commit, codec.dumps(evidence), run.id)
        return replace(run, commit_id=commit, evidence=evidence)

    def mark_discarded(self, *run_ids: str) -> None:
        for run_id in run_ids:
            self._db.query("UPDATE runs SET rescue_ref = NULL WHERE id = ?", run_id)

    def get(self, run_id: str | None) -> Run | None:
        return next(iter(self._select("id = ?", run_id)), None)

    def live(self) -> list[Run]:
        return sorted(self._select("ended_at IS NULL"), key=lambda run: run.started_at)

    def orphans(self) -> list[Run]:
        return self._select("is_orphan = 1 AND node = ?", self._node) if self._node else []

    def here(self) -> list[Run]:
        """The runs that this node has yet to collect."""
        if self._node is None:
            return self.live()
        return self._select("node = ? AND (ended_at IS NULL OR is_orphan = 1) ORDER BY started_at", self._node)

    def history(self, repo: str | None = None) -> list[Run]:
        """All runs, or those of one repo, oldest first."""
        return self._select("repo = ? ORDER BY position", repo) if repo else self._select("1 = 1 ORDER BY position")

    def of_task(self, task: Task) -> list[Run]:
        """The task's runs, oldest first."""
        return self._select("task_id = ? ORDER BY position", task.id)

    def get_all(self, ids: Collection[str]) -> dict[str, Run]:
        """The runs that have these ids, by id and in the order given."""
        found = {row["id"]: _run_from(row) for row in self._rows_where_in("id", ids, "*")}
        return {run_id: found[run_id] for run_id in ids if run_id in found}

    def briefs_of(self, task_ids: Collection[str], loaded: Iterable[Run] = ()) -> dict[str, list[Run]]:
        """Each task's runs in brief, oldest first: without their route, evidence, report and list of files.

        Runs that the caller has `loaded` already are used again, so that a long report holds each only once.
        """
        histories, known = defaultdict(list), {run.id: run for run in loaded}
        for row in self._rows_where_in("task_id", task_ids, _BRIEF):
            histories[row["task_id"]].append(known.get(row["id"]) or _run_from(row))
        return dict(histories)

    def unknown_ids(self, ids: Collection[str]) -> set[str]:
        """Those of the ids that name no run."""
        return set(ids) - {row["id"] for row in self._rows_where_in("id", ids, "id")}

    def latest_of(self, profile: str, most: int) -> list[Run]:
        """The profile's ended runs on this node, the latest first."""
        where = "ended_at IS NOT NULL AND profile = ? AND node = COALESCE(?, node) ORDER BY position DESC LIMIT ?"
        return self._select(where, profile, self._node, most)

    def last_in(self, repo: str) -> Run | None:
        return next(iter(self._select("repo = ? ORDER BY position DESC LIMIT 1", repo)), None)

    def failures(self, since: float, most: int) -> list[Run]:
        """The latest failures, oldest first. In a campaign, to change nothing is not one."""
        outcomes = [outcome.value for outcome in FAILURES]
        where = f"ended_at > ? AND outcome IN ({', '.join('?' * len(outcomes))})"
        where += " AND NOT (outcome = 'no_change' AND EXISTS (SELECT 1 FROM campaigns WHERE name = task_key))"
        return self._select(f"{where} ORDER BY ended_at DESC LIMIT ?", since, *outcomes, most)[::-1]

    def between(self, since: float, until: float) -> list[Run]:
        """The runs that were live at any time from `since` to `until`, in brief and oldest first."""
        # The ids come first, so that the rows are read in batches. All at once, they take more memory than their runs.
        sql = "SELECT id FROM runs WHERE (ended_at >= ? OR ended_at IS NULL) AND started_at <= ?"
        rows = self._rows_where_in("id", [row["id"] for row in self._db.query(sql, since, until)], _BRIEF)
        return sorted(map(_run_from, rows), key=lambda run: run.started_at)

    def spent(self, now: float) -> list[LedgerEntry]:
        """The runs that count against a daily budget now, the earliest first.

        One that is dated in the future counts for a day from when that was noticed, and not until its date has passed.
        """
        rows = self._db.query(
            "SELECT account, CASE WHEN ended_at <= ? THEN ended_at ELSE COALESCE(redated_at, ?) END AS counted_at,"
            " counted_usd, counted_tokens, cost_usd IS NULL AND counted_usd > 0 AS is_estimate"
            " FROM runs WHERE ended_at > ? ORDER BY counted_at",
            *(now + CLOCK_TOLERANCE, now, now - WINDOW),
        )
        return [LedgerEntry(*row.values()) for row in rows if row["counted_at"] > now - WINDOW]

    def redate(self, now: float) -> None:
        """Note the runs that a wrong clock dated in the future, and end the back-off that it gave their tasks.

        Their own dates stay, since it may be the present clock that is wrong.
        """
        where, future = "ended_at > ? AND (redated_at IS NULL OR redated_at > ?)", [now + CLOCK_TOLERANCE] * 2
        if self._db.query(f"SELECT 1 FROM runs WHERE {where} LIMIT 1", *future):
            with self._db.transaction():
                self._db.query(
                    f"UPDATE tasks SET not_before = 0 WHERE run_id IN (SELECT id FROM runs WHERE {where})", *future
                )
                self._db.query(f"UPDATE runs SET redated_at = ? WHERE {where}", now, *future)

    def latest_with_weekly_quota(self, account: str, now: float) -> Run | None:
        """The account's latest run of the past week that said how much of the subscription's week is used."""
        where = "ended_at BETWEEN ? AND ? AND account = ? AND quota LIKE ? ORDER BY ended_at DESC LIMIT 1"
        return next(iter(self._select(where, now - 7 * DAY, now + CLOCK_TOLERANCE, account, '%"seven_day"%')), None)

    def count_by_outcome(self) -> dict[str, int]:
        rows = self._db.query("SELECT outcome, COUNT(*) AS n FROM runs WHERE ended_at IS NOT NULL GROUP BY outcome")
        return {row["outcome"]: row["n"] for row in rows}

    def turns(self) -> dict[str, int]:
        """When each repo was last served: a higher turn is more recent."""
        return {row["repo"]: row["turn"] for row in self._db.query("SELECT repo, turn FROM turns")}

    def _live_on(self, account: str) -> int:
        """How many live runs the account has. They are counted, not loaded, since every other node's writes wait."""
        (row,) = self._db.query("SELECT COUNT(*) AS n FROM runs WHERE ended_at IS NULL AND account = ?", account)
        return int(row["n"])

    def _rows_where_in(self, column: str, values: Collection[str], columns: str) -> Iterator[Row]:
        listed = list(values)
        names: dict[str, str] = {}
        for batch in (listed[start : start + _IDS_AT_ONCE] for start in range(0, len(listed), _IDS_AT_ONCE)):
            where = f"{column} IN ({', '.join('?' * len(batch))})"
            for row in self._db.query(f"SELECT {columns} FROM runs WHERE {where} ORDER BY position", *batch):
                yield row | {name: names.setdefault(row[name], row[name]) for name in _REPEATED if name in row}

    def _select(self, where: str, *parameters: object) -> list[Run]:
        return list(map(_run_from, self._db.query(f"SELECT * FROM runs WHERE {where}", *parameters)))


def _run_from(row: Row) -> Run:
    """Build a run. If its JSON columns are damaged it does without them, so that it hides no other run."""
    try:
        row = row | {name: from_json(row[name]) for name in _JSON if name in row}
        return codec.build(Run, row | {"usage": row})
    except codec.MALFORMED:
        row = row | dict.fromkeys(_JSON) | {"changes": (), "blocked_hosts": ()}
        return codec.build(Run, row | {"usage": row})
