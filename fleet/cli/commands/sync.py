"""`sync`"""

import sys
from collections.abc import Callable, Iterator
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
from fleet.process import wakeup_pipe
from fleet.store.store import Store


@click.command()
@click.option("--config-repo", metavar="URL", help="Take the fleet file from this control repo from now on.")
@json_option
@config_options
def sync(sources: Sources, config_repo: str | None, as_json: bool) -> None:
    """Update the control repo, if there is one, then every enabled checkout.

    A checkout with local changes or commits of its own is reported and left alone.
    """
    problem = _update_control_repo(sources, config_repo) if config_repo or _may_have_control_repo(sources) else None
    if problem:
        warn(*problem.splitlines(), "The last good config stays in force.")
    config = snapshot.valid(sources).config
    repos = [repo for repo in config.repos.values() if repo.enabled]
    succeeded = sync_and_report(sources, config, repos, as_json=as_json)
    raise SystemExit(0 if succeeded and not problem else 1)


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


def sync_and_report(sources: Sources, config: Config, repos: list[Repo], *, as_json: bool) -> bool:
    """Sync the repos, then print and record the results. Returns False if any repo failed."""
    import anyio

    from fleet.supervisor.intake.after_sync import apply_sync, hold_repo
    from fleet.trackers.remotes import remote_of
    from fleet.workspace.sync import sync_all

    results: dict[str, Synced] = {}
    sources.state.create()
    with Store.of(sources.state, config) as store:
        published = {repo.name: store.tasks.published_without_pull(repo.name) for repo in repos}
        with _progress_bar(len(repos)) as advance:

            def report(repo: Repo, result: Synced) -> None:
                results[repo.name] = result
                advance()

            anyio.run(sync_all, repos, partial(remote_of, config), report)
        rows = [(repo, results[repo.name]) for repo in repos]
        if as_json:
            say_json(
                repos=[{"repo": r.name, "path": r.checkout, "state": s.state, "detail": s.detail} for r, s in rows]
            )
        else:
            say(*(": ".join(filter(None, (repo.name, result.state, result.detail))) for repo, result in rows))

        async def record() -> None:
            for repo, result in rows:
                if result.base:
                    await apply_sync(store, repo, result, published[repo.name])
                elif result.state in FAILED:
                    hold_repo(store, config, repo, result, store.now())

        anyio.run(record)
    wakeup_pipe.notify(sources.state.wakeup_pipe)
    return not any(result.state in FAILED for result in results.values())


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
