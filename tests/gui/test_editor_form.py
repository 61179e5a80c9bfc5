"""The rules behind the editor's page, without a browser."""

import json
import re
from dataclasses import replace

import pytest
import yaml
from click.testing import CliRunner

from fleet.cli.commands.check import check as check_command
from fleet.config.changes import FLEET_KEYS, REPO_KEYS
from fleet.config.load import load
from fleet.config.schema import FleetFile, RepoEntry
from fleet.gui.editor import form
from fleet.gui.editor.fields import FLEET_FIELDS, REPO_FIELDS
from fleet.gui.editor.file import RefusedError
from fleet.gui.editor.trial import Edits
from fleet.model.config import Overrides, Sources
from fleet.model.errors import ConfigError
from fleet.model.units import parse_duration

HOST = "github.com/"
API = "https://github.com/org/api"
PROFILES = {"model_profiles": {"sonnet": {"model": "sonnet"}, "lint": {"command": ["ruff"]}}}
FLEET = {"worker": "builtin", "default_profile": "sonnet", **PROFILES, "repos": [{"url": API}]}


class Editor:
    def __init__(self, folder):
        self.file = folder / "autospec-fleet.yml"
        self.sources = Sources(self.file, folder / "node.yml", folder / "profiles.yml")

    def write(self, data):
        self.file.write_text(data if isinstance(data, str) else yaml.safe_dump(data, sort_keys=False))

    def edits(self, settings=None, repos=None):
        repos = {f"{HOST}{row}": {"url": f"https://{HOST}{row}", "keys": keys} for row, keys in (repos or {}).items()}
        return Edits(revision=form.read(self.sources)["revision"], settings=settings or {}, repos=repos)

    def findings(self, *edits):
        return form.check(self.sources, self.edits(*edits))

    def save(self, *edits):
        """The places of the problems that stop the save."""
        before = self.file.read_bytes()
        try:
            form.save(self.sources, self.edits(*edits))
        except RefusedError as refusal:
            assert self.file.read_bytes() == before
            return [(note.row and note.row.removeprefix(HOST), note.key) for note in refusal.body["problems"]]
        return []

    def add(self, text):
        """The new row, or why there is none."""
        try:
            return form.add(self.sources, form.Addition(**dict(self.edits()), text=text))
        except RefusedError as refusal:
            return refusal.body["detail"]

    def check(self):
        return json.loads(CliRunner().invoke(check_command, ["--json"]).stdout)


@pytest.fixture
def editor(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    editor = Editor(tmp_path)
    editor.write(FLEET)
    return editor


def without_places(lines):
    return [line.split(": ", 1)[1] for line in lines]


@pytest.mark.parametrize(
    ("in_repo", "key", "text", "is_valid"),
    [
        (False, "parallel_repos", "+3", True),
        (False, "parallel_repos", "0", False),
        (False, "parallel_repos", "1e3", False),
        (False, "default_profile", "tier-a", True),
        (False, "default_profile", "sonet", False),
        (False, "workspace", "~/not/yet", True),
        (False, "workspace", "autospec-fleet.yml", False),
        (False, "workspace", "autospec-fleet.yml/below", False),
        (False, "poll_interval", "1h 30m", True),
        (False, "poll_interval", "22:00", False),
        (False, "label", "null", True),
        (False, "label", "a, b", False),
        (False, "require_proof", "true", False),
        (True, "profile", "lint", True),
        (True, "profile", "a b", False),
        (True, "worker", "Autospec_Run", True),
        (True, "worker", "mine", False),
        (True, "max_usd", "$1,000.50", True),
        (True, "max_usd", "2,50", False),
        (True, "parallel_tasks", "2", True),
        (True, "max_rounds", "-1", False),
        (True, "max_memory", "4 GiB", True),
        (True, "max_memory", "4", False),
        (True, "run_timeout", "400d", False),
    ],
)
def test_page_and_check_agree_on_a_value(editor, in_repo, key, text, is_valid):
    edits = ({}, {"org/api": {key: text}}) if in_repo else ({key: text},)
    findings = editor.findings(*edits)
    assert (editor.save(*edits) == []) is is_valid
    by_hand = FLEET | ({"repos": [{"url": API, key: text}]} if in_repo else {key: text})
    if is_valid:
        assert yaml.load(editor.file.read_text(), yaml.BaseLoader) == by_hand
    editor.write(by_hand)
    said = editor.check()
    assert (said["ok"], said["warnings"]) == (is_valid, findings["warnings"])
    assert without_places(said["errors"]) == without_places(note.text for note in findings["problems"])


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("https://github.com/o/first/tree/main", "o/first"),
        ("github.com/o/n/issues/3?q=1#top", "o/n"),
        ("git@git.example.org:o/n.git", "o/n"),
        ("https://git.example.org/o/n/src/branch/main", "o/n"),
        ("https://gitlab.com/acme/red/tools/api/-/merge_requests/4", "acme/red/tools/api"),
        ("/srv/git/o/n.git", "o/n"),
        ("git@github.com:ORG/api.git", None),
        ("https://b.test/org/api", None),
        ("https://github.com/o", None),
        ("https:/github.com/o/n", None),
        ("git@github.com/o/n", None),
        ("ftp://a.test/o/n", None),
        ("https://a.test/o/n https://a.test/o/m", None),
        ("--upload-pack=x", None),
        (f"https://u:ghp_{'a1' * 18}@a.test/o/n", None),
    ],
)
def test_page_and_check_agree_on_a_url(editor, text, name):
    added = editor.add(text)
    editor.write(FLEET | {"repos": [{"url": API}, {"url": text}]})
    errors = editor.check()["errors"]
    if name:
        assert (errors, added.name) == ([], name)
        assert added.url == list(load(editor.sources).repos.values())[1].url
    else:
        assert [error.partition(".url: ")[2] for error in errors] == [added.removeprefix("This ")]
        assert "a1a1" not in added


def test_page_shows_the_warnings_of_check(editor):
    editor.write({"worker": "builtin", **PROFILES, "repos": [API]})
    assert editor.findings()["warnings"] == editor.check()["warnings"] != []


@pytest.mark.parametrize(
    ("text", "url"),
    [
        (" o/n ", "https://github.com/o/n.git"),
        ("o/n/tree/main", "https://github.com/o/n.git"),
        ("https://git.example.org/o/n/settings", "https://git.example.org/o/n"),
        ("here/n", "here/n"),
    ],
)
def test_short_names_and_pages_are_read_as_init_reads_them(editor, tmp_path, text, url):
    (tmp_path / "here" / "n").mkdir(parents=True)
    assert editor.add(text).url == url


@pytest.mark.parametrize("text", ["my repo", "group/sub/api", "git.example.org/o/n", "x" * 5000])
def test_text_that_only_parses_as_a_missing_folder_is_refused(editor, text):
    assert "Write it like https://" in editor.add(text)


@pytest.mark.parametrize("first", ["o/a/tree/main", "https://github.com/o/a/issues", "/srv/o/a"])
@pytest.mark.parametrize("rest", [" o/b/tree/main", ",github.com/o/b", " /srv/o/b"])
def test_two_repos_in_one_text_are_refused_and_neither_is_dropped(editor, first, rest):
    assert re.search("more than one repo|is not a git URL", editor.add(first + rest))


def test_folder_with_a_space_is_one_repo(editor, tmp_path):
    (folder := tmp_path / "my repos" / "o" / "n").mkdir(parents=True)
    assert editor.add(str(folder)).name == "o/n"


def test_row_is_never_taken_for_that_of_another_entry(editor):
    entries = [API, "https://a.test/org/api", "/srv/org/api", "/mnt/org/api", {"ulr": "a"}, {"ulr": "b"}]
    ids = []
    for order in (entries, entries[::-1]):
        editor.write({"repos": order})
        ids.append([row.id for row in form.read(editor.sources)["rows"]])
    assert ids[0] == ids[1][::-1]


def test_repo_on_github_does_not_lend_its_description_to_a_namesake_elsewhere(editor):
    editor.write({"repos": [API, "https://a.test/org/web"]})
    mine = [{"url": f"https://{HOST}org/{name}", "description": name, "visibility": ""} for name in ("api", "web", "x")]
    assert [offer["description"] for offer in form.offers(editor.sources, mine)] == ["api", "x"]


def test_file_as_workspace_is_refused_only_where_it_would_be_used(editor):
    editor.write(FLEET | {"workspace": editor.file.name})
    assert load(replace(editor.sources, overrides=Overrides(workspace=editor.file.parent)))
    editor.sources.node_file.write_text("workspace: checkouts\n")
    assert load(editor.sources)
    editor.sources.node_file.write_text("workspace: node.yml\n")
    with pytest.raises(ConfigError, match=r"^node.yml:1: workspace: .* is a file"):
        load(editor.sources)


def test_profile_must_be_known_even_where_no_file_defines_one(editor):
    editor.write({"repos": [API]})
    edits = {"default_profile": "sonet"}, {"org/api": {"profile": "opus"}}
    assert editor.save(*edits) == [(None, "default_profile"), ("org/api", "profile")]
    assert editor.save({"default_profile": "tier-a"}) == []


@pytest.mark.parametrize(
    "neighbour",
    [f"ulr: {API}", f"url: {API}", f"{API}.git", "{url: /srv/o/n, enbled: no}", "url: ftp://a.test/o/n", "~", "[a]"],
)
def test_only_what_was_asked_changes_beside_a_faulty_entry(editor, neighbour):
    editor.write(f"repos:\n- url: {API}\n- {neighbour}\n")
    assert {note.row for note in editor.findings()["problems"]} == {form.read(editor.sources)["rows"][1].id}
    assert editor.save({}, {"org/api": {"enabled": "false"}, "org/new": {"enabled": "true"}}) == []
    new = "- url: https://github.com/org/new\n"
    assert editor.file.read_text() == f"repos:\n- url: {API}\n  enabled: false\n- {neighbour}\n{new}"


def test_fields_are_exactly_the_keys_that_may_be_set():
    def keys(groups):
        return {field.key for fields in groups.values() for field in fields}

    assert (keys(FLEET_FIELDS), keys(REPO_FIELDS)) == ({*FLEET_KEYS} - {"version"}, {*REPO_KEYS} - {"enabled"})


def test_no_key_for_a_command_a_token_or_the_sandbox_can_be_set_or_removed(editor):
    guarded = {"setup", "verify", "env", "pass_env", "tracker", "api_url", "issues", "sandbox", "review_profile"}
    at_top, in_repo = FleetFile.model_fields.keys() - FLEET_KEYS, RepoEntry.model_fields.keys() - REPO_KEYS
    assert guarded | {"model_profiles", "routing", "schedules", "sync", "work_dir"} <= at_top
    assert guarded | {"url", "branch", "protected_paths", "trusted_bots"} <= in_repo
    for text in ("x", ""):
        for row in ("org/api", "org/new"):
            refused = editor.save(dict.fromkeys(at_top, text), {row: dict.fromkeys(in_repo, text)})
            assert set(refused) == {(None, key) for key in at_top} | {(row, key) for key in in_repo}


def test_worker_cannot_take_a_repo_out_of_the_sandbox(editor):
    editor.write(FLEET | {"sandbox": True})
    assert editor.save({}, {"org/api": {"worker": "autospec-run"}}) == [("org/api", "")]
    assert editor.save({"worker": ""}) == [("org/api", "")]


def test_repo_on_a_server_that_would_get_the_token_is_refused(editor):
    editor.write({"tracker": "gitea", "repos": ["https://a.test/org/api"]})
    assert editor.add("https://a.test/org/web").name == "org/web"
    assert "would be sent your token" in editor.add("https://b.test/org/web")
    assert editor.save({}, {"org/new": {"enabled": "true"}}) == [("org/new", "url")]


@pytest.mark.parametrize("top", [{}, {"worker": "builtin", **PROFILES}, {"run_timeout": "5m", "default_profile": "x"}])
@pytest.mark.parametrize("own", [{}, {"worker": "builtin"}, {"worker": "autospec-run"}])
def test_inherited_values_are_those_that_the_fleet_uses(editor, top, own):
    editor.write(top | {"repos": [{"url": API, **own}]})
    findings, repo = editor.findings(), load(editor.sources).repos["org/api"]
    shown = findings["inherited_by_row"].get(f"{HOST}org/api", findings["inherited"])
    assert (shown.get("profile"), int(shown["max_rounds"])) == (repo.profile, repo.max_rounds)
    for key in ("run_timeout", "stop_grace", "stall_timeout"):
        assert (parse_duration(shown[key]) if key in shown else None) == getattr(repo, key)
