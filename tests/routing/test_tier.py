import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet.model.routes import Kind, Tier
from fleet.routing.reading import read
from fleet.routing.tier import QUESTIONS, choose_tier


@pytest.mark.parametrize("kind", [None, Kind.FEATURE])
@pytest.mark.parametrize(
    ("title", "tier", "rival"),
    [
        ("Fix a typo in the banner", "quick", None),
        ("Bump the version", "quick", None),
        ("Set the pool size to 12", "quick", None),
        ("Make a one-line change to the greeting", "quick", None),
        ("Explain the lease code", "quick", None),
        ("Run the tests", "quick", None),
        ("Rename `total` to `sum`", "quick", None),
        ("Remove unused imports", "quick", None),
        ("Change the default config", "quick", "standard"),
        ("Allow sorting by date", "standard", None),
        ("Tidy the importer", "standard", None),
        ("Refactor the parse function", "standard", None),
        ("Migrate the orders schema", "standard", None),
        ("Add caching to lookups", "standard", None),
        ("Add a billing address", "standard", None),
        ("Create vault client", "standard", None),
        ("Add HashiCorp Vault search", "standard", None),
        ("Migrate from Flask to Django", "standard", "heavy"),
        ("Add billing", "heavy", None),
        ("Build a notification system", "heavy", None),
        ("Design offline sync", "heavy", None),
        ("Let's build a marketplace", "heavy", None),
        ("Add sharing to several components", "heavy", None),
        ("Move from SOAP to gRPC across the whole API", "heavy", None),
        ("Save knowledge about the release steps", "vault", None),
        ("vault search for lease timings", "vault", None),
        ("The router misclassified that task", "learn", None),
        ("That should have been heavy", "learn", None),
    ],
)
def test_signals_pick_the_tier(title, tier, rival, kind):
    choice = choose_tier(read(title), kind)
    assert (choice.tier, choice.rival) == (tier, rival)


@pytest.mark.parametrize(
    ("title", "kind", "tier"),
    [
        ("such a sunny morning", None, "none"),
        ("Dark theme", Kind.FEATURE, "standard"),
        ("do the thing", None, "standard"),
        ("which port is the default?", None, "quick"),
        ("Where is the architecture diagram?", Kind.QUESTION, "quick"),
        ("HTTP router misclassified a request", Kind.BUG, "standard"),
    ],
)
def test_none_is_only_for_text_that_asks_nothing(title, kind, tier):
    assert choose_tier(read(title), kind).tier == tier


def test_code_without_a_verb_is_still_work():
    assert choose_tier(read("Odd sums", "```\nprint(1 + 1)\n```"), None).tier is Tier.STANDARD


def test_signals_name_the_matched_groups():
    assert choose_tier(read("Fix a typo and add validation"), None).signals == {"content", "behaviour"}


@given(
    st.lists(st.sampled_from(["vault init", "wrong tier", "add", "auth", "typo", "and", "set", "config", "to", ":"]))
)
def test_a_bug_is_always_work_and_a_rival_is_the_next_tier(parts):
    reading = read(" ".join(parts))
    assert choose_tier(reading, Kind.BUG).tier in (Tier.QUICK, Tier.STANDARD)
    for kind in (None, *Kind):
        choice = choose_tier(reading, kind)
        if choice.rival:
            assert (choice.tier, choice.rival) in (("quick", "standard"), ("standard", "heavy"))
            assert choice.tier in QUESTIONS
