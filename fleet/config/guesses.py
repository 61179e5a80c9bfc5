"""A command that `init` guessed gives way to one that a person sets at the top of the file, until it is edited."""

import hashlib
from collections.abc import Set

from fleet.config.schema import FleetFile, RepoEntry
from fleet.model.settings import as_written

_WITH_COMMAND = {"setup": {"setup", "setup_inputs"}, "verify": {"verify"}}


def mark_of(command: str) -> str:
    """The short digest by which an entry's `guessed` refers to the command."""
    return hashlib.sha256(command.encode()).hexdigest()[:6]


def own_keys(entry: RepoEntry, fleet: FleetFile) -> Set[str]:
    """The keys for which the entry's value counts, and not the one at the top of the file."""
    keys = set(entry.model_fields_set)
    for name, belonging in _WITH_COMMAND.items():
        if (command := getattr(entry, name)) and getattr(fleet, name) and mark_of(as_written(command)) in entry.guessed:
            keys -= belonging
    return keys
