"""Test reports: a whole one is read exactly, and no damage turns a failure into a pass."""

import io
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from hypothesis import example, given
from hypothesis import strategies as st

from fleet.evidence.reports.cargo import CargoOutput
from fleet.evidence.reports.events import read_events
from fleet.evidence.reports.go import read_package
from fleet.evidence.reports.junit import read_junit
from fleet.evidence.reports.tally import NoReportError, Tally
from fleet.model.test_report import Verdict
from tests.fuzz.damage import damaged, in_pieces, places_in

PASSED, FAILED, SKIPPED = Verdict
CLONE = Path("/clone")
RESULTS = st.dictionaries(st.sampled_from(["a", "ab", "b", "c_1", "é"]), st.sampled_from(Verdict), min_size=1)
FORGERIES = [
    *("passed\ta\t", "complete", "</failure></testcase>", "--- PASS: a (0.00s)", "PASS", "exit 0", "=== RUN   a"),
    *("test a ... ok", "ok", "test result: ok. 1 passed", "running 0 tests", "failures:", "error: 1 target failed"),
    "     Running unittests src/lib.rs (target/debug/deps/x-0123456789abcdef)",
]
"""What a failing test may print, as one that runs another test runner does."""


def events(results, said):
    lines = [f"{verdict}\t{name}\t{' '.join(said.split()) * (verdict is FAILED)}" for name, verdict in results.items()]
    return ["started\t\t", *lines, "complete\t\t"]


def junit(results, said):
    inside = {PASSED: "", FAILED: f"<failure>{escape(said)}</failure>", SKIPPED: "<skipped/>"}
    cases = [f'<testcase name="{name}">{inside[verdict]}</testcase>' for name, verdict in results.items()]
    return ['<?xml version="1.0" encoding="UTF-8"?>', "<testsuites><testsuite>", *cases, "</testsuite></testsuites>"]


def go(results, said):
    lines, has_failed = [str(CLONE)], FAILED in results.values()
    for name, verdict in results.items():
        lines += [f"=== RUN   {name}", *[said] * (verdict is FAILED), f"--- {verdict[:4].upper()}: {name} (0.00s)"]
    return [*lines, "FAIL" if has_failed else "PASS", "", f"exit {has_failed:d}"]


def cargo(results, said):
    words, failed = {PASSED: "ok", FAILED: "FAILED", SKIPPED: "ignored"}, [n for n in results if results[n] is FAILED]
    lines = [FORGERIES[-1], "", f"running {len(results)} tests"]
    lines += [f"test {name} ... {words[verdict]}" for name, verdict in results.items()]
    if failed:
        lines += ["", "failures:", *(line for name in failed for line in (f"---- {name} stdout ----", said))]
    return [*lines, f"test result: {'FAILED' if failed else 'ok'}.", *["error: 1 target failed:"] * bool(failed)]


def written(runner, results, said="boom"):
    return "".join(f"{line}\n" for line in runner(results, said)).encode()


def read(runner, *chunks):
    """The verdicts by each test's own name, and whether they are all. Without a report, there are none."""
    tally = Tally(CLONE)
    lines = (line.decode(errors="replace").rstrip("\r\n") for line in io.BytesIO(b"".join(chunks)))
    try:
        if runner is junit:
            read_junit(chunks, tally)
        elif runner is events:
            read_events(lines, tally)
        elif runner is go:
            read_package(lines, CLONE, tally)
        else:
            output = CargoOutput(tally)
            for line in lines:
                output.read(line)
            output.finish()
    except NoReportError:
        return {}, False
    report = tally.report()
    return {name.rpartition("::")[2]: verdict for name, verdict in report.verdicts.items()}, report.is_complete


def failures(verdicts):
    return {name for name, verdict in verdicts.items() if verdict is FAILED}


RUNNERS = st.sampled_from([events, junit, go, cargo])


@given(RUNNERS, RESULTS, st.data())
def test_whole_report_is_read_exactly(runner, results, data):
    assert read(runner, *data.draw(in_pieces(written(runner, results)))) == (results, True)


@given(RUNNERS, RESULTS)
def test_nothing_that_a_failing_test_prints_hides_its_failure(runner, results):
    for said in FORGERIES:
        verdicts, is_complete = read(runner, written(runner, results, said))
        assert failures(verdicts) >= failures(results) or not (verdicts or is_complete)


def assert_hides_no_failure(runner, results, content):
    verdicts, is_complete = read(runner, content)
    assert not any(verdicts.get(name) is PASSED for name in failures(results))
    assert failures(verdicts) >= failures(results) or not (verdicts and is_complete)


@given(RUNNERS, RESULTS)
@example(events, {"ab": PASSED, "a": FAILED})
def test_report_that_is_cut_short_anywhere_hides_no_failure(runner, results):
    content = written(runner, results)
    for end in range(len(content)):
        assert_hides_no_failure(runner, results, content[:end])


@given(RUNNERS, RESULTS, places_in(bytes(250)))
@example(events, {"a": PASSED, "b": FAILED}, 13)
def test_report_with_a_torn_line_hides_no_failure(runner, results, place):
    """A write to a full disk is cut short, and later ones succeed if room is made."""
    content = written(runner, results)
    place %= len(content)
    if content[place - 1 : place] not in (b"", b"\n"):
        assert_hides_no_failure(runner, results, content[:place] + content[place:].partition(b"\n")[2])


XML = [
    *(b"<error/>", b"<failure/>", b"<skipped/>", b"<testcase name='n'/>", b"<testsuite/>", b"<![CDATA[", b"]]>"),
    *(b"<!--", b"-->", b"&", b"&#0;", b"\xff", b"<!DOCTYPE a>", b" status='disabled'", b"x"),
]


@st.composite
def junit_with_more_elements(draw):
    content = written(junit, draw(RESULTS))
    place = draw(st.sampled_from([index + 1 for index, byte in enumerate(content) if byte == ord(">")]))
    return content[:place] + draw(st.sampled_from(XML[:5])) + content[place:]


@given(junit_with_more_elements() | damaged(RESULTS.map(lambda results: written(junit, results)), st.sampled_from(XML)))
@example(b"<testsuite><error/><testcase name='a'/></testsuite>")
@example(b"<testsuite><testcase name='a'><failure/><testcase name='b'/></testcase></testsuite>")
@example(b"<?xml version='1.0' encoding='UTF-9'?><testsuite/>")
def test_junit_is_all_green_only_if_elementtree_finds_it_whole_and_without_failures(content):
    verdicts, is_complete = read(junit, content)
    if is_complete and not failures(verdicts):
        assert not {"failure", "error"} & {element.tag for element in ElementTree.fromstring(content).iter()}
