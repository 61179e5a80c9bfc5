"""The changes that the config editor may make to a fleet file's data.

The keys are an allow-list, so a key that joins the schema later is closed until someone opens it here.
Left out on purpose: whatever names a program or its environment (`setup`, `verify`, `env`, `pass_env`,
`model_profiles`, `routing`, `sandbox`), whatever picks the code that those run or what judges it (`sync`, `branch`,
`test_files`, `review_profile`), whatever decides who may instruct an agent (`instructions`, `trusted_bots`), and
whatever decides what is pushed or where a token goes (`protected_paths`, `api_url`, `tracker`, `issues`).
"""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from fleet.model.address import Address, parse_address
from fleet.model.settings import FORGES, TrackerKind
from fleet.trackers.adapter import adapter_for, default_tracker

_SETTINGS = (
    *("worker", "label", "require_proof", "parallel_tasks", "max_open_prs", "max_attempts", "max_rounds", "max_usd"),
    *("run_timeout", "stall_timeout", "stop_grace", "retry_backoff", "follow_up_delay", "max_memory", "max_log_size"),
)
FLEET_KEYS = ("version", "workspace", "default_profile", "parallel_repos", "poll_interval", "git_timeout", *_SETTINGS)
REPO_KEYS = ("enabled", "profile", *_SETTINGS)

_Server = tuple[str, str | None]
"""A kind of forge, and the root of its API."""


class RefusedChangeError(Exception):
    """The editor may not make this change. The message is the rest of a sentence about the key."""


class Changes:
    """A fleet file's data while the editor changes it. Whether the result is valid is for `load` to say."""

    def __init__(self, data: Mapping[str, Any], base: Path) -> None:
        self.original = data
        self.base = base
        """Where relative paths start."""
        self.data = dict(data)
        if repos := entries_of(data):
            self.data["repos"] = list(repos)

    def set(self, key: str, value: object, repo: int | None = None) -> None:
        """Set a key at the top of the file, or in the repo with this index. None removes the key."""
        own = self.data if repo is None else expanded(self.data["repos"][repo])
        if key not in (FLEET_KEYS if repo is None else REPO_KEYS) or not isinstance(own, dict):
            raise RefusedChangeError("cannot be set from here. Edit the fleet file by hand.")
        if value is not None and not (isinstance(value, str) and value.isprintable()):
            raise RefusedChangeError("must be a single value on one line.")
        changed = {name: v for name, v in own.items() if name != key} if value is None else {**own, key: value}
        if repo is None:
            self.data = changed
        elif changed != own:
            self.data["repos"][repo] = changed

    def add_repo(self, url: str) -> int:
        """Add an entry to the end of `repos`, and return its index."""
        if not isinstance(repos := self.data.get("repos") or [], list):
            raise RefusedChangeError("cannot be added, because `repos` is not a list. Edit the fleet file by hand.")
        address = address_of(url, self.base)
        if address and _is_mistyped(url, address):
            raise RefusedChangeError("is neither a URL nor a folder. Write it like https://host/org/repo.")
        if address and not self._may_have_the_token(self._server_of(url)):
            raise RefusedChangeError("is on a new server, which would be sent your token. Add it by hand.")
        self.data["repos"] = [*repos, {"url": url}]
        return len(repos)

    def tracker_of(self, entry: Any, address: Address) -> str:
        """The name of the tracker that an item of `repos` has, valid or not."""
        return str(self._inherited(entry, "tracker") or default_tracker(address.host)).strip().lower()

    def _inherited(self, entry: Any, key: str) -> Any:
        return expanded(entry).get(key) or self.original.get(key)

    def _may_have_the_token(self, server: _Server | None) -> bool:
        return server is None or bool(self.original.get("api_url")) or server in self._trusted_servers

    @cached_property
    def _trusted_servers(self) -> frozenset[_Server | None]:
        """The servers that the file already sends a token to, and each forge's own public one."""
        public = [
            {"url": f"https://{host}/owner/name", "tracker": kind}
            for kind in FORGES
            for host in adapter_for(kind).DEFAULT_HOSTS
        ]
        return frozenset(map(self._server_of, [*public, *entries_of(self.original)]))

    def _server_of(self, entry: Any) -> _Server | None:
        """The server that an entry's token goes to, or None if it needs no token."""
        if not (address := address_of(entry, self.base)) or not address.host:
            return None
        name, api_url = self.tracker_of(entry, address), self._inherited(entry, "api_url")
        if name == TrackerKind.LOCAL:
            return None
        if name not in FORGES:  # Once it is corrected, a mistyped `tracker` may be any forge.
            return name, address.site
        return name, adapter_for(TrackerKind(name)).api_url(address, str(api_url) if api_url else None)


def entries_of(data: Mapping[str, Any]) -> list[Any]:
    """The items of `repos` as they are written, valid or not."""
    repos = data.get("repos")
    return repos if isinstance(repos, list) else []


def expanded(entry: Any) -> Any:
    """An item of `repos`, with a bare URL turned into a mapping."""
    return {"url": entry} if isinstance(entry, str) else entry


def url_of(entry: Any) -> str | None:
    url = entry.get("url") if isinstance(entry, dict) else entry
    return url if isinstance(url, str) else None


def address_of(entry: Any, base: Path) -> Address | None:
    """The address of an item of `repos`, or None if it has no valid URL."""
    try:
        return parse_address(url_of(entry) or "", base)
    except ValueError:
        return None


def _is_mistyped(url: str, address: Address) -> bool:
    """Whether the URL is a relative path that does not exist. Any text at all parses as a relative path."""
    is_relative = not address.host and not url.startswith(("/", "~", "file:"))
    return is_relative and not os.path.exists(address.url)  # noqa: PTH110 (`Path.exists` raises for a long name.)
