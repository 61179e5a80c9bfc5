import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet.model.routes import Confidence, Kind, Workflow
from fleet.routing.reading import read
from fleet.routing.workflow import MENU, asks_for_help, choose_workflow

KEYWORDS = {
    "embrace": "end-to-end, complete lifecycle, full workflow, entire project, whole system",
    "multi": "multi, multi-llm, multi-provider, all providers, force multi, cross-model",
    "parallel": "parallel, team of teams, decompose, work packages, split into",
    "spec": "spec, nlspec, specification, requirements doc, define scope, write spec",
    "security": "security audit, OWASP, vulnerabilities, pentest, threat model, CVE-2030-1, attack surface",
    "tdd": "TDD, test-driven, write tests, test first, unit tests, test coverage",
    "debug": "debugging, fix the bug, troubleshoot, broken, error trace, stacktrace, failing, crashes",
    "design-ui-ux": "UI design, UX design, wireframe, mockup, design system, layout, prototype",
    "prd": "PRD, product requirements, product spec, feature requirements",
    "brainstorm": "brainstorm, ideate, ideas, creative, thought experiment, what if",
    "deck": "presentation, slides, deck, pitch deck, slide deck",
    "docs": "document, documentation, README, API docs, write docs, docstring",
    "discover": "research, investigate, explore, study, understand patterns, analyze ecosystem",
    "review": "validate, review code, check quality, audit code, inspect, verify, code review",
    "debate": "should we, tabs vs spaces, compare, versus, decide between, which is better, trade-offs",
    "develop": "build, create, implement, develop",
    "quick": "quick, just do it, simple, fast, straightforward",
}


@pytest.mark.parametrize("workflow", KEYWORDS)
def test_each_keyword_with_a_target_picks_its_workflow(workflow):
    for keyword in KEYWORDS[workflow].split(", "):
        choice = choose_workflow(read(f"{keyword} for invoices"), None)
        assert (choice.workflow, choice.confidence) == (workflow, Confidence.HIGH), keyword


@pytest.mark.parametrize(
    ("title", "confidence", "workflows"),
    [
        ("research the threat model of uploads", "high", ["security"]),
        ("troubleshoot it", "medium", ["debug", "develop"]),
        ("make something nice", "medium", ["plan", "develop"]),
        ("brainstorm slides for the launch", "medium", ["brainstorm", "deck"]),
        ("Kafka or Pulsar for the event log?", "medium", ["debate", "discover"]),
        ("`poll` or `select`", "medium", ["debate", "discover"]),
        ("why does the scheduler keep two separate queues", "medium", ["discover", "debate"]),
    ],
)
def test_the_decision_tree_sets_confidence(title, confidence, workflows):
    choice = choose_workflow(read(title), None)
    assert (choice.confidence, list(choice.candidates or [choice.workflow])) == (confidence, workflows)


@pytest.mark.parametrize(
    "title", ["Snippets in VS Code", "multi-line strings", "a special inspector", "cart.spec.ts", "why not?", ""]
)
def test_lookalikes_are_no_intent(title):
    assert choose_workflow(read(title), None).confidence is Confidence.LOW


def test_intent_is_only_read_at_the_start():
    assert choose_workflow(read("Invoices", "Lorem ipsum. " * 50 + "Pentest it."), None).confidence is Confidence.LOW


@pytest.mark.parametrize(
    ("kind", "title", "body", "workflow"),
    [
        (Kind.BUG, "Layout shifts in the slide deck", "Maybe a vulnerability.", "debug"),
        (Kind.BUG, "Security tab is empty", "", "debug"),
        (Kind.BUG, "XSS in the preview", "", "security"),
        (Kind.DOCUMENTATION, "The crash page is unclear", "", "docs"),
        (Kind.QUESTION, "How do I build in parallel?", "Any ideas?", "discover"),
        (Kind.FEATURE, "CSV export", "The layout is broken, says the spec. Multi. Document it in parallel.", "develop"),
        (Kind.FEATURE, "Add a flag to validate manifests", "", "develop"),
        (Kind.FEATURE, "Rewrite the parser, add serde support, a CLI, and docs", "", "develop"),
        (Kind.FEATURE, "Add a CLI, with tests and API docs", "", "develop"),
        (Kind.FEATURE, "Add docs for the CLI and the API", "", "docs"),
        (Kind.FEATURE, "Write and publish docs", "", "docs"),
        (Kind.FEATURE, "CSV export", "Please use TDD.", "tdd"),
        (Kind.FEATURE, "Wireframe for checkout", "", "design-ui-ux"),
    ],
)
def test_kind_steers_without_doubt(kind, title, body, workflow):
    choice = choose_workflow(read(title, body), kind)
    assert choice.workflow == workflow
    assert choice.confidence is not Confidence.LOW


def test_help_is_only_the_whole_text():
    assert all(map(asks_for_help, ["help", " Workflows\n", "What can you do?"]))
    assert not any(map(asks_for_help, ["", "help me tidy up", "list users", "what can you do about it"]))


def test_the_menu_has_every_workflow_once():
    assert len(MENU) == 4
    assert sorted(workflow for group in MENU.values() for workflow in group) == sorted(Workflow)


@given(st.lists(st.sampled_from([*", ".join(KEYWORDS.values()).split(", "), ":", "?", "or", "it"]), max_size=5))
def test_candidates_follow_confidence(parts):
    for kind in (None, *Kind):
        choice = choose_workflow(read(" ".join(parts)), kind)
        assert len(set(choice.candidates)) == {"high": 0, "medium": 2, "low": 18}[choice.confidence]
        assert choice.confidence is not Confidence.MEDIUM or choice.candidates[0] is choice.workflow
