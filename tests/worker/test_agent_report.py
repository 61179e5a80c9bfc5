"""What an agent's own report can and cannot do."""

import json
import os

import pytest

from fleet.model.agent_report import AgentReport, ReportStatus
from fleet.model.secrets import Redactor
from fleet.worker.agent_report import LARGEST_REPORT, read_report


def reports(**fields):
    return f"echo '{json.dumps(fields)}' > \"$FLEET_REPORT\""


def test_agent_that_gives_up_is_charged_and_what_it_left_is_never_published_or_carried_on(fleet):
    remote = fleet.with_repo(max_attempts=2)
    gives_up = reports(status="gave_up", summary="It cannot be reproduced.")
    fleet.add(remote, f"test ! -e repro.py && date > repro.py && {gives_up}")
    runs = fleet.drain(code=1)
    assert [(run["outcome"], bool(run["rescue_ref"])) for run in runs] == [("gave_up", True)] * 2
    assert (remote.branches(), runs[1]["route"]["tier"]) == ([], "heavy")
    assert "It cannot be reproduced." in fleet.ask("report")


@pytest.mark.parametrize(("status", "outcome"), [("question", "asked"), ("split", "split")])
def test_question_or_split_costs_no_attempt_and_waits_for_a_person(fleet, status, outcome):
    remote = fleet.with_repo()
    task = fleet.add(remote, f"date > work; {reports(status=status, summary='Which currency?')}")
    fleet.spawn(["autospec-fleet", "run", "--drain"]).wait(timeout=150)
    why = fleet.json("why", task)
    assert (fleet.outcomes(), fleet.task(task)["attempts"], remote.branches()) == ([outcome], 0, [])
    assert (why["needs_you"], "Which currency?" in why["reason"]) == (True, True)


def test_report_titles_the_commit_but_cannot_make_a_claim(fleet):
    remote = fleet.with_repo(verify="test ! -e broken", max_attempts=1, instructions="Use tabs {always}.")
    fleet.add(remote, f"date > work; {reports(title='Round totals to cents')}")
    fleet.add(remote, f"date > broken; {reports(status='done', outcome='verified')}")
    fleet.add(remote, "date > work; echo '{broken' > \"$FLEET_REPORT\"")
    first, *_ = runs = fleet.drain(code=1)
    assert [run["outcome"] for run in runs] == ["verified", "verify_failed", "verified"]
    assert [remote.git("log", "-1", "--format=%s", name) for name in remote.branches()] == [
        "Round totals to cents",
        "Do it",
    ]
    prompt = (fleet.state / "runs" / first["id"] / "prompt.txt").read_text()
    assert ("$FLEET_REPORT" in prompt, "Use tabs {always}." in prompt) == (True, True)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (
            '{"status": "Gave up", "summary": ["One.", "Two."]}',
            AgentReport(ReportStatus.GAVE_UP, summary="One.\n\nTwo."),
        ),
        ('\ufeff{"title": "a\\n\\u001b[2Jb", "behaviour_changes": "N/A"}', AgentReport(title="a b")),
        ('{"status": null, "summary": 7, "objections": []}', AgentReport(objections=())),
        ('{"summary": "The key is not-for-anyone."}', AgentReport(summary="The key is [redacted].")),
        ('{"status": "triumph"}', None),
        ("[]", None),
        ("[" * 100_000, None),
        (json.dumps({"summary": "x" * LARGEST_REPORT}), None),
    ],
    ids=range(8),
)
def test_report_is_read_as_models_write_it(tmp_path, written, read):
    (tmp_path / "report").write_text(written)
    assert read_report(tmp_path / "report", Redactor(["not-for-anyone"])) == read


def test_link_or_pipe_is_no_report(tmp_path):
    (tmp_path / "private").write_text("{}")
    (tmp_path / "link").symlink_to("private")
    os.mkfifo(tmp_path / "pipe")
    assert [read_report(tmp_path / name, Redactor()) for name in ("private", "link", "pipe")] == [
        AgentReport(),
        None,
        None,
    ]
