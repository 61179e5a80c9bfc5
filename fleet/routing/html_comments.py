"""Removes HTML comments from Markdown. A forge hides them, so whoever approved the text has not read them."""

from fleet.routing.markdown import Markup, spans_in, without


def without_html_comments(markdown: str) -> str:
    """Return the text less its HTML comments. One in a code block or a code span is visible, and stays."""
    if "<!--" not in markdown:
        return markdown
    return without(markdown, (span for span in spans_in(markdown) if span.markup is Markup.COMMENT))
