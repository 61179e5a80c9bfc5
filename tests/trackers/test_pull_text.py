"""What a pull request says, in which order, and how it fits into the repo's template."""

import re
from dataclasses import replace

import pytest

from fleet.model.agent_report import AgentReport, SecondOpinion
from fleet.model.evidence import Evidence, FileStat, Results
from fleet.model.runs import Outcome, Result
from fleet.model.settings import PullSettings, TrackerKind
from fleet.trackers.proposal import template
from fleet.trackers.proposal.compose import Background
from tests.support.proposals import EVIDENCE, FAILED, FORGE, PASSED, in_order, proposal

LISTS = ("now_pass", "now_fail", "still_fail", "flaky", "old_tests_fail")


def with_everything(names, text, source=""):
    results = Results(9, **{key: tuple(f"{key}{name}" for name in names) for key in LISTS})
    results = replace(results, messages=dict.fromkeys(results.old_tests_fail + results.now_fail, text))
    result = Result(Outcome.NO_WORSE, "", left_out=names)
    messages = " ".join(f"fixes {'a_/' * 90}#{number}" for number in range(len(names)))
    return proposal(
        outcome=Outcome.NO_WORSE,
        evidence=Evidence(text, FAILED, FAILED, names, FAILED, names, FAILED, results),
        report=AgentReport(title=text, summary=text, behaviour_changes=text),
        changes=tuple(FileStat(name, 1, 2, is_leftover=True) for name in names),
        opinion=SecondOpinion("r", "node", profile="big", objections=(text,) * 9),
        background=Background(result, messages, "$1.00, for 2 runs", template.parse("t.md", source)),
    )


def test_what_needs_care_comes_first_and_broken_old_tests_lead():
    shown = with_everything(("_a",), "Words")
    assert (shown.title, shown.is_draft) == ("Words", True)
    assert in_order(
        shown.body,
        *("Closes #1.", "old_tests_fail_a", "on purpose", "weakened", "later steps", "still_fail_a", "flaky_a"),
        *("left out", "its opinion", "would also close", "own words", "## Verification", "with the base's tests"),
        *("`_a` +1 -2", "scratch files", "1.00, for 2 runs"),
    )


@pytest.mark.parametrize("filler", ["a", "<", "`", "@\N{GRINNING FACE}#1", "\N{GRINNING FACE}"])
def test_the_largest_body_fits_the_forges_limit(filler):
    shown = with_everything((filler * 60,) * 200, f"{filler} " * 12_000, "# Summary\n" + "- [ ] a box\n" * 3000)
    assert len(shown.body.encode()) < 65_536
    assert len(shown.title) <= 240


def test_names_from_the_repo_stay_text():
    body = with_everything(("` <img src=x> @maintainer\n/merge\n# fixes #99 [a](/b) ``",), "Words").body
    assert not re.search(r"<(img|a|h1)\b|@maintainer|#99|(?m:^/merge)", FORGE.render(body))


def test_with_exit_codes_alone_it_says_so_and_that_nothing_was_declared():
    evidence = replace(EVIDENCE, old_tests=FAILED, no_results_because="no runner was recognised")
    body = proposal(outcome=Outcome.DOUBTFUL, evidence=evidence).body
    assert in_order(body, "breaks old tests", "declared no change", "no test proves", "compared: no runner was")


def test_proof_names_its_tests_and_counts_those_that_were_cut():
    results = Results(900, now_pass=("test_a",), counts={"now_pass": 70})
    body = proposal(evidence=replace(EVIDENCE, before=FAILED, results=results)).body
    assert in_order(body, "70 tests now pass", "`test_a`", "and 69 more", "900 tests ran")
    assert "Needs care" not in body


def test_without_a_report_it_has_the_tasks_title_and_the_last_message():
    shown = proposal(report=AgentReport(), background=Background(Result(Outcome.VERIFIED, "", summary="Done.")))
    assert (shown.title, shown.is_draft, "\n> Done." in shown.body) == ("Do it", False, True)
    assert proposal(settings=PullSettings(draft=True)).is_draft


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"evidence": None, "commit_id": "c0ffee"}, "exited 0 on commit c0ffee"),
        ({"evidence": replace(EVIDENCE, verify=replace(PASSED, was_repeated=True))}, "Something is flaky"),
        ({"opinion": SecondOpinion("r", "n", profile="big", objections=())}, "had no objection"),
        ({"opinion": SecondOpinion("r", "n", profile="big")}, "gave no opinion"),
        ({"changes": (FileStat("logo.png", None, None),), "files_changed": 300}, "binary\n- and 299 more"),
    ],
)
def test_each_lesser_case_is_said(fields, words):
    assert words in proposal(**fields).body


def in_template(source, path="t.md"):
    return proposal(
        report=AgentReport(summary="Mine."), background=Background(template=template.parse(path, source))
    ).body


def test_summary_goes_under_the_templates_heading_and_its_checklist_is_unticked():
    body = in_template(
        "---\nname: Pull\n---\n## Type of change\n- [x] Bug\n## Description\n<!-- Say\n## what -->\nFixes #123\n"
        "Closes [it](https://a.example/o/r/issues/4)\n## Checklist\n1. [X] Tested `<!-- x -->`\n```\nunclosed"
    )
    assert in_order(body, "Closes #1.", "- [ ] Bug", "## Description", "> Mine.", "## Verification", "1. [ ] Tested")
    assert not re.search(r"name:|Say|#123|Closes \[|## Summary", body)
    assert "https://a.example/o/r/issues/4" in body
    assert body.endswith("`<!-- x -->`\n```\nunclosed\n```")


def test_template_with_no_place_for_a_summary_comes_last():
    assert in_order(in_template("- [ ] Signed"), "## Summary", "## Verification", "- [ ] Signed")


def test_giteas_form_becomes_headings_and_a_broken_one_is_ignored():
    form = """body:
    - {type: textarea, attributes: {label: What changed}}
    - {type: checkboxes, attributes: {label: Rules, options: [{label: Signed}]}}"""
    assert in_order(in_template(form, "t.yml"), "### What changed", "> Mine.", "### Rules", "- [ ] Signed")
    assert in_template("body: [", "t.yml") == in_template("")


def test_each_forge_prefers_its_own_place():
    paths = ["README.md", ".gitea/pull_request_template.md", ".github/PULL_REQUEST_TEMPLATE.md"]
    assert [template.choose(paths, kind) for kind in (TrackerKind.GITEA, TrackerKind.GITHUB)] == paths[1:]
    assert template.choose(paths[:1], TrackerKind.GITHUB) is None
