"""Checks what acting as an app needs on this machine: a key that others cannot read, and no login in its way."""

import netrc
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from fleet.host.doctor.findings import Finding, fail, split_remedy, warn
from fleet.model.config import Config
from fleet.model.settings import Repo, Server, WorkerKind
from fleet.trackers.adapter import token_for
from fleet.trackers.apps import has_app, key_files
from fleet.trackers.protocols import TrackerError
from fleet.trackers.remotes import remote_of

_CHECK = "app"


async def check_apps(config: Config, env: Mapping[str, str]) -> list[Finding]:
    repos = [repo for repo in config.repos.values() if repo.enabled]
    findings = [finding for file in sorted(set(key_files(env).values())) for finding in _check_key(file, repos)]
    for repo in repos:
        if repo.worker is WorkerKind.BUILTIN and has_app(repo.server_of(repo.tracker), env):
            findings += _check_pusher(config, repo)
    servers = {repo.server_of(repo.tracker): None for repo in repos if repo.worker is WorkerKind.AUTOSPEC_RUN}
    return findings + [await _check_suite(each, config, env) for each in servers if each and has_app(each, env)]


def _check_key(file: Path, repos: Iterable[Repo]) -> Iterator[Finding]:
    with suppress(OSError):  # The check of the tracker says why it cannot be read.
        if file.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH):
            yield warn(_CHECK, f"other users can read its key, {file}.", "Make it private with `chmod 600`.")
    for repo in repos:
        shown = (*repo.sandbox.read, *repo.sandbox.write) if repo.sandbox and repo.sandbox.command else ()
        if any(file.resolve().is_relative_to(path.resolve()) for path in shown):
            detail = f"`sandbox.command` is told to show a folder that holds its key, {file}."
            yield fail(_CHECK, detail, "Move the key out of `sandbox.read` and `sandbox.write`.", repo=repo.name)


def _check_pusher(config: Config, repo: Repo) -> Iterator[Finding]:
    """Warn if a person's login would make the pushes. A review rule may then bar that person from approving."""
    if not remote_of(config, repo).token_comes_first:
        detail = "its pushes are made with git's own login, since the app can push only to the forge's web URL."
        yield warn(_CHECK, detail, "To have the app push, use the repo's https URL.", repo=repo.name)
        return
    with suppress(OSError, ValueError, netrc.NetrcParseError):
        # With its path given, so that it is read whatever its mode, as git reads it.
        if netrc.netrc(Path.home() / ".netrc").authenticators(urlsplit(repo.url).hostname or ""):
            detail = "git sends the login in ~/.netrc before the app's token, so pushes are that account's."
            yield warn(_CHECK, detail, "Move that login to a credential helper.", repo=repo.name)


async def _check_suite(server: Server, config: Config, env: Mapping[str, str]) -> Finding:
    why = "autospec-run workers do not act as the app, since its tokens expire within an hour"
    try:
        await token_for(server, config.repos.values(), env)
    except TrackerError as error:
        problem, remedy = split_remedy(str(error), "Or use `worker: builtin`.")
        return fail(_CHECK, f"{why}, and {problem}", remedy)
    detail = f"{why}. They use the login of `gh`, so their pull requests are that account's."
    return warn(_CHECK, detail, "For pull requests by the app, use `worker: builtin`.")
