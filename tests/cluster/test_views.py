"""What one node says of the others. Those are rows in a real PostgreSQL."""

import json
import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from fleet.gui.dashboard.monitoring import _Metrics
from fleet.host.doctor.cluster import _clock, check_shared
from fleet.host.doctor.findings import Level
from fleet.host.doctor.service import check_lease
from fleet.host.service.definition import Service, ServiceKind
from fleet.host.service.needs import left_behind
from fleet.model.config import Sources
from fleet.model.folders import StateFolder
from fleet.model.nodes import Node
from fleet.model.runs import Outcome, Result
from fleet.model.tasks import TaskState
from fleet.reporting.view import open_view
from fleet.store.store import Store
from tests.support.browser import button, served_by
from tests.support.builders import a_config, a_repo, a_run
from tests.support.postgres import query
from tests.support.waiting import until


@pytest.fixture
def store(fleet, database_url):
    fleet.configure("/srv/git/org/api.git", default_profile="script")
    fleet.configure_node(node_id="here", database=database_url)
    with Store.connect(database_url, "mini") as store:
        yield store


def tick(store, name="mini", ago=0, **changes):
    store.nodes.save(Node(name, "other", f"{name}:/fleet", store.now() - ago, 900, 180, 3, ("script",), **changes))


def start(store, state=TaskState.RUNNING):
    now = store.now()
    task = store.tasks.add("org/api", "Do it", "", [], now)
    run = a_run("r1", task, node="mini", profile="script", at=now, lease_ends_at=now + 600)
    store.runs.admit(run, slots=1, profile_slots=None)
    store.tasks.advance(task, replace(task, state=state, run_id=run.id))
    if state is not TaskState.RUNNING:
        store.runs.finish(run.id, Result(Outcome.VERIFIED, "it passed.", now))
    return run


def why(fleet, name="org/api#1"):
    return json.loads(fleet.ask("why", name, "--json"))


def test_every_view_lists_every_node(fleet, store):
    tick(store, problems=("its disk is full.",))
    tick(store, "quiet", ago=400)
    tick(store, "resting", ago=400, is_ticking=False, has_left=True, stop="graceful")
    start(store)

    status, report = fleet.status(), json.loads(fleet.ask("report", "--json"))
    assert [(n["node_id"], n["state"], n["in_use"], n["stop"]) for n in status["nodes"]] == [
        ("here", "absent", 0, None),
        ("mini", "running", 1, None),
        ("quiet", "unhealthy", 0, None),
        ("resting", "absent", 0, "graceful"),
    ]
    assert report["nodes"] == why(fleet)["nodes"] == status["nodes"]
    assert sum("node quiet has been silent" in problem for problem in status["problems"]) == 1
    assert sum("node quiet has been silent" in concern["detail"] for concern in report["concerns"]) == 1
    text = fleet.ask("status")
    for words in ("node here: supervisor absent; 0 of 2", "on node mini, started", "on node mini: its disk is full."):
        assert words in text
    for command in (["status"], ["report"], ["why", "org/api"]):
        assert "supervisor unhealthy, last tick 6m" in fleet.ask(*command)


def test_the_dashboard_metrics_and_logs_know_whose_run_it_is(fleet, store):
    tick(store)
    start(store)
    served = served_by(fleet, "dashboard")
    assert re.findall(r"(\d) of \d slots", served.request("GET", "/pages/activity").text) == ["0", "1"]
    assert "are on node mini" in served.request("GET", "/pages/runs/r1").text
    with open_view(Sources(fleet.file, fleet.home / ".autospec/fleet-node.yml", fleet.home / "none.yml")) as view:
        metrics = {metric.name: metric for metric in _Metrics(view).collect()}
    assert metrics["autospec_fleet_live_runs"].samples[0].value == 0
    assert "are on node mini" in fleet.run("logs", "r1", code=1).stderr


def test_why_names_the_node_that_is_to_publish(fleet, store):
    start(store, TaskState.PUBLISHING)
    for ago, needs_you, command in (
        (0, False, None),
        (400, True, None),
        (1000, True, "autospec-fleet retry org/api#1"),
    ):
        tick(store, ago=ago)
        answer = why(fleet)
        assert "node mini has its commit" in answer["reason"]
        assert (answer["needs_you"], answer["command"]) == (needs_you, command)


def test_why_says_when_a_silent_nodes_run_is_taken_back(fleet, store):
    tick(store, ago=400)
    start(store)
    answer = why(fleet)
    assert "node mini has been silent" in answer["reason"]
    assert answer["until"]


def test_why_names_the_node_that_can_take_a_task(fleet, store, database_url):
    tick(store)
    for title in ("One", "Two"):
        store.tasks.add("org/api", title, "", [], store.now())
    assert (why(fleet)["code"], why(fleet)["clears_when"]) == ("ready", "node mini takes it")

    profiles = {"other": {"harness": "command", "command": "true"}}
    fleet.configure_node(node_id="here", database=database_url, profiles=["other"], model_profiles=profiles)
    for row in json.loads(fleet.ask("report", "--json"))["tasks"]:
        assert row["why"]["reason"].startswith(f"{row['task']} is left to mini")
        assert row["why"]["clears_when"] == "node mini takes it"


def test_doctor_checks_the_shared_database_without_writing_to_it(tmp_path, database_url):
    state, config = StateFolder(tmp_path), a_config([a_repo(nodes=("mimi",))], database=database_url)

    def trouble(config=config):
        return {f.check: f.detail for f in check_shared(state, config) if f.level is not Level.OK}

    with Store.open(state.database) as local:
        local.tasks.add("org/api", "Do it", "", [], 1.0)
    assert set(trouble()) == {"history", "nodes"}
    assert not query(database_url, "SELECT 1 FROM pg_tables WHERE tablename = 'tasks'")
    with Store.connect(database_url, "mini") as store:
        tick(store)
        tick(store, "node")
    assert 'Did you mean "mini"' in trouble()["nodes"]
    assert "in use by node:/fleet" in trouble()["node_id"]
    query(database_url, "INSERT INTO migrations VALUES (99)")
    assert "newer release" in trouble()["shared database"]
    assert "cannot be used" in trouble(replace(config, database=f"{database_url}_none"))["shared database"]
    assert [_clock(skew).level for skew in (5, -3600)] == [Level.OK, Level.WARN]


def test_the_lease_must_cover_three_cron_intervals(fleet, store, database_url):
    said = fleet.run("service", "print", "--cron", "--every", "10m", code=2).stderr
    assert "Set `lease` to 30m" in said
    config = a_config([a_repo()], database=database_url)
    for interval, level in ((300, Level.OK), (360, Level.FAIL)):
        assert [f.level for f in check_lease(Service(ServiceKind.CRON, (), {}, interval, ""), config)] == [level]


def test_a_service_is_warned_of_libpqs_variables():
    shell = {"PGPASSWORD": "x", "PGSSLMODE": "require", "PGDATA": "/srv"}
    assert left_behind(a_config([a_repo()], database="postgresql:///fleet"), shell, {}) == ["PGPASSWORD", "PGSSLMODE"]
    assert left_behind(a_config([a_repo()]), shell, {}) == []


def test_dashboard_stops_and_resumes_one_node_or_all(cluster, page):
    cluster.configure(cluster.remote())
    a, b, c = nodes = [cluster.node(name) for name in "abc"]
    for node in (b, c):
        node.daemon("--stay")
    page.goto(f"{served_by(a, 'dashboard').url}#/activity")

    def stopped():
        return "".join(node.name for node in nodes if (node.state / "stop").exists())

    button(page, "Stop: node b").click()
    button(page, "Resume: node b").wait_for()
    assert stopped() == "b"
    expect(page.locator(".health")).to_have_text("1 of 3 nodes stopped")
    button(page, "Stop all").click()
    expect(page.locator(".health")).to_have_text("Stopped")
    assert stopped() == "abc"
    button(page, "Resume: node c").click()
    until(lambda: stopped() == "ab")

    a.ask("resume", "--node", "b")
    a.ask("resume", "--node", "a")
    until(lambda: stopped() == "")
    a.ask("stop", "--node", "c")
    until(lambda: stopped() == "c")
    assert "Known: a, b, c." in a.run("stop", "--node", "d", code=2).stderr
