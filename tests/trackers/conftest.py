import pytest

from tests.support.gitea import gitea_hub
from tests.support.github import github_hub
from tests.support.proxy import proxy_to


@pytest.fixture(scope="session")
def gitea():
    with gitea_hub() as hub:
        yield hub


@pytest.fixture(params=["github", "gitea"])
def hub(request, tmp_path):
    if request.param == "gitea":
        yield request.getfixturevalue("gitea")
    else:
        with github_hub(tmp_path / "github") as hub:
            yield hub


@pytest.fixture
def proxy(hub):
    with proxy_to(hub.api_url, hub.cheap_login if hub.kind == "gitea" else None) as proxy:
        yield proxy


@pytest.fixture
def use(fleet, hub, proxy):
    # The forges speak plain HTTP, and every command that calls one would load the system's certificates.
    (certificates := fleet.root / "no-certificates").mkdir()
    fleet.env |= hub.env | {"SSL_CERT_DIR": str(certificates)}

    def use(*repos, **settings):
        fleet.configure(*(repo.url for repo in repos), **{"tracker": hub.kind, "api_url": proxy.url} | settings)

    return use


@pytest.fixture
def repo(hub, use):
    repo = hub.repo()
    use(repo)
    return repo
