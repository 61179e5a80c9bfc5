"""The user's instructions, skills and commands, as links in a sandbox's HOME."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from fleet.model.sandbox import Access


def access_to_user_files(files: Iterable[tuple[Path, Path]]) -> Access:
    """Read-only access to each file or folder, from its place under HOME. Of two for one place, the first counts.

    A folder's entries are linked one by one. The harness can then add its own, and an entry that is itself a link,
    as into a repo of dotfiles, still leads somewhere.
    """
    read: list[Path] = []
    links: dict[Path, Path] = {}
    for place, source in files:
        with suppress(OSError):
            read.append(_real(source))
            for name, entry in _entries(place, source):
                with suppress(OSError):
                    links.setdefault(name, _real(entry))
                    read.append(_real(entry))
                    read.extend(_real(file) for file in entry.glob("*.md") if file.is_symlink())
    return Access(tuple(dict.fromkeys(read)), links=links)


def _entries(place: Path, source: Path) -> Iterator[tuple[Path, Path]]:
    if source.is_dir():
        yield from ((place / entry.name, entry) for entry in source.iterdir() if not entry.name.startswith("."))
    else:
        yield place, source


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path, strict=True))
