"""Adapts Linear, which keeps issues and no code. This module is its `TrackerAdapter`."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from fleet.model.address import Address
from fleet.model.settings import Repo, WorkerKind
from fleet.trackers.known_repos import KnownRepos
from fleet.trackers.protocols import RemoteIssueSource
from fleet.trackers.tokens import bearer, token_in_variable

if TYPE_CHECKING:
    from fleet.trackers.api import Api

DEFAULT_HOSTS = ()
TOKEN_VARIABLES = r"LINEAR_API_KEY(_\w+)?"

_VARIABLE = "LINEAR_API_KEY"
_API_URL = "https://api.linear.app/graphql"


def api_url(address: Address, configured: str | None) -> str:
    return configured or _API_URL


def host_of(api_url: str) -> str:
    return urlsplit(api_url).netloc.lower()


def site_of(api_url: str) -> str:
    return "https://uploads.linear.app" if api_url == _API_URL else api_url.removesuffix("/graphql")


def issue_page(api_url: str, repo: Repo, key: str) -> str:
    return f"https://linear.app/issue/{key}"


async def find_token(host: str, hosts: Collection[str], env: Mapping[str, str]) -> str:
    """Return the host's key. Among several hosts, the plain variable is for Linear's own."""
    return token_in_variable(_VARIABLE, host, env, is_default_host=host == host_of(_API_URL) or len(hosts) == 1)


def authorization(token: str) -> str:
    """A personal API key is sent as it is, and an OAuth token as a bearer token."""
    return token if token.startswith("lin_api_") else bearer(token)


def login_programs(worker: WorkerKind, env: Mapping[str, str]) -> dict[str, str]:
    return {}


def connect(api: "Api", repos: KnownRepos) -> tuple[RemoteIssueSource, None]:
    from fleet.trackers.linear.issues import LinearIssues

    return LinearIssues(api, repos), None
