import os
from pathlib import Path

import anyio
import pytest

from fleet.model.settings import TrackerKind
from fleet.trackers.adapter import adapter_for
from fleet.trackers.protocols import TrackerError
from tests.support.waiting import missing

GH = Path(__file__).parents[2] / ".test-tools" / "gitea" / "bin" / "gh"
EVERY = {name: name.lower() for name in ("GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITEA_TOKEN", "GITEA_TOKEN_B_TEST_3000")}


@pytest.fixture
def find(tmp_path, monkeypatch):
    """With the real gh, in an environment built from nothing. `gh auth token` uses no network."""
    if not GH.exists():
        missing("gh is not installed; run scripts/install-test-tools gitea")
    (tmp_path / "gh").symlink_to(GH)

    def find(kind, host, others=(), **env):
        monkeypatch.setattr(os, "environ", {"PATH": str(tmp_path), "HOME": str(tmp_path), **env})
        try:
            return anyio.run(adapter_for(TrackerKind(kind)).find_token, host, {host, *others}, os.environ)
        except TrackerError:
            return None
        finally:
            monkeypatch.undo()

    return find


@pytest.mark.parametrize(
    ("kind", "host", "others", "env", "token"),
    [
        ("github", "github.com", ["a.test"], EVERY, "gh_token"),
        ("github", "github.com", [], {"GH_ENTERPRISE_TOKEN": "x"}, None),
        ("github", "a.test", ["github.com"], EVERY, "gh_enterprise_token"),
        ("github", "a.test", [], {"GH_TOKEN": "x"}, None),
        ("github", "a.test", ["b.test"], EVERY, None),
        ("github", "a.test", ["b.test"], EVERY | {"GH_HOST": "a.test"}, "gh_enterprise_token"),
        ("github", "a.test", [], EVERY | {"GH_HOST": "b.test"}, None),
        ("gitea", "a.test", [], EVERY, "gitea_token"),
        ("gitea", "a.test", ["b.test:3000"], EVERY, None),
        ("gitea", "b.test:3000", ["a.test"], EVERY, "gitea_token_b_test_3000"),
    ],
)
def test_token_is_offered_only_to_the_host_that_it_is_plainly_for(find, kind, host, others, env, token):
    assert find(kind, host, others, **env) == token


def test_login_that_gh_stored_is_used_for_its_host_alone(find, tmp_path):
    folder = tmp_path / ".config" / "gh"
    folder.mkdir(parents=True)
    (folder / "config.yml").write_text("version: '1'\n")
    (folder / "hosts.yml").write_text(
        "a.test:\n  user: bot\n  oauth_token: stored\n  users: {bot: {oauth_token: stored}}\n"
    )
    assert (find("github", "a.test"), find("github", "b.test")) == ("stored", None)
