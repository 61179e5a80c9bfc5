"""Adapts GitHub and GitHub Enterprise. This module is their `TrackerAdapter` and their `AppAdapter`."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from fleet.model.address import Address
from fleet.model.settings import Repo, WorkerKind
from fleet.trackers.github import app_variables
from fleet.trackers.known_repos import KnownRepos
from fleet.trackers.protocols import RemoteIssueSource
from fleet.trackers.pull_reader import RemoteCodeHost
from fleet.trackers.tokens import bearer, first_value, require_token

if TYPE_CHECKING:
    from fleet.trackers.api import Api
    from fleet.trackers.apps import App

DEFAULT_HOSTS = ("github.com",)
TOKEN_VARIABLES = r"(GH|GITHUB)_(ENTERPRISE_)?TOKEN"
APP_VARIABLES = app_variables.PATTERN

_CLOUD_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
_ENTERPRISE_VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_GH_TIMEOUT = 15.0

authorization = bearer
key_files = app_variables.key_files


def api_url(address: Address, configured: str | None) -> str | None:
    if (root := configured or address.site) is None:
        return None
    place = root.partition("://")[2]
    if re.fullmatch(r"(api\.)?(github\.com|[\w-]+\.ghe\.com)", place):
        return f"https://api.{place.removeprefix('api.')}"
    return root if configured else f"{root}/api/v3"


def host_of(api_url: str) -> str:
    """Return the host as `gh` and people name it: `github.com`, not `api.github.com`."""
    host = urlsplit(api_url).netloc.lower()
    return host.removeprefix("api.") if host == "api.github.com" or host.endswith(".ghe.com") else host


def site_of(api_url: str) -> str:
    return f"{urlsplit(api_url).scheme}://{host_of(api_url)}"


def issue_page(api_url: str, repo: Repo, key: str) -> str:
    return f"{site_of(api_url)}/{repo.name}/issues/{key}"


async def find_token(host: str, hosts: Collection[str], env: Mapping[str, str]) -> str:
    """Return the host's token from the environment, by the rules that `gh` follows, or else the one that it stored."""
    variables = _token_variables(host, hosts, env)
    remedies = [f"run `gh auth login --hostname {host}`", *(f"set {name}" for name in variables[-1:])]
    return require_token(first_value(variables, env) or await _stored_by_gh(host), host, remedies)


def has_app(api_url: str, env: Mapping[str, str]) -> bool:
    return app_variables.is_set(host_of(api_url), env)


def find_app(api_url: str, hosts: Collection[str], env: Mapping[str, str], deadline: float) -> "App":
    app_id, key_file = app_variables.read(host_of(api_url), hosts, env)

    from fleet.trackers.github.app import shared_app

    return shared_app(api_url, app_id, key_file, deadline)


def login_programs(worker: WorkerKind, env: Mapping[str, str]) -> dict[str, str]:
    if worker is WorkerKind.AUTOSPEC_RUN:
        return {"gh": "the autospec suite"}
    has_token = any(re.fullmatch(f"{TOKEN_VARIABLES}|{APP_VARIABLES}", name) for name in env)
    return {} if has_token else {"gh": "the GitHub login, as the env file has no token"}


def connect(api: "Api", repos: KnownRepos) -> tuple[RemoteIssueSource, RemoteCodeHost]:
    from fleet.trackers.github.pulls import GitHubPulls
    from fleet.trackers.github.transport import Transport

    pulls = GitHubPulls(Transport(api))
    return pulls.threads, pulls


def _token_variables(host: str, hosts: Collection[str], env: Mapping[str, str]) -> tuple[str, ...]:
    """Return the variables that may hold the host's token. None counts if it could be meant for another host."""
    if host == "github.com":
        return _CLOUD_VARIABLES
    is_cloud = host.endswith(".ghe.com")
    others = [other for other in hosts if other != host and (is_cloud or other != "github.com")]
    if env.get("GH_HOST", "").lower() != host and (others or env.get("GH_HOST", "github.com") != "github.com"):
        return ()
    return _CLOUD_VARIABLES if is_cloud else _ENTERPRISE_VARIABLES


async def _stored_by_gh(host: str) -> str | None:
    from fleet.process.capture import capture  # It loads anyio, which reading a config does not need.

    # With its variables blank, or gh would hand over one that was just ruled out for this host.
    blank = dict.fromkeys((*_CLOUD_VARIABLES, *_ENTERPRISE_VARIABLES), "")
    with suppress(OSError):
        done = await capture(["gh", "auth", "token", "--hostname", host], silence=_GH_TIMEOUT, env=blank)
        return done.stdout.decode(errors="replace").strip() if done.returncode == 0 else None
    return None
