"""What the real programs' tests do not reach: the corners of a profile."""

import json
from pathlib import Path

import pytest

from fleet.harness.adapter import AgentRequest, Skill, adapter_for
from fleet.harness.opencode.plugins import RepoHooksError
from fleet.model.routes import Thinking
from fleet.model.settings import HarnessKind, Permissions
from tests.support.agents import HARNESSES
from tests.support.builders import a_profile

SERVER = "http://127.0.0.1:11434"


def invoke(harness, env=None, skill=None, cwd=Path("/no/such/worktree"), **keys):
    profile = a_profile(harness=HarnessKind(harness), command=(), **keys)
    request = AgentRequest(profile, "--the text", cwd, (Path("/repo/.git"),), {"HOME": "/home/u", **(env or {})}, skill)
    return adapter_for(harness).invocation(request)


def line(invocation):
    return " ".join(invocation.argv)


@pytest.mark.parametrize("harness", HARNESSES)
def test_bare_profile_leaves_model_and_thinking_to_the_harness(harness):
    invocation = invoke(harness, args=("--extra", "1"))
    assert (invocation.argv[0], invocation.stdin) == (harness, "--the text")
    assert not any(word in line(invocation) for word in ("--model", "effort", "--variant", "the text"))
    assert line(invocation).removesuffix(" -").endswith("--extra 1")


@pytest.mark.parametrize("thinking", [Thinking.OFF, Thinking.MINIMAL])
@pytest.mark.parametrize(
    ("harness", "flag"),
    [("claude", "--effort low"), ("codex", 'model_reasoning_effort="low"'), ("opencode", "--variant low")],
)
def test_missing_level_becomes_the_nearest(harness, flag, thinking):
    assert flag in line(invoke(harness, thinking=thinking))


@pytest.mark.parametrize("harness", HARNESSES)
def test_slash_in_a_served_models_name_is_kept(harness):
    argv = invoke(harness, model="openai/gpt-oss-20b", base_url=SERVER).argv
    assert argv[argv.index("--model") + 1].removeprefix("autospec-fleet/") == "openai/gpt-oss-20b"


@pytest.mark.parametrize("harness", HARNESSES)
def test_key_stays_off_the_command_line(harness):
    keys = dict.fromkeys(("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"), "their-key")
    assert "their-key" not in line(invoke(harness, keys, model="qwen3", base_url=SERVER))


def test_users_own_retry_cap_wins():
    assert invoke("claude").env["CLAUDE_CODE_MAX_RETRIES"] == "3"
    assert "CLAUDE_CODE_MAX_RETRIES" not in invoke("claude", {"CLAUDE_CODE_MAX_RETRIES": "9"}).env


@pytest.mark.parametrize(("user", "mode"), [(0, "acceptEdits"), (1000, "bypassPermissions")])
def test_claude_gets_the_widest_mode_that_its_user_may_have(monkeypatch, user, mode):
    monkeypatch.setattr("os.geteuid", lambda: user)
    assert f"--permission-mode {mode}" in line(invoke("claude", permissions=Permissions.FULL))


def test_users_opencode_config_is_merged():
    theirs = {"provider": {"mine": {}}, "instructions": ["RULES.md"], "permission": "allow"}
    invocation = invoke("opencode", {"OPENCODE_CONFIG_CONTENT": json.dumps(theirs)}, model="qwen3", base_url=SERVER)
    config = json.loads(invocation.env["OPENCODE_CONFIG_CONTENT"])
    assert set(config["provider"]) == {"mine", "autospec-fleet"}
    assert (config["instructions"][0], config["permission"]["*"]) == ("RULES.md", "allow")


def test_users_opencode_config_may_have_comments():
    theirs = '{ // mine\n "share": "http://a//b,}", /* more */ "instructions": ["RULES.md",], }'
    config = json.loads(invoke("opencode", {"OPENCODE_CONFIG_CONTENT": theirs}).env["OPENCODE_CONFIG_CONTENT"])
    assert (config["share"], config["instructions"][0]) == ("http://a//b,}", "RULES.md")


@pytest.mark.parametrize(
    ("harness", "guide"), [("claude", "CLAUDE.md"), ("codex", "AGENTS.md"), ("opencode", "AGENTS.md")]
)
def test_skill_and_instructions_count_towards_the_prompt(tmp_path, harness, guide):
    invocation = invoke(harness, cwd=tmp_path, skill=Skill("run", Path("run.md")), repo_hooks=True)
    assert {Path("run.md"), tmp_path / guide} <= set(invocation.prompt_files)


def test_opencode_starts_an_agent_file_as_an_agent():
    assert "--agent run" in line(invoke("opencode", skill=Skill("run", Path("run.md"), is_agent=True)))


@pytest.mark.parametrize(
    ("name", "text", "is_refused"),
    [
        (".opencode/plugin/a.js", "", True),
        (".opencode/plugins/.a.ts", "", True),
        (".opencode/opencode.jsonc", '{"plugins" /* ours */ : ["a"]}', True),
        ("opencode.json", '{"\\u0070lugin": ["a"]}', True),
        ("opencode.json", '{"plugin": [], "mcp": {}}', False),
        (".opencode/command/a.md", "", False),
    ],
)
def test_opencode_is_refused_a_repo_with_plugins(tmp_path, name, text, is_refused):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(text)
    invoke("opencode", cwd=tmp_path, repo_hooks=True)
    if is_refused:
        with pytest.raises(RepoHooksError, match=name):
            invoke("opencode", cwd=tmp_path)
    else:
        invoke("opencode", cwd=tmp_path)


@pytest.mark.parametrize(
    ("harness", "env", "path"),
    [
        ("claude", {}, "/home/u/.claude/skills/run/SKILL.md"),
        ("claude", {"CLAUDE_CONFIG_DIR": "/c"}, "/c/skills/run/SKILL.md"),
        ("codex", {}, "/home/u/.codex/skills/run/SKILL.md"),
        ("codex", {"CODEX_HOME": "/c"}, "/c/skills/run/SKILL.md"),
        ("opencode", {}, "/home/u/.config/opencode/command/run.md"),
        ("opencode", {"XDG_CONFIG_HOME": "/x"}, "/x/opencode/command/run.md"),
        ("opencode", {"XDG_CONFIG_HOME": "/x", "OPENCODE_CONFIG_DIR": "/c"}, "/c/command/run.md"),
    ],
)
def test_best_place_for_a_skill(harness, env, path):
    assert adapter_for(harness).skill_locations("run", {"HOME": "/home/u", **env})[0].path == Path(path)
