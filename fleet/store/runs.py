"""Runs, live and past."""

import json

from fleet.model import codec
from fleet.model.runs import FAILURES, Outcome, Result, Run
from fleet.model.spending import LedgerEntry, counted
from fleet.store.database import Database


class Runs:
    def __init__(self, database: Database, node: str | None = None) -> None:
        """With no `node`, every run is ours."""
        self._db = database
        self._node = node

    def admit(self, run: Run, *, slots: int, profile_slots: int | None, account_slots: int | None = None) -> bool:
        """Record a live run, unless its repo has one or a limit is reached."""
        with self._db.transaction():
            here = self.here()
            if len(here) >= slots:
                return False
            if profile_slots and sum(other.profile == run.profile for other in here) >= profile_slots:
                return False
            if account_slots and self._live_on(run.account) >= account_slots:
                return False
            admitted = self._db.query(
                "INSERT INTO runs (id, position, repo, task_number, node, profile, started_at, fallback_from,"
                " route, is_router, account, counted_usd, counted_tokens, lease_ends_at)"
                " VALUES (?, (SELECT COALESCE(MAX(position), 0) + 1 FROM runs), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
                " ON CONFLICT DO NOTHING RETURNING id",
                *(run.id, run.repo, run.task_number, run.node, run.profile, run.started_at, run.fallback_from),
                *(codec.dumps(run.route), int(run.is_router), run.account, run.counted_usd, run.counted_tokens),
                run.lease_ends_at,
            )
            if admitted:
                self.take_turn(run.repo)
            return bool(admitted)

    def take_turn(self, repo: str) -> None:
        """Send the repo to the back of the line."""
        self._db.query(
            "INSERT INTO turns (repo, turn) VALUES (?, (SELECT COALESCE(MAX(turn), 0) + 1 FROM turns))"
            " ON CONFLICT (repo) DO UPDATE SET turn = excluded.turn",
            repo,
        )

    def set_pid(self, run_id: str, pid: int) -> None:
        self._db.query("UPDATE runs SET pid = ? WHERE id = ?", pid, run_id)

    def finish(self, run_id: str, result: Result) -> bool:
        """False if the run was finished already."""
        usage, amount = result.usage, counted(result)
        return bool(
            self._db.query(
                "UPDATE runs SET ended_at = ?, outcome = ?, detail = ?, exit_code = ?, commit_id = ?,"
                " rescue_ref = ?, early_death = ?, cost_usd = ?, input_tokens = ?, output_tokens = ?, quota = ?,"
                " week_ends_at = ?, counted_usd = ?, counted_tokens = ?, evidence = ?, is_orphan = 0"
                " WHERE id = ? AND (ended_at IS NULL OR is_orphan = 1) RETURNING id",
                *(result.ended_at, result.outcome.value, result.detail, result.exit_code, result.commit_id),
                *(result.rescue_ref, result.early_death, usage.cost_usd, usage.input_tokens, usage.output_tokens),
                *(json.dumps(usage.quota), usage.week_ends_at, amount.usd, amount.tokens),
                *(codec.dumps(result.evidence), run_id),
            )
        )

    def renew(self, until: float) -> list[Run]:
        """Extend the leases of this node's live runs, and return those."""
        with self._db.transaction():
            self._db.query("UPDATE runs SET lease_ends_at = ? WHERE node = ? AND ended_at IS NULL", until, self._node)
            return self._select("node = ? AND ended_at IS NULL", self._node)

    def orphan(self, run_id: str, result: Result) -> bool:
        """End a run whose lease has. Its grant stays in the books, since it may have been spent. False if renewed."""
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

    def mark_discarded(self, run_id: str) -> None:
        self._db.query("UPDATE runs SET rescue_ref = NULL WHERE id = ?", run_id)

    def mark_merged(self, run_id: str | None) -> None:
        self._db.query("UPDATE runs SET is_merged = 1 WHERE id = ? AND branch IS NOT NULL", run_id)

    def get(self, run_id: str | None) -> Run | None:
        return next(iter(self._select("id = ?", run_id)), None)

    def live(self) -> list[Run]:
        return sorted(self._select("ended_at IS NULL"), key=lambda run: run.started_at)

    def orphans(self) -> list[Run]:
        return self._select("is_orphan = 1 AND node = ?", self._node) if self._node else []

    def here(self) -> list[Run]:
        """Those that this node has yet to collect."""
        if self._node is None:
            return self.live()
        return self._select("node = ? AND (ended_at IS NULL OR is_orphan = 1) ORDER BY started_at", self._node)

    def history(self, repo: str | None = None, task_number: int | None = None) -> list[Run]:
        """Oldest first."""
        if repo is None:
            return self._select("1 = 1 ORDER BY position")
        if task_number is None:
            return self._select("repo = ? ORDER BY position", repo)
        return self._select("repo = ? AND task_number = ? ORDER BY position", repo, task_number)

    def latest_of(self, profile: str, most: int) -> list[Run]:
        """The profile's ended runs on this node, the latest first."""
        where = "ended_at IS NOT NULL AND profile = ? AND node = COALESCE(?, node) ORDER BY ended_at DESC LIMIT ?"
        return self._select(where, profile, self._node, most)

    def failures(self, since: float, most: int) -> list[Run]:
        """The latest failures, oldest first."""
        outcomes = [outcome.value for outcome in FAILURES]
        where = f"ended_at > ? AND outcome IN ({', '.join('?' * len(outcomes))})"
        return self._select(f"{where} ORDER BY ended_at DESC LIMIT ?", since, *outcomes, most)[::-1]

    def between(self, since: float, until: float) -> list[Run]:
        """Those that were live at any time in between, oldest first."""
        found = [*self._select("ended_at >= ?", since), *self.live()]
        return sorted((run for run in found if run.started_at <= until), key=lambda run: run.started_at)

    def spent(self, since: float) -> list[LedgerEntry]:
        """The runs that ended after `since`, the earliest end first."""
        return self._entries("ended_at > ? ORDER BY ended_at", since)

    def ledger(self, since: float) -> list[LedgerEntry]:
        """Those, and then the live runs."""
        return self.spent(since) + self._entries("ended_at IS NULL")

    def last_to_report_its_week(self, account: str, since: float) -> Run | None:
        where = "ended_at > ? AND account = ? AND quota LIKE ? ORDER BY ended_at DESC LIMIT 1"
        return next(iter(self._select(where, since, account, '%"seven_day"%')), None)

    def count_by_outcome(self) -> dict[str, int]:
        rows = self._db.query("SELECT outcome, COUNT(*) AS n FROM runs WHERE ended_at IS NOT NULL GROUP BY outcome")
        return {row["outcome"]: row["n"] for row in rows}

    def turns(self) -> dict[str, int]:
        """When each repo was last served: a higher turn is more recent."""
        return {row["repo"]: row["turn"] for row in self._db.query("SELECT repo, turn FROM turns")}

    def _live_on(self, account: str) -> int:
        """Counted, not loaded: every other node's writes wait meanwhile."""
        (row,) = self._db.query("SELECT COUNT(*) AS n FROM runs WHERE ended_at IS NULL AND account = ?", account)
        return int(row["n"])

    def _entries(self, where: str, *parameters: object) -> list[LedgerEntry]:
        columns = "account, ended_at, counted_usd, counted_tokens, cost_usd IS NULL AND counted_usd > 0 AS is_estimate"
        rows = self._db.query(f"SELECT {columns} FROM runs WHERE {where}", *parameters)
        return [LedgerEntry(*row.values()) for row in rows]

    def _select(self, where: str, *parameters: object) -> list[Run]:
        rows = self._db.query(f"SELECT * FROM runs WHERE {where}", *parameters)
        rows = [
            row | {name: json.loads(row[name] or "null") for name in ("quota", "route", "evidence")} for row in rows
        ]
        return [codec.build(Run, row | {"usage": row}) for row in rows]
