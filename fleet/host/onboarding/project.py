"""Reads the files of a project that nobody has vouched for. One that is missing or broken reads as empty."""

import json
import os
import tomllib
from contextlib import suppress
from fnmatch import filter as matching
from functools import reduce
from operator import getitem
from pathlib import Path, PurePosixPath
from typing import Any

from fleet.workspace.gitcall import git, split

_MOST_BYTES = 10_000_000


class Project:
    def __init__(self, checkout: Path) -> None:
        self._folder = checkout
        self._files = split(git(checkout, "ls-files", "-z"))
        self.unparsed: set[str] = set()
        """The files that `value` has found to be broken."""

    def count(self, suffixes: tuple[str, ...]) -> int:
        return sum(name.endswith(suffixes) for name in self._files)

    def first(self, *patterns: str) -> str | None:
        """The first tracked file that matches a glob. One starts at the top folder, or with `**/` in any."""
        for pattern in patterns:
            anywhere, tail = pattern.startswith("**/"), pattern.removeprefix("**/")
            for name in matching(self._files, f"*{tail}" if anywhere else tail):
                if PurePosixPath(f"/{name}").match(tail if anywhere else f"/{tail}"):
                    return name
        return None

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
        try:
            value = (json.loads if name.endswith(".json") else tomllib.loads)(text) if (text := self.text(name)) else {}
        except (ValueError, RecursionError):
            self.unparsed.add(name)
            return None
        with suppress(LookupError, TypeError):
            return reduce(getitem, keys, value)
        return None
