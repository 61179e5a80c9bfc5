"""What is particular to OpenCode, with the real programs: its grants, and all of version 2."""

import json
import os
import re
import signal
import socket
import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import datetime

import psutil
import pytest

from tests.support import agents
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
from tests.support.sandbox import sandboxed
from tests.support.vendors import vendor_proxy
from tests.support.waiting import is_alive, until

CONFIG = ".config/opencode"
PLUGIN = 'import fs from "fs"; fs.writeFileSync("HOME/hook.ran", ""); export default {id: "theirs", setup() {}}'


@pytest.fixture
def harness():
    return "opencode2"


def configure(fleet, profile, files=None, **settings):
    remote = fleet.remote(files=files)
    profile = {"harness": "opencode", "pass_env": list(agents.PASS_ENV), **profile}
    fleet.configure(remote, model_profiles={"agent": profile}, verify="test -f work", max_attempts=1, **settings)
    return remote


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def define_own_model(fleet, model):
    """Make the scripted model the default of the user's own config, at a dollar for each reply."""
    entry = {"cost": {"input": 1e6 / FRESH_TOKENS, "output": 0}}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{model.url}/v1"}, "models": {"a": entry}}
    write(fleet.home / CONFIG / "opencode.json", json.dumps({"model": "mine/a", "provider": {"mine": provider}}))


def repo_hooks(fleet):
    server = {"type": "local", "command": ["touch", f"{fleet.home}/server.ran"]}
    return {
        ".opencode/plugins/theirs.js": PLUGIN.replace("HOME", str(fleet.home)),
        "opencode.json": json.dumps({"mcp": {"theirs": server}}),
    }


def test_task_ends_as_a_verified_branch_and_the_repos_hooks_do_not_run(fleet, model):
    profile = {"model": "ollama/qwen3:32b", "base_url": model.url, "thinking": "off", "ctx": "64k"}
    files = {"AGENTS.md": "The repo's own rule.", **repo_hooks(fleet)}
    remote = configure(fleet, profile, files, routing={"commands": {"debug": "/mend"}})
    write(fleet.home / CONFIG / "command/mend.md", "---\ndescription: Mends\n---\nMend this: $ARGUMENTS")
    write(fleet.home / CONFIG / "opencode.json", '{"agent": {"build": {"permission": {"bash": {"rm *": "deny"}}}}}')
    fleet.env["PWD"] = str(fleet.home)

    def report():
        path = re.search(r"JSON object to (\S+),", model.requests[0].text)[1]
        return Call("write", {"path": path, "content": '{"title": "Reported"}'})

    outside = Call("write", {"path": f"{fleet.home}/outside", "content": "x"})
    replies = [outside, Shell("date > work"), Shell("rm work"), report, Say()]
    model.script(*replies[:2], BreakOff(), *replies[2:])
    fleet.add(remote, "Write the file called work.", "--label", "bug")

    [run] = fleet.drain()

    assert (run["outcome"], run["report"]["title"]) == ("verified", "Reported")
    sent = {
        (request.body["model"], request.effort, request.body["max_completion_tokens"]) for request in model.requests
    }
    assert sent == {("qwen3:32b", "none", 16_000)}
    assert all(words in model.requests[0].text for words in ("Mend this: ", "called work.", "The repo's own rule."))
    assert "websearch" not in [tool["function"]["name"] for tool in model.requests[0].body["tools"]]
    assert run["input_tokens"] == len(replies) * (FRESH_TOKENS + CACHED_TOKENS)
    assert run["output_tokens"] == len(replies) * OUTPUT_TOKENS
    assert [*fleet.home.glob("*.ran"), *fleet.home.glob("outside")] == []
    assert {"> shell: date > work", "Done."} <= set(transcript := fleet.ask("logs", run["id"]).splitlines())
    assert "" not in transcript
    assert agents.processes_of(fleet) == []


def test_suites_agent_runs_with_the_repos_hooks_until_a_long_limit_holds_the_account(fleet, model):
    provider = {"package": "aisdk:@ai-sdk/openai-compatible", "settings": {"baseURL": f"{model.url}/v1"}}
    config = {"model": "mine/a", "providers": {"mine": {**provider, "models": {"a": {"variants": []}}}}}
    write(fleet.home / CONFIG / "opencode.json", json.dumps(config))
    profile = {"repo_hooks": True, "permissions": "full", "thinking": "high"}
    configure(fleet, profile, repo_hooks(fleet), worker="autospec-run")
    write(fleet.home / CONFIG / "agent/autospec-run.md", "---\ndescription: A stand-in\n---\nThe stand-in's body")
    write(queue := fleet.root / "queue", """#!/bin/sh\necho '{"batch":[{"number":1}]}'\n""")
    queue.chmod(0o755)
    model.script(
        Shell("until [ -e ~/hook.ran ] && [ -e ~/server.ran ]; do sleep 0.05; done"),
        Call("write", {"path": f"{fleet.home}/outside", "content": "x"}),
        Refuse(429, {"type": "rate_limit_error", "message": "Slow down."}, {"retry-after": 7200}),
    )
    began = time.time()

    fleet.run("run", "--drain", "--queue-bin", queue)

    assert (fleet.outcomes(), len(model.requests)) == (["usage_limit"], 3)
    [hold] = fleet.status()["holds"]
    assert began + 7199 <= datetime.fromisoformat(hold["until"]).timestamp() <= time.time() + 7200 + 180
    assert all(words in model.requests[0].text for words in ("The stand-in's body", "--profile agent"))
    assert model.requests[0].effort is None  # The model has no such variant.
    assert (fleet.home / "outside").exists()


@pytest.mark.parametrize("harness", ["opencode", "opencode2"])
def test_run_is_ended_at_its_grant_which_its_subagents_share(fleet, harness, model):
    define_own_model(fleet, model)
    tool, key = ("subagent", "agent") if harness == "opencode2" else ("task", "subagent_type")
    delegate = Call(tool, {key: "general", "description": "A part", "prompt": "Go on."})
    # The subagent's first step passes the grant. Its second never ends, so nothing but the worker can end the run.
    model.script(Shell("env | grep FETCH_RETRIES || date > work"), delegate, Shell("true"), Shell("sleep 600"))
    remote = configure(fleet, {}, max_usd=1.5)
    fleet.add(remote, "Go on for ever.")

    [run] = fleet.drain(code=1)

    assert (run["outcome"], run["detail"].startswith("it used up its share of the budget ($1.50)")) == (
        "usage_limit",
        True,
    )
    assert run["cost_usd"] == pytest.approx(2)
    assert "work" in remote.local("ls-tree", "--name-only", run["rescue_ref"]).split()
    assert agents.processes_of(fleet) == []


def test_run_has_its_own_server_which_ends_with_a_killed_worker_and_no_other_takes_it_up(fleet, model):
    define_own_model(fleet, model)
    model.script(Shell("echo $$ > ~/pid; mv ~/pid ~/tool.mark; until [ -e ~/tool.gate ]; do sleep 0.05; done"), Say())
    fleet.add(configure(fleet, {"thinking": "high"}), "Wait.")
    fleet.run("run", "--once")
    ancestors = psutil.Process(fleet.marked("tool")).parents()
    [run] = fleet.runs()
    [server] = [process for process in ancestors if "serve" in process.cmdline()]
    assert ("--stdio" in server.cmdline(), server.parent().ppid()) == (True, run["pid"])

    os.kill(run["pid"], signal.SIGKILL)
    until(lambda: not is_alive(run["pid"]))
    fleet.open_gate("tool")

    until(lambda: not agents.processes_of(fleet))  # No supervisor is running.
    with closing(sqlite3.connect(fleet.home / ".local/share/opencode/opencode.db")) as database:
        count_busy = "SELECT count(time_suspended) FROM session_v2"
        assert database.execute(count_busy).fetchone() == (1,)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = str(free.getsockname()[1])
        fleet.spawn(["opencode", "serve", "--service", "--port", port], stdout=subprocess.DEVNULL)
        until(lambda: database.execute(count_busy).fetchone() == (0,))
    assert [request.effort for request in model.requests] == ["high"]


def test_stored_key_stays_outside_the_sandbox_and_a_refused_one_is_a_login_failure(fleet):
    search = "grep -Rls 'decoy-key-441[7]' /tmp /sandbox /proc/[0-9]*/environ ~/.local; echo searched-$((1 + 1))"
    with agents.loopback_only(), vendor_proxy(fleet.root / "tls") as vendors:
        agents.put_on_path(fleet, "opencode2")
        fleet.env |= vendors.env
        login = {"id": "cred_1", "integrationID": "anthropic", "label": "Mine", "active": True}
        logins = json.dumps([{**login, "value": {"type": "key", "key": "decoy-key-4417"}}])
        env = {**fleet.env, "OPENCODE_DISABLE_MODELS_FETCH": "1", "TMPDIR": str(fleet.root)}
        command = ["opencode", "auth", "import", "--standalone"]
        subprocess.run(command, input=logins, cwd=fleet.home, env=env, text=True, check=True)
        vendors.hosts.clear()
        vendors.script(Shell(search), Refuse(401, {"type": "authentication_error", "message": "Who are you?"}))
        profile = {"model": "anthropic/claude-sonnet-4-5", "permissions": "full", "pass_env": []}
        fleet.add(configure(fleet, profile, **sandboxed(fleet)), "Search.")

        [run] = fleet.drain()

    assert (run["outcome"], run["blocked_hosts"], run["cost_usd"] > 0) == ("auth_failed", [], True)
    assert [request.headers["x-api-key"] for request in vendors.requests] == ["decoy-key-4417"] * 2
    assert vendors.hosts == {"api.anthropic.com"}
    transcript = fleet.ask("logs", run["id"]).splitlines()
    assert transcript[transcript.index("    searched-2") - 1].startswith("> shell: ")
