"""`why` and the report's groups, on a real store in states that are set by hand."""

import time
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from fleet.config.snapshot import ConfigSnapshot
from fleet.model.agent_report import AgentReport
from fleet.model.evidence import Check, Evidence, FileStat, Results
from fleet.model.folders import StateFolder
from fleet.model.holds import Hold, Scope
from fleet.model.routes import TaskHints
from fleet.model.runs import Outcome, Result, Usage
from fleet.model.spending import Account
from fleet.model.tasks import Change, Gate, TaskState
from fleet.model.units import DAY, HOUR
from fleet.observe.heartbeat import Health, SupervisorHealth
from fleet.policy.explain import why_repo
from fleet.policy.holds import needs_a_person
from fleet.process.locks import Lock
from fleet.process.stopfile import StopMode, write_stop
from fleet.reporting.costs import cost_of
from fleet.reporting.formats.outline import as_markdown
from fleet.reporting.formats.report_json import report_json
from fleet.reporting.formats.report_outline import outline_of
from fleet.reporting.formats.wording import cost_in_words
from fleet.reporting.report import build_report
from fleet.reporting.status import Status
from fleet.store.store import Store
from tests.support.builders import a_config, a_profile, a_repo, a_run
from tests.support.proposals import in_order

NOW = time.time()
PASSED = Evidence("make test", Check("a" * 40, 0, 12, "/log"), tests=("t.py",), before=Check("b" * 40, 1, 9, "/old"))


class World:
    def __init__(self, path):
        self.state = StateFolder(path)
        self.store = Store.open(self.state.database, create=False)
        profiles = [a_profile(escalate_to="big"), a_profile("big", account="dear")]
        self.config = a_config([a_repo(), a_repo("org/web")], profiles)
        self.health = Health.RUNNING
        self.locks = []

    def task(self, *results, repo="org/api", title="Do it", ago=HOUR, **changes):
        """A result of None is a live run."""
        task = self.store.tasks.add(repo, title, "", [], NOW - ago)
        for index, result in enumerate(results):
            run = a_run(f"{repo[4:]}-{task.key}-{index}", task, at=NOW - ago, account="p")
            assert self.store.runs.admit(run, slots=9, profile_slots=None)
            changes["run_id"] = run.id
            if result:
                self.store.runs.finish(run.id, replace(result, ended_at=NOW - ago))
            else:
                self.state.run(run.id).path.mkdir(parents=True)
                self.locks.append(Lock.take(self.state.run(run.id).lock))
        changed = replace(task, **changes)
        self.store.tasks.advance(task, changed)
        self.store.tasks.save_issue(changed, NOW)
        return changed

    def hold(self, scope, name, cause, **changes):
        self.store.holds.place(Hold(scope, name, cause, "it went wrong.", NOW, **changes))

    def status(self):
        loaded = ConfigSnapshot(self.config, ())
        return Status(self.store, self.state, loaded, SupervisorHealth(self.health, None), NOW)

    def why(self, subject):
        status = self.status()
        answer = why_repo(status.plan, subject) if isinstance(subject, str) else status.task(subject).why
        return answer.code, answer.until and round(answer.until - NOW), answer.command

    def report(self):
        return build_report(self.store, self.status(), NOW - 12 * HOUR)

    def report_json(self):
        return report_json(self.report(), self.store, self.status())


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path)
    with world.store:
        yield world
    for lock in world.locks:
        lock.close()


def ended(outcome, evidence=None, **usage):
    return Result(outcome, "it ended.", usage=Usage(**usage), evidence=evidence)


def test_each_task_of_a_repo_gets_its_own_obstacle(world):
    running = world.task(None, state=TaskState.RUNNING)
    behind = world.task()
    waiting = world.task(not_before=NOW + 90, attempts=1)
    escalated = world.task(hints=TaskHints(failed_with=("p",)))
    blocked = world.task(gate=Gate.WAITING, gate_reason="it waits for #1.")
    spent = world.task(attempts=3)
    world.hold(Scope.ACCOUNT, "dear", "usage_limit", until=NOW + HOUR)

    assert world.why(running) == world.why("org/api") == ("running", None, None)
    assert world.why(behind) == ("in_line", None, None)
    assert world.why(waiting) == ("backoff", 90, "autospec-fleet retry org/api#3")
    assert world.why(escalated) == ("usage_limit", HOUR, "autospec-fleet resume --profile big")
    assert world.why(blocked) == ("waiting", None, None)
    assert world.why(spent) == ("parked", None, "autospec-fleet retry org/api#6")


def test_obstacles_come_one_at_a_time(world):
    task = world.task()
    world.task(None, repo="org/web", state=TaskState.RUNNING)
    world.config, world.health = replace(world.config, slots=1), Health.ABSENT
    world.hold(Scope.REPO, "org/api", "setup_failed", until=NOW + 60)
    world.hold(Scope.PROFILE, "p", "paused")
    write_stop(world.state.stop, StopMode.GRACEFUL, NOW)

    assert world.why(task) == world.why("org/api") == ("stopped", None, "autospec-fleet resume")
    world.state.stop.unlink()
    assert world.why(task) == ("setup_failed", 60, "autospec-fleet retry org/api")
    world.store.holds.lift(Scope.REPO, "org/api")
    assert world.why(task) == ("paused", None, "autospec-fleet resume --profile p")
    world.store.holds.lift(Scope.PROFILE, "p")
    assert world.why(task) == ("no_slot", None, None)
    world.config = replace(world.config, slots=2)
    assert world.why(task) == ("no_supervisor", None, "autospec-fleet run")
    world.health = Health.RUNNING
    assert world.why(task) == ("ready", None, None)


def test_spent_budget_clears_by_time_and_by_no_command(world):
    world.config = replace(world.config, accounts={"p": Account(daily_usd=5)})
    task = world.task(ended(Outcome.STOPPED, cost_usd=5))
    assert world.why(task) == ("budget", DAY - HOUR, None)
    (account,) = world.report().accounts
    assert (account.counted_usd, account.limits.daily_usd) == (5, 5)


def test_idle_repo_names_the_task_that_needs_you(world):
    assert world.why("org/api") == ("idle", None, "autospec-fleet task add org/api TITLE")
    world.task(gate=Gate.BLOCKED, gate_reason="it has a label.")
    world.task(state=TaskState.PARKED)
    assert world.why("org/api") == ("parked", None, "autospec-fleet retry org/api#2")


@pytest.mark.parametrize(
    ("cause", "until", "failures", "expected"),
    [
        ("auth_failed", NOW + 60, 1, True),
        ("branch_taken", None, 1, True),
        ("unavailable", NOW + 60, 1, False),
        ("unavailable", NOW + 60, 4, True),
        ("usage_limit", NOW + 60, 9, False),
        ("paused", None, 1, False),
        ("budget_in_use", None, 1, False),
    ],
    ids=lambda value: "timed" if isinstance(value, float) else None,
)
def test_which_holds_need_a_person(cause, until, failures, expected):
    assert needs_a_person(Hold(Scope.PROFILE, "p", cause, "", NOW, until, failures)) is expected


def test_every_task_of_the_period_is_in_one_group(world):
    failure, success = ended(Outcome.VERIFY_FAILED, cost_usd=1), ended(Outcome.VERIFIED, PASSED, cost_usd=2)
    doubt = ended(Outcome.DOUBTFUL, replace(PASSED, weakened=("t.py skips a test",)))
    world.task(success, state=TaskState.DONE, ago=3 * DAY)
    world.store.tasks.date_endings(NOW - 2 * DAY)
    expected = {
        world.task(failure, state=TaskState.PARKED, ago=3 * DAY): "needs_you",
        (red := world.task(ended(Outcome.BASE_RED))): "needs_you",
        world.task(gate=Gate.UNTRUSTED): "needs_you",
        world.task(success, state=TaskState.PUBLISHED): "ready_for_review",
        world.task(ended(Outcome.UNVERIFIED), state=TaskState.PUBLISHED): "ready_for_review",
        world.task(doubt, state=TaskState.PUBLISHED): "doubtful",
        world.task(failure, attempts=1): "failed",
        world.task(failure, attempts=0): "not_started",
        world.task(ended(Outcome.AUTH_FAILED)): "not_started",
        world.task(gate=Gate.BLOCKED): "not_started",
        world.task(success, state=TaskState.PUBLISHING): "running",
        world.task(
            failure, success, state=TaskState.DONE, change=Change("branch", pull=4, is_merged=True), ago=3 * DAY
        ): "merged",
        world.task(success, state=TaskState.DONE): "closed",
        world.task(ended(Outcome.STOPPED), gate=Gate.WITHDRAWN): "closed",
        world.task(state=TaskState.CANCELLED): "closed",
        world.task(failure, None, attempts=1, state=TaskState.RUNNING): "running",
    }
    world.store.tasks.date_endings(NOW - HOUR)
    world.hold(Scope.TASK, red.name, "base_red", base="abc")
    world.hold(Scope.PROFILE, "p", "auth_failed", until=NOW + 60)

    report = world.report_json()
    assert [(row["task"], row["group"]) for row in report["tasks"]] == [(t.name, g) for t, g in expected.items()]
    assert report["totals"].pop("tasks") == sum(report["totals"].values()) == len(expected)
    assert [concern["command"] for concern in report["concerns"]] == ["autospec-fleet resume --profile p"]
    assert report["spending"]["merged"]["usd_each"] == 3
    assert report["spending"]["total"]["reported_usd"] == 9
    text = "\n".join(as_markdown(outline_of(world.report())))
    assert [text.count(f"{task.name}**: Do it") + text.count(f"{task.name}: Do it") for task in expected] == [1] * 16
    assert "Weakened: t.py skips a test" in text
    assert f"{PASSED.proof}\n  - Tests: t.py" in text


def test_autospec_run_runs_are_reported_though_they_have_no_task(world):
    run = a_run("suite", "org/api", at=NOW - HOUR, account="p")
    world.store.runs.admit(run, slots=1, profile_slots=None)
    world.store.runs.finish(run.id, replace(ended(Outcome.FINISHED, cost_usd=7), ended_at=NOW))
    assert "- **org/api**: 1 run: 1 finished; \\$7.00." in as_markdown(outline_of(world.report()))


@pytest.mark.parametrize(
    ("usages", "words"),
    [
        ([Usage()], "cost unknown"),
        ([Usage(0.0)], "$0.00"),
        ([Usage(0.001)], "under $0.01"),
        ([Usage(None, 10**6, 0)], "$2.00 estimated"),
        (
            [Usage(1.5, 9, 9), Usage(None, 10**6, 0), Usage()],
            "$3.50 ($2.00 of it estimated) plus 1 run of unknown cost",
        ),
    ],
)
def test_cost_that_was_not_reported_is_never_zero(usages, words):
    assert cost_in_words(cost_of([a_run("id", "org/api", usage=u) for u in usages])) == words


@pytest.mark.parametrize(
    "text",
    [
        "<img src=x onerror=alert(1)> <!-- hides the rest",
        "![a](http://127.0.0.1/x) [b](http://127.0.0.1) <http://127.0.0.1>",
        "*a* __b__ ~~c~~ &amp; \\* snake_case",
        "# heading",
        "1. item",
        "``` fence",
        "---",
    ],
)
def test_task_text_stays_text_in_markdown(world, text):
    world.task(title=text, state=TaskState.PARKED, reason=text)
    tokens = MarkdownIt().enable("strikethrough").parse("\n".join(as_markdown(outline_of(world.report()))))
    shown = [child.content for token in tokens for child in token.children or () if child.type == "text"]
    assert f": {text}" in shown
    assert text in shown


def test_published_task_shows_the_run_that_it_published_in_brief(world):
    results = Results(9, still_fail=("test_red",), old_tests_fail=("test_old",), counts={"still_fail": 4})
    published = replace(
        ended(Outcome.NO_WORSE, replace(PASSED, results=results)),
        report=AgentReport(title="Round down"),
        changes=(FileStat("notes.tmp", 3, 0, is_leftover=True),),
    )
    task = world.task(published, ended(Outcome.VERIFY_FAILED), state=TaskState.PUBLISHED)
    world.store.tasks.advance(task, replace(task, run_id="api-1-0"))
    world.task(ended(Outcome.GAVE_UP), state=TaskState.PARKED)

    row = next(world.report_json()["tasks"])
    assert (row["group"], row["run"], row["leftovers"]) == ("doubtful", "api-1-0", ["notes.tmp"])
    assert in_order(
        "\n".join(as_markdown(outline_of(world.report()))),
        *("gave_up: it ended.", "Breaks old tests: test_old", "declared no change", "test_red and 3 more"),
        *("later steps", "Round down", "1 file, +3 -0", "scratch files: notes.tmp"),
    )
