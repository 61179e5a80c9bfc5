"""Quotes a model's Markdown so that it renders, but can do nothing.

Filtering the source would depend on reading it just as each forge does. So it is parsed, and written again from a few
constructs with all of its text escaped. The quote marks it as someone else's, and no line starts as a bot's command.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from markdown_it import MarkdownIt
from markdown_it.token import Token

from fleet.model.text import printable
from fleet.trackers.proposal.escaping import Escaper, as_line, folded, size_of
from fleet.trackers.proposal.references import JOINER

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table")
_ADDRESS = re.compile(r"(https?://[^\s<>]*[^\s<>.,;:!?)'\"])")
# Others, such as mermaid, math and suggestion, are drawn or acted on.
_LANGUAGES = re.compile(
    r"bash|c|console|cpp|csharp|css|diff|go|html|ini|java|javascript|js|json|jsx|kotlin|php|py|python|ruby|rust|sh"
    r"|shell|sql|swift|toml|ts|tsx|typescript|xml|yaml|yml"
)
_UNFOLDED_LINES = 16
_LINE_WIDTH = 110


def quoted(markdown: str, escaper: Escaper, most_bytes: int) -> str:
    """The Markdown as an inert quote of at most `most_bytes`. What would not fit in a screen is folded."""
    source, length = escaper.redactor.text(printable(markdown)).strip(), most_bytes
    while True:
        cut = ["*(The rest is cut.)*"] if len(source) > length else []
        quote = _folded_quote([*_Writer(escaper).blocks(iter(_PARSER.parse(source[:length]))), *cut])
        if size_of(quote) <= most_bytes or not length:
            return quote
        length = min(length, len(source)) * 3 // 4


def _folded_quote(blocks: Sequence[str]) -> str:
    height = 0
    for index, block in enumerate(blocks):
        # A paragraph may be parted between its lines, and a list between its items.
        parts = [block] if block.startswith(("```", "|", ">")) else re.split(r"\n(?=\S)", block)
        for place, part in enumerate(parts):
            if height >= _UNFOLDED_LINES or _height_of(part) > _UNFOLDED_LINES:
                shown = [*blocks[:index], *(["\n".join(parts[:place])] if place else [])]
                rest = _quote(["\n".join(parts[place:]), *blocks[index + 1 :]])
                return f"{_quote(shown)}\n\n{folded('The rest', rest)}" if shown else folded("Show it", rest)
            height += _height_of(part)
    return _quote(blocks)


def _height_of(markdown: str) -> int:
    return sum(1 + len(line) // _LINE_WIDTH for line in markdown.split("\n"))


def _quote(blocks: Sequence[str]) -> str:
    return "\n".join(f"> {line}" if line else ">" for line in "\n\n".join(blocks).split("\n"))


class _Writer:
    """Each method that is given an iterator reads up to the token that closes the enclosing block."""

    def __init__(self, escaper: Escaper) -> None:
        self._escaper = escaper

    def blocks(self, tokens: Iterator[Token]) -> list[str]:
        blocks = []
        while (token := next(tokens, None)) and token.nesting >= 0:
            blocks.append(self._block(token, tokens))
        return list(filter(None, blocks))

    def _block(self, token: Token, tokens: Iterator[Token]) -> str:
        match token.type:
            case "inline":
                return "\n".join(as_line(line) for line in self._inline(token).split("\n") if line.strip())
            case "fence" | "code_block":
                language = token.info.strip().lower()
                return self._escaper.code_block(token.content, language if _LANGUAGES.fullmatch(language) else "text")
            case "heading_open":
                text = " ".join("".join(self.blocks(tokens)).split())
                return f"**{text}**" if text and "*" not in text else text
            case "blockquote_open":
                return _quote(self.blocks(tokens))
            case "bullet_list_open":
                return "\n".join(_item("- ", item) for item in self.blocks(tokens))
            case "ordered_list_open":
                items = enumerate(self.blocks(tokens), start=min(int(token.attrs.get("start", 1)), 10**6))
                return "\n".join(_item(f"{number}. ", item) for number, item in items)
            case "list_item_open":
                return _item_content(self.blocks(tokens))
            case "table_open":
                return self._table(tokens)
        return "\n\n".join(self.blocks(tokens)) if token.nesting else ""

    def _table(self, tokens: Iterator[Token]) -> str:
        rows: list[list[str]] = []
        while (token := next(tokens)).type != "table_close":
            if token.type == "tr_open":
                rows.append([])
            elif token.type == "inline":
                rows[-1].append(self._inline(token, is_cell=True))
        rows.insert(1, ["---"] * len(rows[0]))
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)

    def _inline(self, inline: Token, *, is_cell: bool = False) -> str:
        written = []
        # Neighbours are escaped together, or dropping a link's brackets could join `@` to a name.
        for kind, pieces in groupby(_pieces(inline), key=lambda piece: piece[0]):
            content = (" " if kind == "code" else "").join(text for _, text in pieces)
            if kind == "markup":
                written.append(content)
                continue
            parts = ["", content] if kind == "code" else _ADDRESS.split(content)
            for index, part in enumerate(parts):
                is_code = index % 2 and not (is_cell and "|" in part)  # Forges differ on a bar in a cell's code.
                if is_code:
                    touches_code = bool(written) and written[-1].endswith("`")
                    written.append(" " * touches_code + self._escaper.code(part, None))
                elif part:
                    written.append(self._escaper.words(part))
        return "".join(written)


def _pieces(inline: Token) -> Iterator[tuple[str, str]]:
    """The line's text, code and markup. A link or an image becomes its words and then its address."""
    address = ""
    for token in inline.children or ():
        match token.type:
            case "code_inline":
                yield "code", token.content
            case "softbreak" | "hardbreak":
                yield "markup", "\n"
            case "em_open" | "em_close" | "strong_open" | "strong_close":
                yield "markup", "*" * len(token.markup)
            case "link_open":
                address = "" if token.markup == "autolink" else str(token.attrs["href"])
            case "link_close" if address:
                yield from (("text", " ("), ("code", address), ("text", ")"))
            case "image":
                yield from (("text", f"{token.content} (image: "), ("code", str(token.attrs["src"])), ("text", ")"))
            case _ if token.content:
                yield "text", token.content


def _item_content(blocks: Sequence[str]) -> str:
    """An item is never empty: a bare `-` would turn the line above it into a heading."""
    if len(blocks) == 2 and blocks[0][0].isalpha() and blocks[1].startswith(("- ", "1. ")):
        return "\n".join(blocks)  # A blank line would space out the whole list.
    return "\n\n".join(blocks) or JOINER


def _item(marker: str, content: str) -> str:
    first, *rest = content.split("\n")
    return "\n".join([marker + first, *(line and " " * len(marker) + line for line in rest)])
