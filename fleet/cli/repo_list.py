"""The repos that `init` is given: as arguments, in a file, or by their owner."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from fleet.cli.options import parse_urls
from fleet.cli.output import warn
from fleet.model.address import Address, expand_short_name, parse_address
from fleet.model.config import Config
from fleet.model.errors import UsageError
from fleet.model.frozen import frozen
from fleet.model.settings import TrackerKind
from fleet.model.text import count, decode

if TYPE_CHECKING:
    from fleet.config.repo_names import Location


@frozen
class NewRepo:
    address: Address
    keys: Mapping[str, object] = field(default_factory=dict)
    """What its entry needs beside the URL."""
    may_be_url: str | None = None
    """What was given, if it was taken for one of the repo's pages but could be another repo."""

    def location(self, shared: Mapping[str, Any]) -> "Location":
        """The repo's location, once it is added to a fleet file whose top-level keys are `shared`."""
        from fleet.config.repo_names import Location
        from fleet.trackers.adapter import default_tracker

        named = str(self.keys.get("tracker") or shared.get("tracker") or "").strip().lower()
        tracker = TrackerKind(named) if named else default_tracker(self.address.host)
        return Location(self.address, tracker, str(self.keys.get("api_url") or shared.get("api_url") or ""))


def named_repos(urls: tuple[str, ...], listing: BinaryIO | None, tracker: TrackerKind | None) -> list[NewRepo]:
    urls = tuple(expand_short_name(url, Path()) for url in (*urls, *(_lines_of(listing) if listing else ())))
    keys = {"tracker": tracker.value} if tracker else {}
    readings = zip(parse_urls(urls, may_be_pages=True), parse_urls(urls), strict=True)
    return [NewRepo(address, keys, None if address == whole else whole.url) for address, whole in readings]


def owned_repos(owner: str, tracker: TrackerKind | None, config: Config, shared: Mapping[str, Any]) -> list[NewRepo]:
    """The owner's repos, less archived ones and forks. `shared` is the top level of the fleet file."""
    import anyio

    from fleet.host.onboarding.owners import find_owner, repos_of

    forge, name = find_owner(owner, tracker, config, shared)
    hosted = anyio.run(repos_of, forge, name, config)
    urls = sorted((repo.url for repo in hosted if not (repo.is_archived or repo.is_fork)), key=str.casefold)
    archived, forks = sum(r.is_archived for r in hosted), sum(r.is_fork and not r.is_archived for r in hosted)
    left_out = f", leaving out {archived} archived and {count(forks, 'fork')}" if archived or forks else ""
    warn(f"{name} has {count(len(urls), 'repo')} on {forge.site} that your token can see{left_out}.")
    return [NewRepo(address, forge.keys_for(address, shared)) for address in parse_urls(tuple(urls))]


def partition_by_listed(
    repos: list[NewRepo], config: Config, shared: Mapping[str, Any]
) -> tuple[set[str], list[NewRepo]]:
    """Return the names of the repos already in the config, and the new repos. Two spellings of one count once."""
    known = defaultdict(list)
    for repo in config.repos.values():
        address = parse_address(repo.url, Path())
        known[address.name.casefold()].append((repo, address))
    listed, new = set(), defaultdict[str, list[NewRepo]](list)
    for given in repos:
        address, key, location = given.address, given.address.name.casefold(), given.location(shared)
        if same := next((r for r, other in known[key] if location.is_at(other)), None):
            listed.add(same.name)
            if same.url.removesuffix(".git") != address.url.removesuffix(".git"):
                warn(f"{same.name} is already listed, as {same.url}. Edit the fleet file to change its URL.")
        elif first := next((other.address for other in new[key] if location.is_at(other.address)), None):
            if _place(first) != _place(address):
                raise UsageError(
                    f"{first.url} and {address.url} would both be named {first.name}. Keep one of the two."
                )
        else:
            new[key].append(given)
    return listed, [repo for group in new.values() for repo in group]


def _place(address: Address) -> tuple[str | None, str]:
    return address.host, address.path.casefold() if address.host else address.url


def _lines_of(file: BinaryIO) -> list[str]:
    """The repos that a file lists, without comments, list marks, or the further columns of `gh repo list`."""
    try:
        lines = decode(file.read()).splitlines()
    except ValueError:
        raise UsageError(f"{file.name}: is not a text file. Save it as UTF-8, with a repo on each line.") from None
    firsts = (re.split(r"\t|\s+#|^\s*#", line)[0].strip().removeprefix("- ").strip(" ,\"'") for line in lines)
    return list(filter(None, firsts))
