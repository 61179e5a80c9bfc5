"""One run or task that cannot be handled is set aside with a reason, and the others go on."""

import math
import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import count

import anyio
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from fleet.config.snapshot import ConfigSnapshot
from fleet.model.errors import DatabaseDownError
from fleet.model.evidence import Check, Evidence
from fleet.model.folders import StateFolder
from fleet.model.runs import Assignment, MissingResource, Outcome, Result, Usage, new_run_id
from fleet.model.spending import Account
from fleet.observe.heartbeat import Health, SupervisorHealth
from fleet.process.files import write_record
from fleet.process.locks import is_held
from fleet.reporting.formats.outline import as_markdown
from fleet.reporting.formats.report_json import report_json
from fleet.reporting.formats.report_outline import outline_of
from fleet.reporting.formats.status_json import status_json
from fleet.reporting.report import build_report
from fleet.reporting.status import Status
from fleet.store.store import Store
from fleet.supervisor.jobs import JobKind, Jobs
from fleet.supervisor.runs.admission import admit
from fleet.supervisor.runs.collect import record
from fleet.worker.run_files import read_result, write_assignment
from tests.support.builders import a_config, a_profile, a_repo
from tests.support.waiting import until


def change_database(fleet, sql):
    with closing(sqlite3.connect(fleet.state / "fleet.db", timeout=60)) as database, database:
        database.execute(sql)


def finished_run(fleet):
    """One pass starts a task, and its worker ends before another pass has looked. Returns the run's folder."""
    fleet.run("run", "--once")
    (folder,) = fleet.state.glob("runs/*")
    until(lambda: not is_held(folder / ".lock"))
    return folder


def test_nested_repo_whose_name_is_not_utf8_is_recorded(fleet):
    api, web = fleet.remote(), fleet.remote("org/web")
    fleet.configure(api, web, max_attempts=1)
    odd = fleet.add(api, r"""git init -q "$(printf 'caf\351')"; date > "$(echo caf*)/work" """)
    fleet.add(web)
    runs = {run["task"]: run for run in fleet.drain(code=1)}
    assert runs[odd]["outcome"] == "agent_failed"
    assert "caf\N{REPLACEMENT CHARACTER}/ is a git repository of its own" in runs[odd]["detail"]
    assert web.branches() == ["fleet/task-1"]
    fleet.run("stop")


@pytest.mark.parametrize("damage", ["emptied", "a folder", "refused by the database"])
def test_run_that_cannot_be_recorded_is_set_aside_and_not_paid_for_again(fleet, damage):
    remote = fleet.with_repo(parallel_repos=1)
    bad, good = fleet.add(remote), fleet.add(remote)
    folder = finished_run(fleet)
    if damage == "refused by the database":
        refuse = f"WHEN NEW.id = '{folder.name}' AND NEW.outcome = 'verified' BEGIN SELECT RAISE(ABORT, 'no'); END"
        change_database(fleet, f"CREATE TRIGGER refuse BEFORE UPDATE ON runs {refuse}")
    else:
        (folder / "result.json").unlink()
        (folder / "result.json").mkdir() if damage == "a folder" else (folder / "result.json").touch()
    fleet.run("status")

    fleet.run("run", "--drain", code=1)
    why = fleet.json("why", bad)
    assert (why["state"], why["needs_you"]) == ("parked", True)
    assert f"run {folder.name} could not be recorded" in why["reason"]
    assert remote.local("show", f"refs/fleet/rescue/{folder.name}:work") == "done"
    assert (fleet.journal(), remote.branches()) == ([bad, good], ["fleet/task-2"])
    fleet.run("gc")


def test_run_that_cannot_even_be_set_aside_is_named_and_other_repos_go_on(fleet):
    api, web = fleet.remote(), fleet.remote("org/web")
    fleet.configure(api, web)
    fleet.add(api)
    folder = finished_run(fleet)
    refuse = f"WHEN NEW.id = '{folder.name}' BEGIN SELECT RAISE(ABORT, 'no'); END"
    change_database(fleet, f"CREATE TRIGGER refuse BEFORE UPDATE ON runs {refuse}")
    fleet.add(web)
    fleet.run("run", "--drain", code=1)
    (hold,) = fleet.status()["holds"]
    assert (hold["name"], folder.name in hold["detail"], web.branches()) == ("org/api", True, ["fleet/task-1"])

    change_database(fleet, "DROP TRIGGER refuse")
    fleet.drain()
    assert (api.branches(), len(fleet.journal())) == (["fleet/task-1"], 2)


def test_publishing_that_fails_in_an_unforeseen_way_holds_only_its_task(fleet):
    remote = fleet.with_repo()
    bad, good = fleet.add(remote), fleet.add(remote)
    refuse = "WHEN NEW.task_key = '1' AND NEW.branch IS NOT NULL BEGIN SELECT RAISE(ABORT, 'not this one'); END"
    change_database(fleet, f"CREATE TRIGGER refuse BEFORE UPDATE ON runs {refuse}")
    fleet.run("run", "--drain", code=1)
    why = fleet.json("why", bad)
    assert (why["code"], "not this one" in why["reason"], fleet.task(good)["state"]) == ("error", True, "published")

    change_database(fleet, "DROP TRIGGER refuse")
    fleet.outwait_holds()
    fleet.drain()
    assert (fleet.task(bad)["state"], fleet.journal(), fleet.status()["holds"]) == ("published", [bad, good], [])


def test_damaged_rows_hide_and_stop_nothing_else(fleet):
    remote = fleet.with_repo()
    fleet.add(remote)
    fleet.drain()
    bad, good = fleet.add(remote), fleet.add(remote)
    change_database(fleet, "UPDATE tasks SET route = '{\"kind\": ', labels = '[' WHERE key = '2'")
    change_database(fleet, "UPDATE runs SET evidence = '[1]'")
    assert len(fleet.drain()) == 2
    assert (fleet.task(bad)["state"], fleet.task(good)["state"]) == ("blocked", "published")
    assert "damaged" in fleet.run("report").stdout

    fleet.run("retry", bad)
    assert fleet.drain()[-1]["branch"] == "fleet/task-2"


TEXT = st.text(st.characters() | st.sampled_from("\0\udce9\ud800%?'\n"), max_size=20)
FLOATS = st.floats() | st.sampled_from([1e300, 1e10, 0.5])
INTEGERS = st.integers(-(2**70), 2**70)
CHECKS = st.builds(Check, TEXT, st.none() | INTEGERS, FLOATS, TEXT)
RESULTS = st.builds(
    Result,
    st.sampled_from(Outcome),
    TEXT,
    ended_at=FLOATS,
    exit_code=st.none() | INTEGERS,
    commit_id=st.none() | TEXT,
    rescue_ref=st.none() | TEXT,
    signalled=st.booleans(),
    summary=TEXT,
    lacking=st.none() | st.sampled_from(MissingResource),
    resets_at=st.none() | FLOATS,
    early_death=st.none() | TEXT,
    usage=st.builds(
        Usage,
        *(st.none() | FLOATS, st.none() | INTEGERS, st.none() | INTEGERS),
        quota=st.none() | st.dictionaries(TEXT | st.just("seven_day"), FLOATS, max_size=2),
        week_ends_at=st.none() | FLOATS,
        output_guess=INTEGERS,
    ),
    evidence=st.none()
    | st.builds(Evidence, TEXT, CHECKS, st.none() | CHECKS, st.tuples(TEXT), weakened=st.tuples(TEXT)),
)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_any_result_can_be_recorded_and_shown(database, request, tmp_path, caplog):
    caplog.set_level("CRITICAL", "fleet")  # pytest-xdist cannot carry a captured log that holds a lone surrogate.
    url = request.getfixturevalue("database_url") if database == "postgres" else None
    state, numbers = StateFolder(tmp_path), count()
    accounts = {"p": Account(daily_usd=1e15, reserve=0.1)}

    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    @given(RESULTS)
    @example(Result(Outcome.AGENT_FAILED, "caf\udce9/ is a git repository of its own", 1.0))
    @example(Result(Outcome.AUTH_FAILED, "", math.nan, 2**40, usage=Usage(math.nan, 2**64, -1)))
    def check(result):
        repo, now = a_repo(f"org/r{next(numbers)}"), store.now()
        config = a_config([repo], accounts=accounts, database=url)
        task = store.tasks.add(repo.name, "Do it", "", (), now)
        work = Assignment(new_run_id(now), repo, a_profile(), task, "base")
        run, folder = admit(store, replace(config, accounts={}), work, task, now), state.run(work.run_id)
        folder.path.mkdir(parents=True)
        write_assignment(folder, work)
        write_record(folder.result, result, durable=False)

        show(config)
        assert record(store, run, folder, read_result(folder), store.now())
        recorded = store.runs.get(run.id)
        assert (recorded.outcome, store.tasks.get(task.id).state != "running") == (result.outcome, True)
        assert 0 <= recorded.counted_usd < math.inf
        show(config)
        store.tasks.advance(task := store.tasks.get(task.id), replace(task, state="cancelled"))
        store.retention.forget(math.inf)

    def show(config):
        status = Status(store, state, ConfigSnapshot(config, ()), SupervisorHealth(Health.ABSENT, None), store.now())
        report = build_report(store, status, 0)
        assert status_json(status)["repos"]
        assert list(report_json(report, store, status)["tasks"])
        assert list(as_markdown(outline_of(report)))

    with Store.connect(url, "node") if url else Store.open(state.database, create=False) as store:
        check()


def test_error_inside_a_jobs_task_group_is_reported_as_itself():
    """The loop would take the group for a bug, and would not wait for a database that is down."""
    error, reported = DatabaseDownError("the database is down."), []

    async def fail():
        raise error

    async def work():
        async with anyio.create_task_group() as group:
            group.start_soon(fail)

    async def report(error):
        reported.append(error)

    async def supervise():
        async with anyio.create_task_group() as group:
            Jobs(group, on_end=list, on_error=report).start(JobKind.PROBE, "forge", work)

    anyio.run(supervise)
    assert reported == [error]
