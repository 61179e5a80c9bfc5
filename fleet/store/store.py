"""The store: groups of tables on one connection."""

import os
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import Self

from fleet.model.config import Config
from fleet.model.errors import UsageError
from fleet.model.folders import StateFolder
from fleet.process.locks import Lock
from fleet.store.alerts import Alerts
from fleet.store.campaigns import Campaigns
from fleet.store.conversations import Conversations
from fleet.store.coverage import CoverageLog
from fleet.store.database import Database, Sqlite
from fleet.store.holds import Holds
from fleet.store.job_claims import JobClaims
from fleet.store.learning import Learning
from fleet.store.migrate import migrate
from fleet.store.nodes import Nodes
from fleet.store.queues import Queues
from fleet.store.repo_urls import RepoUrls
from fleet.store.retention import Retention
from fleet.store.runs import Runs
from fleet.store.schedules import Schedules
from fleet.store.tasks import Tasks
from fleet.store.transfer import copy_rows


class Store:
    def __init__(self, database: Database, node: str | None = None, name: str = "the store") -> None:
        self.node = node
        """This node's name, if the database is shared."""
        self._database = database
        self._name = name
        self.transaction = database.transaction
        self.now = database.now
        self.notify_nodes = database.notify_nodes
        self.was_notified = database.was_notified
        self.tasks = Tasks(database)
        self.repo_urls = RepoUrls(database)
        self.campaigns = Campaigns(database)
        self.schedules = Schedules(database)
        self.runs = Runs(database, node)
        self.holds = Holds(database, node)
        self.queues = Queues(database)
        self.conversations = Conversations(database)
        self.retention = Retention(database)
        self.learning = Learning(database)
        self.coverage = CoverageLog(database)
        self.alerts = Alerts(database)
        self.nodes = Nodes(database)
        self.job_claims = JobClaims(database, node)

    @classmethod
    def of(cls, state: StateFolder, config: Config | None, *, create: bool = True) -> Self:
        """Open the store that the config names. There is no falling back from PostgreSQL to SQLite."""
        if config and config.database:
            return cls.connect(config.database, config.node_id)
        _move_aside_if_emptied(state)
        return cls.open(state.database, create=create)

    @classmethod
    def open(cls, path: Path, *, create: bool = True) -> Self:
        """Open an SQLite file. Without `create`, one that does not exist reads as empty and is not created."""
        if create and not path.exists():
            _create(path)
        return cls._migrated(Sqlite(path if path.exists() else None), None, str(path))

    @classmethod
    def connect(cls, url: str, node: str) -> Self:
        return cls._migrated(connect(url), node, url)

    @classmethod
    def scratch_copy(cls, state: StateFolder, config: Config | None) -> Self:
        """A copy in memory, for a dry run to write to."""
        if not (config and config.database):
            with closing(Sqlite(state.database if state.database.exists() else None)) as original:
                return cls._migrated(original.copy(), None, str(state.database))
        with cls.of(state, config) as shared:
            copy = cls._migrated(Sqlite(None), shared.node, config.database)
            copy_rows(shared._database, copy._database)
            copy.now = shared.now  # Its times are the server's, whose clock runs on once it is closed.
        return copy

    @classmethod
    def _migrated(cls, database: Database, node: str | None, name: str) -> Self:
        store = cls(database, node, name)
        try:
            store.check_format()
        except BaseException:
            database.close()
            raise
        return store

    def check_format(self) -> None:
        """Bring an older schema up to date, and refuse a newer one."""
        migrate(self._database, self._name)

    def correct_future_dates(self) -> None:
        """Undo what a clock that was ahead did to budgets, back-offs and holds, so that none lasts more than a day."""
        now = self.now()
        self.runs.redate(now)
        for hold in self.holds.all():
            if (corrected := hold.redated(now)) != hold:
                self.holds.place(corrected)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()


def connect(url: str) -> Database:
    try:
        from fleet.store.postgres import Postgres
    except ImportError as error:
        remedy = "Install autospec-fleet again with its extra, as `autospec-fleet[postgres]`."
        raise UsageError(f"`database` needs psycopg, which cannot be loaded ({error}). {remedy}") from None
    return Postgres(url)


def _move_aside_if_emptied(state: StateFolder) -> None:
    """Move an empty database file aside as evidence of the loss. SQLite would take it for a new database."""
    with suppress(FileNotFoundError):
        if state.database.stat().st_size == 0:
            _move_aside(state.database, "", "-wal", "-shm")


def _move_aside(database: Path, *suffixes: str) -> None:
    for suffix in suffixes:
        with suppress(FileNotFoundError):
            Path(f"{database}{suffix}").replace(f"{StateFolder(database.parent).emptied_database}{suffix}")


def _create(path: Path) -> None:
    """Create the database under another name and link it in, since SQLite's switch to WAL fails in a race."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with closing(Sqlite(draft)) as database:
            database.query("PRAGMA journal_mode = WAL")  # Readers never wait, even for a frozen writer.
            migrate(database, str(path))
        with Lock.take(path.parent, timeout=10, create=False) or nullcontext(), suppress(FileExistsError):
            if not path.exists():  # SQLite would apply the log of a deleted database to the new one.
                _move_aside(path, "-wal", "-shm")
            path.hardlink_to(draft)
    finally:
        draft.unlink(missing_ok=True)
