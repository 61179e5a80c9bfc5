"""The config as everything outside `fleet.config` sees it: merged, checked, with absolute paths."""

from collections.abc import Collection
from dataclasses import field
from functools import cached_property
from pathlib import Path

from fleet.model.address import slug
from fleet.model.errors import UsageError
from fleet.model.fit import misfit
from fleet.model.folders import StateFolder
from fleet.model.frozen import frozen
from fleet.model.hours import Hours
from fleet.model.routing import Routing
from fleet.model.runs import Run
from fleet.model.schedules import Schedule
from fleet.model.settings import HarnessKind, Profile, Repo, WorkerKind
from fleet.model.spending import Account
from fleet.model.tasks import Task
from fleet.model.text import suggest
from fleet.model.units import DAY, MINUTE

DEFAULT_WORK_DIR = "fleet-work"


@frozen
class ControlRepo:
    url: str
    ref: str | None
    git_timeout: float


@frozen
class Config:
    node_id: str
    repos: dict[str, Repo]
    profiles: dict[str, Profile]
    slots: int
    """How many runs this node may have at once."""
    slots_set_by: str
    """Which of the three parallel limits is the lowest."""
    poll_interval: float
    git_timeout: float
    work_dir: Path = Path(DEFAULT_WORK_DIR)
    """The folder that holds each run's clone."""
    node_profiles: tuple[str, ...] | None = None
    """The profiles that this node may run. None means all."""
    control: ControlRepo | None = None
    queue_bin: str | None = None
    """The program that the user named to read the queues of autospec-run repos."""
    autospec: str | None = None
    """The suite's own program. It writes to GitHub, so only `run` and `stop` call it."""
    worker_id_prefix: str = "fleet"
    routing: Routing = field(default_factory=Routing)
    accounts: dict[str, Account] = field(default_factory=dict)
    schedules: tuple[Schedule, ...] = ()
    active_hours: Hours | None = None
    notify_env: str | None = None
    """The variable that holds Apprise's URLs."""
    database: str | None = None
    """The URL of the PostgreSQL that several nodes share. None for the node's own SQLite."""
    kept_local: tuple[str, ...] = ()
    """The repos on gitlab.com that name no tracker, and stay on the local list because they have tasks there."""
    lease: float = 15 * MINUTE
    min_free_disk: int = 0
    keep_logs: float = 14 * DAY
    keep_history: float = 180 * DAY
    max_setup_cache: int = 10**10

    def profile_for(self, task: Task) -> Profile | None:
        """The first of the task's preferred profiles that this node may run, or else its own or its repo's."""
        repo = self.repos.get(task.repo)
        name = next(filter(self.may_run, self.preferred_for(task)), task.profile or (repo and repo.profile))
        return self.profiles.get(name or "")

    def preferred_for(self, task: Task) -> list[str]:
        """The profiles to try first: any that it escalated to, then its tier's. Those too weak for it are left out."""
        failed = (self.profiles[name] for name in reversed(task.hints.failed_with) if name in self.profiles)
        by_tier = self.routing.tiers.get(task.route.tier) if task.route and not task.profile else None
        names = (*(profile.escalate_to for profile in failed), by_tier)
        return [name for name in names if name in self.profiles and not misfit(self.profiles[name], task.labels)]

    def owns(self, run: Run) -> bool:
        """Whether the run is this node's. With no shared database every run is, whatever the node was called then."""
        return self.database is None or run.node == self.node_id

    def is_for_us(self, repo: Repo) -> bool:
        """Whether the repo's `nodes` let this node run it."""
        return not repo.nodes or self.node_id in repo.nodes

    def account(self, name: str) -> Account:
        return self.accounts.get(name) or Account()

    def misfit(self, task: Task) -> str | None:
        profile = self.profile_for(task)
        return misfit(profile, task.labels) if profile else None

    def probe_for(self, repo: Repo) -> str | None:
        """The program that reads the repo's queue in our place."""
        if repo.worker is not WorkerKind.AUTOSPEC_RUN:
            return None
        return self.queue_bin or (None if repo.has_forge else self.autospec)

    def confirming_probe_for(self, repo: Repo) -> str | None:
        """The program that confirms, before a launch, a queue that we read ourselves."""
        return self.autospec if repo.worker is WorkerKind.AUTOSPEC_RUN and not self.probe_for(repo) else None

    def watched(self, busy: Collection[str] = ()) -> list[Repo]:
        """Repos with a queue to read: those that could start here, and the `busy` even if they no longer could."""
        return [
            repo
            for repo in self.repos.values()
            if (repo.polled_at or self.probe_for(repo)) and (repo.name in busy or self.could_start(repo))
        ]

    def could_start(self, repo: Repo) -> bool:
        return repo.enabled and self.is_for_us(repo) and (not repo.profile or self.may_run(repo.profile))

    def worker_id(self, repo: Repo) -> str:
        return f"{self.worker_id_prefix}:{self.node_id}:{slug(repo.name)}"

    def may_run(self, profile: str) -> bool:
        return self.node_profiles is None or profile in self.node_profiles

    def find_repo(self, name: str) -> Repo:
        """The repo that a person means by `owner/name`, or by a `name` that only one repo has."""
        wanted = name.strip().casefold()
        found = [repo for key, repo in self.repos.items() if f"/{key.casefold()}".endswith(f"/{wanted}")]
        found = [repo for repo in found if repo.name.casefold() == wanted] or found
        if len(found) > 1:
            raise UsageError(f'"{name}" could be {" or ".join(r.name for r in found)}. Give its whole name.')
        if not found:
            hint = suggest(name, self.repos) or "Add it with `autospec-fleet init URL`."
            raise UsageError(f'unknown repo "{name}". {hint}')
        return found[0]


@frozen
class Overrides:
    """The flags of `run` that change the config for one supervisor."""

    profile: str | None = None
    parallel: int | None = None
    workspace: Path | None = None
    repos: tuple[str, ...] = ()
    queue_bin: str | None = None
    worker_id_prefix: str | None = None


@frozen
class Machine:
    """What was found installed. It differs between a shell and cron, because PATH does."""

    harnesses: tuple[HarnessKind, ...] = ()
    queue_bin: str | None = None
    """The queue probe that one of the suite's variables names."""
    autospec_bin: str | None = None
    """The suite's own program, named by its variable. It serves as the probe, but does not count as asked for."""
    autospec: str | None = None
    """The suite's own program."""


@frozen
class Sources:
    """Everything that a config is made from."""

    fleet_file: Path
    node_file: Path
    profiles_file: Path
    required: tuple[Path, ...] = ()
    """Files that a flag named, whose absence is therefore an error."""
    overrides: Overrides = field(default_factory=Overrides)
    machine: Machine = field(default_factory=Machine)

    @cached_property
    def state(self) -> StateFolder:
        return StateFolder(self.fleet_file.parent / ".autospec-fleet")
