"""What the sandbox keeps for each repo, and which of it may go."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from fleet.model.config import Config
from fleet.model.folders import StateFolder
from fleet.process.files import free_space, remove_tree
from fleet.process.locks import Lock, is_held

_LOCK = "lock"


class SandboxGarbage:
    """Finds and deletes package caches, which can be downloaded again, and the host lists of repos that have left."""

    def __init__(self, state: StateFolder, config: Config, running: Collection[str]) -> None:
        """`running` names the repos with a live run, which may have left the config since that began."""
        self._state = state
        self._config = config
        self._present = {*config.repos, *running}
        sandboxed = (repo.name for repo in config.repos.values() if repo.sandbox)
        self._wanted_caches = set(map(state.package_cache, (*sandboxed, *running)))

    def caches(self) -> list[Path]:
        return sorted(path for path in self._state.package_caches.glob("*") if path.is_dir() and not path.is_symlink())

    def spare_caches(self) -> list[Path]:
        """The caches that no repo needs, or all of them while the disk is short. One that is in use is never spare."""
        caches = self.caches() if self._config.repos else []  # A control repo may have yet to be read.
        if caches and free_space(self._state.package_caches) >= self._config.min_free_disk:
            caches = [cache for cache in caches if cache not in self._wanted_caches]
        return [cache for cache in caches if not is_held(cache / _LOCK)]

    def sweep(self) -> None:
        for cache in self.spare_caches():
            with suppress(OSError):
                self._remove(cache)
        kept = set(map(self._state.known_hosts, self._present))
        for path in self._state.host_lists.glob("[!.]*") if self._config.repos else ():
            if path not in kept:
                with suppress(OSError):
                    path.unlink()

    def _remove(self, cache: Path) -> None:
        if (lock := Lock.take(cache / _LOCK)) is None:
            return
        with lock:
            if cache not in self._wanted_caches:
                remove_tree(cache)
                return
            # The lock file stays, since a run may have opened it and be waiting for it.
            # Files go before folders, so that a cache that is half deleted has lost its mark of being complete.
            for entry in sorted(cache.iterdir(), key=Path.is_dir):
                if entry.is_dir() and not entry.is_symlink():
                    remove_tree(entry)
                elif entry.name != _LOCK:
                    entry.unlink()
