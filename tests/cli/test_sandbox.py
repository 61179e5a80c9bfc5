"""What a user sees of the sandbox: in `init`, `doctor`, `why`, `runs` and `gc`."""

import os

import pytest

from fleet.model.folders import StateFolder
from fleet.model.settings import SandboxSettings
from fleet.process.locks import Lock
from fleet.sandbox.availability import why_unavailable
from tests.support.waiting import missing

needs_bubblewrap = pytest.mark.usefixtures("bubblewrap")

# It asks the sandbox's proxy for a host, which that refuses without looking it up.
ASK = """python3 -c "import urllib.request as r; r.urlopen('http://blocked.invalid')" 2>/dev/null"""
AGENT = {"p": {"command": f"{ASK}; echo after | tee rehearsal.txt > work"}}


@pytest.fixture
def bubblewrap():
    if problem := why_unavailable(SandboxSettings(), os.environ):
        missing(problem)


def break_bubblewrap(fleet):
    (program := fleet.root / "bin" / "bwrap").parent.mkdir()
    program.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n")
    program.chmod(0o755)
    fleet.env["PATH"] = f"{program.parent}:{fleet.env['PATH']}"


def findings(fleet, *options, code):
    checks = fleet.json("doctor", *options, code=code)["checks"]
    return {check["subject"]: check for check in reversed(checks)}


@needs_bubblewrap
def test_init_turns_it_on_where_it_starts(fleet):
    assert "The sandbox is on" in fleet.run("init", fleet.remote().path).stderr
    assert "\nsandbox: true\n" in fleet.file.read_text()


def test_init_and_doctor_give_the_remedy_where_it_does_not_start(fleet):
    break_bubblewrap(fleet)
    api = fleet.remote()
    assert "apparmor-profiles" in fleet.run("init", api.path).stderr
    assert "sandbox" not in fleet.file.read_text()

    fleet.configure((api, {"sandbox": True}), fleet.remote("org/web"))
    found = findings(fleet, code=1)
    assert [found[f"sandbox of org/{name}"]["level"] for name in ("api", "web")] == ["fail", "warn"]
    assert "apparmor-profiles" in found["sandbox of org/api"]["remedy"]


@needs_bubblewrap
def test_doctor_rehearses_inside_it_and_warns_of_a_missing_path(fleet):
    is_inside = 'test "$HOME" = /sandbox/home'
    profiles = {"p": {"command": f"{is_inside} && echo after > rehearsal.txt", "pass_env": ["SOME_KEY"]}}
    fleet.env["SOME_KEY"] = "made-up"
    fleet.with_repo(sandbox={"read": ["absent"]}, verify=f"{is_inside} && touch litter", model_profiles=profiles)
    found = findings(fleet, "--rehearse", code=0)
    assert [found[f"rehearsal of {what}"]["level"] for what in ("profile p", "org/api")] == ["ok", "ok"]
    assert f"do not exist: {fleet.folder}/absent" in found["sandbox of org/api"]["detail"]
    assert "the agent can read SOME_KEY" in found["credentials of profile p"]["detail"]


@needs_bubblewrap
def test_blocked_host_of_published_work_is_named_until_it_is_allowed(fleet):
    api = fleet.with_repo(sandbox=True, model_profiles=AGENT, verify=None)
    task = fleet.add(api)
    (run,) = fleet.drain()
    assert (run["outcome"], run["sandboxed"], run["blocked_hosts"]) == ("unverified", True, ["blocked.invalid"])
    for name in (task, api.name):
        assert fleet.json("why", name)["reason"].count("blocked.invalid. To allow it") == 1

    for file in fleet.state.glob("fleet.db*"):
        file.unlink()
    fleet.ask("resume")
    assert [(run["sandboxed"], run["blocked_hosts"]) for run in fleet.runs()] == [(True, ["blocked.invalid"])]
    fleet.configure(api, sandbox={"allow_hosts": ["blocked.invalid"]})
    assert fleet.json("why", task)["blocked_hosts"] == []


@needs_bubblewrap
def test_blocked_host_of_a_parked_task_is_named_once(fleet):
    task = fleet.add(fleet.with_repo(sandbox=True, model_profiles={"p": {"command": ASK}}, max_attempts=1, verify=None))
    fleet.drain(code=1)
    assert fleet.json("why", task)["reason"].count("`sandbox.allow_hosts`") == 1


@needs_bubblewrap
@pytest.mark.parametrize("step", ["setup", "verify"])
def test_mending_the_sandbox_frees_a_repo_whose_base_it_broke(fleet, step):
    (data := fleet.root / "data").write_text("needed")
    settings = {step: f"cat {data}", "model_profiles": {"p": {"command": "echo done > work"}}}
    api = fleet.with_repo(sandbox=True, **settings)
    fleet.add(api)
    assert [run["outcome"] for run in fleet.drain()] == ["setup_failed"]
    fleet.configure(api, sandbox={"read": [str(data)]}, **settings)
    assert fleet.drain()[-1]["outcome"] == "verified"


def test_gc_removes_what_a_departed_repo_left_and_idle_caches_when_the_disk_is_short(fleet):
    fleet.with_repo(sandbox=True)
    state, names = StateFolder(fleet.state), ("org/api", "org/busy", "org/gone")
    state.host_lists.mkdir(parents=True)
    for name in names:
        (state.package_cache(name) / "files").mkdir(parents=True)
        state.known_hosts(name).write_text("example.com\n")

    def cached():
        return [name for name in names if (state.package_cache(name) / "files").exists()]

    with Lock.take(state.package_cache("org/busy") / "lock"):
        assert all("package_cache_bytes" in row for row in fleet.json("gc")["repos"])
        assert cached() == ["org/api", "org/busy"]
        fleet.configure_node(min_free_disk="999999GB")
        fleet.ask("gc")
        assert cached() == ["org/busy"]
    assert list(state.host_lists.iterdir()) == [state.known_hosts("org/api")]


def test_sync_warns_when_a_control_repo_takes_the_sandbox_away(fleet):
    api = fleet.with_repo(sandbox=True)
    control = fleet.remote("org/control", {"autospec-fleet.yml": f"worker: builtin\nrepos: [{api.path}]\n"})
    assert "no sandbox for org/api" in fleet.run("sync", "--config-repo", control.path).stderr
