"""Where the fleet's disk space is, repo by repo, and the work that exists nowhere else."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fleet.model.address import slug
from fleet.model.config import Config
from fleet.model.folders import StateFolder
from fleet.model.frozen import frozen
from fleet.model.tasks import TaskState
from fleet.process.files import size_of
from fleet.store.store import Store
from fleet.supervisor.runs.garbage import GarbageCollector, remove_clone
from fleet.worker.run_files import read_assignment
from fleet.workspace.checkout import Checkout
from fleet.workspace.gitcall import GitError, git

_UNKNOWN = "(unknown)"


@frozen
class Unpushed:
    """A rescue ref in the checkout at `path`, or with no `ref` a run's clone that git could not save."""

    run: str
    task: str | None
    path: Path
    ref: str | None = None
    is_in_use: bool = False
    """Whether a run is still writing it, or it is about to be pushed or carried on from."""


@dataclass(slots=True)
class RepoSpace:
    checkout: int = 0
    worktrees: int = 0
    """The size of its runs' clones. The name is that of the field in `gc --json`."""
    logs: int = 0
    package_cache: int = 0
    setup_cache: int = 0
    reclaimable: int = 0
    """The part of `worktrees`, `logs` and the caches that may be deleted."""
    unpushed: list[Unpushed] = field(default_factory=list)


def survey(store: Store, config: Config, collector: GarbageCollector) -> dict[str, RepoSpace]:
    """Measure each repo's disk space. A repo that has left the fleet file counts while its checkout is there."""
    spaces: dict[str, RepoSpace] = defaultdict(RepoSpace)
    checkouts = {repo.checkout: repo.name for repo in config.repos.values()}
    for workspace in {checkout.parent for checkout in checkouts}:
        checkouts = {path: path.name.replace("__", "/", 1) for path in workspace.glob("[!.]*__*")} | checkouts

    finished, kept, old = (
        set(collector.finished_clones()),
        set(collector.kept_clones()),
        set(collector.old_runs()),
    )
    for folder in {*collector.runs, *kept}:
        work = read_assignment(folder)
        space = spaces[work.repo.name if work else _UNKNOWN]
        logs, clone = size_of(folder.path), size_of(folder.work)
        space.logs += logs
        space.worktrees += clone
        space.reclaimable += logs * (folder in old) + clone * (folder in finished)
        if folder in kept:
            task = work.task.name if work and work.task else None
            space.unpushed.append(Unpushed(folder.run_id, task, folder.work, None, _is_in_use(store, folder.run_id)))
        if work:
            checkouts.setdefault(work.repo.checkout, work.repo.name)
    spare, names = set(collector.sandbox.spare_caches()), {slug(name): name for name in config.repos}
    for cache in collector.sandbox.caches():
        space = spaces[names.get(cache.name) or cache.name.replace("__", "/", 1)]
        space.package_cache = size_of(cache)
        space.reclaimable += space.package_cache * (cache in spare)
    spare_files = collector.setup.spare_files()
    for cache in collector.setup.caches():
        space = spaces[names.get(cache.name) or cache.name.replace("__", "/", 1)]
        space.setup_cache = sum(map(size_of, cache.glob("*")))
        space.reclaimable += sum(size_of(file) for file in spare_files if file.parent == cache)
    for checkout, name in checkouts.items():
        if Checkout(checkout).is_clone():
            spaces[name].checkout += size_of(checkout)
            spaces[name].unpushed += _rescued(store, checkout)
    return dict(sorted(spaces.items()))


def discard(store: Store, state: StateFolder, work: Unpushed) -> None:
    if work.ref:
        git(work.path, "update-ref", "-d", work.ref)
        store.runs.mark_discarded(work.run)
    else:
        remove_clone(state.run(work.run))


def _rescued(store: Store, checkout: Path) -> Iterator[Unpushed]:
    """The checkout's rescue refs, except those that a later run carried on from and pushed."""
    with suppress(GitError):
        refs = git(checkout, "for-each-ref", "--format=%(objectname) %(refname)", "refs/fleet/rescue").splitlines()
        pushed = ("--not", "--remotes", "--glob=refs/fleet/published")
        unpushed = set(git(checkout, "rev-list", "--glob=refs/fleet/rescue", *pushed).split()) if refs else set()
        for commit, ref in map(str.split, refs):
            if commit in unpushed:
                run_id = ref.rpartition("/")[2]
                run = store.runs.get(run_id)
                yield Unpushed(run_id, run.task if run else None, checkout, ref, _is_in_use(store, run_id))


def _is_in_use(store: Store, run_id: str) -> bool:
    run = store.runs.get(run_id)
    task = run and store.tasks.of_run(run)
    goes_on = task and task.visible_state not in (TaskState.PARKED, TaskState.DONE, TaskState.CANCELLED)
    return bool(run and (goes_on or not run.outcome or run.is_orphan))
