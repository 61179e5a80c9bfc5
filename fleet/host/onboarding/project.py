"""Reads the files of a project that nobody has vouched for. One that is missing or broken reads as empty."""

import json
import os
import tomllib
from contextlib import suppress
from fnmatch import filter as matching
from pathlib import Path
from typing import Any

from fleet.workspace.gitcall import git, split

_MOST_BYTES = 10_000_000


class Project:
    def __init__(self, checkout: Path) -> None:
        self._folder = checkout
        self._files = split(git(checkout, "ls-files", "-z"))

    def count(self, *patterns: str) -> int:
        """How many tracked files match. A pattern starts at the top folder, and its `*` also matches slashes."""
        return len({name for pattern in patterns for name in matching(self._files, pattern)})

    def first(self, *patterns: str) -> str | None:
        return next((name for pattern in patterns for name in matching(self._files, pattern)), None)

    def has(self, *patterns: str) -> bool:
        return self.first(*patterns) is not None

    def can_run(self, name: str) -> bool:
        return self.has(name) and os.access(self._folder / name, os.X_OK)

    def text(self, name: str) -> str:
        path = self._folder / name
        if not (self.has(name) and path.is_file()):
            return ""
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(_MOST_BYTES)

    def value(self, name: str, *keys: str) -> Any:
        """The value under these keys in a JSON or TOML file, or None."""
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            value = (json.loads if name.endswith(".json") else tomllib.loads)(self.text(name))
            for key in keys:
                value = value[key]
            return value
        return None
