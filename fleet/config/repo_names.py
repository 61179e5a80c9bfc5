"""Naming the repos. A name is also a checkout's folder and the key to a repo's history, so it must not change.

A name is the last two parts of the repo's path. GitLab's groups nest, so two of its repos can end alike. One then has
its whole path for a name.
"""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import filterfalse
from pathlib import Path
from urllib.parse import urlsplit

from fleet.model.address import Address, parse_address, slug
from fleet.model.frozen import frozen
from fleet.model.settings import TrackerKind
from fleet.workspace.checkout import Checkout


@frozen
class Location:
    address: Address
    tracker: TrackerKind
    api_url: str | None = None

    @property
    def may_nest(self) -> bool:
        return self.tracker is TrackerKind.GITLAB and self.address.host is not None

    @property
    def long_name(self) -> str:
        path = self._project_path(self.address)
        return path if path != self.address.name else f"{self.address.host}/{path}"

    def is_at(self, other: Address) -> bool:
        """Whether the other address passes for this repo, in another spelling or on another server."""
        if not (self.may_nest and other.host):
            return self.address.name.casefold() == other.name.casefold()
        return self._project_path(self.address).casefold() == self._project_path(other).casefold()

    def _project_path(self, address: Address) -> str:
        """The address's path, less any that the server itself lies below. Over ssh there is none."""
        if not (self.api_url and address.groups and address.url.startswith("http")):
            return address.path
        prefix = urlsplit(self.api_url).path.rstrip("/").removesuffix("/api/v4")
        return f"/{address.path}".removeprefix(f"{prefix}/").lstrip("/")


def name_repos(locations: Sequence[Location], workspace: Path, recorded: Mapping[str, str]) -> list[str]:
    """Return a name for each. Two are the same only if neither repo can take another.

    A name belongs to the repo whose URL is `recorded` under it, which all nodes agree on, or else to the one that its
    checkout is a clone of. That holds after the repo has left the list. A free one goes to the first that wants it.
    """
    has_folders = os.path.isdir(workspace)  # noqa: PTH112 (`Path.is_dir` raises for a long name.)
    folders = {entry.name.lower(): entry for entry in workspace.iterdir()} if has_folders else {}
    urls = {slug(name).lower(): url for name, url in recorded.items()}

    def holder(name: str) -> Address | None:
        if (key := slug(name).lower()) in urls:
            return parse_address(urls[key], workspace)
        return Checkout(folders[key]).origin_address() if key in folders else None

    def needs_long_name(each: Location) -> bool:
        if each.address.host and (long := holder(each.long_name)) and each.is_at(long):
            return True
        return bool(each.may_nest and (short := holder(each.address.name)) and not each.is_at(short))

    rivals = defaultdict(list)
    for each in filterfalse(needs_long_name, locations):
        rivals[slug(each.address.name).lower()].append(each)
    short: set[Location] = set()
    for group in rivals.values():
        held = holder(group[0].address.name) if len(group) > 1 else None
        # If a hosted repo holds the name, it is the only one on GitLab that is left in the group.
        short.update([each for each in group if not each.may_nest or (held and held.host)] or group[:1])
    names = (each.address.name if each in short else each.long_name for each in locations)
    spellings = {slug(name).lower(): slug(name) for name in recorded} | {key: f.name for key, f in folders.items()}
    return [_spelt_like(spellings.get(slug(name).lower()), name) for name in names]


def _spelt_like(folder: str | None, name: str) -> str:
    """The name in the letter case of its folder, so retyping a URL never splits a repo from its history."""
    if folder is None:
        return name
    parts, rest = [], folder
    for part in name.split("/"):
        parts.append(rest[: len(part)])
        rest = rest[len(part) + len(slug("/")) :]
    return "/".join(parts)
