"""`doctor`, and what `status` says of a missing program."""

import json
import time

import psutil
import pytest

from fleet.host.doctor.findings import Level, fail, format_findings, ok, worst_first
from fleet.host.doctor.service import check_services
from fleet.host.doctor.state import check_database, check_folder
from fleet.host.service.installed import Service, ServiceKind
from fleet.model.config import Sources
from fleet.model.folders import StateFolder
from fleet.observe.heartbeat import Heartbeat
from fleet.process.files import write_record
from fleet.store.store import Store
from tests.support import agents
from tests.support.model_server import Say, Shell, model_server
from tests.support.waiting import until


def program(fleet, name, script):
    path = fleet.root / f"bin-{name}" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    fleet.env["PATH"] = f"{path.parent}:{fleet.env['PATH']}"


def doctor(fleet, *options, code=1):
    """The worst finding on each subject."""
    checks = fleet.json("doctor", *options, code=code)["checks"]
    assert all(bool(check["remedy"]) == (check["level"] != "ok") for check in checks)
    return {check["subject"]: check for check in reversed(checks)}


def levels(checks, *subjects):
    return [checks[subject]["level"] for subject in subjects]


def test_each_fault_is_found_with_a_remedy_and_nothing_is_written(fleet):
    program(fleet, "claude", 'touch ~/litter; echo "2.1.7 (Claude Code)"')
    program(fleet, "codex", "echo node: not found; exit 127")
    fleet.configure(
        fleet.remote(),
        (fleet.remote("org/typo"), {"branch": "mian", "profile": "gpt", "verify": "true"}),
        (fleet.root / "org/gone.git", {"worker": "autospec-run"}),
        verify=None,
        default_profile="sonnet",
        model_profiles={"sonnet": {"model": "sonnet"}, "gpt": {"harness": "codex"}},
    )
    fleet.configure_node(min_free_disk="999999GB", notify_env="ALERTS")
    (fleet.home / ".autospec/model-profiles.yml").write_text("profiles: {other: {ctx: 64k}}\n")
    before = {*fleet.home.rglob("*"), *fleet.folder.rglob("*")}
    checks = doctor(fleet)

    assert {subject for subject, check in checks.items() if check["level"] == "fail"} == {
        *("remote of org/typo", "remote of org/gone", "harness codex", "/autospec-run in claude"),
        *("profiles file", "disk", "notifications"),
    }
    assert levels(checks, "verify of org/api", "account claude", "service") == ["warn"] * 3
    assert levels(checks, "git", "remote of org/api", "database", "state folder") == ["ok"] * 4
    assert "version 2.1.7" in checks["harness claude"]["detail"]
    assert "harness claude, model sonnet" in checks["profile sonnet"]["detail"]
    assert {*fleet.home.rglob("*"), *fleet.folder.rglob("*")} == before


def test_broken_config_is_a_finding_and_the_other_checks_still_run(fleet):
    fleet.save("version: 1\nrepoes: []\n")
    checks = doctor(fleet)
    assert levels(checks, "config", "git", "database") == ["fail", "ok", "ok"]


def test_program_that_only_the_shell_has_fails_under_the_service(fleet):
    fleet.with_repo(model_profiles={"p": {"command": ["tool"]}})
    program(fleet, "tool", "true")
    fleet.run("service", "install", "--cron")
    moved = (fleet.root / "bin-tool").rename(fleet.root / "moved")
    fleet.env["PATH"] += f":{moved}"
    checks = doctor(fleet)
    assert levels(checks, "profile p", "profile p under cron", "service cron") == ["ok", "fail", "warn"]
    assert "service install" in checks["profile p under cron"]["remedy"]


def test_missing_program_makes_the_node_unhealthy_until_a_run_gets_further(fleet):
    fleet.add(fleet.with_repo(model_profiles={"p": {"command": ["tool"]}}))
    daemon = fleet.daemon()
    until(lambda: fleet.status()["holds"])
    program(fleet, "tool", "date > work")  # For the shell that asks, and not for the supervisor.
    status = fleet.status()
    assert status["supervisor"]["state"] == "unhealthy"
    assert "tool was not found" in status["problems"][0]
    fleet.run("run", "--once", code=0)

    daemon.terminate()
    daemon.wait()
    assert [fleet.status()["supervisor"][key] for key in ("state", "pid")] == ["unhealthy", None]
    fleet.ask("resume", "--profile", "p")
    assert fleet.drain()[-1]["outcome"] == "verified"
    assert fleet.status()["supervisor"]["state"] == "absent"


@pytest.mark.parametrize(
    ("interval", "age", "error", "level"),
    [(300, 400, None, "ok"), (300, 4000, None, "fail"), (300, 10, "no disk", "fail"), (None, 10, None, "fail")],
)
def test_service_is_judged_by_its_last_tick(tmp_path, interval, age, error, level):
    state, now = StateFolder(tmp_path), time.time()
    write_record(state.heartbeat, Heartbeat(1, Sources(tmp_path, tmp_path, tmp_path), now - age, 0, 60, error=error))
    service = Service(ServiceKind.CRON if interval else ServiceKind.SYSTEMD, ("/bin/sh",), {}, interval, "a file")
    assert [finding.level for finding in check_services([service], state, now)] == [level]


@pytest.mark.parametrize(("kind", "level"), [("nfs4", "warn"), ("fuse.sshfs", "warn"), ("ext4", "ok")])
def test_state_folder_is_judged_by_the_nearest_mount(tmp_path, kind, level):
    mounts = [(str(tmp_path.resolve()), kind), ("/", "nfs"), (f"{tmp_path}-other", "cifs")]
    assert check_folder(StateFolder(tmp_path / "state"), mounts).level == level


def test_damaged_database_fails(tmp_path):
    state = StateFolder(tmp_path)
    with Store.open(state.database):
        assert check_database(state).level is Level.OK
    state.database.write_text("not a database\n" * 500)
    assert (check_database(state).level, "backup" in check_database(state).remedy) == (Level.FAIL, True)


def test_a_thousand_repos_take_a_few_lines():
    findings = [ok("remote", "fine.", repo=f"org/a{n}") for n in range(900)]
    findings += [fail("remote", "silent.", "Mend it.", repo=f"org/b{n}") for n in range(100)]
    assert list(format_findings(worst_first(findings)))[4:] == [
        "fail remote of org/b4: silent.",
        "     remedy: Mend it.",
        "fail remote: and 95 more, which `doctor --json` lists.",
        "ok   remote of 900 repos: all pass.",
        "100 failed, 0 warnings, 900 ok.",
    ]


def test_rehearsal_runs_setup_and_verify_on_each_base_and_leaves_nothing(fleet):
    fleet.env["TMPDIR"] = str(scratch := fleet.root / "tmp")
    scratch.mkdir()
    fleet.configure(
        (fleet.remote(), {"setup": "touch built", "verify": "test -f built -a -f README"}),
        (fleet.remote("org/red"), {"verify": "echo 3 tests failed; exit 1"}),
        (fleet.remote("org/unbuilt"), {"setup": "exit 4"}),
        (fleet.remote("org/toolless"), {"verify": "no-such-tool test"}),
        model_profiles={"p": {"command": "echo after > rehearsal.txt"}},
    )
    checks = doctor(fleet, "--rehearse")
    assert levels(checks, "rehearsal of profile p", "rehearsal of org/api") == ["ok", "ok"]
    assert 'verify exited 1, printing "3 tests failed"' in checks["rehearsal of org/red"]["detail"]
    assert "setup exited 4" in checks["rehearsal of org/unbuilt"]["detail"]
    assert "no-such-tool" in checks["rehearsal of org/toolless"]["detail"]
    remedies = [checks[f"rehearsal of org/{name}"]["remedy"].split()[:2] for name in ("red", "unbuilt", "toolless")]
    assert remedies == [["Fix", "the"], ["Correct", "`setup`,"], ["Install", "the"]]
    assert (fleet.state.exists(), list(scratch.iterdir())) == (False, [])


def test_interrupted_rehearsal_ends_its_agent(fleet):
    fleet.with_repo(model_profiles={"p": {"command": "echo $$ > ~/pid; mv ~/pid ~/agent.mark; exec sleep 60"}})
    process = fleet.start("doctor", "--rehearse")
    agent = fleet.marked("agent")
    process.terminate()
    assert process.wait(20) == 1
    assert not psutil.pid_exists(agent)


def test_model_that_prints_tool_calls_fails_the_rehearsal_and_no_paid_profile_takes_its_queue(fleet):
    as_text = Say('<tool_call>{"name": "Edit", "arguments": {"file_path": "rehearsal.txt"}}</tool_call>')
    with agents.loopback_only(), model_server() as local, model_server() as paid:
        agents.install(fleet, "claude", local.url)
        fleet.env |= {"ANTHROPIC_BASE_URL": paid.url, "CLAUDE_CODE_OAUTH_TOKEN": "made-up-login"}
        login = [*agents.PASS_ENV, "ANTHROPIC_BASE_URL", "CLAUDE_CODE_OAUTH_TOKEN"]
        free = {"harness": "claude", "model": "qwen3:32b", "base_url": local.url, "pass_env": [*agents.PASS_ENV]}
        profiles = {"local": free | {"fallback_to": "paid"}, "paid": {"model": "claude-sonnet-4-6", "pass_env": login}}
        remote = fleet.with_repo(default_profile="local", model_profiles=profiles, max_attempts=2, verify=None)
        local.script(as_text)
        paid.script(Shell("echo after > rehearsal.txt"), Say())

        fleet.add(remote, "")
        runs = fleet.drain(code=1)
        assert [(run["profile"], run["outcome"]) for run in runs] == [("local", "no_change")] * 2
        assert paid.requests == []

        done = fleet.run("doctor", "--rehearse", "--json", code=1)
    checks = {check["subject"]: check for check in json.loads(done.stdout)["checks"]}
    assert levels(checks, "rehearsal of profile local", "rehearsal of profile paid") == ["fail", "ok"]
    assert "<tool_call>" in checks["rehearsal of profile local"]["detail"]
    assert "may cost about $0.50" in done.stderr
    assert (fleet.runs(), fleet.status()["holds"]) == (runs, [])


def test_setup_that_installs_the_project_for_other_runs_too_is_warned_of(fleet):
    risky = ["pip install -e .", "python3 -m pip install '.[test]'", "./mvnw -q install"]
    safe = [".venv/bin/pip install -e .", "uv pip install .", "pip install -r ./a.txt", "npm install ."]
    entries = [{"setup": setup, "parallel_tasks": 2} for setup in risky + safe]
    entries += [{"setup": risky[0]}, {"setup": risky[0], "setup_inputs": ["README"]}]
    fleet.configure(*((fleet.remote(f"org/r{number}"), keys) for number, keys in enumerate(entries)))
    warned = [subject for subject in doctor(fleet, code=0) if subject.startswith("setup of ")]
    assert sorted(warned) == [f"setup of org/r{number}" for number in (0, 1, 2, 8)]
