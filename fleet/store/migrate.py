"""Numbered migrations: `migrations/NNNN_name.sql`, applied once each and never edited after a release."""

from functools import cache
from pathlib import Path

from fleet.model.errors import UsageError
from fleet.store.database import Database

MIGRATIONS = Path(__file__).with_name("migrations")


def migrate(database: Database, name: str, folder: Path = MIGRATIONS) -> None:
    """Bring the schema up to date, all or nothing. A current or newer store is not written to."""
    scripts = sorted(folder.glob("[0-9]*.sql"))
    if _version(database, name, len(scripts)) == len(scripts):
        return
    with database.transaction():
        database.query("CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)")
        done = _version(database, name, len(scripts))  # Again: another process may have got here first.
        for version, script in enumerate(scripts[done:], start=done + 1):
            for statement in filter(str.strip, script.read_text().split(";\n")):
                database.query(statement)
            database.query("INSERT INTO migrations (version) VALUES (?)", version)


@cache
def latest_format() -> int:
    """The format that this release writes. It is remembered, since an upgrade may replace the files while we run."""
    return len(list(MIGRATIONS.glob("[0-9]*.sql")))


def is_current(database: Database, name: str) -> bool:
    """Whether the database has this release's format. It writes nothing, and refuses a newer one."""
    return _version(database, name, latest_format()) == latest_format()


def _version(database: Database, name: str, latest: int) -> int:
    if "migrations" not in database.tables():
        return 0
    version = int(database.query("SELECT COALESCE(MAX(version), 0) AS n FROM migrations")[0]["n"])
    if version > latest:
        raise UsageError(
            f"{name} was written by a newer release (format {version}; this one reads up to {latest}). "
            "It was left untouched. Upgrade autospec-fleet."
        )
    return version
