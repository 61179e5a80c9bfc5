import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet.routing.reading import INTENT_LENGTH, read

FORM = """<!-- Search for a crash like yours first. -->
### Checklist
- [x] I have searched the existing issues
- [ ] Happens in safe mode too

### Type of issue
Feature request

### Version
4.1 on Plan 9

**What do you *really* want?**
Invoices sorted by date.

**Why:** They are hard to find.
OS: Haiku

### Anything else?
_No response_
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_form_leaves_only_its_answers(newline):
    reading = read("Invoices", FORM.replace("\n", newline))
    assert reading.prose == "Invoices sorted by date.\nThey are hard to find."
    assert "feature request" in reading.choices
    assert "type of issue" in reading.headings


@pytest.mark.parametrize(
    "noise",
    [
        "<!-- security\nsecurity -->",
        "```sh\nsecurity\n```",
        "~~~\nsecurity\n~~~",
        "````\n```\nsecurity\n```\n````",
        "    security audit\n    security audit",
        "<details><summary>security</summary>\n\nsecurity\n</details>",
        "<pre>security</pre>",
        'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    security(a) or b\nKeyError: security',
        "at check (security.js:10:3)",
        "2031-01-02 03:04:05 security manager started",
        "[ERROR] security manager stopped",
        "$ audit --security",
        "const level = security;",
        "https://example.com/security",
        "![security](a.png)",
        '<img alt="security" src="a.png">',
        "## Security",
        "- [x] I have read the security policy",
    ],
)
def test_no_keyword_is_read_in(noise):
    assert read("Totals", f"Before.\n\n{noise}\n\nAfter.").prose == "Before.\nAfter."


@pytest.mark.parametrize(
    ("body", "prose"),
    [
        ("- [ ] add a login endpoint\n- [x] write tests", "add a login endpoint\nwrite tests"),
        ("- [ ] Sessions expire after an hour", "Sessions expire after an hour"),
        ("- One\n    - and its part", "- One\n- and its part"),
        ("See [the plan](https://example.com/a) for `x`.", "See the plan for CODE."),
        ("A `<!--` opens a comment.", "A CODE opens a comment."),
        ("The <details> element stays shut.", "The  element stays shut."),
        ("```\n<!--\n```\nStill here.", "Still here."),
        ("<details><summary>Open</summary>\n\nThe whole report.\n</details>", "The whole report."),
        ("Please make sure that totals are rounded.", "Please make sure that totals are rounded."),
    ],
)
def test_the_authors_words_are_kept(body, prose):
    assert read("Totals", body).prose == prose


@pytest.mark.parametrize(
    "prompt", ["Add a login page", "TypeError: x is null", "# of users", "Version: bump it", "Use List<T>;", "a" * 3000]
)
def test_a_one_line_prompt_is_unchanged(prompt):
    assert read(prompt).title == prompt


def test_a_title_may_hold_lines_and_code():
    reading = read("Speed this up\r\n```\n" + "x" * 600 + "\n```\nand keep its tests")
    assert reading.title == "Speed this up\nand keep its tests"
    assert reading.longest_code >= 600


@pytest.mark.parametrize(
    ("body", "has_trace"),
    [("```\nValueError: no\n```", True), ("ValueError: no", True), ("```\nx = 1\n```", False), ("An error.", False)],
)
def test_traces_are_noticed(body, has_trace):
    assert read("Totals", body).has_trace is has_trace


@pytest.mark.parametrize("shape", ["`", "<!--", "[", "![a](", "**a", "\n", " ", "a:", "<a ", "# a\n", "\ud800"])
def test_a_huge_text_is_cut_short(shape):
    text = shape * 500_000
    reading = read(text, text)
    assert reading.length == 2 * len(text)
    assert len(reading.title) + len(reading.prose) < 20_000


PIECES = ["```", "`", "<!--", "-->", "<details>", "- [x] ", "**", "# ", "\n", "\r", "    ", ":", "os", "é", "_", ";"]
MARKUP = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=20).map("".join)


@given(MARKUP, MARKUP)
def test_any_text_can_be_read(title, body):
    reading = read(title, body)
    assert len(reading.intent) <= INTENT_LENGTH
    assert "\r" not in reading.title + reading.prose
