"""Finds the parts of a Markdown text that a forge shows as code or as a quotation, or does not show at all.

markdown-it finds the blocks. It keeps no positions inside a paragraph, so code spans and comments are found here.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple


class Markup(Enum):
    CODE = auto()
    """A fenced block, a code span, or a `pre` or `code` element."""
    INDENTED_CODE = auto()
    QUOTATION = auto()
    COMMENT = auto()


class Span(NamedTuple):
    start: int
    end: int
    markup: Markup


_LONGEST_PARSED = 65_536
_MARKS = re.compile(r"[`<>\t]|~~~|    ")
_BLOCKS = {"fence": Markup.CODE, "code_block": Markup.INDENTED_CODE, "blockquote_open": Markup.QUOTATION}
_ELEMENTS = {"pre": Markup.CODE, "code": Markup.CODE, "blockquote": Markup.QUOTATION}
_TAG = re.compile(rf"<(/?)({'|'.join(_ELEMENTS)})[\s>]", re.IGNORECASE | re.ASCII)
_LINE_END = re.compile(r"\r\n?|\n")
_CELL_END = re.compile(r"(?<!\\)\|")
_TICKS = re.compile("`+")
_COMMENT = re.compile(r"(?s)<!--(?:-?>|.*?(?:-->|\Z))")
# A tag or a link's address may hold a backtick that starts no code. The plain ones, which hold none, are passed over.
_INLINE = re.compile(r"""\\[^\w\s]|`+|<!--|<[^<>`"']*+>|\]\([^()<`"']*+\)|(?P<unclear><(?!\s)|\]\()""")


def spans_in(text: str) -> list[Span]:
    """The text's code, quotations and comments, ordered by their start. One may lie inside another."""
    if not _MARKS.search(text):
        return []
    spans = sorted(_in_blocks(text), key=lambda span: span.start)
    return sorted([*_with_open_comments_extended(text, spans), *_elements(text, spans)], key=lambda span: span.start)


def without(text: str, spans: Iterable[Span], filler: str = "") -> str:
    """The text with `filler` in place of each of these spans, which are ordered by their start."""
    kept, done = [], 0
    for start, end, _ in spans:
        if start >= done:
            kept.append(text[done:start])
        done = max(done, end)
    return filler.join([*kept, text[done:]])


def without_code(text: str) -> str:
    """The text with a space in place of code and comments.

    Indented lines stay, since scripts often indent a whole text by mistake. Anyone can write the text, so whatever
    follows the length that GitHub allows is not parsed, and stays too.
    """
    spans = spans_in(text[:_LONGEST_PARSED])
    return without(text, (span for span in spans if span.markup in (Markup.CODE, Markup.COMMENT)), " ")


def _in_blocks(text: str) -> Iterator[Span]:
    from markdown_it import MarkdownIt  # It is slow to load, and many texts do not need it.

    breaks = list(_LINE_END.finditer(text))
    starts, ends = [0, *(each.end() for each in breaks)], [*(each.start() for each in breaks), len(text)]
    done = 0
    for block in MarkdownIt("commonmark").enable("table").disable("inline").parse(text):
        if not block.map:
            continue
        start, end = starts[block.map[0]], ends[block.map[1] - 1]
        if start < done:  # A cell of the row that was just read.
            continue
        if block.type in _BLOCKS:
            yield Span(start, end, _BLOCKS[block.type])
        if block.type not in ("fence", "code_block", "inline", "tr_open", "html_block"):
            continue
        yield from _comments(text, done, start)  # What lies between blocks, such as a link's definition, is no code.
        done = end
        if block.type == "inline":
            yield from _in_paragraph(text, start, end)
        elif block.type == "tr_open":
            for left, right in pairwise([start, *(bar.end() for bar in _CELL_END.finditer(text, start, end)), end]):
                yield from _in_paragraph(text, left, right)
        elif block.type == "html_block":
            yield from _comments(text, start, end)
    yield from _comments(text, done, len(text))


def _comments(text: str, start: int, end: int) -> Iterator[Span]:
    return (Span(*found.span(), Markup.COMMENT) for found in _COMMENT.finditer(text, start, end))


def _in_paragraph(text: str, start: int, end: int) -> Iterator[Span]:
    """Code spans and comments. One that is never closed is plain text, and no search for its end is repeated."""
    runs = defaultdict(list)
    for ticks in _TICKS.finditer(text, start, end):
        runs[ticks[0]].append(ticks.start())
    last_closer, is_clear = text.rfind("-->", start, end), True
    while found := _INLINE.search(text, start, end):
        start = found.end()
        if found["unclear"] and is_clear:
            # From here on, what looks like a comment inside code may be a hidden one.
            is_clear = False
            yield from _comments(text, start, last_closer + len("-->")) if last_closer > start else ()
        elif found[0] == "<!--" and last_closer >= start - len("--"):
            start = text.index("-->", start - len("--")) + len("-->")
            yield Span(found.start(), start, Markup.COMMENT)
        elif (closers := runs.get(found[0])) and closers[-1] >= start:
            start = closers[bisect_left(closers, start)] + len(found[0])
            yield Span(found.start(), start, Markup.CODE)


def _with_open_comments_extended(text: str, spans: list[Span]) -> Iterator[Span]:
    """A comment that an HTML block leaves open hides the blocks after it too, until a later comment closes."""
    next_end = len(text)
    for span in reversed(spans):
        if span.markup is Markup.COMMENT and text.endswith("-->", span.start, span.end):
            next_end = span.end
        yield span._replace(end=next_end) if span.markup is Markup.COMMENT else span


def _elements(text: str, spans: list[Span]) -> Iterator[Span]:
    """The HTML elements that hold code or a quotation. A tag inside code or a comment starts none."""
    opened: dict[str, int] = {}
    done = 0
    literal = [span[:2] for span in spans if span.markup is not Markup.QUOTATION]
    for start, end in (*literal, (len(text), len(text))):
        for tag in _TAG.finditer(text, done, start):
            if not tag[1]:
                opened.setdefault(tag[2].lower(), tag.start())
            elif (name := tag[2].lower()) in opened:
                yield Span(opened.pop(name), tag.end(), _ELEMENTS[name])
        done = max(done, end)
