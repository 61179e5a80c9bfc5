"""The agent's report, which a model writes and nobody has checked."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fleet.model.agent_report import ReportStatus
from fleet.model.secrets import Redactor
from fleet.model.text import one_line, printable
from fleet.worker.agent_report import read_report
from tests.fuzz.damage import damaged, joined, places_in

TOKEN, KNOWN = "ghp_" + "a1B2" * 9, "correct-horse-battery"
TEXTS = joined(
    ["Fix it", " ", "\n", "\r", "none", "-" * 100, "`", "é", "\ud800", "\0", "\x1b[0m", "\u202e", "x" * 999], 5
)
VALUES = st.recursive(
    TEXTS | st.none() | st.booleans() | st.integers(-1, 3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["title", "body", "after"]), inner),
    max_leaves=5,
)
REPORTS = st.fixed_dictionaries(
    {"status": st.sampled_from(ReportStatus) | VALUES},
    optional=dict.fromkeys(("title", "summary", "behaviour_changes", "objections", "subtasks"), VALUES),
)
FILES = REPORTS.map(lambda report: json.dumps(report).encode())


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.json"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return read_report(path, Redactor([KNOWN]))

    return read


def texts_of(report):
    subtasks = (text for subtask in report.subtasks for text in (subtask.title, subtask.body))
    return [report.title, report.summary, report.behaviour_changes, *(report.objections or ()), *subtasks]


@given(FILES | damaged(FILES, st.sampled_from([b'"', b"[" * 2000, b"\\", b"\xff", b"\0", b"9" * 5000, b"NaN"])))
def test_any_file_gives_no_report_or_one_that_is_safe_to_show(read, content):
    if report := read(content):
        assert all(text == printable(text) and len(text) <= 8000 for text in texts_of(report))
        assert one_line(report.title) == report.title.strip()
        assert (report.status is ReportStatus.SPLIT) == (bool(report.subtasks) != bool(report.subtasks_problem))


@given(st.sampled_from(ReportStatus), REPORTS, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_status_is_kept_whatever_the_other_fields_hold(read, status, report, encoding):
    assert read(json.dumps({**report, "status": status}).encode(encoding)).status is status


@given(TEXTS, TEXTS)
@example("-" * 100, "")
def test_objection_is_never_taken_for_none(read, before, after):
    report = read({"objections": [f"{before} It deletes the data. {after}"]})
    assert len(report.objections or ()) == 1


@given(st.sampled_from([TOKEN, KNOWN]), places_in(TOKEN), st.sampled_from(["", "\x1b[0m", "\u200b"]), TEXTS)
@example(TOKEN, 4, "\x1b[0m", "")
def test_secret_is_hidden_even_if_cleaning_the_text_puts_it_together(read, secret, place, hidden, before):
    text = f"{before[:100]} {secret[:place]}{hidden}{secret[place:]}"
    fields = dict.fromkeys(("title", "summary", "behaviour_changes", "objections"), text)
    report = read({**fields, "status": "split", "subtasks": [{"title": "One", "body": text}]})
    assert not any(secret in text for text in texts_of(report))


@given(st.lists(st.lists(st.integers(0, 3), max_size=2), min_size=1, max_size=5))
def test_subtasks_are_refused_whole_or_keep_what_each_waits_for(read, waits):
    items = [{"title": str(index), "after": after} for index, after in enumerate(waits)]
    subtasks = read({"status": "split", "subtasks": items}).subtasks
    if subtasks or all(other < index for index, after in enumerate(waits) for other in after):
        found = {int(each.title): {int(subtasks[other].title) for other in each.after} for each in subtasks}
        assert found == dict(enumerate(map(set, waits)))
        assert all(other < index for index, each in enumerate(subtasks) for other in each.after)
