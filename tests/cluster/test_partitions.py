"""Real partitions, in which packets vanish and nobody is told."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from fleet.model.errors import DatabaseDownError
from fleet.store.postgres import Postgres
from tests.chaos.network import Network
from tests.support.postgres import postgres_server, query
from tests.support.waiting import until


def test_node_that_is_cut_off_in_the_middle_of_a_statement_does_not_keep_the_writers_lock():
    def write_slowly():
        with closing(Postgres(url)) as database, database.transaction():
            database.query("SELECT repeat('x', 20000000) FROM pg_advisory_lock_shared(1)")

    def write():
        with suppress(DatabaseDownError):
            return other.query("CREATE TABLE written ()") == []

    with Network() as network, ThreadPoolExecutor() as background:
        url = network.host("database", postgres_server()).url("postgres")
        a, b = network.add_node(), network.add_node()
        other = network.enter_context(closing(b.call(Postgres, url)))
        other.query("SELECT pg_advisory_lock(1)")
        writing = background.submit(a.call, write_slowly)
        until(lambda: b.call(query, url, "SELECT 1 FROM pg_locks WHERE NOT granted"))
        with a.cut("database"):
            other.query("SELECT pg_advisory_unlock(1)")  # The server now has more to send than its buffers hold.
            until(write, timeout=30)
        with pytest.raises(DatabaseDownError):
            writing.result()
