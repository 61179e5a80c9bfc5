"""The dashboard's own logic, without a browser."""

import threading
from dataclasses import replace

import pytest

from fleet.gui.dashboard.cache import Cache
from fleet.gui.dashboard.charts import lanes_of
from fleet.gui.dashboard.diff import read_diff
from fleet.gui.dashboard.logs import read_part
from fleet.gui.dashboard.rendering import prose, web_address
from fleet.model.folders import RunFolder
from tests.support.builders import a_run
from tests.support.history import History
from tests.support.waiting import until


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
