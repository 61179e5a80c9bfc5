"""Removes HTML comments from Markdown. A forge hides them, so whoever approved the text has not read them."""

import re

_IN_HTML = re.compile(r"(?s)<!--(?:-?>|.*?(?:-->|\Z))")
_IN_PROSE = re.compile(r"(?s)(?P<kept>\\.|(?P<ticks>`++).*?(?<!`)(?P=ticks)(?!`)|`+)|<!--(?:-?>|.*?-->)")
_LINE_END = re.compile(r"(?<=\n)|(?<=\r)(?!\n)")


def without_html_comments(markdown: str) -> str:
    """Return the text less its HTML comments. One in a code block or a code span is visible, and stays."""
    if "<!--" not in markdown:
        return markdown
    from markdown_it import MarkdownIt  # It is slow to load, and most texts have no comment.

    lines, kept, done = _LINE_END.split(markdown), [], 0
    for block in MarkdownIt("commonmark").disable("inline").parse(markdown):
        if block.map and block.type in ("fence", "code_block", "inline", "html_block"):
            start, end = block.map
            text = "".join(lines[start:end])
            if block.type == "inline":
                text = _strip_prose(text)
            elif block.type == "html_block":
                text = _IN_HTML.sub("", text)
            # What lies between two blocks, such as a link's definition, is no code either.
            kept += [_IN_HTML.sub("", "".join(lines[done:start])), text]
            done = end
    return "".join([*kept, _IN_HTML.sub("", "".join(lines[done:]))])


def _strip_prose(text: str) -> str:
    # In a paragraph, a comment that is never closed shows as text. Searching on from each would take quadratic time.
    if "-->" not in text:
        return text
    end = text.rindex("-->") + len("-->")
    searched = text[:end] + text[end:].replace("<", " ")
    kept, done = [], 0
    for match in _IN_PROSE.finditer(searched):
        if not match["kept"]:
            kept.append(text[done : match.start()])
            done = match.end()
    return "".join([*kept, text[done:]])
