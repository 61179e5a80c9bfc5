import pytest

from fleet.model.follow_up import Signal, Trigger
from fleet.routing.feedback import describe_signals
from fleet.routing.html_comments import without_html_comments


@pytest.mark.parametrize(
    ("text", "stripped"),
    [
        ("a <!-- x --> b <!-- y\nz --> c", "a  b  c"),
        ("a\r\n\r\n<!-- x\r\n\r\n```\r\ny\r\n```\r\n-->\r\nb", "a\r\n\r\n\r\nb"),
        ("a\n\n<!-- never closed\n\nb", "a\n\n"),
        ("- item\n\n    <!-- x -->\n", "- item\n\n    \n"),
        ("a ` b\n\nc <!-- x --> ` d", "a ` b\n\nc  ` d"),
        ("\\` <!-- x --> `", "\\`  `"),
        ("<div>\n`<!-- x -->`\n</div>", "<div>\n``\n</div>"),
    ],
)
def test_hidden_comment_is_removed(text, stripped):
    assert without_html_comments(text) == stripped


@pytest.mark.parametrize(
    "text",
    ["`<!-- x -->`", "``a ` <!-- x --> b``", "~~~\n<!-- x -->\n~~~", "a\n\n    <!-- x -->\n", "a <!-- never closed"],
)
def test_visible_comment_stays(text):
    assert without_html_comments(text) == text


def test_review_loses_its_comments_and_a_checks_log_does_not():
    review, check = Signal("1", Trigger.REVIEW, text="<!-- hidden -->"), Signal("2", Trigger.CI, text="<!-- logged -->")
    told = describe_signals([review, check])
    assert ("hidden" in told, "logged" in told) == (False, True)
