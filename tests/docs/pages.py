"""A Markdown page, taken apart into what the checks look at."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Snippet:
    line: int
    text: str
    info: str = ""
    """What follows the opening fence of a block, such as `yaml node`."""


class Page:
    def __init__(self, path):
        self.path = path
        self.blocks, self.spans, self.links, self.anchors = [], [], [], set()
        self._headings = Counter()
        tokens = MarkdownIt("commonmark").enable("table").parse(path.read_text())
        line = 1
        for previous, token in zip([None, *tokens], tokens, strict=False):
            line = token.map[0] + 1 if token.map else line
            if token.type in ("fence", "code_block"):
                self.blocks.append(Snippet(line, token.content, token.info.strip()))
            elif token.type == "inline":
                self._add_inline(token.children, line)
                if previous.type == "heading_open":
                    self._add_anchor(token.children)

    def _add_inline(self, tokens, line):
        for token in tokens:
            if token.type == "softbreak":
                line += 1
            elif token.type == "code_inline":
                self.spans.append(Snippet(line, token.content))
            elif token.type in ("link_open", "image"):
                self.links.append(Snippet(line, token.attrs.get("href") or token.attrs.get("src", "")))

    def _add_anchor(self, tokens):
        """GitHub drops a heading's punctuation, and numbers the headings that repeat."""
        words = "".join(token.content for token in tokens).lower()
        name = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        self.anchors.add(f"{name}-{self._headings[name]}" if self._headings[name] else name)
        self._headings[name] += 1


read_page = cache(Page)
