"""The value that a key takes where it is not set, written as a user would write it."""

from collections.abc import Mapping
from dataclasses import field
from typing import Any, Self

from fleet.config.document import Document
from fleet.config.load import load
from fleet.config.schema import WORKER_DEFAULTS, FleetFile, Settings
from fleet.model.config import Sources
from fleet.model.errors import ConfigError
from fleet.model.frozen import frozen
from fleet.model.settings import WorkerKind
from fleet.model.units import show_duration


@frozen
class ProfileChoices:
    """The profiles that a fleet file's repos can use. Nothing is known of them while one has a fault."""

    names: frozenset[str] = frozenset()
    has_own: bool = False
    """Whether a file defines any, beside the built-in ones."""
    defaults: Mapping[WorkerKind, str | None] = field(default_factory=dict)
    """What a repo gets if the file names none for it."""

    @classmethod
    def of(cls, sources: Sources, data: Mapping[str, Any]) -> Self:
        # A fleet with the same profiles and a bare repo for each worker loads whatever other faults the file has.
        repos = [{"url": f"/sample/{worker}", "worker": worker.value} for worker in WorkerKind]
        sample = Document("", {"model_profiles": data.get("model_profiles"), "repos": repos})
        try:
            config = load(sources, {sources.fleet_file: sample}, needs_store=False)
        except (ConfigError, OSError):
            return cls()
        has_own = not all(profile.is_built_in for profile in config.profiles.values())
        return cls(frozenset(config.profiles), has_own, {repo.worker: repo.profile for repo in config.repos.values()})


class Inheritance:
    """What a fleet file's keys fall back to. It also answers for a file that has faults."""

    def __init__(self, data: Mapping[str, Any], profiles: ProfileChoices) -> None:
        self._data = data
        self._profiles = profiles
        self._worker = _worker_of(data) or WorkerKind(FleetFile.model_fields["worker"].default)

    def of_fleet(self) -> dict[str, str]:
        """The default of each key at the top of the file that has one."""
        return self._defaults(self._worker)

    def of_repo(self, entry: Mapping[str, Any]) -> dict[str, str]:
        """What a repo's entry gets for each key that it leaves out."""
        written = {key: value for key, value in self._data.items() if isinstance(value, str)}
        top = self._defaults(_worker_of(entry) or self._worker) | written
        keys = {"profile": "default_profile"} | {key: key for key in Settings.model_fields}
        return {key: top[source] for key, source in keys.items() if source in top}

    def _defaults(self, worker: WorkerKind) -> dict[str, str]:
        defaults = {key: declared.default for key, declared in FleetFile.model_fields.items()}
        defaults |= {key: seconds and show_duration(seconds) for key, seconds in WORKER_DEFAULTS[worker].items()}
        defaults["default_profile"] = self._profiles.defaults.get(worker)
        return {key: value for key, value in defaults.items() if isinstance(value, str)}


def _worker_of(keys: Mapping[str, Any]) -> WorkerKind | None:
    try:
        return WorkerKind(str(keys.get("worker")).strip().lower().replace("_", "-"))
    except ValueError:
        return None
