"""What the store needs of a database, and the connection to SQLite."""

import json
import re
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

from fleet.model.errors import FleetError, StoreError, disk_full
from fleet.process.files import disk_is_full

Row = dict[str, Any]
# PostgreSQL takes no NUL, and neither database takes the surrogates by which Python carries a name that is not UTF-8.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# RETURNING and DROP COLUMN came in 3.35.0, but until 3.35.5 the latter put wrong values in the columns that remain.
_OLDEST_SQLITE = (3, 35, 5)


class Database(Protocol):
    def query(self, sql: str, *parameters: object) -> list[Row]:
        """Run one statement, with `?` for each parameter."""

    def transaction(self) -> AbstractContextManager[None]:
        """A transaction that excludes every other writer, so what is counted inside holds at the commit. It nests."""

    def tables(self) -> list[str]: ...

    def now(self) -> float:
        """The time now, by the clock that all the database's users share."""

    def notify_nodes(self) -> None:
        """Wake the other nodes."""

    def was_notified(self) -> bool:
        """Whether another node has called `notify_nodes` since we last asked."""

    def close(self) -> None: ...


class Sqlite:
    def __init__(self, path: Path | None, *, is_read_only: bool = False) -> None:
        """Open the file or, with no path, an empty database in memory.

        Closing a connection that is not read-only folds the log of a killed writer into the file.
        """
        _check_sqlite_version()
        self._path = path or Path()
        self._uri = f"{path.absolute().as_uri()}?mode={'ro' if is_read_only else 'rwc'}" if path else ":memory:"
        self._connection: sqlite3.Connection | None = None
        self.tables()

    def query(self, sql: str, *parameters: object) -> list[Row]:
        with self._connected() as connection:
            cursor = connection.execute(sql, [*map(storable, parameters)])
            names = [column[0] for column in cursor.description or ()]
            return [dict(zip(names, row, strict=True)) for row in cursor]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._connected() as connection:
            if connection.in_transaction:
                yield
                return
            self.query("BEGIN IMMEDIATE")
            try:
                yield
                self.query("COMMIT")
            except BaseException:
                connection.rollback()
                raise

    def tables(self) -> list[str]:
        return [row["name"] for row in self.query("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name")]

    def now(self) -> float:
        return time.time()

    def notify_nodes(self) -> None:
        pass

    def was_notified(self) -> bool:
        return False

    def copy(self) -> "Sqlite":
        """A copy of the database in memory."""
        copy = Sqlite(None)
        with self._connected() as source, copy._connected() as target:
            source.backup(target)
        return copy

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        """The connection, with SQLite's errors explained.

        Even a reader needs a shared-memory file, unless it has the database to itself. So on a full disk the connection
        is exclusive. That locks every other process out, so it lasts only for one statement or transaction.
        """
        is_exclusive = False
        try:
            if self._connection is None:
                try:
                    self._connection = self._connect("NORMAL")
                except sqlite3.DatabaseError as error:
                    is_io_error = getattr(error, "sqlite_errorname", "").startswith("SQLITE_IOERR")
                    if not (is_io_error or disk_is_full(self._path)):  # The disk may have room again by now.
                        raise
                    self._connection, is_exclusive = self._connect("EXCLUSIVE"), True
            yield self._connection
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error
        finally:
            if is_exclusive:
                self.close()
                self._connection = None

    def _connect(self, locking_mode: str) -> sqlite3.Connection:
        with ExitStack() as stack:
            connection = sqlite3.connect(self._uri, timeout=10, isolation_level=None, uri=True)
            stack.callback(connection.close)
            connection.execute(f"PRAGMA locking_mode = {locking_mode}")
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("SELECT count(*) FROM sqlite_master").fetchall()  # Only a read opens the files.
            stack.pop_all()
        return connection

    def _explain(self, error: sqlite3.DatabaseError) -> FleetError:
        if isinstance(error, sqlite3.IntegrityError | sqlite3.DataError):
            return FleetError(f"{self._path} refused a value: {error}.")
        if disk_is_full(self._path):
            return StoreError(disk_full(self._path))
        remedy = {
            "SQLITE_BUSY": (
                "Another process is stuck while writing to it. `autospec-fleet status` may name that process."
            ),
            "SQLITE_NOTADB": "Restore it from a backup, or move it aside to start with no history.",
            "SQLITE_CORRUPT": "Restore it from a backup, or move it aside to start with no history.",
        }.get(getattr(error, "sqlite_errorname", ""), "Check the file and its folder's permissions.")
        return StoreError(f"{self._path}: {error}. {remedy}")


def _check_sqlite_version() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        needed = ".".join(map(str, _OLDEST_SQLITE))
        raise StoreError(
            f"{sys.executable} has SQLite {sqlite3.sqlite_version}, and the fleet needs {needed} or later. "
            "Install autospec-fleet with a Python that has a newer one, such as uv's or conda-forge's."
        )


@lru_cache(maxsize=256)
def from_json(column: str | None) -> Any:
    """The value in a JSON column. Many rows hold the same, and they share it, so it must not be changed."""
    return json.loads(column or "null")


def storable(value: object) -> object:
    """A parameter in a form that both databases accept: a flag as a number, and an enum or any text as valid text."""
    if isinstance(value, str):
        return _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", str(value))
    return int(value) if isinstance(value, bool) else value
