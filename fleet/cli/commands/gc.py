"""`gc`"""

from dataclasses import asdict

import click

from fleet.cli.options import config_options, json_option
from fleet.cli.output import say, say_json, say_table
from fleet.host.disk_space import RepoSpace, Unpushed, discard, survey
from fleet.model.config import Sources
from fleet.model.errors import UsageError
from fleet.model.text import count
from fleet.model.units import show_size
from fleet.observe.integrity import check_integrity
from fleet.process.files import free_space
from fleet.reporting.view import open_view
from fleet.supervisor.runs.garbage import GarbageCollector

_SIZES = {
    "checkout": "Checkout",
    "worktrees": "Clones",
    "logs": "Logs",
    "package_cache": "Packages",
    "setup_cache": "Setup",
    "reclaimable": "Reclaimable",
}


@click.command()
@click.option("--dry-run", is_flag=True, help="Show what would be deleted, and delete nothing.")
@click.option(
    "--delete-unpushed", is_flag=True, help="Also delete unpushed work that no task is using. This cannot be undone."
)
@json_option
@config_options
def gc(sources: Sources, dry_run: bool, delete_unpushed: bool, as_json: bool) -> None:
    """Show each repo's disk use, and reclaim space.

    It deletes finished clones, old logs, unneeded caches and old history. Unpushed work is listed and kept.
    Checkouts are never deleted.
    """
    with open_view(sources, write=not dry_run) as view:
        if not dry_run and (halt := check_integrity(view.store, view.state, view.config)):
            raise UsageError(f"Nothing was deleted, because {halt.reason}")
        collector = GarbageCollector(view.store, view.state, view.config)
        cutoff = view.store.now() - view.config.keep_history
        spaces, old_runs = survey(view.store, view.config, collector), view.store.retention.old_runs(cutoff)
        unpushed = [work for space in spaces.values() for work in space.unpushed]
        to_delete = [work for work in unpushed if delete_unpushed and not work.is_in_use]
        if not dry_run:
            view.store.runs.mark_discarded(*collector.sweep())
            view.store.retention.forget(cutoff)
            for work in to_delete:
                discard(view.store, view.state, work)
    reclaimed, free = sum(space.reclaimable for space in spaces.values()), free_space(view.state.path)
    if as_json:
        repos = [_repo_json(name, space, to_delete) for name, space in spaces.items()]
        say_json(dry_run=dry_run, repos=repos, reclaimed_bytes=reclaimed, forgotten_runs=old_runs, free_bytes=free)
        return
    rows = [[name, *(show_size(getattr(space, size)) for size in _SIZES)] for name, space in spaces.items()]
    say_table(["Repo", *_SIZES.values()], [list(row) for row in rows])
    deletion = "would be deleted" if dry_run else "deleted"
    say(*(f"unpushed, {deletion if work in to_delete else 'kept'}: {_describe(work)}" for work in unpushed))
    done = "Would reclaim {} and forget {}" if dry_run else "Reclaimed {} and forgot {}"
    say(f"{done.format(show_size(reclaimed), count(old_runs, 'old run'))}. {show_size(free)} is free.")


def _describe(work: Unpushed) -> str:
    place = f"{work.ref} in {work.path}" if work.ref else f"the clone in {work.path}"
    return f"{work.task or f'run {work.run}'}: {place}{', still in use' * work.is_in_use}"


def _repo_json(name: str, space: RepoSpace, to_delete: list[Unpushed]) -> dict[str, object]:
    sizes = {f"{size}_bytes": getattr(space, size) for size in _SIZES}
    return {
        "repo": name,
        **sizes,
        "unpushed": [asdict(work) | {"deleted": work in to_delete} for work in space.unpushed],
    }
