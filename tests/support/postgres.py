"""A real PostgreSQL on a loopback port."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg

from fleet.store.postgres import Postgres
from tests.support.waiting import missing


class Server:
    def __init__(self, programs, folder, user):
        self._programs, self._folder, self._user = programs, folder, user
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._run("initdb", "--username=fleet", "--auth=trust", "--encoding=UTF8", "--no-sync")
        # It listens only on loopback, which a node in a network namespace reaches from an address of its own.
        (folder / "data" / "pg_hba.conf").write_text("host all all all trust\n")

    def start(self):
        options = f"-F -h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c shared_buffers=16MB"
        self._run("pg_ctl", "start", "--wait", "-l", self._folder / "log", "-o", options)

    def stop(self):
        """As a crash does: no client is told, and the next start recovers."""
        if (self._folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--mode=immediate")

    def url(self, name):
        return f"postgresql://fleet@127.0.0.1:{self.port}/{name}"

    @contextmanager
    def database(self):
        """Yields the URL of an empty database."""
        name = f"test_{os.urandom(6).hex()}"
        self._administer(f"CREATE DATABASE {name}")
        yield self.url(name)
        self._administer(f"DROP DATABASE {name} WITH (FORCE)")

    def _administer(self, sql):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(sql)

    def _run(self, program, *arguments):
        argv = [self._programs / program, "-D", self._folder / "data", *arguments]
        subprocess.run(argv, user=self._user, cwd=self._folder, env={}, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def postgres_server():
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        missing("PostgreSQL is not installed; run scripts/install-test-tools postgres")
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        server = Server(Path(initdb).parent, Path(folder), user)
        server.start()
        try:
            yield server
        finally:
            server.stop()


def query(url, sql, *parameters):
    """One statement, on a connection of its own."""
    with closing(Postgres(url)) as database:
        return database.query(sql, *parameters)
