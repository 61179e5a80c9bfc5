import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from fleet.model.text import one_line
from tests.support.runners import Project

PIECES = [
    *(b"     Running unittests a.rs (t/a-0123456789abcdef)\n", b"running 1 test\n", b"test ", b" ... FAILED\n"),
    *(b"failures:\n", b"---- a stdout ----\n", b"test result: ", b"error: could not compile `", b"`\n"),
    *(b"FAIL\ta [build failed]\n", b"# a\n", b"=== RUN   ", b"--- FAIL: ", b" (0.00s)\n", b"panic: ", b"exit 0\n"),
    *(b"passed\t", b"failed\t", b"unloadable\t", b"complete\n", b"[ERROR] a.java:[1,2] ", b"\x1b[1m", b"\n"),
    *(b"<testsuite>", b'<testcase name="a">', b"<failure>", b"</failure>", b"</testcase>", b"&#x202e;"),
]
GARBAGE = st.lists(st.sampled_from(PIECES) | st.binary(max_size=8), max_size=25).map(b"".join)


@given(output=GARBAGE, events=GARBAGE, log=GARBAGE, xml=GARBAGE)
def test_garbage_never_raises(output, events, log, xml):
    with tempfile.TemporaryDirectory() as root:
        project = Project(Path(root))
        project.write({"pom.xml": "", "Cargo.toml": "", "target/surefire-reports/TEST-a.xml": ""})
        collector = project.collector()
        for line in output.splitlines(keepends=True):
            collector.read_line(line)
        (project.scratch / "events" / "go-a").write_bytes(events)
        (project.scratch / "go" / "a").write_bytes(log)
        (project.clone / "target/surefire-reports/TEST-a.xml").write_bytes(xml)
        report = collector.finish()
    if isinstance(report, str):
        assert "could not be collected" not in report
    else:
        assert report.messages.keys() <= report.verdicts.keys()
        assert all(text == one_line(text) for text in report.verdicts)
