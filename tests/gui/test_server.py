"""The commands that serve, and the guard in front of every route."""

import re
import signal
import socket
from urllib.parse import urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families

from fleet.gui.dashboard import routes as dashboard
from fleet.gui.editor import routes as editor
from fleet.model.config import Sources
from tests.support.waiting import until


def is_listening(served):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(served.url).port)) == 0


def test_gui_needs_gh(fleet):
    fleet.env["PATH"] = fleet.env["PATH"].partition(":")[0]
    assert "code_health:fleet_gui_missing_gh" in fleet.run("gui", "--no-browser", code=1).stderr


def test_once_fails_when_a_fetch_does(fleet, with_gh):
    url, *lines = fleet.run("gui", "--once", "--print-url", code=1).stdout.splitlines()
    assert 49152 <= int(re.fullmatch(r"http://127\.0\.0\.1:(\d+)/\?t=[0-9a-f]{16}", url)[1]) <= 65535
    assert lines == ["fleet-gui: smoke /api/repos -> 503", "fleet-gui: smoke /api/config -> 200"]
    fleet.with_repo()
    assert "-> 200" in fleet.run("dashboard", "--once").stdout


@pytest.mark.parametrize("command", ["gui", "dashboard"])
def test_every_route_wants_the_token_and_our_own_host_and_origin(fleet, with_gh, serve, command):
    fleet.with_repo()
    served, sources = serve(command), Sources(fleet.file, fleet.file, fleet.file)
    routes = editor.routes(sources, print) if command == "gui" else dashboard.routes(sources)
    calls = [(method, re.sub("{.*?}", "x", route.path)) for route in routes for method in route.methods - {"HEAD"}]
    assert {method for method, _ in calls} == {"GET", "POST"}
    for method, path in calls:
        assert served.request(method, path, token=False).status == 401
        for header, status in [
            ({"X-Autospec-Token": "0" * 15 + "é"}, 401),
            ({"Host": "fleet.example"}, 403),
            ({"Origin": "http://127.0.0.1:1"}, 403),
            ({"Origin": "null"}, 403),
            ({"Content-Length": "1000001"}, 413),
            ({"Transfer-Encoding": "chunked"}, 411),
        ]:
            assert served.request(method, path, headers=header).status == status, (path, header)

    assert served.request("GET", "/", token=False).text == ""
    assert served.request("GET", "/api/x", token=False).text == '{"error": "unauthorized"}'
    assert served.request("GET", "/api/x").json() == {"error": "not_found"}
    assert served.request("GET", "/static/../guard.py", token=False).status == 404
    home = served.request("GET", f"/?{urlsplit(served.url).query}", token=False)
    assert (home.status, home.headers["content-security-policy"][:19]) == (200, "default-src 'none';")


def test_requests_with_no_token_do_not_keep_the_gui_alive(fleet, with_gh, serve):
    fleet.env["AUTOSPEC_GUI_IDLE_SECS"] = "2"
    served = serve("gui")

    def has_ended():
        try:
            served.request("GET", "/api/config", token=False)
            served.request("GET", "/static/base.css", token=False)
        except OSError:
            return True

    until(has_ended)
    assert (served.process.wait(), "idle_timeout" in served.process.log.read_text()) == (0, True)


def test_run_serves_health_and_metrics_without_a_token_or_any_task_text(fleet, serve):
    name = fleet.add(fleet.with_repo(accounts={"script": {"daily_usd": 5}}), title="A private title")
    served = serve("run", "--http", "0")
    fleet.await_state(name, "published")

    def health():
        return served.request("GET", "/healthz", token=False).status

    metrics = served.request("GET", "/metrics", token=False).text
    samples = {
        (sample.name.removeprefix("autospec_fleet_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(metrics)
        for sample in family.samples
    }
    wanted = {("healthy",): 1, ("runs_total", "verified"): 1, ("tasks", "published"): 1, ("budget_usd", "script"): 5}
    assert (health(), {key: samples[key] for key in wanted}) == (200, wanted)
    assert "private" not in metrics
    assert "org/api" not in metrics
    assert [served.request("GET", "/", token=token).status for token in (True, False)] == [200, 401]

    served.process.send_signal(signal.SIGSTOP)
    until(lambda: health() == 503)
    served.process.kill()
    until(lambda: not is_listening(served))

    again = serve("run", "--http", str(urlsplit(served.url).port))
    assert again.url == served.url
    fleet.run("stop")
    assert (again.process.poll(), health()) == (None, 200)


def test_port_in_use_is_reported_before_any_work_starts(fleet):
    fleet.add(fleet.with_repo())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another port" in fleet.run("run", "--http", taken.getsockname()[1], code=1).stderr
    assert fleet.runs() == []
