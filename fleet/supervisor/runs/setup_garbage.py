"""The saved results of `setup`, and which of them may go."""

from contextlib import suppress
from pathlib import Path

from fleet.model.config import Config
from fleet.model.folders import StateFolder
from fleet.process.files import free_space
from fleet.workspace.setup_cache import storage


class SetupGarbage:
    def __init__(self, state: StateFolder, config: Config) -> None:
        self._folder = state.setup_caches
        self._config = config
        self._wanted = {state.setup_cache(repo.name) for repo in config.repos.values() if repo.setup_inputs}

    def caches(self) -> list[Path]:
        return sorted(self._folder.glob("*/"))

    def spare_files(self) -> list[Path]:
        """The files that are old, beyond the size limit or of no use to any repo. While the disk is short, all are."""
        if not (self._config.repos and self.caches()):  # A control repo may have yet to be read.
            return []
        wanted = self._wanted if free_space(self._folder) >= self._config.min_free_disk else set()
        return storage.spare_files(self._folder, self._config.max_setup_cache, lambda cache: cache not in wanted)

    def sweep(self) -> None:
        storage.delete(self.spare_files())
        for cache in set(self.caches()) - self._wanted:
            with suppress(OSError):
                cache.rmdir()
