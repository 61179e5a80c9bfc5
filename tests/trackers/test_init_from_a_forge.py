"""`init --org`, and the label that `init` offers to create."""

import os

import pytest
import yaml

from tests.support.terminal import answering, on_terminal


def entries(fleet):
    return yaml.safe_load(fleet.file.read_text())["repos"]


def test_an_organisations_repos_are_added_with_only_a_token_less_archived_ones_and_forks(fleet, gitea):
    org = gitea.call("POST", "/orgs", username=f"org-{os.urandom(4).hex()}")["username"]
    public, private = gitea.repo({"go.mod": ""}, owner=org), gitea.repo(private=True, owner=org)
    gitea.repo(None, owner=org).archive()
    gitea.repo().call("POST", "/forks", "admin", organization=org, name="forked")
    fleet.env["GITEA_TOKEN"] = gitea.token
    assert "Add --tracker" in fleet.run("init", "--org", f"{gitea.url}/{org}", code=2).stderr

    said = fleet.run("init", "--org", f"{gitea.url}/org/{org}/dashboard", "--tracker", "gitea").stderr
    assert "leaving out 1 archived and 1 fork" in said
    assert {(entry["url"], entry["tracker"], entry.get("verify")) for entry in entries(fleet)} == {
        (public.url, "gitea", "go test ./..."),
        (private.url, "gitea", None),
    }

    before = fleet.file.read_bytes()
    assert "no organisation or user called nobody" in fleet.run("init", "--org", "nobody", code=1).stderr
    fleet.run("init", "--org", org)
    assert fleet.file.read_bytes() == before
    own = gitea.repo(owner="maintainer")
    assert own.name in fleet.run("init", "--org", "@maintainer", "--dry-run").stdout


@pytest.mark.parametrize("hub", ["github"], indirect=True)
def test_every_page_of_a_github_owners_repos_is_read(fleet, hub):
    repos = [hub.repo() for _ in range(103)]
    repos[0].is_archived = repos[1].is_fork = True
    fleet.save(f"tracker: github\napi_url: {hub.api_url}\n")
    assert "no usable token" in fleet.run("init", "--org", "org", code=1).stderr
    fleet.env |= hub.env
    planned = fleet.json("init", "--org", "org", "--dry-run")["repos"]
    assert {row["repo"] for row in planned} == {repo.name for repo in repos[2:]}
    assert "no organisation or user called nobody" in fleet.run("init", "--org", "nobody", code=1).stderr


def test_the_label_is_created_only_when_a_person_agrees(fleet, hub, use):
    use(repo := hub.repo(), verify=None)

    def lacks_the_label():
        return "no label auto-implement" in fleet.run("doctor").stdout

    assert "?" not in fleet.run("init", repo.url, stdin="y\n").stderr
    assert "Create the label auto-implement" in on_terminal(fleet, "init", repo.url, on_output=answering("n"))[1]
    assert lacks_the_label()
    assert "created the label" in on_terminal(fleet, "init", repo.url, on_output=answering(""))[1]
    assert not lacks_the_label()
    assert "label" not in on_terminal(fleet, "init", repo.url)[1]


def test_repeating_init_with_the_tracker_that_it_suggested_changes_the_entry(fleet, gitea):
    public, private = gitea.repo(), gitea.repo(private=True)
    assert "repeat this command with --tracker" in fleet.run("init", public.url).stderr
    assert "set GITEA_TOKEN" in fleet.run("init", public.url, private.url, "--tracker", "gitea", code=1).stdout
    assert entries(fleet) == [{"url": public.url, "tracker": "gitea"}]
