"""The logins of OpenCode 2, which keeps them in the database of its sessions."""

import errno
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from fleet.harness.events import JsonValue, parse
from fleet.harness.opencode.files import xdg_folder

# In this order the last one of a provider is the one in use.
_QUERY = "SELECT integration_id, value FROM credential ORDER BY active, time_created, id"


def database_file(env: Mapping[str, str]) -> Path:
    return xdg_folder("DATA", env) / (env.get("OPENCODE_DB") or "opencode.db")


def stored_credentials(env: Mapping[str, str]) -> JsonValue:
    """The credential in use for each provider. Raises OSError if the database is there but cannot be read."""
    path = database_file(env).absolute()
    if not path.is_file():
        return JsonValue()
    # With no log beside it, the file is complete and not in use, and a plain reader would create one.
    mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as database:
            has_table = database.execute("SELECT 1 FROM sqlite_master WHERE name = 'credential'").fetchone()
            rows = database.execute(_QUERY).fetchall() if has_table else []
    except sqlite3.Error as error:
        problem = f"OpenCode's logins cannot be read from {path} ({error})"
        raise OSError(errno.EIO, f"{problem}. Name the provider's key in the profile's pass_env") from error
    return JsonValue({provider: parse(value).raw for provider, value in rows if provider})
