"""The folder of entries: finding one, adding one, and keeping them all within a size."""

import os
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from fleet.model.units import DAY
from fleet.process.locks import is_held
from fleet.workspace.setup_cache.entry import Checkpoint, EntryWriter, Summary
from fleet.workspace.setup_cache.key import Tree, file_version

MAX_AGE = 7 * DAY
"""After this, `setup` runs again, and so picks up whatever has changed that no key shows."""


class KeyFiles:
    """The files for one key. It has an entry for each version of the sources that `setup` read or changed."""

    def __init__(self, folder: Path, key: str) -> None:
        self._folder = folder
        self._key = key
        self.lock = folder / f"{key}.lock"
        """The lock that is held while an entry is being made."""

    def entries(self) -> list[Path]:
        return list(self._folder.glob(f"{self._key}.*.entry"))

    def add(self, fill: Callable[[EntryWriter], Summary], checkpoint: Checkpoint) -> None:
        """Write an entry, with the lock held. It is not synced, since its checksum shows what a power cut did."""
        self._folder.mkdir(parents=True, exist_ok=True)
        draft = self.lock.with_suffix(".draft")
        try:
            draft.unlink(missing_ok=True)
            with draft.open("x+b") as file, tempfile.TemporaryFile(dir=self._folder) as spool:
                os.fchmod(file.fileno(), 0o600)
                writer = EntryWriter(file, spool)
                writer.finish(summary := fill(writer), checkpoint)
            draft.replace(self._folder / f"{self._key}.{summary.sources_version or 'refused'}.entry")
        finally:
            draft.unlink(missing_ok=True)


def why_unfit(summary: Summary, tree: Tree, size_limit: int) -> str | None:
    """Why an entry does not apply to a clone that has its key, if it does not."""
    if not abs(time.time() - summary.created) < MAX_AGE:
        return "the saved result is over a week old"
    if summary.refusal:
        return None if summary.size_limit == size_limit else "max_setup_cache has changed"
    if changed := [path for path, version in summary.linked.items() if file_version(path) != version]:
        return f"{changed[0]} has changed"
    if summary.sources.version_in(tree) != summary.sources_version:
        return "files that it reads or edits have changed"
    return None


def spare_files(caches: Path, size_limit: int, unwanted: Callable[[Path], bool] = lambda _: False) -> list[Path]:
    """The files that may go: old ones, what a crash left, and the least recently used entries beyond the limit.

    So may all in a repo's folder that is `unwanted`. A run that is reading an entry keeps it open, and is not affected.
    """
    found = []
    for path in caches.glob("*/*"):
        with suppress(OSError):
            found.append((path.lstat(), path))
    spare, total = [], 0
    for status, path in sorted(found, key=lambda each: each[0].st_mtime_ns, reverse=True):
        if path.suffix != ".entry":
            is_spare = not is_held(path.with_suffix(".lock"))
        elif not (is_spare := unwanted(path.parent) or time.time() - status.st_mtime > MAX_AGE):
            total += status.st_size
            is_spare = total > size_limit
        if is_spare:
            spare.append(path)
    return spare


def delete(files: Iterable[Path]) -> None:
    for path in files:
        with suppress(OSError):
            path.unlink()
