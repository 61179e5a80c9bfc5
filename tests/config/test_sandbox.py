from pathlib import Path

import pytest

from fleet.config.load import load
from fleet.gui.editor.config_api import describe, save
from fleet.gui.editor.file import RefusedError
from fleet.model.config import Overrides, Sources
from fleet.model.errors import ConfigError
from fleet.model.settings import SandboxSettings

BUILTIN = "worker: builtin\nrepos: [/srv/org/api]\n"


@pytest.fixture
def sources(tmp_path, monkeypatch):
    (folder := tmp_path / "fleet").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return Sources(folder / "fleet.yml", tmp_path / "node" / "node.yml", tmp_path / "node" / "profiles.yml")


def sandboxes(sources, text):
    sources.fleet_file.write_text(text)
    return [repo.sandbox for repo in load(sources).repos.values()]


def problem(sources, text):
    with pytest.raises(ConfigError) as caught:
        sandboxes(sources, text)
    (only,) = caught.value.problems
    return only


def test_a_repos_value_replaces_the_fleets(sources, tmp_path):
    text = """\
worker: builtin
sandbox:
  allow_hosts: [Example.COM., "https://example.com/simple", "*.example.org", localhost:5432]
  read: [~/data]
  write: [../out]
  command: [./wrap, --quiet]
repos:
  - /srv/org/a
  - {url: /srv/org/b, sandbox: Yes}
  - {url: /srv/org/c, sandbox: off, worker: autospec-run}
"""
    hosts, wrapper = ("example.com", "*.example.org", "localhost:5432"), (str(tmp_path / "fleet/wrap"), "--quiet")
    inherited = SandboxSettings(hosts, (tmp_path / "home/data",), (tmp_path / "out",), wrapper)
    assert sandboxes(sources, text) == [inherited, SandboxSettings(), None]
    assert sandboxes(sources, BUILTIN) == [None]


@pytest.mark.parametrize(
    ("value", "says"),
    [
        ("docker", 'sandbox: "docker" is not true, false or a mapping'),
        ("[example.com]", "sandbox: is a list"),
        ("{alow_hosts: []}", 'Did you mean "allow_hosts"'),
        ("{allow_hosts: example.com}", "sandbox.allow_hosts: is not a list"),
        ("{allow_hosts: [a b]}", 'sandbox.allow_hosts[0]: "a b" is not a host'),
        ("{allow_hosts: [example.com:99999]}", '"example.com:99999"'),
        ("{allow_hosts: [localhost]}", "Add a port"),
        ("{allow_hosts: [*.example.com]}", "uote"),
        ("{command: ./wrap --quiet}", "Write it as a list"),
        ("{command: [../bin/wrap], write: [../bin]}", "holds the wrapper"),
        ("{write: [fleet.yml]}", "is the fleet file"),
        ("{write: [/]}", 'sandbox.write[0]: "/" holds the fleet file'),
        ("{write: [../node]}", "holds the node file"),
        ("{write: [.autospec-fleet/runs]}", "is inside the state folder"),
        ("{write: [../checkouts/org__web]}", "is inside the workspace"),
        ("{write: [../link/new]}", "is inside work_dir"),
    ],
)
def test_a_bad_value_is_refused_at_its_line(sources, value, says):
    Path("../link").symlink_to("fleet/fleet-work")
    found = problem(sources, f"{BUILTIN}workspace: ../checkouts\nsandbox: {value}\n")
    assert found.startswith("fleet.yml:4: ")
    assert says in found


@pytest.mark.parametrize(
    ("value", "says"), [("\n#  read: [data]", "has no value"), (" {read: [/]}", "show everything")]
)
def test_a_value_that_would_protect_nothing_is_refused(sources, value, says):
    assert says in problem(sources, f"{BUILTIN}sandbox:{value}\n")


def test_the_autospec_run_worker_is_refused_with_the_way_out(sources):
    inherited = problem(sources, "sandbox: true\nrepos:\n  - /srv/org/api\n")
    assert inherited.startswith("fleet.yml:3: repos[0]: org/api has the autospec-run worker, which needs your logins")
    assert "`sandbox: false` in its entry" in inherited
    assert "repos[0].sandbox: " in problem(sources, "repos: [{url: /srv/org/api, sandbox: true}]\n")
    by_flag = Sources(
        sources.fleet_file, sources.node_file, sources.profiles_file, overrides=Overrides(repos=("/srv/org/web",))
    )
    assert "fleet.yml:1: sandbox: org/web" in problem(by_flag, "sandbox: true\n")


@pytest.mark.parametrize(
    "posted",
    [
        {"sandbox": False},
        {"sandbox": None},
        {"sandbox": {"allow_hosts": ["example.com", "example.org"]}},
        {"worker": "autospec-run"},
        {"repos": [{"url": "/srv/org/api", "sandbox": False}]},
        {"repos": ["/srv/org/api", {"url": "/srv/org/web", "worker": "autospec-run"}]},
    ],
)
def test_the_editor_keeps_the_sandbox_and_cannot_loosen_it(sources, posted):
    before = sandboxes(sources, f"{BUILTIN}sandbox: {{allow_hosts: [example.com]}}\n")
    with pytest.raises(RefusedError):
        save(sources, posted, None)
    save(sources, describe(sources)["config"] | {"parallel_repos": 3}, None)
    assert [repo.sandbox for repo in load(sources).repos.values()] == before
