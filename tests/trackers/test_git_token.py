"""Git over HTTP with nothing but the forge's token, against a real Gitea."""

import shutil

import pytest

from tests.support.proxy import proxy_to


@pytest.fixture
def token_only(fleet, gitea):
    """The token and no login, but a helper that stores whatever works, and a git that records its arguments."""
    fleet.env["GITEA_TOKEN"] = gitea.token
    fleet.git(fleet.root, "config", "--global", "credential.helper", "store")
    (folder := fleet.root / "bin").mkdir()
    real = shutil.which("git", path=fleet.env["PATH"])
    (folder / "git").write_text(f'#!/bin/sh\necho "$@" >>{fleet.root}/arguments\nexec {real} "$@"\n')
    (folder / "git").chmod(0o755)
    fleet.env["PATH"] = f"{folder}:{fleet.env['PATH']}"


def files_with(text, folder):
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def test_the_token_clones_and_pushes_and_reaches_no_file_argument_or_run(fleet, gitea, token_only):
    repo = gitea.repo({".gitattributes": "*.bin filter=lfs -text\n"}, private=True)
    fleet.configure(repo.url, tracker="gitea")
    spy = "env >~/seen; cat /proc/$PPID/environ >>~/seen; git config -l >>~/seen; git ls-remote origin >~/listed"
    fleet.add(repo.name, f"{spy}; echo large >data.bin")
    assert [run["outcome"] for run in fleet.drain()] == ["verified"]
    assert len(repo.pulls()) == 1
    assert repo.git("show", f"{repo.pulls()[0]['branch']}:data.bin").startswith("version https://git-lfs")
    fleet.run("checkout", f"{repo.name}#local-1", "mine")
    assert "push" in (fleet.root / "arguments").read_text()
    assert "FLEET_RUN_ID" in (fleet.home / "seen").read_text()
    assert (fleet.home / "listed").read_text() == ""
    assert files_with(gitea.token, fleet.root) == []


def test_gits_own_login_comes_first_even_if_it_is_refused(fleet, gitea, token_only):
    repo = gitea.repo(private=True)
    fleet.configure(repo.url, tracker="gitea")
    (fleet.home / ".git-credentials").write_text(gitea.url.replace("://", "://bot:wrong@") + "\n")
    assert fleet.sync(code=1)[repo.name]["state"] == "auth_failed"


def test_the_token_is_not_offered_to_a_git_server_other_than_its_forge(fleet, gitea, token_only):
    repo = gitea.repo(private=True)
    with proxy_to(gitea.api_url) as another_port:
        fleet.configure(repo.url, tracker="gitea", api_url=another_port.url)
        assert fleet.sync(code=1)[repo.name]["state"] == "auth_failed"
    fleet.configure(repo.url, tracker="gitea")
    assert fleet.sync()[repo.name]["state"] == "cloned"
