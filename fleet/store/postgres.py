"""The connection to PostgreSQL. It gives the same guarantee as SQLite: one writer at a time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import dict_row

from fleet.model.errors import DatabaseDownError, FleetError
from fleet.model.text import one_line
from fleet.process.clock import uptime
from fleet.store.database import Row, storable

T = TypeVar("T")

_WRITERS_LOCK = 0x666C656574  # "fleet"
_CHANNEL = "autospec_fleet"
_CLOCK_LIFE = 60.0
_STATEMENT_DEADLINE = 10.0
# So that a pulled cable is an error within seconds. The URL can set each of them otherwise.
_DEFAULTS = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 2, "tcp_user_timeout": 15_000}
# The server drops a node that freezes or vanishes with the writers' lock in hand, before the others give up waiting.
# In the middle of a statement a session is not idle, and only TCP can tell that the node has gone.
_SESSION = f"""
    SET idle_in_transaction_session_timeout = '5s'; SET lock_timeout = '8s'; SET tcp_user_timeout = '5s';
    SET tcp_keepalives_idle = 3; SET tcp_keepalives_interval = 1; SET tcp_keepalives_count = 2; LISTEN {_CHANNEL}
"""


class _Connection(psycopg.Connection[Row]):
    """A connection that gives up on a statement after a deadline.

    A server that is frozen or overloaded still acknowledges packets, so no timeout of TCP's or of its own would end it.
    """

    def wait(self, gen: PQGen[T], *arguments: Any, **options: Any) -> T:
        return super().wait(self._with_deadline(gen), *arguments, **options)

    def _with_deadline(self, exchange: PQGen[T]) -> PQGen[T]:
        deadline = time.monotonic() + _STATEMENT_DEADLINE
        try:
            wanted = next(exchange)
            # psycopg resumes this about ten times a second, whether or not the socket is ready.
            while (ready := (yield wanted)) or time.monotonic() < deadline:
                wanted = exchange.send(ready)
        except StopIteration as finished:
            return finished.value  # type: ignore[no-any-return]
        self.pgconn.finish()
        raise _NoAnswerError(f"it did not answer in {_STATEMENT_DEADLINE:.0f} seconds")


class _NoAnswerError(psycopg.OperationalError):
    """The deadline passed. Unlike a lost connection, that is not worth a second try."""


class Postgres:
    def __init__(self, url: str) -> None:
        self._url = url
        self._in_transaction = False
        self._clock = (0.0, -_CLOCK_LIFE)
        with self._explained():
            self._connection = self._connect()
        self._read_clock()

    def query(self, sql: str, *parameters: object) -> list[Row]:
        if not (self._in_transaction or sql.startswith("SELECT")):
            with self.transaction():
                return self.query(sql, *parameters)
        with self._explained():
            cursor = self._execute(sql.replace("?", "%s") if parameters else sql, [*map(storable, parameters)] or None)
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._in_transaction:
            yield
            return
        try:
            with self._explained():
                self._execute(f"BEGIN; SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")
            self._in_transaction = True
            yield
            self.query("COMMIT")
        except BaseException:
            with suppress(psycopg.Error):
                self._connection.execute("ROLLBACK")
            raise
        finally:
            self._in_transaction = False

    def tables(self) -> list[str]:
        rows = self.query("SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY tablename")
        return [row["tablename"] for row in rows]

    def now(self) -> float:
        """The server's time. While the server cannot be reached, it is counted on from the last reading."""
        if uptime() - self._clock[1] >= _CLOCK_LIFE and not (self._in_transaction or self._connection.closed):
            with suppress(FleetError):
                self._read_clock()
        return self._clock[0] + uptime() - self._clock[1]

    def notify_nodes(self) -> None:
        self.query("SELECT pg_notify(?, '')", _CHANNEL)

    def was_notified(self) -> bool:
        """Whether another node has notified us. It only looks at the socket, and sends nothing."""
        with suppress(psycopg.Error):
            ours = self._connection.info.backend_pid
            return {notice.pid for notice in self._connection.notifies(timeout=0)} - {ours} != set()
        return False

    def close(self) -> None:
        self._connection.close()

    def _connect(self) -> psycopg.Connection[Row]:
        options: dict[str, Any] = {**_DEFAULTS, "application_name": "autospec-fleet", **conninfo_to_dict(self._url)}
        options["client_encoding"] = "UTF8"
        connection = _Connection.connect(**options, autocommit=True, row_factory=dict_row)
        connection.execute(_SESSION)
        return connection

    def _execute(self, sql: str, parameters: list[object] | None = None) -> psycopg.Cursor[Row]:
        """Run a statement. Outside a transaction it is a read or BEGIN, so it is sent again if the connection broke."""
        try:
            return self._connection.execute(sql, parameters)
        except psycopg.Error as error:
            if self._in_transaction or not self._connection.closed or isinstance(error, _NoAnswerError):
                raise
        self._connection = self._connect()
        return self._connection.execute(sql, parameters)

    def _read_clock(self) -> None:
        (row,) = self.query("SELECT extract(epoch FROM clock_timestamp())::float8 AS now")
        self._clock = (row["now"], uptime())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            fault = one_line(str(error).partition("\n")[0]).rstrip(".")
            is_down = isinstance(error, psycopg.OperationalError | psycopg.errors.IdleInTransactionSessionTimeout)
            if is_down:
                remedy = "Nothing starts on this node until it answers. If it needs a password, put that in ~/.pgpass."
                raise DatabaseDownError(f"the database {self._url} cannot be used: {fault}. {remedy}") from error
            raise FleetError(f"the database {self._url} refused: {fault}. Check the role's rights on it.") from error
