"""The dashboard's own logic, without a browser."""

import sqlite3
import threading
from contextlib import closing
from dataclasses import replace

import pytest

from fleet.gui.dashboard import buttons, routes
from fleet.gui.dashboard.cache import Cache
from fleet.gui.dashboard.charts import lanes_of
from fleet.gui.dashboard.rendering import prose, web_address
from fleet.gui.dashboard.run.checks import check_cards
from fleet.gui.dashboard.run.diff import read_diff
from fleet.gui.dashboard.run.logs import log_to_open, read_part
from fleet.gui.guard import Guard
from fleet.gui.listener import listen_anywhere
from fleet.gui.server import WebServer
from fleet.model.config import Sources
from fleet.model.evidence import Check, Evidence, Results
from fleet.model.folders import RunFolder
from fleet.model.follow_up import FollowUp, PullStatus, Round
from fleet.model.runs import Outcome
from fleet.model.tasks import Change, Task, TaskState
from fleet.observe.heartbeat import Health
from fleet.policy.decisions import Waiting
from fleet.policy.tasks import retry_command
from fleet.reporting.costs import cost_of
from fleet.reporting.formats.change_wording import caveats_in_words
from fleet.reporting.nodes import NodeStatus
from fleet.reporting.task_report import Group, TaskReport
from tests.support.browser import Served
from tests.support.builders import a_run
from tests.support.history import History
from tests.support.waiting import until

TASK = Task("org/api", "1", "Do it")


def test_run_takes_the_first_free_slot_of_its_node():
    run = a_run("", "org/api", node="one")
    spans = {"a": (1, 5), "b": (2, None), "c": (3, 4), "d": (5, 9), "e": (6, 7)}
    runs = [replace(run, id=name, started_at=start, ended_at=end) for name, (start, end) in spans.items()]
    lanes = lanes_of([*runs, replace(run, id="f", node="two", started_at=6)])
    names = {node: ["".join(run.id for run in slot) for slot in slots] for node, slots in lanes.items()}
    assert names == {"one": ["ad", "b", "ce"], "two": ["f"]}


def test_words_become_no_markup_and_only_web_addresses_become_links():
    assert prose("<b> `<i>` \u202e") == "&lt;b&gt; <code>&lt;i&gt;</code> \ufffd"
    assert [web_address(url) for url in ("javascript:void(0)", None, "HTTP://x/1")] == [None, None, "HTTP://x/1"]


@pytest.mark.parametrize(
    "failure",
    [
        "\x1b[31mFAILED\x1b[0m tests/test_cart.py::test_total",
        "tests/test_cart.py::test_total FAILED [ 50%]\n====== FAILURES ======",
        "--- FAIL: TestTotal (0.00s)",
        "not ok 3 - total",
        "thread 'total' panicked at src/lib.rs:4:5:",
        "  ● Cart › total",  # noqa: RUF001 (as Jest prints it)
        "error[E0308]: mismatched types",
        "Traceback (most recent call last):",
    ],
)
def test_log_opens_on_its_first_failure_however_far_that_is_from_the_end(tmp_path, failure):
    passing = "test_error_handling XFAIL, with 0 failed\n" * 30_000
    RunFolder(tmp_path).log("verify").write_text(f"{passing}{failure}\n{passing}")
    part = read_part(RunFolder(tmp_path), "verify", None, seeks_failure=True)
    assert part.lines[part.mark].endswith(failure[-12:])


def test_parts_of_a_long_log_are_bounded_and_lose_no_line(tmp_path):
    folder, lines = RunFolder(tmp_path), [str(number) for number in range(60_000)]
    folder.log("agent").write_text("\n".join([*lines, "x" * 5000]))
    parts = [read_part(folder, "agent", None, seeks_failure=False)]
    assert (parts[0].lines[-1], parts[0].mark, parts[0].later) == ("x" * 4000 + " [line cut]", None, None)
    while parts[-1].earlier is not None:
        parts.append(read_part(folder, "agent", parts[-1].earlier, seeks_failure=False))
    assert max(len(part.lines) for part in parts) <= 15_001
    assert {line for part in parts for line in part.lines} >= set(lines)


def test_progress_bar_does_not_become_a_line_for_each_redrawing(tmp_path):
    RunFolder(tmp_path).log("setup").write_text("\r".join(map(str, range(30_000))))
    lines = read_part(RunFolder(tmp_path), "setup", None, seeks_failure=False).lines
    assert (len(lines), lines[0], lines[500], lines[-1]) == (1001, "0", "[29,000 lines cut]", "29999")


def test_whatever_a_push_is_refused_for_is_hidden_in_diffs_and_logs(tmp_path, monkeypatch):
    body, tail, vendors, ours = "MIIEow7Qm3Zk9Lp2" * 4, "Vt8Rb5Nc==", "gsk_" + "Zq8" * 14, "Hd4Jf6Gs0Wy7Ue9Ia3"
    monkeypatch.setenv("GITEA_TOKEN", ours)
    key = f"-----BEGIN RSA PRIVATE {'KEY'}-----\nProc-Type: 4\n\n{body}\n{body}\n{tail}\n-----END RSA PRIVATE KEY-----"
    text = f"{key}\nkept\na = '{vendors}'\nb = '{ours}'\n"
    history = History(tmp_path)
    base = history.commit({"README": "hello\n"})
    env, code = read_diff(history.path, base, history.commit({".env": "PIN=Oq5Kz8\n", "code": text}), None)
    RunFolder(tmp_path).log("agent").write_text(text)
    log = read_part(RunFolder(tmp_path), "agent", None, seeks_failure=False).lines
    assert log == [line.text for line in code.lines[1:]]
    assert log[3:] == [*["[redacted]"] * 3, key.split("\n")[-1], "kept", "a = '[redacted]'", "b = '[redacted]'"]
    assert [line.text for line in env.lines] == ["@@ -0,0 +1 @@", "[redacted]"]


@pytest.mark.parametrize(
    ("results", "green"),
    [
        (Results(3), [True, True, True]),
        (Results(0), [False, True, True]),
        (Results(3, now_fail=("a",)), [False, True, True]),
        (Results(3, still_fail=("a",)), [False, False, False]),
    ],
)
def test_check_that_exits_0_is_not_green_if_its_own_report_disagrees(results, green):
    passed = Check("c", 0, 1, "run/verify.log")
    evidence = Evidence("pytest || true", passed, base=passed, old_tests=passed, results=results)
    change, _, old_tests, base = check_cards(a_run("1", "org/api"), evidence)
    assert [card.answer.tone == "good" for card in (change, old_tests, base)] == green


def test_silent_failure_does_not_open_on_the_log_of_a_check_that_passed(tmp_path):
    evidence = Evidence("check", Check("c", 1, 1, "verify.log"), base=Check("b", 0, 1, "base.log"))
    run = replace(a_run("1", "org/api"), outcome=Outcome.VERIFY_FAILED, evidence=evidence)
    assert log_to_open(run, RunFolder(tmp_path), {"base": 9}) == "verify"


@pytest.mark.parametrize(
    ("state", "change", "label", "is_tickable"),
    [
        (TaskState.PARKED, None, "Retry", True),
        (TaskState.CANCELLED, None, "Retry", False),
        (TaskState.CANCELLED, Change("fleet/task-1"), "Start over", False),
        (TaskState.PARKED, Change("fleet/task-1", pull=4), "Start over", False),
        (TaskState.READY, Change("fleet/task-1", follow_up=FollowUp(round=Round(()))), "Start over", False),
    ],
)
def test_retry_that_replaces_a_branch_or_undoes_a_cancel_is_never_one_of_many(state, change, label, is_tickable):
    task = replace(TASK, state=state, change=change)
    row = TaskReport(task, state, Waiting(state, "", command=retry_command(task)), Group.NEEDS_YOU, None, cost_of([]))
    (button,) = buttons.remedies(row)
    assert (button.label, bool(button.confirm), buttons.can_tick(row)) == (label, label != "Retry", is_tickable)


def test_button_that_cancels_another_task_names_it():
    why = Waiting("elsewhere", "", command="autospec-fleet task cancel org/old#7")
    row = TaskReport(TASK, TaskState.BLOCKED, why, Group.NEEDS_YOU, None, cost_of([]))
    assert [button.label for button in buttons.all_for(row)] == ["Cancel org/old#7", "Cancel the task"]


def test_node_that_cron_drives_can_be_stopped_while_this_one_is():
    here = NodeStatus("here", Health.ABSENT, None, 1, 0, "graceful", ())
    cron = replace(here, node_id="cron", stop=None)
    assert [button.label for button in buttons.for_fleet([here, cron])] == ["Resume all", "Stop all"]


def test_reviewer_is_told_of_commits_that_came_after_the_checks():
    def caveats(head):
        task = replace(TASK, change=Change("fleet/task-1", "ours", status=PullStatus(head, "ours")))
        return list(caveats_in_words(task, a_run("1", "org/api"), ()))

    assert caveats("ours") == []
    assert caveats("theirs") == ["Someone has since pushed theirs, which the fleet has not checked."]


def test_diff_has_each_file_with_numbered_lines_and_no_line_passes_for_a_header(tmp_path):
    history = History(tmp_path)
    base = history.commit({"edited": "one\n-- two\nthree\n", "gone": "x\n"})
    commit = history.commit(
        {
            "edited": "one\ndiff --git a b\r\n@@ -1 +1 @@\nthree",
            "a\nb": "",
            "gone": None,
            "picture": b"\0",
            "lock": "line\n" * 10_001,
        }
    )
    odd, edited, gone, lock, picture = read_diff(history.path, base, commit, None)
    assert [(line.kind, line.old, line.new, line.text) for line in edited.lines if line.kind != "hunk"] == [
        ("same", 1, 1, "one"),
        ("removed", 2, None, "-- two"),
        ("removed", 3, None, "three"),
        ("added", None, 2, "diff --git a b\N{SYMBOL FOR CARRIAGE RETURN}"),
        ("added", None, 3, "@@ -1 +1 @@"),
        ("added", None, 4, "three"),
    ]
    assert (odd.path, gone.notes, gone.removed) == (r'"a\nb"', ["deleted file mode 100644"], 1)
    assert picture.notes[-1].startswith("Binary files")
    assert (lock.added, lock.lines, lock.is_whole) == (10_001, [], False)
    assert [len(file.lines) for file in read_diff(history.path, base, commit, 3)] == [0, 0, 0, 10_002, 0]


def test_unexpected_error_still_gives_a_page_with_stop(monkeypatch, capsys):
    monkeypatch.setattr(routes.Reader, "read", lambda *_: 1 / 0)
    site = WebServer(routes.routes(None), listen_anywhere(), Guard())
    with site.serving():
        answer = Served(site.url).request("GET", "/pages/")
    assert (answer.status, 'data-action="stop"' in answer.text) == (500, True)
    assert "ZeroDivisionError" in capsys.readouterr().err


class Source:
    """Gives each value that the test puts in, or raises it."""

    def __init__(self):
        self.value, self.calls = 1, 0
        self.may_end = threading.Event()
        self.may_end.set()

    def __call__(self):
        value, self.calls = self.value, self.calls + 1
        self.may_end.wait()
        if isinstance(value, Exception):
            raise value
        return value


def test_quick_value_is_always_fresh():
    cache = Cache(source := Source(), worth_waiting=60)
    assert cache.get() == 1
    source.value = 2
    cache.refresh()
    assert (cache.get(), source.calls) == (2, 2)


def test_slow_value_is_served_while_the_next_is_computed_but_never_after_a_change_or_a_failure():
    cache = Cache(source := Source(), worth_waiting=-1)
    assert cache.get() == 1
    source.may_end.clear()
    source.value = 2
    until(lambda: cache.refresh() or source.calls == 2)
    assert cache.get() == 1

    source.value = 3
    cache.clear()
    source.may_end.set()
    assert cache.get() == 3

    source.value = OSError("down")
    with pytest.raises(OSError, match="down"):
        until(lambda: cache.refresh() or cache.get() != 3)


def test_task_that_ended_long_ago_is_listed_as_it_is_now(fleet):
    repo = fleet.with_repo()
    old, gone = fleet.add(repo), fleet.add(repo)
    for name in (old, gone):
        fleet.ask("task", "cancel", name)
    reader = routes.Reader(Sources(fleet.file, fleet.root / "none", fleet.root / "none"), 60)

    def listed(change):
        with closing(sqlite3.connect(fleet.state / "fleet.db")) as database, database:
            database.execute(change)
        return [(row.task.name, row.state) for row in reader.read().tasks]

    assert sorted(listed("UPDATE tasks SET ended_at = 1")) == [(old, "cancelled"), (gone, "cancelled")]
    assert listed("DELETE FROM tasks WHERE key = '2'") == [(old, "cancelled")]
    assert listed("UPDATE tasks SET state = 'done'") == [(old, "done")]
