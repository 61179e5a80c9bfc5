"""What the real servers' tests do not reach: other versions of Ollama, slow servers, and the corners of `ctx`."""

import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import pytest

from fleet.harness.faults import classify
from fleet.host.doctor.model_servers import check_server
from fleet.model.runs import Outcome
from fleet.model.settings import HarnessKind
from fleet.worker.preflight.served_model import ServedModel, ServerKind, fitted, refusal
from fleet.worker.preflight.server import ask_server
from fleet.worker.preflight.server_probe import probe
from tests.support.builders import a_profile
from tests.support.servers import serving
from tests.support.socks import socks_server

OLLAMA = {"/": "Ollama is running", "/api/show": {"capabilities": ["tools"]}, "/api/generate": {}}


def served_profile(url="", **keys):
    return a_profile(**{"harness": HarnessKind.CLAUDE, "command": (), "model": "m", "base_url": url, **keys})


@contextmanager
def answering(replies):
    """A reply is a body, a status with a body, or a function that gives one. Yields the URL and the paths asked."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            paths.append(self.path)
            reply = replies.get(self.path, (404, {}))
            if (reply := reply() if callable(reply) else reply) is None:
                return
            status, body = reply if isinstance(reply, tuple) else (200, reply)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        def do_GET(self):
            self.do_POST()

    with serving(Handler) as url:
        yield url, paths


@pytest.mark.parametrize(
    ("ctx", "context", "told"),
    [(None, 65_536, 65_536), (64_000, 131_072, 64_000), (120_000, 65_536, 65_536), (32_000, 65_536, 40_000)],
)
def test_harness_is_told_the_smaller_context_but_not_one_that_starves_it(ctx, context, told):
    assert fitted(served_profile(ctx=ctx), ServedModel(ServerKind.OLLAMA, context=context)).ctx == told


def test_ollama_that_does_not_show_its_context_is_trusted_only_with_a_ctx():
    with answering(OLLAMA | {"/api/ps": {"models": [{"name": "m:latest"}]}}) as (url, _):
        served = probe(served_profile(url), {}, 60)
    assert "OLLAMA_CONTEXT_LENGTH" in refusal(served_profile(), served)
    assert refusal(served_profile(ctx=64_000), served) is None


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


def test_server_on_another_machine_is_asked_through_a_socks_proxy_and_one_on_this_is_not(tmp_path, monkeypatch):
    with answering(OLLAMA) as (url, _), socks_server(tmp_path) as socks:
        monkeypatch.setattr(os, "environ", {"ALL_PROXY": socks.url})
        assert (probe(served_profile(url), {}, 60).server, socks.reached()) == (ServerKind.OLLAMA, set())
        url = url.replace("127.0.0.1", "127.1")  # Our own server, by a spelling that is not taken for loopback.
        assert probe(served_profile(url), {}, 60).server is ServerKind.OLLAMA
        assert socks.reached() == {url.removeprefix("http://")}
        os.environ["ALL_PROXY"] = f"socks://{socks.address}"
        assert "ALL_PROXY names a kind of proxy" in probe(served_profile(url), {}, 60).doubt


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
