"""Schedules: when they fire, and that each occurrence fires once."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import datetime

import pytest

from fleet.config.load import load
from fleet.model.config import Sources
from fleet.model.errors import ConfigError
from fleet.model.tasks import TaskState
from fleet.store.store import Store
from fleet.supervisor.schedules import fire_due_schedules

NIGHTLY = 'schedules: [{name: tidy, cron: "30 2 * * *", title: Tidy up}]'
BERLIN, NEW_YORK = "CET-1CEST,M3.5.0,M10.5.0/3", "EST5EDT,M3.2.0,M11.1.0"


def config_of(folder, text):
    (folder / "fleet.yml").write_text(f"worker: builtin\nrepos: [/srv/org/api, /srv/org/web]\n{text}\n")
    return load(Sources(folder / "fleet.yml", folder / "node.yml", folder / "profiles.yml"))


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.fixture
def set_zone():
    with pytest.MonkeyPatch.context() as patch:

        def set_zone(zone):
            patch.setenv("TZ", zone)
            time.tzset()

        set_zone(BERLIN)
        yield set_zone
    time.tzset()


@pytest.fixture
def store(tmp_path):
    with Store.open(tmp_path / "fleet.db") as store:
        yield store


def fired(store, config, *moments):
    """The campaigns so far, after a tick at each moment. Their tasks end at once."""
    for moment in moments:
        fire_due_schedules(store, config, at(moment))
        for task in store.tasks.open():
            store.tasks.advance(task, replace(task, state=TaskState.DONE))
    return [campaign.name for campaign in store.campaigns.all()]


@pytest.mark.parametrize(
    ("ticks", "expected"),
    [
        pytest.param(["2027-01-04T12:00+01:00", "2027-01-05T02:29:59+01:00"], [], id="not for the past, nor early"),
        pytest.param(["2027-01-04T12:00+01:00", *["2027-01-05T02:30+01:00"] * 2], ["20270105-0230"], id="once"),
        pytest.param(["2027-01-04T12:00+01:00", "2027-01-09T12:00+01:00"], ["20270109-0230"], id="missed ones"),
        pytest.param(["2027-03-28T01:59+01:00", "2027-03-28T03:00+02:00"], ["20270328-0230"], id="a skipped hour"),
        pytest.param(
            ["2027-10-31T02:00+02:00", "2027-10-31T02:30+02:00", "2027-10-31T02:10+01:00", "2027-10-31T02:30+01:00"],
            ["20271031-0230"],
            id="a repeated hour",
        ),
        pytest.param(
            ["2037-01-01T12:00+01:00", "2027-01-04T12:00+01:00", "2027-01-05T02:30+01:00"],
            ["20270105-0230"],
            id="a clock that was wrong",
        ),
    ],
)
@pytest.mark.usefixtures("set_zone")
def test_when_it_fires(tmp_path, store, ticks, expected):
    assert fired(store, config_of(tmp_path, NIGHTLY), *ticks) == [f"tidy-{stamp}" for stamp in expected]


def test_nodes_in_two_time_zones_share_an_occurrence(tmp_path, store, set_zone):
    config = config_of(tmp_path, NIGHTLY)
    assert config.schedules[0].next_due(at("2027-01-04T12:00+01:00")) == at("2027-01-05T02:30+01:00")
    fired(store, config, "2027-01-04T12:00+01:00", "2027-01-05T02:30+01:00")
    set_zone(NEW_YORK)
    assert fired(store, config, "2027-01-05T02:31+01:00", "2027-01-05T02:30-05:00") == ["tidy-20270105-0230"]


@pytest.mark.usefixtures("set_zone")
def test_a_new_expression_does_not_make_up_for_the_past(tmp_path, store):
    nightly, at_noon = config_of(tmp_path, NIGHTLY), config_of(tmp_path, NIGHTLY.replace("30 2", "0 12"))
    fired(store, nightly, "2027-01-04T11:00+01:00")
    fired(store, at_noon, "2027-01-04T13:00+01:00")
    assert fired(store, nightly, "2027-01-05T11:00+01:00") == []


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_supervisors_that_tick_together_start_one_campaign(request, tmp_path, engine):
    config = config_of(tmp_path, NIGHTLY)
    url = request.getfixturevalue("database_url") if engine == "postgres" else None

    def tick(now):
        with Store.connect(url, "node") if url else Store.open(tmp_path / "fleet.db") as store:
            for day in range(5 if now else 1):
                fire_due_schedules(store, config, at("2027-01-04T12:00+00:00") + now + day * 86400)
            return [task.name for task in store.tasks.all()]

    tick(0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(tick, [86400] * 4))
    assert [name.partition("#")[0] for name in tick(86400)] == ["org/api", "org/web"]


@pytest.mark.parametrize(
    ("entry", "says"),
    [
        ('{name: a, cron: "61 * * * *", title: T}', "bad minute"),
        ('{name: a, cron: "* * * * * *", title: T}', "five fields"),
        ('{name: a, cron: "0 0 30 2 *", title: T}', "bad day-of-month"),
        ('{name: Deps, cron: "@daily", title: T}', "lower-case"),
        ('{name: a, cron: "@daily"}', "title: is missing"),
        ('{name: a, cron: "@daily", title: T, repos: [org/apo]}', 'Did you mean "org/api"?'),
        ('{name: a, cron: "@daily", title: T, profile: nope}', "unknown profile"),
        ('{name: a, cron: "@daily", title: T}, {name: a, cron: "@hourly", title: T}', "used twice"),
    ],
)
def test_a_bad_schedule_is_refused_at_its_line(tmp_path, entry, says):
    with pytest.raises(ConfigError) as caught:
        config_of(tmp_path, f"schedules: [{entry}]")
    (problem,) = caught.value.problems
    assert (":3: schedules[" in problem, says in problem) == (True, True), problem


def test_passes_from_cron_publish_each_occurrence_and_skip_a_repo_whose_last_one_is_open(fleet):
    repos = [fleet.remote("org/api", {"old": "\n"}), fleet.remote("org/web"), fleet.remote("other/tool")]
    schedule = {"name": "tidy", "cron": "@yearly", "title": "Tidy up", "body": "#!\nrm -f old\n", "repos": ["org/*"]}
    fleet.configure(*repos, schedules=[schedule])
    name = f"tidy-{time.strftime('%Y')}0101-0000"

    def rewind(rename_to):
        """Make the last New Year lie after the schedule was last handled, and its campaign an earlier one."""
        with closing(sqlite3.connect(fleet.state / "fleet.db")) as database, database:
            database.execute("UPDATE schedules SET handled_until = '2020-06-01T00:00:00'")
            database.execute("UPDATE campaigns SET name = ? WHERE name = ?", (rename_to, name))
            database.execute("UPDATE tasks SET campaign = ?, key = ? WHERE key = ?", (rename_to, rename_to, name))

    assert fleet.drain() == []
    rewind("none")
    fleet.run("run", "--once")
    fleet.drain()
    tasks = fleet.json("campaign", "status", name)["tasks"]
    assert [(task["task"], task["state"]) for task in tasks] == [
        (f"org/api#{name}", "published"),
        (f"org/web#{name}", "done"),
    ]
    assert repos[0].files(f"fleet/task-{name}") == []

    for file in fleet.state.glob("fleet.db*"):  # The run folders still know whose campaign it was.
        file.unlink()
    fleet.ask("resume")
    fleet.drain()
    rewind("tidy-earlier")
    assert "skipped 1 repo whose last task is still open" in fleet.run("run", "--drain").stderr
    assert fleet.journal()[2:] == [f"org/web#{name}"]

    # The pass that finds an occurrence due is also the first to see this merge.
    repos[0].git("update-ref", "refs/heads/main", f"fleet/task-{name}")
    rewind("tidy-merged")
    assert f"started {name} in 2 repos." in fleet.run("run", "--once").stderr
    assert [each["name"] for each in fleet.json("campaign", "list")["schedules"]] == ["tidy"]
