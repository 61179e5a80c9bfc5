"""The repos that `init` is given: as arguments, in a file, or by their owner."""

import re
from collections.abc import Mapping
from dataclasses import field
from pathlib import Path
from typing import Any, BinaryIO

from fleet.cli.options import parse_urls
from fleet.cli.output import warn
from fleet.model.address import Address
from fleet.model.config import Config
from fleet.model.errors import UsageError
from fleet.model.frozen import frozen
from fleet.model.settings import TrackerKind
from fleet.model.text import count, decode


@frozen
class NewRepo:
    address: Address
    keys: Mapping[str, object] = field(default_factory=dict)
    """What its entry needs beside the URL."""
    may_be_url: str | None = None
    """What was given, if it was taken for one of the repo's pages but could be another repo."""


def named_repos(urls: tuple[str, ...], listing: BinaryIO | None, tracker: TrackerKind | None) -> list[NewRepo]:
    urls = tuple(map(_expand, (*urls, *(_lines_of(listing) if listing else ()))))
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
    warn(f"{name} has {count(len(urls), 'repo')} on {forge.site} that the token can see{left_out}.")
    return [NewRepo(address, forge.keys_for(address, shared)) for address in parse_urls(tuple(urls))]


def by_name(repos: list[NewRepo]) -> dict[str, NewRepo]:
    """Index the repos by name. One repo in two spellings counts once. Two repos with one name are an error."""
    found: dict[str, NewRepo] = {}
    for repo in repos:
        address = repo.address
        first = found.setdefault(address.name.casefold(), repo).address
        if first.host != address.host or (first.host is None and first.url != address.url):
            raise UsageError(f"{first.url} and {address.url} would both be {first.name}. Keep one of the two.")
    return found


def _lines_of(file: BinaryIO) -> list[str]:
    """The repos that a file lists, without comments, list marks, or the further columns of `gh repo list`."""
    try:
        lines = decode(file.read()).splitlines()
    except ValueError:
        raise UsageError(f"{file.name}: is not a text file. Save it as UTF-8, with a repo on each line.") from None
    firsts = (re.split(r"\t|\s+#|^\s*#", line)[0].strip().removeprefix("- ").strip(" ,\"'") for line in lines)
    return list(filter(None, firsts))


def _expand(url: str) -> str:
    is_short = re.fullmatch(r"\w[\w-]*/[\w.-]+", url, re.ASCII) and not Path(url).exists()
    return f"https://github.com/{url.removesuffix('.git')}.git" if is_short else url
