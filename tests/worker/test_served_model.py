"""What the real servers' tests do not reach: other versions of Ollama, slow servers, and the corners of `ctx`."""

import socket
import threading

import pytest

from fleet.harness.faults import classify
from fleet.host.doctor.model_servers import check_server
from fleet.model.runs import Outcome
from fleet.model.settings import HarnessKind
from fleet.worker.preflight.agent_proxy import agent_proxy
from fleet.worker.preflight.served_model import ServedModel, ServerKind, fitted, overflow, refusal
from fleet.worker.preflight.server import ask_server
from fleet.worker.preflight.server_probe import probe
from tests.support.builders import a_profile
from tests.support.fake_ollama import OLLAMA, answering, ollama_with
from tests.support.socks import socks_server


def served_profile(url="", **keys):
    return a_profile(**{"harness": HarnessKind.CLAUDE, "command": (), "model": "m", "base_url": url, **keys})


@pytest.mark.parametrize(
    ("ctx", "context", "told"),
    [
        (None, 65_536, 65_536),
        (64_000, 131_072, 64_000),
        (120_000, 65_536, 65_536),
        (32_000, 65_536, 40_000),
        (32_000, None, 40_000),
        (None, 32_768, 40_000),
        (None, None, None),
    ],
)
def test_harness_is_told_the_smaller_context_but_not_one_that_starves_it(ctx, context, told):
    assert fitted(served_profile(ctx=ctx), ServedModel(ServerKind.OLLAMA, context=context)).ctx == told


@pytest.mark.parametrize(
    ("server", "context", "size", "verdict"),
    [
        (ServerKind.LLAMA_CPP, 8_192, 0, "held"),
        (ServerKind.LLAMA_CPP, 16_384, 9_000, "runs"),
        (ServerKind.LLAMA_CPP, 16_384, 90_000, "too long"),
        (ServerKind.OLLAMA, 24_000, 0, "held"),
        (ServerKind.OLLAMA, 32_768, 9_000, "runs"),
        (ServerKind.OLLAMA, 32_768, 60_000, "too long"),
    ],
)
def test_only_a_server_that_cuts_prompts_is_refused_a_doubtful_one(server, context, size, verdict):
    profile, served = served_profile(), ServedModel(server, context=context)
    assert verdict == (
        "held" if refusal(profile, served) else "too long" if overflow(profile, served, size) else "runs"
    )


def test_doctor_warns_of_a_context_that_suits_only_short_tasks():
    with answering(ollama_with(32_768)) as (url, _):
        [check] = check_server(served_profile(url), {})
    assert (check.level, "needs 40,000" in check.detail) == ("warn", True)


def test_ollama_that_does_not_show_its_context_is_trusted_only_as_far_as_ctx_and_is_never_ok():
    with answering(ollama_with(None)) as (url, _):
        levels = [check_server(served_profile(url, ctx=ctx), {})[0].level for ctx in (None, 8_000, 64_000)]
        assert overflow(served_profile(ctx=64_000), probe(served_profile(url), {}, 60), 200_000)
    assert levels == ["fail", "fail", "warn"]


def test_model_that_does_not_load_is_refused_in_ollamas_words():
    with answering(OLLAMA | {"/api/generate": (500, {"error": "not enough memory"})}) as (url, _):
        assert "not enough memory" in probe(served_profile(url), {}, 60).problem


def test_doctor_warns_of_a_free_profile_whose_model_is_a_copy_of_a_cloud_one():
    info = {"general.architecture": "glm", "glm.context_length": 200_000}
    with answering(OLLAMA | {"/api/show": {"remote_host": "https://cloud.test", "model_info": info}}) as (url, paths):
        context, cost = check_server(served_profile(url, is_free=True), {})
    assert ("200,000" in context.detail, "free: false" in cost.remedy) == (True, True)
    assert "/api/generate" not in paths


def test_unlisted_model_is_only_doubted_and_no_redirect_is_followed():
    with answering({"/": (307, ""), "/v1/models": {"data": [{"id": "another"}]}}) as (url, paths):
        served = probe(served_profile(url), {}, 60)
    assert (served.problem, "only another" in served.doubt, "/elsewhere" in paths) == (None, True, False)


def test_server_on_another_machine_is_asked_through_a_socks_proxy_and_one_on_this_is_not(tmp_path):
    def ask(url, proxy):
        return probe(served_profile(url, harness=HarnessKind.CODEX), {"ALL_PROXY": proxy}, 60)

    with answering(OLLAMA) as (url, _), socks_server(tmp_path) as socks:
        assert (ask(url, socks.url).server, socks.reached()) == (ServerKind.OLLAMA, set())
        url = url.replace("127.0.0.1", "127.1")  # Our own server, by a spelling that is not taken for loopback.
        assert ask(url, socks.url).server is ServerKind.OLLAMA
        assert socks.reached() == {url.removeprefix("http://")}
        assert "ALL_PROXY names a kind of proxy" in ask(url, f"socks://{socks.address}").doubt


@pytest.mark.parametrize(
    ("harness", "is_sandboxed", "env", "variable"),
    [
        ("claude", False, {"HTTPS_PROXY": "http://p"}, "HTTPS_PROXY"),
        ("claude", True, {"HTTPS_PROXY": "http://p"}, None),
        ("codex", False, {"HTTPS_PROXY": "http://p", "all_proxy": "socks5://p"}, "all_proxy"),
        ("opencode", False, {"ALL_PROXY": "http://p"}, "ALL_PROXY"),
        ("opencode", False, {"ALL_PROXY": "socks5://p"}, None),
        ("opencode", True, {"ALL_PROXY": "socks5://p"}, "ALL_PROXY"),
        ("codex", False, {"HTTP_PROXY": "no such://p", "no_proxy": "a,.test"}, None),
    ],
)
def test_proxy_is_the_one_that_the_harness_would_use(harness, is_sandboxed, env, variable):
    proxy = agent_proxy(served_profile("http://gpu.test", harness=HarnessKind(harness)), env, is_sandboxed=is_sandboxed)
    assert (proxy and proxy.variable) == variable


def test_worker_asks_through_the_agents_proxy_and_does_not_blame_the_server_for_it(monkeypatch):
    with answering(OLLAMA) as (url, _), socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        profile = served_profile(url.replace("127.0.0.1", "127.1"))
        env = {"HTTP_PROXY": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        assert "which HTTP_PROXY names" in probe(profile, env, 60).problem
        monkeypatch.setenv("http_proxy", env["HTTP_PROXY"])
        assert ask_server(profile, {}, 60, lambda: False).server is ServerKind.OLLAMA


def test_key_that_no_header_can_hold_is_not_repeated():
    with answering(OLLAMA) as (url, _):
        doubt = probe(served_profile(url), {"ANTHROPIC_API_KEY": "s3cret\n"}, 60).doubt
    assert ("the key in pass_env" in doubt, "s3cret" in doubt) == (True, False)


def test_run_can_be_stopped_while_its_model_loads():
    released = threading.Event()
    with answering(OLLAMA | {"/api/generate": lambda: released.wait() and None}) as (url, paths):
        try:
            assert ask_server(served_profile(url), {}, 3600, lambda: "/api/generate" in paths) == ServedModel()
        finally:
            released.set()


@pytest.mark.parametrize(
    "words",
    [
        '"tiny" does not support thinking',
        '"tiny" does not support tools',
        "Automatic parser generation failed: JSON schema conversion failed: Pattern must start with '^'",
    ],
)
def test_request_that_a_server_would_refuse_for_any_task_is_not_the_tasks_fault(words):
    assert classify(words, 400).outcome is Outcome.UNAVAILABLE
