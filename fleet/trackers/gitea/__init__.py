"""Adapts Gitea. This module is its `TrackerAdapter`."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from fleet.model.address import Address
from fleet.model.settings import Repo, WorkerKind
from fleet.trackers.known_repos import KnownRepos
from fleet.trackers.protocols import RemoteIssueSource
from fleet.trackers.pull_reader import RemoteCodeHost
from fleet.trackers.tokens import bearer, token_in_variable

if TYPE_CHECKING:
    from fleet.trackers.api import Api

DEFAULT_HOSTS = ()
TOKEN_VARIABLES = r"GITEA_TOKEN(_\w+)?"

authorization = bearer


def api_url(address: Address, configured: str | None) -> str | None:
    root = configured or address.site
    return root if root is None or root.endswith("/api/v1") else f"{root}/api/v1"


def host_of(api_url: str) -> str:
    return urlsplit(api_url).netloc.lower()


def site_of(api_url: str) -> str:
    return api_url.removesuffix("/api/v1")


def issue_page(api_url: str, repo: Repo, key: str) -> str:
    return f"{site_of(api_url)}/{repo.name}/issues/{key}"


async def find_token(host: str, hosts: Collection[str], env: Mapping[str, str]) -> str:
    """Return the token in the host's own variable. Plain `GITEA_TOKEN` counts only if there is no other Gitea."""
    return token_in_variable("GITEA_TOKEN", host, env, is_default_host=len(hosts) <= 1)


def login_programs(worker: WorkerKind, env: Mapping[str, str]) -> dict[str, str]:
    return {}


def connect(api: "Api", repos: KnownRepos) -> tuple[RemoteIssueSource, RemoteCodeHost]:
    from fleet.trackers.gitea.pulls import GiteaPulls
    from fleet.trackers.gitea.session import Session

    pulls = GiteaPulls(Session(api))
    return pulls.threads, pulls
