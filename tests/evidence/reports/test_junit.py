import os
from pathlib import Path

import pytest

from fleet.evidence.reports import tally, untrusted
from fleet.evidence.reports.collector import ReportCollector
from fleet.model.test_report import TestReport
from tests.support.builders import a_repo

ONE = '<testsuite><testcase classname="Cart" name="adds"/></testsuite>'
NONE_WRITTEN = "verify wrote no JUnit XML that `test_reports` matches"


def read(project, text):
    collector = project.collector(test_reports=("out/**/*.xml",))
    project.write({"out/unit/report.xml": text})
    return collector.finish()


def test_only_the_named_reports_are_used(project):
    project.write({"test_a.py": "def test_a(): pass\ndef test_b(): assert 1 == 2"})
    report = project.check("pytest -q --junitxml=out/a.xml; pytest -q", test_reports=("out/",))
    verdicts = {"test_a::test_a": "passed", "test_a::test_b": "failed"}
    assert report == TestReport(verdicts, {"test_a::test_b": "assert 1 == 2"})
    assert project.collector(test_reports=("out/",)).env == {}


def test_each_kind_of_result_is_read(project):
    cases = """<!DOCTYPE testsuites><testsuites><testsuite name="Cart">
        <testcase name="errs"><error>no database\nat all\n at Cart.java</error></testcase>
        <testcase name="skipped"><skipped/></testcase>
        <testcase name="disabled" status="notrun"/>
        <testcase name="retried"><flakyFailure message="once"/></testcase>
        <testcase name="twice"><failure/></testcase><testcase name="twice"/>
    </testsuite></testsuites>"""
    verdicts = {"errs": "failed", "skipped": "skipped", "disabled": "skipped", "retried": "passed", "twice": "failed"}
    named = {f"Cart::{name}": verdict for name, verdict in verdicts.items()}
    assert read(project, cases) == TestReport(named, {"Cart::errs": "no database at all"})


def test_a_report_that_is_cut_short_is_incomplete(project):
    assert read(project, ONE[:-5]) == TestReport({"Cart::adds": "passed"}, is_complete=False)


def test_a_report_from_before_the_check_counts_only_once_it_is_written_again(project):
    project.write({"out/unit/report.xml": ONE})
    os.utime(project.clone / "out/unit/report.xml", (4e9, 4e9))
    assert project.collector(test_reports=("**/*.xml",)).finish() == NONE_WRITTEN
    assert read(project, ONE) == TestReport({"Cart::adds": "passed"})


def test_nothing_outside_the_clone_is_read_and_a_fifo_does_not_hang(project):
    collector = project.collector(test_reports=("**/*.xml", "link/*", "../home/*", f"{project.root}/home/*"))
    (project.root / "home" / "a.xml").write_text(ONE)
    (project.clone / "link").symlink_to(project.root / "home")
    (project.clone / "link.xml").symlink_to(project.root / "home" / "a.xml")
    os.mkfifo(project.clone / "fifo.xml")
    assert collector.finish() == NONE_WRITTEN

    collector = project.collector()
    os.mkfifo(project.scratch / "events" / "fifo")
    assert "could not be collected" in collector.finish()


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ('<!DOCTYPE a [<!ENTITY b "c">]><testsuite name="&b;"/>', "DTD"),
        ("<a>" * 200, "nested"),
        ('<a b="' + "c" * 9_000_000, "too large"),
        ("<a>" + "".join(f"<a{number}/>" for number in range(20_000)), "too many kinds"),
    ],
    ids=["entity", "depth", "tag", "names"],
)
def test_a_report_that_could_exhaust_memory_is_refused(project, text, why):
    assert why in read(project, text)


@pytest.mark.parametrize(
    ("module", "limit"), [(untrusted, "MAX_BYTES"), (tally, "MAX_TESTS"), (tally, "MAX_ALL_NAMES")]
)
def test_there_is_no_report_beyond_a_limit(project, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 0)
    assert isinstance(read(project, ONE), str)


def test_names_and_messages_are_bounded(project):
    cases = (f'<testcase name="{"n" * 400}{each}"><failure message="{"m" * 900}"/></testcase>' for each in range(60))
    report = read(project, f"<testsuite>{''.join(cases)}</testsuite>")
    assert [len(name) for name in report.verdicts] == [300] * 60
    assert [len(message) for message in report.messages.values()] == [500] * 50
    assert report.messages.keys() <= report.verdicts.keys()


def test_the_folders_may_be_relative(project, monkeypatch):
    monkeypatch.chdir(project.root)
    collector = ReportCollector(a_repo(), Path("the clone"), Path("home"), project.env)
    assert collector.env["PYTHONPATH"] == str(project.root / "home" / "hooks")
