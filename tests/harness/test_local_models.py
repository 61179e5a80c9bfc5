"""The real harnesses against real Ollama and llama.cpp servers, whose model reads everything and changes nothing."""

import json
import socket
from contextlib import ExitStack

import pytest

from fleet.host.doctor.model_servers import check_server
from fleet.model.settings import HarnessKind
from tests.support import agents, local_servers
from tests.support.builders import a_profile
from tests.support.local_servers import WITH_THINKING, WITH_TOOLS, WITHOUT_TOOLS
from tests.support.model_server import Say, Shell
from tests.support.tiny_model import ANSWER, write_tiny_model

TASK = "Write the file called work."
OLLAMAS_DEFAULT = 4096


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    write_tiny_model(path := tmp_path_factory.mktemp("model") / "tiny.gguf")
    return path


@pytest.fixture
def harness():
    """The quickest to start, for a test of what comes before the harness."""
    return "codex"


@pytest.fixture
def start(fleet, model, model_file):
    with ExitStack() as stack:
        yield lambda server, *options, **env: stack.enter_context(server(fleet.root, model_file, *options, **env))


@pytest.fixture
def configure(fleet, harness):
    remote = fleet.remote()

    def configure(url, model="ollama/tiny", pass_env=(), setup=None, **keys):
        profile = {"harness": harness.removesuffix("2"), "model": model, "base_url": url, **keys}
        profile |= {"permissions": "full", "pass_env": [*agents.PASS_ENV, *pass_env]}
        fleet.configure(remote, model_profiles={"local": profile}, max_attempts=1, setup=setup)
        return remote

    return configure


def run_a_task(fleet, remote, text=TASK, code=1):
    fleet.add(remote, text)
    return fleet.drain(code=code)[-1]


def server_checks(fleet, code=0):
    checks = fleet.json("doctor", code=code)["checks"]
    return [check for check in checks if check["subject"] == "server of profile local"]


def assert_answered_for_free(run):
    assert (run["outcome"], run["cost_usd"]) == ("no_change", 0), run["detail"]
    assert ANSWER in run["detail"]
    assert run["input_tokens"] > OLLAMAS_DEFAULT


@pytest.mark.parametrize(
    ("harness", "template", "thinking", "ending"),
    [
        pytest.param("claude", WITH_THINKING, "off", "think=false level=;", id="claude-off"),
        pytest.param("codex", WITH_THINKING, "minimal", "think=true level=low;", id="codex-minimal"),
        pytest.param("opencode2", WITH_THINKING, "high", "think=true level=high;", id="opencode2-high"),
        pytest.param("opencode", WITH_TOOLS, "high", "assistant:", id="opencode-model-cannot-think"),
    ],
)
def test_model_gets_the_whole_prompt_from_ollama_and_a_thinking_level_if_it_has_one(
    fleet, harness, start, configure, template, thinking, ending
):
    server = start(local_servers.ollama, OLLAMA_CONTEXT_LENGTH="48000")
    server.create("tiny", template)

    run = run_a_task(fleet, configure(server.url, thinking=thinking))

    assert_answered_for_free(run)
    [prompt] = server.prompts()
    assert (prompt.startswith("tools: "), TASK in prompt, prompt.endswith(f'{ending}"')) == (True, True, True)
    assert "truncating" not in server.log.read_text()
    if harness == "claude":  # The others do not say what they were told.
        assert '"contextWindow":48000' in fleet.run("logs", "--raw", run["id"]).stdout


@pytest.mark.parametrize("harness", ["claude", "codex", "opencode2"])
def test_model_gets_the_whole_prompt_from_llama_cpp(fleet, start, configure):
    server = start(local_servers.llama_cpp, "--ctx-size", "32768")
    del fleet.env["NO_PROXY"], fleet.env["no_proxy"]  # No proxy is asked for a server on this machine.

    assert_answered_for_free(run_a_task(fleet, configure(f"{server.url}/v1", model="tiny", thinking="high")))
    [slot] = json.loads(server.send("/slots"))
    assert all(words in slot["prompt"] for words in ("tools: ", TASK))


def test_context_that_would_cut_every_prompt_holds_the_profile_and_costs_no_attempt(fleet, start, configure):
    server = start(local_servers.ollama, OLLAMA_CONTEXT_LENGTH=str(OLLAMAS_DEFAULT))
    server.create("tiny")
    # Another client has loaded it with a size that our requests would not get.
    server.send("/api/generate", {"model": "tiny", "options": {"num_ctx": 64_000}})

    run = run_a_task(fleet, configure(server.url, ctx="64k", thinking="high"), code=0)

    assert (run["outcome"], server.prompts()) == ("unavailable", [])
    [hold] = fleet.status()["holds"]
    assert hold["scope"] == "profile"
    assert all(words in hold["detail"] for words in ("4,096 tokens", "OLLAMA_CONTEXT_LENGTH=64000"))
    [check] = server_checks(fleet, code=1)
    assert (check["level"], "OLLAMA_CONTEXT_LENGTH=64000" in check["remedy"]) == ("fail", True)

    server.create("tiny", num_ctx=64_000)
    fleet.ask("resume", "--profile", "local")
    assert_answered_for_free(fleet.drain(code=1)[-1])  # The task still had its only attempt.


def test_task_that_is_too_long_for_the_context_is_not_sent_and_holds_nothing(fleet, start, configure):
    server = start(local_servers.ollama, OLLAMA_CONTEXT_LENGTH="16384", OLLAMA_KEEP_ALIVE="0")
    server.create("tiny")

    run = run_a_task(fleet, configure(server.url, setup="false"), "Mend this. " * 2000)

    assert (run["outcome"], server.prompts(), fleet.status()["holds"]) == ("agent_failed", [], [])
    assert all(words in run["detail"] for words in ("16,384", "not started", "OLLAMA_CONTEXT_LENGTH"))
    assert "Shorten the task" in fleet.task(run["task"])["reason"]


def test_doctor_asks_ollama_about_the_model(start):
    server = start(local_servers.ollama, OLLAMA_CONTEXT_LENGTH="32768")
    server.create("team/Tiny:1b")
    server.create("same-weights")
    server.create("chatty", WITHOUT_TOOLS)
    for model, ctx, level, words in (
        ("ollama/team/tiny:1b", None, "ok", "told to use 32,768. It cannot think"),
        ("ollama/team/tiny:1b", 120_000, "warn", "OLLAMA_CONTEXT_LENGTH=120000"),
        ("ollama/team/tiny:1b", 1_000_000, "warn", "at most 131,072"),
        ("same-weights", None, "ok", "32,768"),  # Ollama lists its runner under the name that loaded it.
        ("absent", None, "fail", "ollama pull absent"),
        ("chatty", None, "fail", "cannot call tools"),
    ):
        profile = a_profile(harness=HarnessKind.CODEX, command=(), base_url=server.url, model=model, ctx=ctx)
        [check] = check_server(profile, {})
        assert (check.level, words in f"{check.detail} {check.remedy}") == (level, True), check
    assert server.prompts() == []


def test_doctor_asks_llama_cpp_with_the_key_that_the_agent_gets(fleet, start, configure):
    server = start(local_servers.llama_cpp, "--ctx-size", "8192", "--api-key", "made-up-key")
    fleet.env["OPENAI_API_KEY"] = "made-up-key"

    configure(server.url)
    assert ["refuses the key" in check["detail"] for check in server_checks(fleet)] == [True]

    configure(server.url, pass_env=["OPENAI_API_KEY"])
    [check] = server_checks(fleet, code=1)
    assert ("8,192 tokens" in check["detail"], "--ctx-size 64000" in check["remedy"]) == (True, True)


def test_template_that_would_drop_the_tools_holds_the_profile(fleet, start, configure):
    server = start(local_servers.llama_cpp, "--ctx-size", "65536", "--chat-template", "chatml")

    run = run_a_task(fleet, configure(server.url), code=0)

    assert (run["outcome"], "leaves the tools out" in run["detail"]) == ("unavailable", True)


def test_server_that_is_not_running_fails_doctor_and_holds_the_profile(fleet, model, configure):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        run = run_a_task(fleet, configure(f"http://127.0.0.1:{closed.getsockname()[1]}"), code=0)
        assert [check["level"] for check in server_checks(fleet, code=1)] == ["fail"]
    assert (run["outcome"], "Start the server" in run["detail"]) == ("unavailable", True)


def test_codex_compacts_at_the_profiles_ctx_where_the_server_names_none(fleet, model, configure, monkeypatch):
    monkeypatch.setattr("tests.support.model_server.FRESH_TOKENS", 19_000)
    configure(model.url)
    assert ["Set `ctx`" in check["remedy"] for check in server_checks(fleet)] == [True]
    model.script(Shell("date > work"), Say())

    fleet.add(configure(model.url, ctx="20k"), TASK, "--label", "ctx:20k")

    assert [run["outcome"] for run in fleet.drain()] == ["verified"]
    assert "COMPACTION" in model.requests[1].text


@pytest.mark.parametrize("harness", ["claude"])
def test_claude_is_left_room_to_work_in_a_small_context(fleet, model, configure, monkeypatch):
    monkeypatch.setattr("tests.support.model_server.FRESH_TOKENS", 16_000)  # Its own prompt, and a short task.
    model.script(Shell("date > work"), Say())

    fleet.add(configure(model.url, ctx="32k"), TASK, "--label", "ctx:32k")

    assert [run["outcome"] for run in fleet.drain()] == ["verified"]
    assert [request.body["max_tokens"] for request in model.requests] == [5000, 5000]
