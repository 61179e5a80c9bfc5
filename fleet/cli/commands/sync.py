"""`sync`"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import click

from fleet.cli.options import config_options, json_option, parse_urls
from fleet.cli.output import say, say_json, warn
from fleet.config import snapshot
from fleet.model.config import Config, Sources
from fleet.model.errors import ConfigError
from fleet.model.settings import Repo
from fleet.model.sync import FAILED, Synced
from fleet.model.tasks import Task
from fleet.process import wakeup_pipe
from fleet.store.store import Store

Results = list[tuple[Repo, Synced]]


@click.command()
@click.option("--config-repo", metavar="URL", help="Take the fleet file from this control repo from now on.")
@json_option
@config_options
def sync(sources: Sources, config_repo: str | None, as_json: bool) -> None:
    """Update every enabled checkout. The control repo, if there is one, is updated first.

    A checkout with local changes or commits of its own is reported and left alone.
    """
    problem = _update_control_repo(sources, config_repo) if config_repo or _may_have_control_repo(sources) else None
    if problem:
        warn(*problem.splitlines(), "The last good config stays in force.")
    config = snapshot.valid(sources).config
    repos = [repo for repo in config.repos.values() if repo.enabled]
    sources.state.create()
    with Store.of(sources.state, config) as store:
        # Before the remotes are asked, or a branch that is pushed meanwhile would seem to have been deleted.
        published = {repo.name: store.tasks.published_without_pull(repo.name) for repo in repos}
    results = sync_repos(config, repos)
    show_results(results, as_json=as_json)
    record_results(sources, config, results, published)
    raise SystemExit(1 if problem or any(result.state in FAILED for _, result in results) else 0)


def _may_have_control_repo(sources: Sources) -> bool:
    """Whether the config may name a control repo. It asks the snapshot, so most syncs never load the parser."""
    try:
        return snapshot.valid(sources).config.control is not None
    except ConfigError:
        return True


def _update_control_repo(sources: Sources, url: str | None) -> str | None:
    """Refresh or switch the control repo. Returns what is wrong with it, if the last good config can stand in."""
    import anyio

    from fleet.config.load import load_control
    from fleet.supervisor.intake.control_repo import refresh_control, switch_control_repo

    control = load_control(sources) if sources.fleet_file.exists() else None
    if url and (url := parse_urls((url,))[0].url) != (control and control.url):
        sandboxed = {repo.name for repo in _repos_in_force(sources) if repo.sandbox}
        anyio.run(switch_control_repo, url, sources)
        if lost := [repo.name for repo in _repos_in_force(sources) if repo.name in sandboxed and not repo.sandbox]:
            warn(f"The control repo's file has no sandbox for {', '.join(lost)}. To keep it, set `sandbox` there.")
        return None
    return anyio.run(refresh_control, control, sources) if control else None


def _repos_in_force(sources: Sources) -> list[Repo]:
    try:
        return list(snapshot.current(sources, save=False).config.repos.values())
    except ConfigError:
        return []


def sync_repos(config: Config, repos: list[Repo]) -> Results:
    import anyio

    from fleet.trackers.remotes import remote_of
    from fleet.workspace.sync import sync_all

    results: dict[str, Synced] = {}
    with _progress_bar(len(repos)) as advance:

        def report(repo: Repo, result: Synced) -> None:
            results[repo.name] = result
            advance()

        anyio.run(sync_all, repos, partial(remote_of, config), report)
    return [(repo, results[repo.name]) for repo in repos]


def show_results(results: Results, *, as_json: bool) -> None:
    if as_json:
        say_json(repos=[{"repo": r.name, "path": r.checkout, "state": s.state, "detail": s.detail} for r, s in results])
    else:
        say(*(": ".join(filter(None, (repo.name, result.state, result.detail))) for repo, result in results))


def record_results(sources: Sources, config: Config, results: Results, published: Mapping[str, list[Task]]) -> None:
    """Place and lift the repos' holds, and end those of the `published` tasks whose branches are merged or gone."""
    import anyio

    from fleet.supervisor.intake.after_sync import apply_sync, hold_repo

    async def record(store: Store) -> None:
        for repo, result in results:
            if result.base:
                await apply_sync(store, repo, result, published.get(repo.name, []))
            elif result.state in FAILED:
                hold_repo(store, config, repo, result, store.now())

    sources.state.create()
    with Store.of(sources.state, config) as store:
        anyio.run(record, store)
    wakeup_pipe.notify(sources.state.wakeup_pipe)


@contextmanager
def _progress_bar(total: int) -> Iterator[Callable[[], None]]:
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("Syncing", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task("", total=total)
        yield lambda: progress.advance(bar)
