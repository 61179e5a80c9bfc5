"""Adapts GitLab. This module is its `TrackerAdapter`."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from fleet.model.address import Address
from fleet.model.settings import Repo, WorkerKind
from fleet.trackers.gitlab.paths import ProjectPaths
from fleet.trackers.known_repos import KnownRepos
from fleet.trackers.protocols import RemoteIssueSource
from fleet.trackers.pull_reader import RemoteCodeHost
from fleet.trackers.tokens import bearer, token_in_variable

if TYPE_CHECKING:
    from fleet.trackers.api import Api

DEFAULT_HOSTS = ("gitlab.com",)
TOKEN_VARIABLES = r"GITLAB_TOKEN(_\w+)?"

authorization = bearer


def api_url(address: Address, configured: str | None) -> str | None:
    """Groups nest, so a repo's URL cannot show that its server sits below a path. Only `api_url` can."""
    site = urlsplit(address.site or "")
    root = configured or (f"{site.scheme}://{site.netloc}" if site.netloc else None)
    return root if root is None or root.endswith("/api/v4") else f"{root}/api/v4"


def host_of(api_url: str) -> str:
    return urlsplit(api_url).netloc.lower()


def site_of(api_url: str) -> str:
    return api_url.removesuffix("/api/v4")


def issue_page(api_url: str, repo: Repo, key: str) -> str:
    return f"{site_of(api_url)}/{ProjectPaths(api_url, KnownRepos(repo)).path_of(repo.name)}/-/issues/{key}"


async def find_token(host: str, hosts: Collection[str], env: Mapping[str, str]) -> str:
    """Return the token in the host's own variable. Plain `GITLAB_TOKEN` counts only if there is no other GitLab."""
    return token_in_variable("GITLAB_TOKEN", host, env, is_default_host=len(hosts) <= 1)


def login_programs(worker: WorkerKind, env: Mapping[str, str]) -> dict[str, str]:
    return {}


def connect(api: "Api", repos: KnownRepos) -> tuple[RemoteIssueSource, RemoteCodeHost]:
    from fleet.trackers.gitlab.issues import GitLabIssues
    from fleet.trackers.gitlab.pulls import GitLabPulls
    from fleet.trackers.gitlab.queues import QueueReader
    from fleet.trackers.gitlab.session import Session

    queues = QueueReader(Session(api, repos))
    return GitLabIssues(queues), GitLabPulls(queues)
