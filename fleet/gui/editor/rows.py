"""The rows of the page's list of repos."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from fleet.config.changes import FLEET_KEYS, REPO_KEYS, address_of, entries_of, expanded, url_of
from fleet.config.parsers import FLAGS
from fleet.model.frozen import frozen

UNLISTED = {"enabled": "false"}
"""What the page shows of a repo that is not in the file, until it is edited."""


@frozen
class Row:
    id: str
    """The same for every spelling of the repo's URL on one server, and wherever the entry is in the file."""
    name: str
    url: str
    saved: dict[str, str]
    """The text in the file for each key that may be set. `enabled` is always `true` or `false`."""


def listed_rows(data: Mapping[str, Any], base: Path) -> Iterator[Row]:
    """A row for each item of `repos`, in order. A faulty or repeated entry has its own, like any other."""
    seen = Counter[str]()
    for number, entry in enumerate(entries_of(data), start=1):
        keys = expanded(entry) if isinstance(entry, str | dict) else {}
        name = _name(entry, base) or f"Entry {number}"
        seen[key := _identity(entry, base)] += 1
        is_enabled = FLAGS.get(str(keys.get("enabled")).strip().lower(), True)
        saved = _texts(keys, REPO_KEYS) | {"enabled": str(is_enabled).lower()}
        yield Row(key if seen[key] == 1 else f"{key} ({seen[key]})", name, url_of(entry) or "", saved)


def unlisted_row(url: str, base: Path) -> Row:
    """The row of a repo that is not in the file. Enabling it adds it."""
    return Row(_identity(url, base), _name(url, base) or url, url, UNLISTED)


def saved_settings(data: Mapping[str, Any]) -> dict[str, str]:
    return _texts(data, FLEET_KEYS)


def _identity(entry: Any, base: Path) -> str:
    if address := address_of(entry, base):
        return f"{address.host}/{address.path}".casefold() if address.host else address.url
    keys = expanded(entry)
    return repr({key: value for key, value in keys.items() if key not in REPO_KEYS} if isinstance(keys, dict) else keys)


def _name(entry: Any, base: Path) -> str | None:
    return address.path if (address := address_of(entry, base)) else None


def _texts(keys: Mapping[str, Any], wanted: tuple[str, ...]) -> dict[str, str]:
    return {key: str(value).strip() for key, value in keys.items() if key in wanted and value is not None}
