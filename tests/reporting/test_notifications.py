"""Real Apprise, and a server on loopback."""

import json
import signal
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from fleet.model.folders import StateFolder
from fleet.model.units import MINUTE
from fleet.reporting.notifications import sender
from fleet.reporting.notifications.notifier import Notifier
from tests.support.builders import a_config
from tests.support.clock import WallClock
from tests.support.servers import serving, silent_server
from tests.support.socks import socks_server
from tests.support.waiting import until

SECRET = "s3cr3t-webhook-path"


@pytest.fixture
def endpoint():
    endpoint = SimpleNamespace(letters=[], status=200, may_answer=threading.Event())
    endpoint.may_answer.set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            endpoint.letters.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            endpoint.may_answer.wait()
            self.send_response(endpoint.status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with serving(Handler) as address:
        endpoint.url = f"{address.replace('http', 'json')}/{SECRET}?rto=600"
        yield endpoint
        endpoint.may_answer.set()


@pytest.fixture
def fleet(fleet, endpoint):
    fleet.configure_node(node_id="mini", notify_env="ALERTS")
    fleet.env["ALERTS"] = endpoint.url
    return fleet


def alerts(fleet):
    with closing(sqlite3.connect(fleet.state / "fleet.db")) as database:
        return database.execute("SELECT tries, due_at IS NULL FROM alerts").fetchall()


def couriers(fleet):
    found = psutil.process_iter(["cmdline", "cwd"])
    return [p for p in found if sender.__name__ in (p.info["cmdline"] or ()) and p.info["cwd"] == str(fleet.folder)]


def test_parked_task_is_told_once_by_an_endpoint_that_hangs_then_fails_then_works(fleet, endpoint):
    clock = WallClock(fleet)
    remote = fleet.with_repo(max_attempts=1)
    task = fleet.add(remote, "mark worker $PPID; gate go; exit 3", title="Fix it, @everyone")
    endpoint.may_answer.clear()
    drain = fleet.start("run", "--drain")
    assert "ALERTS" not in psutil.Process(fleet.marked("worker")).environ()
    fleet.open_gate("go")

    assert drain.wait() == 1
    until(lambda: endpoint.letters)
    (waiting,) = couriers(fleet)
    assert SECRET not in " ".join(waiting.cmdline())
    endpoint.status = 500
    endpoint.may_answer.set()
    until(lambda: "refused it" in "".join(fleet.status()["problems"]))

    endpoint.status = 200
    endpoint.may_answer.clear()
    clock.jump(5 * MINUTE)
    fleet.run("run", "--once")  # It reads both streams to their end, as cron does.
    assert couriers(fleet)
    endpoint.may_answer.set()
    until(lambda: alerts(fleet) == [(2, True)])
    clock.jump(300 * MINUTE)
    fleet.run("run", "--once")

    assert alerts(fleet) == [(2, True)]
    assert [notification["title"] for notification in endpoint.letters] == [
        f"autospec-fleet on mini: {task} is parked"
    ] * 2
    assert f"autospec-fleet retry {task}" in endpoint.letters[1]["message"]
    assert "@everyone" not in endpoint.letters[1]["message"]
    assert fleet.status()["problems"] == []
    kept = [drain.log, *filter(Path.is_file, fleet.state.rglob("*"))]
    assert not [path for path in kept if SECRET.encode() in path.read_bytes()]


def test_hold_and_frozen_supervisor_are_each_told_once(fleet, endpoint):
    fleet.add(fleet.with_repo(setup="exit 7"))
    daemon = fleet.daemon()
    until(lambda: alerts(fleet) == [(1, True)])
    with closing(sqlite3.connect(fleet.state / "fleet.db", timeout=30)) as database:
        database.execute("BEGIN IMMEDIATE")  # So that it is not frozen in the middle of a write.
        daemon.send_signal(signal.SIGSTOP)
        until(lambda: psutil.Process(daemon.pid).status() == psutil.STATUS_STOPPED)
    fleet.run("run", "--once", code=1)
    fleet.run("run", "--once", code=1)
    until(lambda: alerts(fleet) == [(1, True)] * 2)

    held, frozen = endpoint.letters
    assert "repo org/api is held (setup_failed)" in held["title"]
    assert "autospec-fleet retry org/api" in held["message"]
    assert "node mini is unhealthy" in frozen["title"]
    assert f"kill -CONT {daemon.pid}" in frozen["message"]


def test_broken_database_is_told_once_without_it(tmp_path, monkeypatch, endpoint):
    state, config, posted = StateFolder(tmp_path), a_config([], notify_env="ALERTS"), []
    state.database.write_text("This is no database, though it is long enough to be read as one." * 9)
    dispatch = sender.dispatch
    monkeypatch.setattr(sender, "dispatch", lambda *arguments: posted.append(dispatch(*arguments)))
    for now in (0, 60):
        monkeypatch.setenv("ALERTS", endpoint.url)
        Notifier(state).failing(config, "the database is damaged.", now)
    assert [process.wait() for process in posted] == [0]
    assert "the database is damaged" in endpoint.letters[0]["message"]


def test_silent_service_is_cut_off_and_a_long_letter_is_cut_short(endpoint):
    with silent_server() as silent:
        urls = f"{silent.replace('http', 'json')}/?rto=600, nonsense://{SECRET}"
        result = sender.send(urls, sender.Notification("title", ("text",), time_limit=0.1))
    assert (result.delivered, SECRET in result.error) == (0, False)
    assert "not one that Apprise knows; service 1 (JSON) did not answer in time" in result.error

    assert sender.send(endpoint.url, sender.Notification("title", ("x" * 10**6,) * 3 + ("y",) * 900)).delivered == 1
    assert len(endpoint.letters[0]["message"]) < 2000


def test_report_is_sent_when_asked_and_says_why_it_cannot_be(fleet, endpoint):
    fleet.add(fleet.with_repo())
    assert fleet.json("report", "--notify")["totals"]["tasks"] == 1
    assert "1 task: 1 not started." in endpoint.letters[0]["message"]
    endpoint.status = 500
    refused = fleet.run("report", "--notify", code=1).stderr
    assert "service 1 (JSON) refused it" in refused
    assert SECRET not in refused

    (fleet.root / "sitecustomize.py").write_text("import sys; sys.modules['apprise'] = None")
    fleet.env["PYTHONPATH"] = str(fleet.root)
    assert "autospec-fleet[notify]" in fleet.run("report", "--notify", code=2).stderr
    del fleet.env["ALERTS"]
    assert "ALERTS, which notify_env names, is not set" in fleet.run("report", "--notify", code=2).stderr


def test_notification_goes_through_a_socks_proxy_and_a_bad_one_is_named(fleet, endpoint):
    fleet.with_repo()
    with socks_server(fleet.root) as socks:
        fleet.env["ALL_PROXY"] = socks.url
        fleet.run("report", "--notify")
        assert (len(endpoint.letters), socks.reached()) == (1, {endpoint.url.split("/")[2]})
        fleet.env["ALL_PROXY"] = f"socks://{socks.address}"
        assert "ALL_PROXY names a kind of proxy" in fleet.run("report", "--notify", code=1).stderr
