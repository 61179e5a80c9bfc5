"""What people write in issues and comments counts where a forge shows it as their own words, and nowhere else."""

import re
from html.parser import HTMLParser

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from fleet.model.routes import Question, Tier
from fleet.model.routing import TaskText
from fleet.routing.directives import choice_in, stated
from fleet.routing.html_comments import without_html_comments
from fleet.trackers.closing import closed_issues, closed_on_gitlab
from fleet.trackers.commands import Command, Verb, command_in
from fleet.trackers.rules import dependencies
from fleet.trackers.trust import is_approval
from tests.fuzz.damage import joined

HERE = "HERE"
"""Stands for the words under test."""

IN_CODE = [
    *(
        "`HERE`",
        "See `` HERE `` there",
        "``a ` HERE ``",
        "`a\nHERE\nb`",
    ),
    *("```\nHERE\n```", "````md\n```\nHERE\n```\n````", "~~~\n```\n\nHERE\n\n~~~", "```\n~~~\nHERE\n```"),
    *("```\n``` no\nHERE\n```", "- a\n\n  ```\n  HERE\n  ```", "1. ```\n   HERE\n   ```", "<pre>\nHERE\n</pre>"),
    *("a <code> HERE </code>", "<pre>\n\nHERE\n\n</pre>", "<!-- HERE -->", "<!--\n\nHERE\n\n-->", "a <!-- HERE --> b"),
]
INDENTED = ["    HERE", "\tHERE", " \tHERE"]
IN_QUOTES = [
    *("> HERE", "  > HERE", ">> HERE", "> a\nHERE", "- > HERE", "> - a\n> HERE"),
    "<blockquote>\n\nHERE\n\n</blockquote>",
]
IN_PROSE = ["HERE", "a\nHERE", "- HERE", "- a\n    - HERE", "# HERE", "`a` HERE `b`", "a \\` HERE \\`", "a ` HERE"]
OTHER_BLOCKS = [
    *("Words.", "Use ``` to start code.", "A ` alone.", "About ~~~ three.", "Write `<!--` first.", "Then `-->` last."),
    *("Use `<pre>` there.", "---", "# Title"),
    *(block.replace(HERE, "a") for block in IN_CODE + INDENTED + IN_QUOTES),
]


@st.composite
def documents(draw, blocks):
    """One of these blocks, among any others."""
    others = st.lists(st.sampled_from(OTHER_BLOCKS), max_size=2)
    # The heading ends any list, in which an indented block would be a paragraph.
    text = "\n\n".join([*draw(others), "# Next", draw(st.sampled_from(blocks)), "# Last", *draw(others)])
    return text.replace("\n", draw(st.sampled_from(["\n", "\r\n"])))


def directs(document):
    body = document.replace(HERE, "/tier heavy")
    found = [choice.value for choice in stated(TaskText("Title", body))]
    assert found == [choice.value for choice in stated(TaskText("Title", "", comments=(("maintainer", body),)))]
    return found == [Tier.HEAVY]


def refers(document):
    """Whether each of the readers of references finds one."""
    return {
        dependencies("o/r", document.replace(HERE, "depends on #7"), as_the_suite_reads=False) == ["o/r#7"],
        closed_issues("Title", document.replace(HERE, "fixes #7")) == ("#7",),
        closed_on_gitlab("Title", document.replace(HERE, "fixes #7")) == [("", 7)],
    }


@given(documents(IN_CODE + INDENTED + IN_QUOTES))
@example("````\n```\nHERE\n```\n````")
@example("``a ` b` HERE ``")
@example(" > HERE")
def test_directive_in_code_or_a_quotation_is_not_obeyed(document):
    assert not directs(document)


@given(documents(IN_PROSE))
@example("Use ``` to start code.\n\nHERE")
def test_directive_in_prose_is_obeyed_whatever_stands_around_it(document):
    assert directs(document)


@given(documents(IN_CODE))
@example("````\n```\nHERE\n```\n````")
def test_reference_in_code_neither_blocks_nor_closes(document):
    assert refers(document) == {False}


@given(documents(IN_PROSE + INDENTED + IN_QUOTES))
@example("Use ``` to start code.\n\nHERE")
def test_reference_outside_marked_code_is_found_whatever_stands_around_it(document):
    assert refers(document) == {True}


@given(
    st.sampled_from(IN_CODE + INDENTED + IN_QUOTES),
    joined(["\n", "\r\n", " \n"], 2),
    st.sampled_from([*Verb, "approve"]),
)
@example("    HERE", "", "stop")
@example("\tHERE", "\n", "approve")
def test_command_in_code_or_a_quotation_is_not_obeyed(block, blank_lines, verb):
    comment = blank_lines + block.replace(HERE, f"/fleet {verb}")
    assert command_in(comment) is None
    assert not is_approval(comment)


@given(st.sampled_from(Verb), joined(["\n", "\r\n", " \n"], 2), st.integers(0, 3), documents(IN_CODE + IN_PROSE))
def test_command_on_the_first_line_is_obeyed_whatever_follows(verb, blank_lines, indent, document):
    rest = document.replace(HERE, "/fleet stop")
    assert command_in(f"{blank_lines}{' ' * indent}/fleet {verb}\n{rest}") == Command(verb, rest.strip())


@given(st.sampled_from(IN_QUOTES), st.sampled_from(["docs", "2", "Rather `docs`.", "/answer docs"]), st.booleans())
@example("> HERE", "docs", True)
def test_reply_that_quotes_the_question_is_read_for_its_own_choice(quotation, answer, quotes_first):
    parts = [quotation.replace(HERE, "Is it `debug` or `docs`?"), answer]
    reply = "\n\n".join(parts if quotes_first else reversed(parts))
    assert choice_in(reply, Question("workflow", "Which?", ("debug", "docs"))) == "docs"


class Page(HTMLParser):
    """The comments of a text, once it is rendered."""

    def __init__(self, markdown):
        super().__init__()
        self.comments = []
        html = MarkdownIt("commonmark").enable("table").render(markdown)
        # A browser closes a comment at `<!-->` and at the page's end, which some versions of this parser do not.
        self.feed(re.sub("<!---?>", "<!-- -->", html) + "-->")

    def handle_comment(self, data):
        self.comments.append(data)


MARKUP = joined(
    [
        *("`", "`", "``", "```", "~~~", "\\", "\n", "\n\n", "\r", " ", "    ", "> ", "- ", "# ", "a", "*", "|"),
        *("<!--", "-->", "<div>", "<a title='`'>", "<http://a/`>", "[a](`)", "[a](b '`')", "a|b\n-|-\n", "[a]: b\n"),
    ],
    6,
)


@given(MARKUP, st.sampled_from(["<!-- HERE -->", "<!-- HERE", HERE]), MARKUP)
@example("<a title='`'>", "<!-- HERE -->", "`")
@example("[a](`)", "<!-- HERE -->", "`")
@example("a|b|c\n-|-|-\n`|", "<!-- HERE -->", "|`")
@example("<div><!--\n\n", HERE, "")
def test_comment_that_a_forge_hides_is_never_given_to_an_agent(before, words, after):
    text = before + words + after
    if any(HERE in comment for comment in Page(text).comments):
        assert HERE not in without_html_comments(text)
