"""Copying a store's rows into another database with the same schema."""

from contextlib import closing, suppress
from pathlib import Path

from fleet.model.errors import FleetError, UsageError
from fleet.model.holds import PER_NODE
from fleet.store.database import Database, Sqlite
from fleet.store.migrate import migrate
from fleet.store.retention import Retention

UNCOPIED_HISTORY = (
    "{0} has history, and the shared database has none. "
    "Before the first run, copy that history with `autospec-fleet store copy --to {1}`, or move the file aside."
)

_VALUES_AT_ONCE = 20_000
"""The most parameters that we put in one statement. Both engines take over 30,000."""


def copy_rows(source: Database, target: Database) -> dict[str, int]:
    """Copy all rows or none, and return how many each table had. A row that the target has already stays."""
    contents = {table: source.query(f"SELECT * FROM {table}") for table in source.tables() if table != "migrations"}
    with target.transaction():
        for table, rows in contents.items():
            columns = list(rows[0]) if rows else [""]
            at_once, marks = _VALUES_AT_ONCE // len(columns), f"({', '.join('?' * len(columns))})"
            for batch in (rows[start : start + at_once] for start in range(0, len(rows), at_once)):
                sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES {', '.join([marks] * len(batch))}"
                target.query(f"{sql} ON CONFLICT DO NOTHING", *(value for row in batch for value in row.values()))
    return {table: len(rows) for table, rows in contents.items()}


def export_to_shared(source: Database, target: Database, name: str, node: str) -> dict[str, int]:
    """Give a single node's history to a shared database. `source` is changed on the way, so pass a copy."""
    # Alone, a node owned everything, whatever it was called. From now on only the name says whose a thing is.
    for scope in PER_NODE:
        source.query("UPDATE holds SET node = ? WHERE scope = ?", node, scope.value)
    source.query("UPDATE runs SET node = ? WHERE id IN (SELECT run_id FROM tasks WHERE state = 'publishing')", node)
    with target.transaction():
        migrate(target, name)
        if not Retention(target).is_empty():
            raise UsageError(
                f"{name} has tasks or runs already, and two histories cannot be merged. Name an empty database."
            )
        target.query("DELETE FROM queues")  # They describe the tasks that it had, which were none.
        # Its own corrections are the later ones, and go after ours. In two steps, so that no two ever collide.
        (last,) = source.query("SELECT COALESCE(MAX(position), 0) AS n FROM corrections")
        target.query("UPDATE corrections SET position = -position")
        target.query("UPDATE corrections SET position = ? - position", last["n"])
        return copy_rows(source, target)


def load_in_memory(path: Path) -> Database:
    """The file's contents in memory, in this release's format."""
    with closing(Sqlite(path, is_read_only=True)) as original:
        copy = original.copy()
    migrate(copy, str(path))
    return copy


def has_history(path: Path) -> bool:
    """Whether the SQLite file has any task or run. A file that cannot be read has none."""
    if path.exists():
        with suppress(FleetError), closing(Sqlite(path, is_read_only=True)) as database:
            return not Retention(database).is_empty()
    return False
