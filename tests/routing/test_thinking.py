import pytest

from fleet.model.routes import Kind
from fleet.routing.reading import ParsedTask, read
from fleet.routing.thinking import choose_thinking


@pytest.mark.parametrize(
    ("title", "kind", "level"),
    [
        ("Refactoring the lexer", None, "high"),
        ("Explain this exception", None, "high"),
        ("How would sharding work?", Kind.QUESTION, "medium"),
        ("Please create a changelog", Kind.FEATURE, "medium"),
        ("What is a lease?", Kind.QUESTION, "low"),
        ("List the open ports", None, "low"),
        ("good morning", None, "off"),
        ("The weather has been rather pleasant here for most of the week", None, "minimal"),
        ("Tidy the importer", None, None),
        ("Dark theme", Kind.FEATURE, None),
        ("Converting dates loses the zone", Kind.BUG, None),
    ],
)
def test_the_strongest_signal_sets_the_level(title, kind, level):
    assert choose_thinking(read(title), kind).level == level


@pytest.mark.parametrize(
    ("longest_code", "has_trace", "length", "level"),
    [
        (0, True, 90, "high"),
        (501, False, 600, "high"),
        (500, False, 600, "medium"),
        (101, False, 600, "medium"),
        (0, False, 2001, "medium"),
        (100, False, 2000, "minimal"),
        (0, False, 50, "minimal"),
        (0, False, 49, "off"),
    ],
)
def test_size_thresholds(longest_code, has_trace, length, level):
    reading = ParsedTask(title="Notes", prose="", longest_code=longest_code, has_trace=has_trace, length=length)
    assert choose_thinking(reading, None).level == level


def test_everyday_words_in_a_body_are_no_signal():
    reading = read("Dates lose their zone", "Architecture: arm64. No error in the debug build.")
    assert choose_thinking(reading, Kind.BUG).level is None
