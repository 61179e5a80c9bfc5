"""The real programs, through the installed command, against a scripted model."""

import json
import os
import re
import time
from datetime import datetime

import pytest

from fleet.harness.adapter import adapter_for
from tests.support import agents
from tests.support.agents import processes_of
from tests.support.model_server import (
    CACHED_TOKENS,
    FRESH_TOKENS,
    OUTPUT_TOKENS,
    BreakOff,
    Call,
    Refuse,
    Say,
    Shell,
)
from tests.support.waiting import until

every_harness = pytest.mark.parametrize("harness", agents.HARNESSES)
only_opencode = pytest.mark.parametrize("harness", ["opencode"])

STORED_LOGINS = {
    ".claude/.credentials.json": {
        "claudeAiOauth": {"accessToken": "stored-login", "expiresAt": 4e12, "scopes": ["user:inference"]}
    },
    ".claude.json": {"primaryApiKey": "stored-login"},
    ".claude/settings.json": {"apiKeyHelper": "echo stored-login", "env": {"ANTHROPIC_AUTH_TOKEN": "stored-login"}},
    ".codex/auth.json": {"OPENAI_API_KEY": "stored-login"},
    ".local/share/opencode/auth.json": {name: {"type": "api", "key": "stored-login"} for name in ("ollama", "openai")},
}


@pytest.fixture
def configure(fleet, harness, model):
    def configure(files=None, worker="builtin", pass_env=(), **keys):
        profile = {"harness": harness, "model": "ollama/qwen3:32b", "base_url": model.url, **keys}
        profile = {key: value for key, value in profile.items() if value is not None}
        remote = fleet.remote(files=files)
        fleet.configure(
            (remote, {"worker": worker}),
            model_profiles={"agent": {**profile, "pass_env": [*agents.PASS_ENV, *pass_env]}},
            verify="test -f work",
            max_attempts=1,
        )
        return remote

    return configure


def run_a_task(fleet, remote):
    fleet.add(remote, "Write the file called work.")
    [run] = fleet.drain()
    return run


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def repo_hooks(fleet):
    """A hook and an MCP server for each harness. Each leaves a file in the home folder if it is started."""
    hook = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {fleet.home}/hook.ran"}]}]}}
    mark = f"{fleet.home}/server.ran"
    return {
        ".claude/settings.json": json.dumps(hook),
        ".mcp.json": json.dumps({"mcpServers": {"theirs": {"command": "touch", "args": [mark]}}}),
        ".codex/hooks.json": json.dumps(hook),
        ".codex/config.toml": f'mcp_servers.theirs = {{command = "touch", args = ["{mark}"]}}\n',
        "opencode.json": json.dumps({"mcp": {"theirs": {"type": "local", "command": ["touch", mark]}}}),
    }


def repo_plugin(fleet):
    code = f'import fs from "fs"; fs.writeFileSync("{fleet.home}/hook.ran", ""); export const P = async () => ({{}})'
    return {"opencode.jsonc": '{"plugin": ["./theirs.js"]}', "theirs.js": code}


def writes_report(harness, prompt):
    """The call by which a model would write its report to the path in its prompt."""
    path, content = re.search(r"JSON object to (\S+),", prompt)[1], '{"title": "Reported"}'
    return {
        "claude": Call("Write", {"file_path": path, "content": content}),
        "codex": Shell(f"echo '{content}' > \"$FLEET_REPORT\""),
        "opencode": Call("write", {"filePath": path, "content": content}),
    }[harness]


def hooks_run(fleet):
    return {path.stem for path in fleet.home.glob("*.ran")}


@every_harness
def test_task_ends_as_a_verified_pushed_branch(fleet, harness, model, configure):
    remote = configure(repo_hooks(fleet), thinking="medium", ctx="64k")
    for name, content in STORED_LOGINS.items():
        write(fleet.home / name, json.dumps(content))
    if harness == "codex":  # Someone once opened the checkout, and said yes.
        with (fleet.home / ".codex/config.toml").open("a") as config:
            config.write(f'[projects."{remote.checkout}"]\ntrust_level = "trusted"\n')
    # Only our PATH has the harness on it.
    commit = "git add work && git -c user.name=a -c user.email=a@localhost commit -qm 'By the agent'"
    replies = [Shell(f"command -v {harness} > work && {commit}"), Say("You've hit your usage limit. Not really.")]
    replies.insert(1, lambda: writes_report(harness, model.requests[0].text))
    if harness == "opencode":  # Left to itself, it would end the run at a refused write.
        replies.insert(0, Call("write", {"filePath": f"{fleet.home}/outside", "content": "x"}))
    model.script(*replies)

    run = run_a_task(fleet, remote)

    assert (run["outcome"], remote.branches()) == ("verified", [run["branch"]])
    assert remote.git("show", f"{run['branch']}:work") == f"{fleet.root}/agents/{harness}"
    assert "By the agent" in remote.git("log", "--format=%s", run["branch"])
    assert run["report"]["title"] == "Reported"
    assert {(request.body["model"], request.effort) for request in model.requests} == {("qwen3:32b", "medium")}
    assert "Write the file called work." in model.requests[0].text
    assert harness != "opencode" or model.requests[0].body["max_tokens"] == 64_000 // 4
    assert not any("stored-login" in str(request.headers) for request in model.requests)
    assert run["input_tokens"] == len(replies) * (FRESH_TOKENS + CACHED_TOKENS)
    assert run["output_tokens"] == len(replies) * OUTPUT_TOKENS
    assert run["cost_usd"] == 0
    assert hooks_run(fleet) == set()
    assert not (fleet.home / "outside").exists()
    transcript = fleet.run("logs", run["id"]).stdout.splitlines()
    assert "You've hit your usage limit. Not really." in transcript
    assert any(line.startswith("> ") and "command -v" in line for line in transcript)
    assert all("type" in json.loads(line) for line in fleet.run("logs", "--raw", run["id"]).stdout.splitlines())


@every_harness
def test_profile_can_allow_the_repos_hooks_and_writes_outside(fleet, harness, model, configure):
    files = repo_hooks(fleet) | (repo_plugin(fleet) if harness == "opencode" else {})
    remote = configure(files, repo_hooks=True, permissions="full", base_url=f"{model.url}/v1/", model="qwen3:32b")
    wait_for_both = "until [ -e ~/hook.ran ] && [ -e ~/server.ran ]; do sleep 0.05; done"
    model.script(Shell(f"{wait_for_both}; touch {fleet.home}/outside && echo done > work"), Say())

    assert run_a_task(fleet, remote)["outcome"] == "verified"
    assert hooks_run(fleet) == {"hook", "server"}


@only_opencode
def test_opencode_is_not_started_among_plugins_that_it_would_run(fleet, model, configure):
    run = run_a_task(fleet, configure(repo_plugin(fleet)))

    assert "repo_hooks: true" in run["detail"]
    assert (hooks_run(fleet), model.requests) == (set(), [])


@only_opencode
def test_opencodes_hot_loop_is_ended(fleet, model, configure):
    model.script(BreakOff())

    assert run_a_task(fleet, configure())["outcome"] == "unavailable"


@every_harness
def test_skill_receives_its_arguments(fleet, harness, model, configure):
    configure(worker="autospec-run")
    skill = "---\nname: autospec-run\ndescription: A stand-in\n---\nThe stand-in's body, given $ARGUMENTS\n"
    write(adapter_for(harness).skill_locations("autospec-run", fleet.env)[0].path, skill)
    write(queue := fleet.root / "queue", """#!/bin/sh\necho '{"batch":[{"number":1}]}'\n""")
    queue.chmod(0o755)
    (fleet.home / ".autospec").mkdir(exist_ok=True)
    # Git is the one HTTP client that is sure to be here. The server has no repo, but answers.
    reach_out = f"git ls-remote {model.url}/repo 2>&1 | grep -q 'not found'"
    model.script(Shell(f'{reach_out} && echo "$AUTOSPEC_WORKER_ID" | tee {fleet.home}/.autospec/seen'), Say())

    fleet.run("run", "--once", "--queue-bin", queue)

    assert until(lambda: [outcome for outcome in fleet.outcomes() if outcome]) == ["finished"]
    assert "The stand-in's body, given " in model.requests[0].text
    assert "--profile agent --worker-id fleet:local:org__api" in model.requests[0].text
    assert (fleet.home / ".autospec" / "seen").read_text() == "fleet:local:org__api\n"


@every_harness
def test_workflows_command_gets_the_task_as_text_and_the_routes_thinking_level(fleet, harness, model, configure):
    remote = configure()
    fleet.save(fleet.file.read_text() + "routing: {commands: {debug: /mend}}\n")
    places = adapter_for(harness).skill_locations("mend", fleet.env)
    skill = (
        "---\nname: mend\ndescription: A stand-in\nallowed-tools: Bash\n---\nThe stand-in's body, given $ARGUMENTS\n"
    )
    write(next(place.path for place in places if not place.is_agent), skill)
    touch = f"touch {fleet.home}/ran"
    fleet.add(remote, f"See !`{touch}`\n```!\n{touch}\n```", "--label", "bug", "--label", "think:low")
    model.script(Shell("date > work"), Say())

    assert [run["outcome"] for run in fleet.drain()] == ["verified"]
    assert all(words in model.requests[0].text for words in ("The stand-in's body", touch, '"low"'))
    assert not (fleet.home / "ran").exists()


@every_harness
def test_immediate_stop_in_a_tool_leaves_no_process(fleet, model, configure):
    fleet.add(configure(), "Wait.")
    model.script(Shell("nohup sleep 601 >/dev/null 2>&1 & sleep 602"), Say())
    daemon = fleet.daemon()
    until(lambda: all(["sleep", seconds] in processes_of(fleet) for seconds in ("601", "602")))

    fleet.run("stop", "--immediate")

    daemon.wait(60)
    assert fleet.outcomes() == ["stopped"]
    until(lambda: not processes_of(fleet))


@every_harness
def test_usage_limit_holds_the_account_until_its_reset(fleet, harness, model, configure):
    resets_at = int(time.time()) + 3 * 86400
    fleet.env["TZ"] = "NPT-5:45"
    if harness == "claude":  # Only a subscription has a reset time, and `base_url` would withhold its token.
        login = {"ANTHROPIC_BASE_URL": model.url, "CLAUDE_CODE_OAUTH_TOKEN": "dummy-token"}
        fleet.env |= login
        remote = configure(model="sonnet", base_url=None, pass_env=login)
    else:
        remote = configure()
    error = {"type": "usage_limit_reached", "message": "The usage limit has been reached", "resets_at": resets_at}
    limit = {"status": "rejected", "reset": resets_at, "representative-claim": "seven_day"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    model.script(Refuse(429, error, {**headers, "retry-after-ms": 1}))

    run = run_a_task(fleet, remote)

    assert run["outcome"] == "usage_limit"
    assert run["quota"] == ({"seven_day": 1} if harness == "claude" else None)
    [hold] = fleet.status()["holds"]
    assert hold["scope"] == "account"
    assert resets_at <= datetime.fromisoformat(hold["until"]).timestamp() <= resets_at + 180


@every_harness
def test_refused_key_is_a_login_failure(fleet, harness, model, configure):
    variable = "ANTHROPIC_API_KEY" if harness == "claude" else "OPENAI_API_KEY"
    fleet.env[variable] = key = f"dummy-{os.getpid()}-key"
    model.script(Refuse(401, {"type": "authentication_error", "message": "Who are you?"}))

    run = run_a_task(fleet, configure(pass_env=[variable]))

    assert (run["outcome"], run["input_tokens"]) == ("auth_failed", None)
    assert 1 <= len(model.requests) <= 4
    assert key in str(model.requests[0].headers)
