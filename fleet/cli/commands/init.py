"""`init`"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from fleet.cli.commands.sync import record_results, show_results, sync_repos
from fleet.cli.options import FOLDER, command_line, config_options, here, json_option
from fleet.cli.output import say, say_json, warn
from fleet.cli.repo_list import NewRepo, named_repos, owned_repos, partition_by_listed
from fleet.model.config import Config, Sources
from fleet.model.errors import FleetError, UsageError
from fleet.model.settings import CODE_HOSTS, FORGES, Repo, TrackerKind, WorkerKind
from fleet.model.sync import FAILED
from fleet.policy.config_warnings import warnings_about

if TYPE_CHECKING:
    from fleet.config.edit import Draft


@click.command()
@click.argument("urls", metavar="URL...", nargs=-1)
@click.option("--from", "listing", type=click.File("rb"), help="A file with one repo on each line, or - for stdin.")
@click.option("--org", "owners", metavar="NAME", multiple=True, help="Add this organisation's or user's repos.")
@click.option(
    "--tracker", type=click.Choice(CODE_HOSTS, case_sensitive=False), help="The kind of server that hosts the repos."
)
@click.option("--workspace", type=FOLDER, help="The folder for the fleet's own copies of the repos.")
@click.option(
    "--yes", "-y", is_flag=True, help="Try setup and verify, and create the label that queues issues, without asking."
)
@click.option("--dry-run", is_flag=True, help="Show what would be cloned, and change nothing.")
@json_option
@config_options
def init(
    sources: Sources,
    urls: tuple[str, ...],
    listing: BinaryIO | None,
    owners: tuple[str, ...],
    tracker: TrackerKind | None,
    workspace: Path | None,
    yes: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Add repos to the fleet. Each is cloned, and gets the commands that set it up and test it.

    A URL can be `owner/name`, for a repo on github.com. --org takes a name there, or an address on any forge.
    """
    from fleet.cli import offers
    from fleet.config.edit import Draft
    from fleet.host.onboarding.template import Template

    given = named_repos(urls, listing, tracker)
    if not (given or owners):
        raise UsageError("no repo was given. Name at least one URL, a file of them with --from, or --org NAME.")
    template = None if sources.fleet_file.exists() and sources.fleet_file.stat().st_size else Template(os.environ)
    draft = Draft(sources.fleet_file, template.text if template else "")
    before = _load(sources, draft)
    if before.control:
        raise UsageError(f"the repos come from the control repo {before.control.url}. Add them there.")
    given += [repo for owner in owners for repo in owned_repos(owner, tracker, before, draft.data)]
    if not given:
        raise FleetError(
            "there is no repo to add. Check the name given to --org, and that your token can read its repos."
        )
    listed, unlisted = partition_by_listed(given, before, draft.data)
    for index, repo in enumerate(before.repos.values()):
        if tracker and repo.name in listed and repo.tracker is not tracker:
            draft.set_in_repo(index, "tracker", tracker.value)
    if workspace:
        as_typed = sources.fleet_file.parent == Path.cwd()
        draft.set("workspace", str(workspace if as_typed else here(workspace)))
    planned = _load(sources, _with(draft.copy(), unlisted))
    new = dict(zip(map(str.casefold, list(planned.repos)[len(before.repos) :]), unlisted, strict=True))
    wanted = [
        repo for repo in planned.repos.values() if repo.enabled and (repo.name in listed or repo.name.casefold() in new)
    ]
    if dry_run:
        _show_plan(wanted, as_json=as_json)
        return

    with _no_empty_folders(wanted):
        results = sync_repos(planned, wanted)
    show_results(results, as_json=as_json)
    failed = {repo.name.casefold(): repo.name for repo, result in results if result.state in FAILED}
    if refused := [name for key, name in failed.items() if key in new]:
        warn(f"Not added to the fleet file: {', '.join(refused)}.")
    for page in (repo for key, repo in new.items() if key in failed and repo.may_be_url):
        warn(
            f"{page.may_be_url} was read as a web page of the repo {page.address.name}. "
            "If it is a repo itself, add .git to it."
        )
    _hint_at_tracker([repo for repo, _ in results if repo.name.casefold() in new and not tracker])
    if failed and len(failed) == len(results) and (refused or tracker):
        raise SystemExit(1)

    added = {key: repo for key, repo in new.items() if key not in failed}
    notes = _detect_commands([repo for repo, result in results if result.base], added)
    config = _load(sources, _with(draft, added.values()))
    if config != before:
        draft.save()
        warn(f"Wrote {sources.fleet_file}.", *(template.choices(config) if template else ()))
    warn(*notes)
    results = [(config.repos[repo.name], result) for repo, result in results if repo.name in config.repos]
    record_results(sources, config, results, published={})

    works = True
    if yes or (offers.can_ask() and not as_json):
        agrees = (lambda _: True) if yes else offers.ask
        offers.offer_label(config, [repo for repo, result in results if result.state not in FAILED], agrees)
        works = offers.offer_trial(config, [repo for repo, result in results if result.base], agrees)
    warn(*(f"warning: {warning}" for warning in warnings_about(config)))
    warn(f"Next, check this machine: {command_line(sources, 'doctor')}")
    raise SystemExit(0 if works and not failed else 1)


def _load(sources: Sources, draft: "Draft") -> Config:
    from fleet.config.load import load

    return load(sources, {sources.fleet_file: draft.document()}, needs_repos=False)


def _with(draft: "Draft", repos: Iterable[NewRepo]) -> "Draft":
    for repo in repos:
        draft.add_repo(repo.address.url, repo.keys)
    return draft


def _show_plan(repos: list[Repo], *, as_json: bool) -> None:
    if as_json:
        say_json(repos=[{"repo": r.name, "path": r.checkout, "state": "planned", "detail": None} for r in repos])
    else:
        say(*(f"fleet: plan clone {repo.name} -> {repo.checkout}" for repo in repos))


@contextmanager
def _no_empty_folders(repos: list[Repo]) -> Iterator[None]:
    """Remove the folders that are made for the checkouts, if they end up empty, or they would look like a fleet."""
    absent = {folder for repo in repos for folder in repo.checkout.parents if not folder.exists()}
    try:
        yield
    finally:
        for folder in sorted(absent, reverse=True):
            with suppress(OSError):
                folder.rmdir()


def _hint_at_tracker(repos: list[Repo]) -> None:
    if hosted := [repo.name for repo in repos if not repo.has_server and repo.url.startswith("http")]:
        forges = " or ".join(FORGES)
        warn(
            f"{hosted[0]} is treated as plain git, so its tasks come only from `task add`. To use its issues and "
            f"pull requests, repeat this command with --tracker {forges}."
        )


def _detect_commands(repos: list[Repo], added: dict[str, NewRepo]) -> list[str]:
    """Give each builtin repo of `added` its commands, and return the lines that say so. Others get only advice."""
    from fleet.host.onboarding.commands import describe, keys_to_write
    from fleet.host.onboarding.toolchains import detect

    notes: list[str] = []
    for repo in (repo for repo in repos if repo.worker is WorkerKind.BUILTIN):
        found, key = detect(repo.checkout), repo.name.casefold()
        if keys := keys_to_write(repo, found) if key in added else {}:
            added[key] = replace(added[key], keys={**added[key].keys, **keys})
        notes += describe(repo, found, is_written=bool(keys))
    return notes
