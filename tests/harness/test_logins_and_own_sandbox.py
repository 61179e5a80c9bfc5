"""Faults of the machine or the login that Codex and Claude Code would pass off as a task's, and who pays for Codex."""

import json
import shutil

import pytest

from tests.support import agents
from tests.support.model_server import Say, Shell
from tests.support.waiting import missing


@pytest.fixture
def harness():
    return "codex"


def put_first_on_path(fleet, name, script):
    path = fleet.root / "first" / name
    path.parent.mkdir()
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    fleet.env["PATH"] = f"{path.parent}:{fleet.env['PATH']}"


def findings(fleet, subject, code=0):
    checks = fleet.json("doctor", code=code)["checks"]
    return [f"{c['level']}: {c['detail']} {c['remedy']}" for c in checks if c["subject"] == subject]


def test_codex_whose_own_sandbox_cannot_start_holds_the_profile_before_any_request(fleet, model):
    bwrap = shutil.which("bwrap") or missing("bwrap is not installed; run scripts/install-test-tools bubblewrap")
    without_namespaces = f"{bwrap} --unshare-user --disable-userns --dev-bind / /"
    put_first_on_path(fleet, "codex", f'exec {without_namespaces} {fleet.root}/agents/codex "$@"')
    profile = {"harness": "codex", "model": "m", "base_url": model.url}
    remote = fleet.with_repo(model_profiles={"p": profile}, max_attempts=1)
    model.script(Shell("date > work"), Say())
    fleet.add(remote, "Write the file called work.")

    [run] = fleet.drain()

    assert (run["outcome"], model.requests) == ("unavailable", [])
    [hold] = fleet.status()["holds"]
    assert all(words in hold["detail"] for words in ("bwrap: ", "`permissions: full`"))

    fleet.configure(remote, model_profiles={"p": profile | {"permissions": "full"}}, max_attempts=1)
    assert fleet.drain()[-1]["outcome"] == "verified"


def test_doctor_names_the_apparmor_profile_that_codex_needs_outside_the_fleets_sandbox(fleet):
    complain = "echo 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted' >&2; exit 1"
    put_first_on_path(fleet, "codex", f'[ "$1" = sandbox ] || exec echo codex-cli 0.177.3; {complain}')
    remote = fleet.with_repo(model_profiles={"p": {"harness": "codex"}})
    assert any(each.startswith("fail") and "bwrap-userns-restrict" in each for each in findings(fleet, "profile p", 1))

    fleet.configure(remote, model_profiles={"p": {"harness": "codex"}}, sandbox={"command": ["env"]})
    assert not any("bwrap" in each for each in findings(fleet, "profile p"))


@pytest.mark.parametrize(
    ("variable", "provider", "payer"),
    [
        ("OPENAI_API_KEY", "", "stored-login"),
        ("CODEX_API_KEY", "", "passed-key"),
        ("OPENAI_API_KEY", ',env_key="OPENAI_API_KEY"', "passed-key"),
    ],
)
def test_doctor_names_the_payer_whose_key_codex_sends(fleet, model, variable, provider, payer):
    (fleet.home / ".codex/auth.json").write_text(json.dumps({"OPENAI_API_KEY": "stored-login"}))
    fleet.env[variable] = "passed-key"
    # This is the built-in provider, less its seven seconds of trying WebSockets.
    ours = f'model_providers.ours={{name="OpenAI",base_url="{model.url}/v1"{provider or ",requires_openai_auth=true"}}}'
    args = ["-c", 'model_provider="ours"', "-c", ours]
    profile = {"harness": "codex", "model": "m", "permissions": "full", "args": args, "pass_env": [variable]}
    fleet.add(fleet.with_repo(model_profiles={"p": profile}, max_attempts=1))

    fleet.drain(code=1)

    assert model.requests[0].headers["authorization"] == f"Bearer {payer}"
    [said] = [each for each in findings(fleet, "profile p") if variable in each]
    assert ("billed to that key" in said) == (payer == "passed-key")


def test_key_that_codex_does_not_read_is_not_said_to_replace_its_login(fleet):
    put_first_on_path(fleet, "codex", "echo codex-cli 0.177.3")
    fleet.env |= {"OPENAI_API_KEY": "one-key", "CODEX_API_KEY": "another-key"}
    remote, sandbox = fleet.remote(), {"command": ["env"]}

    fleet.configure(remote, model_profiles={"p": {"harness": "codex", "pass_env": ["OPENAI_API_KEY"]}}, sandbox=sandbox)
    assert any(each.startswith("warn") and "reads CODEX_API_KEY" in each for each in findings(fleet, "profile p"))
    assert "stored codex login" in findings(fleet, "credentials of profile p")[0]

    fleet.configure(remote, model_profiles={"p": {"harness": "codex"}}, pass_env=["CODEX_API_KEY"])
    assert any("CODEX_API_KEY, so runs are billed to that key" in each for each in findings(fleet, "profile p"))


@pytest.mark.parametrize("harness", ["claude"])
def test_missing_cloud_credentials_are_a_login_failure(fleet, model):
    bedrock = {
        "CLAUDE_CODE_USE_BEDROCK": "1",
        "ANTHROPIC_BEDROCK_BASE_URL": model.url,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "CLAUDE_CODE_MAX_RETRIES": "0",
    }
    fleet.env |= bedrock
    fleet.add(fleet.with_repo(model_profiles={"p": {"harness": "claude", "pass_env": [*agents.PASS_ENV, *bedrock]}}))

    [run] = fleet.drain()

    assert (run["outcome"], "AWS credentials" in run["detail"]) == ("auth_failed", True)


def test_doctor_warns_that_the_suite_will_only_write_its_missing_profiles_file(fleet):
    put_first_on_path(fleet, "claude", "echo 2.1.358")
    skill = fleet.home / ".claude/skills/autospec-run/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("A stand-in\n")
    fleet.with_repo(worker="autospec-run", model_profiles=None)

    [said] = findings(fleet, "profiles file")
    assert said.startswith("warn")
    assert "only write it" in said
