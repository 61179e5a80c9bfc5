"""The evidence in a pull request."""

import re

from markdown_it import MarkdownIt

from fleet.model.evidence import Check, Evidence
from fleet.model.runs import Assignment, Outcome
from fleet.model.tasks import Task
from fleet.trackers.proposal.compose import Background, propose
from tests.support.builders import a_profile, a_repo, a_run

PASSED, FAILED = Check("c0ffee", 0, 12.34, "/state/verify.log"), Check("ba5e", 1, 2, "/state/base.log")


def proposal(outcome, **found):
    repo = a_repo(verify=("make", "test"))
    task = Task(repo.name, "1", "Do it")
    run = a_run("r", task, outcome=outcome, evidence=Evidence("make test", PASSED, **found))
    return propose(task, run, Assignment("r", repo, a_profile(), task, "ba5e"), Background())


def test_each_check_is_shown_but_no_path_of_the_nodes():
    shown = proposal(Outcome.VERIFIED, tests=("test_a.py",), before=FAILED, base=Check("ba5e", 0, 3, "", True))
    assert not shown.is_draft
    for stated in (
        "make test",
        "| c0ffee | 0 | 12.3s |",
        "| ba5e | 1 |",
        "s, checked earlier |",
        "tests fail without",
    ):
        assert stated in shown.body
    assert "/state" not in shown.body


def test_failure_on_a_red_base_is_not_offered_as_the_tests_proof():
    body = proposal(Outcome.VERIFIED, tests=("test_a.py",), before=FAILED, base=FAILED).body
    assert "unknown whether the change's own tests fail without it" in body
    assert "The change's tests fail" not in body


def test_doubtful_work_is_a_draft_and_names_from_the_repo_stay_text():
    name = "``` <img src=x> @maintainer fixes #99"
    shown = proposal(Outcome.DOUBTFUL, tests=(name,), before=PASSED, weakened=(f'the test "{name}" was deleted',))
    assert shown.is_draft
    assert "was deleted" in shown.body
    assert not re.search("@maintainer|#99", shown.body)
    assert "<img" not in MarkdownIt().render(shown.body)
