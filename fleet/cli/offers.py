"""What `init` offers to do once the fleet file is written: try the commands, and create the queue's label."""

import sys
from collections.abc import Awaitable, Callable

import anyio
import click

from fleet.cli.interrupts import interrupt_on_any_signal
from fleet.cli.output import warn
from fleet.host.doctor.findings import Level, format_findings
from fleet.host.doctor.rehearsal import has_commands, rehearse_repos
from fleet.host.doctor.state import empty_store
from fleet.model.config import Config
from fleet.model.settings import Repo
from fleet.model.text import count
from fleet.trackers.admin import Labels
from fleet.trackers.connections import Connections
from fleet.trackers.protocols import SERVER_FAULTS, TrackerError

Consent = Callable[[str], bool]
"""Is given a question, and says whether to go ahead."""


def can_ask() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))


def ask(question: str) -> bool:
    return click.confirm(question, default=True, err=True)


def offer_trial(config: Config, repos: list[Repo], agrees: Consent) -> bool:
    """Offer to run `setup` and `verify` on each repo's base. Returns False if one of them failed."""
    repos = list(filter(has_commands, repos))
    where = "in the sandbox" if all(repo.sandbox for repo in repos) else "with no sandbox"
    if not repos or not agrees(f"Try setup and verify for {_some(repos)} now, {where} and with no agent?"):
        return True
    interrupt_on_any_signal()
    findings = anyio.run(rehearse_repos, config, repos, lambda what: warn(f"Trying {what} in a fresh clone ..."))
    warn(*format_findings(findings))
    return all(finding.level is not Level.FAIL for finding in findings)


def offer_label(config: Config, repos: list[Repo], agrees: Consent) -> None:
    lacking: list[Repo] = []

    async def look(labels: Labels, repo: Repo) -> None:
        if not await labels.has_label(repo.name, repo.label):
            lacking.append(repo)

    async def create(labels: Labels, repo: Repo) -> None:
        await labels.create_label(repo.name, repo.label)
        warn(f"{repo.name}: created the label {repo.label}.")

    anyio.run(_on_each_source, config, repos, look, "its labels could not be read")
    names = " and ".join(sorted({repo.label for repo in lacking}))
    if lacking and agrees(f"Create the label {names}, which queues an issue, in {_some(lacking)}?"):
        anyio.run(_on_each_source, config, lacking, create, "its label could not be created")


async def _on_each_source(
    config: Config, repos: list[Repo], action: Callable[[Labels, Repo], Awaitable[None]], failure: str
) -> None:
    """Call `action` for each repo whose issues are on a server, and report each failure. Skip a failed server."""
    failed_servers = set()
    with empty_store() as store:
        async with Connections(store, store.now) as connections:
            for repo in repos:
                if not (server := repo.server_of(repo.source)) or server in failed_servers:
                    continue
                try:
                    async with connections.server(config, server, repo) as connection:
                        await action(connection.labels, repo)
                except TrackerError as error:
                    warn(f"{repo.name}: {failure}: {error}")
                    if error.fault in SERVER_FAULTS:
                        failed_servers.add(server)


def _some(repos: list[Repo]) -> str:
    return repos[0].name if len(repos) == 1 else count(len(repos), "repo")
