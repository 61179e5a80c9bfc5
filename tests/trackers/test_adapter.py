"""Every tracker in the registry has an adapter that holds all that is particular to it."""

import inspect
import re
import subprocess
import sys
import time

import httpx2
import pytest

from fleet.model.settings import FORGES, REMOTE_TRACKERS, TrackerKind
from fleet.trackers.adapter import TrackerAdapter, adapter_for, is_token_of
from fleet.trackers.api import Api
from fleet.trackers.known_repos import KnownRepos
from fleet.trackers.protocols import CodeHost, RemoteIssueSource, Threads
from tests.support.builders import a_repo


def assert_implements(implementation, protocol):
    for name, declared in inspect.getmembers(protocol, inspect.isfunction):
        if not name.startswith("_"):
            found = getattr(implementation, name)
            assert list(inspect.signature(found).parameters) == list(inspect.signature(declared).parameters)[1:], name
            assert inspect.iscoroutinefunction(found) == inspect.iscoroutinefunction(declared), name


@pytest.mark.parametrize("kind", REMOTE_TRACKERS)
def test_every_tracker_has_a_complete_adapter(kind):
    adapter = adapter_for(kind)
    assert_implements(adapter, TrackerAdapter)
    assert vars(adapter).keys() >= TrackerAdapter.__annotations__.keys()
    assert not re.match(adapter.TOKEN_VARIABLES, "PATH")

    client = httpx2.AsyncClient(transport=httpx2.MockTransport(lambda _: pytest.fail("sent")), trust_env=False)
    issues, host = adapter.connect(Api(client, "http://127.0.0.1/api", "made-up-token", time.time), KnownRepos())
    assert_implements(issues, RemoteIssueSource)
    assert bool(host) == (kind in FORGES)
    if host:
        assert_implements(host, CodeHost)
        assert_implements(host.threads, Threads)


def test_importing_the_adapters_loads_no_http_client_or_event_loop():
    code = (
        "import sys; from fleet.model.settings import REMOTE_TRACKERS; from fleet.trackers.adapter import adapter_for; "
        "list(map(adapter_for, REMOTE_TRACKERS)); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"httpx2", "anyio"} & set(loaded)


@pytest.mark.parametrize("suffix", ["", "2", "_GIT_EXAMPLE_3000"])
def test_token_variables_are_recognised_by_prefix(suffix):
    tokens = ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITEA_TOKEN"]
    others = ["GH_HOST", "MY_GH_TOKEN", "HF_TOKEN"]
    found = [name for name in tokens + others for kind in REMOTE_TRACKERS if is_token_of(kind, name + suffix)]
    assert found == tokens


@pytest.mark.parametrize(
    ("kind", "api_url", "url", "page"),
    [
        ("github", "https://api.github.com", "git@github.com:org/api", "https://github.com/org/api/issues/7"),
        ("gitlab", "https://h/api/v4", "git@h:top/org/api.git", "https://h/top/org/api/-/issues/7"),
    ],
)
def test_issue_page_is_on_the_site_and_under_the_whole_path(kind, api_url, url, page):
    repo = a_repo(url=url, tracker=TrackerKind(kind), api_url=api_url)
    assert adapter_for(kind).issue_page(api_url, repo, "7") == page
