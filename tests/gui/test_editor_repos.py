"""`/api/repos`: the real gh against the fake GitHub, and a script for what gh cannot be made to do."""

import os

import anyio
import pytest

from fleet.gui.editor.file import RefusedError
from fleet.gui.editor.repos import list_repos
from tests.support.fake_forge import refusal
from tests.support.github import github_hub


def test_real_gh_lists_repos_only_while_it_is_logged_in(fleet, with_gh, serve):
    def listed():
        answer = gui.request("GET", "/api/repos")
        return answer.json() if answer.status == 200 else (answer.status, answer.json()["error"])

    with github_hub(fleet.root) as hub:
        old, new = hub.repo(), hub.repo()
        old.pushed, new.pushed, new.visibility, new.description = 1_700_000_000, 1_800_000_000, "PRIVATE", "New"
        fleet.env |= hub.gh_env | {"CLICOLOR_FORCE": "1"}
        gui = serve("gui")
        assert listed() == (503, "gh_not_authenticated")

        login = fleet.home / ".config" / "gh" / "hosts.yml"
        login.parent.mkdir(parents=True, exist_ok=True)
        login.write_text(f"github.localhost: {{user: {hub.login}, oauth_token: {hub.token}}}\n")
        first, second = listed()
        assert second["nameWithOwner"] == old.name
        assert first == {
            "nameWithOwner": new.name,
            "pushedAt": "2027-01-15T08:00:00Z",
            "visibility": "PRIVATE",
            "description": "New",
            "url": f"{hub.url}/{new.name}",
        }
        for status, error in ((401, "gh_not_authenticated"), (500, "gh_failed")):
            hub.intercept = lambda *_, status=status: refusal(status, "No")
            assert listed() == (503, error)


@pytest.mark.parametrize(
    ("script", "patience", "error"),
    [
        (None, 30, "gh_not_found"),
        ("echo Welcome", 30, "gh_bad_output"),
        ("echo [1]", 30, "gh_bad_output"),
        ("exec /bin/sleep 60", 0.05, "gh_timeout"),
    ],
)
def test_gh_that_misbehaves_is_named(tmp_path, monkeypatch, script, patience, error):
    if script:
        (tmp_path / "gh").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "gh").chmod(0o755)
    monkeypatch.setattr(os, "environ", {"PATH": str(tmp_path)})
    try:
        with pytest.raises(RefusedError) as caught:
            anyio.run(list_repos, patience)
    finally:
        monkeypatch.undo()
    assert (caught.value.status, caught.value.body["error"]) == (503, error)
