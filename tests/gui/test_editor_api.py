"""`/api/config`, as scripts use it."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleet.gui.editor import file as editor_file
from fleet.gui.editor.config_api import describe, save
from fleet.gui.editor.file import RefusedError
from fleet.model.config import Sources
from fleet.process.locks import Lock

FILE = """\
# Ours.
version: 1
parallel_repos: 2   # It is a small machine.
verify: make test
repos:
  - url: git@github.com:org/repo-1.git
    enabled: true   # For now.
    setup: [npm,  ci]

  # gh does not list these.
  - {url: /srv/git/org/tools.git, enabled: false}
  - https://git.example.org/org/web
"""


@pytest.fixture
def sources(fleet):
    fleet.save(FILE)
    return Sources(fleet.file, fleet.home / "node.yml", fleet.home / "profiles.yml")


def refused(sources, posted, revision=None):
    before = sources.fleet_file.read_bytes()
    with pytest.raises(RefusedError) as caught:
        save(sources, posted, revision)
    assert sources.fleet_file.read_bytes() == before
    return caught.value.body


def test_plain_calls_of_the_suite_work_and_a_save_ends_the_command(fleet, with_gh, serve):
    gui = serve("gui")
    found = gui.request("GET", "/api/config").json()
    assert (found["exists"], found["config"]["version"], found["config"]["repos"]) == (False, 1, [])
    for body in (b"{", b"[]", b"\xff"):
        answer = gui.request("POST", "/api/config", body)
        assert (answer.status, answer.json()["error"]) == (400, "invalid_json")
    assert gui.request("POST", "/api/config", {"\ud800": 1, "label": "\ud800"}).json()["error"] == "invalid_config"
    answer = gui.request("POST", "/api/config", {"repos": [{"url": "https://github.com/org/api", "enabled": True}]})
    assert (answer.status, answer.text) == (200, '{"saved": true, "repos_count": 1}')
    assert gui.process.wait(60) == 0
    assert fleet.file.read_text().endswith("- url: https://github.com/org/api\n    enabled: true\n")


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("when: 2026-01-01\n1: .nan\nat: 22:00\nrepos: [~, [a], {url: {b: c}}]\n", None),
        ("repos: {a: b}\nsync: 3\n", None),
        ("", "yaml_partial"),
        ("- a\n", "yaml_partial"),
        ("a: &a [*a]\n", "yaml_partial"),
        ("? [a]\n: !!binary aGk=\n", "yaml_partial"),
        (f"label: ghp_{'a1' * 18}\n", "yaml_partial"),
    ],
)
def test_odd_file_is_still_described(fleet, sources, text, warning):
    fleet.save(text)
    found = describe(sources)
    assert (found["exists"], found.get("warning")) == (True, warning)
    assert "ghp_" not in json.dumps(found, allow_nan=False)


def test_file_that_is_not_ours_to_overwrite_is_left_alone(fleet, sources):
    revision = describe(sources)["revision"]
    fleet.save(f"{FILE}# Theirs.\n")
    assert refused(sources, {"label": "x"}, revision)["error"] == "changed_meanwhile"
    fleet.save("repos: [\n")
    assert refused(sources, {"label": "x"})["error"] == "unparsable"
    fleet.save("sync: {config_repo: /srv/org/control.git}\n")
    assert refused(sources, {"label": "x"})["error"] == "control_repo"
    copy = sources.state.control_copy
    copy.parent.mkdir()
    copy.write_text(FILE)
    assert refused(Sources(copy, sources.node_file, sources.profiles_file), {"label": "x"})["error"] == "control_repo"


def test_all_errors_come_at_once_and_count_repos_as_posted(sources):
    posted = {"verify": "x", "max_attempts": 0, "repos": ["ext::sh -c x/y", f"https://u:ghp_{'a1' * 18}@a.test/o/r"]}
    body = refused(sources, posted)
    assert [error["field"] for error in body["errors"]] == ["verify", "max_attempts", "repos[0].url", "repos[1].url"]
    assert "a1a1" not in json.dumps(body)


@pytest.mark.parametrize(("tracker", "enabled"), [("gitea", [None]), ("gitlab", [False, None])])
def test_longer_path_names_another_repo_only_on_gitlab(fleet, sources, tracker, enabled):
    fleet.save(f"tracker: {tracker}\napi_url: https://a.test/api\nrepos: ['git@a.test:o/n.git']\n")
    save(sources, {"repos": ["https://a.test/git/o/n"]}, None)
    assert [repo.get("enabled") for repo in describe(sources)["config"]["repos"]] == enabled


def test_workspace_that_cannot_be_read_is_an_error_of_its_field(sources):
    assert refused(sources, {"workspace": "a" * 5000})["errors"][0]["field"] == "workspace"


def test_fault_that_was_there_already_is_reported_but_stops_no_save(fleet, sources):
    fleet.save(f"{FILE}notes: mine\n")
    assert "notes: unknown key" in save(sources, {"label": "x"}, None)["problems"][0]
    assert fleet.file.read_text() == FILE.replace("repos:\n", "label: x\nrepos:\n") + "notes: mine\n"


def test_saves_at_once_lose_nothing(sources):
    posted = {"max_attempts": 7, "max_open_prs": 8, "parallel_repos": 9, "label": "x"}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda key: save(sources, {key: posted[key]}, None), posted))
    assert posted.items() <= describe(sources)["config"].items()


def test_save_waits_for_the_suites_lock(fleet, sources, monkeypatch):
    monkeypatch.setattr(editor_file, "_LOCK_TIMEOUT", 0)
    fleet.state.mkdir()
    with Lock.take(fleet.state / ".gui-lock"):
        assert refused(sources, {"label": "x"})["error"] == "locked"


def test_skeleton_can_be_posted_back_whatever_profiles_there_are(sources):
    sources.profiles_file.parent.mkdir(exist_ok=True)
    sources.profiles_file.write_text("mine: {model: sonnet}\n")
    assert save(sources, describe(sources)["config"], None)["saved"]
    assert "default_profile" not in sources.fleet_file.read_text()
