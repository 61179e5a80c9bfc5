import pytest

from fleet.model.routes import Kind
from fleet.routing.kind import guess_kind, kind_of_labels
from fleet.routing.reading import read

TITLES = {
    Kind.BUG: [
        "Fix the totals",
        "Can you fix the totals?",
        "The importer crashes when a row is empty",
        "debug the flaky upload",
        "Build fails on Windows",
        "Sorting doesn\u2019t work",
        "KeyError in the nightly export",
        "[Bug] Dates",
        "fix(cart): round the totals",
        "Investigate and fix the slow start",
    ],
    Kind.FEATURE: [
        "Add error handling to the parser",
        "Can you add a crash reporter?",
        "parser: report errors with a line number",
        "Test that the upload fails without a token",
        "Retry failed uploads",
        "Review the branch for regressions",
        "Verify the steps of the bug",
        "Investigate vulnerabilities in our images",
        "Analyze bottlenecks in the queue",
        "Feature request: no error for an empty file",
        "Debug logging for the queue",
    ],
    Kind.QUESTION: ["How do I rotate the keys?", "Is the cache shared?", "Question: error codes", "Explain the cache"],
    Kind.DOCUMENTATION: [
        "Fix typo in README",
        "Fix the wrong command in the docs",
        "Document the retry policy",
        "Update the docs",
        "docs: retries",
    ],
}


@pytest.mark.parametrize(("title", "kind"), [(title, kind) for kind, titles in TITLES.items() for title in titles])
def test_a_title_gives_the_kind(title, kind):
    assert guess_kind(read(title)).kind is kind


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("### Steps to reproduce\nOpen one.", Kind.BUG),
        ("```\nTraceback (most recent call last):\n```", Kind.BUG),
        ("It would be nice to sort them, as the order is wrong for us.", Kind.FEATURE),
        ("How can I sort them? Thanks in advance.", Kind.QUESTION),
        ("- [ ] Bug report\n- [x] Question", Kind.QUESTION),
        ("The docs say that they are sorted, which is unclear.", Kind.DOCUMENTATION),
    ],
)
def test_the_body_decides_when_the_title_does_not(body, kind):
    guess = guess_kind(read("Invoices", body))
    assert (guess.kind, guess.is_default) == (kind, False)


def test_failures_in_the_prose_do_not_make_a_bug_of_work():
    body = "Cover the error when it crashes, the wrong total, and the regression that is no longer there."
    assert guess_kind(read("Write tests for the cart", body)).kind is Kind.FEATURE


@pytest.mark.parametrize("body", ["", "<!-- bug crash -->", "See `crash` at https://example.com/bug"])
def test_without_a_cue_it_is_a_feature_by_default(body):
    guess = guess_kind(read("Invoices", body))
    assert (guess.kind, guess.is_default) == (Kind.FEATURE, True)


def test_the_reason_names_the_cue():
    assert guess_kind(read("Importer crash")).reason == 'its title says "crash"'


@pytest.mark.parametrize(
    ("label", "kind"),
    [
        *((label, Kind.BUG) for label in ("bug", "Type: Bug", "kind/bug", "C-bug", "🐛 bug", ":beetle: bug")),
        *((label, Kind.FEATURE) for label in ("enhancement", "feature-request", "type:feature_request")),
        *((label, Kind.QUESTION) for label in ("question", "support", "type:support")),
        *((label, Kind.DOCUMENTATION) for label in ("docs", "kind/documentation", "type:docs-bug")),
    ],
)
def test_labels_are_read_as_projects_spell_them(label, kind):
    assert kind_of_labels(["urgent", label]) == (kind, label)


@pytest.mark.parametrize("labels", [[], [""], ["debug"], ["not a bug"], ["browser support"], ["bug", "enhancement"]])
def test_absent_or_contradictory_labels_give_no_kind(labels):
    assert kind_of_labels(labels) is None
