"""Turns untrusted text into pieces of Markdown that show it and do nothing else."""

import re
from collections.abc import Iterable, Sequence

from fleet.model.secrets import Redactor
from fleet.model.text import printable
from fleet.trackers.proposal.references import JOINER, escape_references

_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")
# A forge finds these in the rendered text, where a backslash is gone: an address, an emoji, and Gitea's [[link]].
_FOUND_AFTER_RENDERING = re.compile(r"(?i):(?=//|[\w+-]{1,60}:)|www(?=\.)|\[(?=\[)")
_STARTS_SAFELY = re.compile(r"\*{0,3}(?:[^\W\d_]|`)|\*{1,3}[^\s*]")
_LONGEST_NAME = 200
_LONGEST_SENTENCE = 600
_UNFOLDED_ITEMS = 5
_MOST_ITEMS = 40
_LIST_BYTES = 2400


class Escaper:
    """Secrets are hidden here, piece by piece: in finished Markdown, escapes would disguise them."""

    def __init__(self, redactor: Redactor) -> None:
        self.redactor = redactor

    def plain(self, text: str, longest: int | None = None) -> str:
        """One line without secrets, mentions or references, for a place that renders no Markdown."""
        line = re.sub(r"\s+", " ", self.redactor.text(printable(text)))
        return escape_references(shortened(line, longest) if longest else line)

    def words(self, text: str, longest: int | None = None) -> str:
        """Running text. If it is to begin a line, pass that through `as_line`."""
        unlinked = _FOUND_AFTER_RENDERING.sub(lambda mark: mark[0] + JOINER, self.plain(text, longest))
        return _MARKUP.sub(r"\\\g<0>", unlinked)

    def prose(self, text: str) -> str:
        """A sentence of our own that may hold names from the repo. What it has between backticks stays code."""
        parts = re.split("`([^`]+)`(?!`)", shortened(self.redactor.text(text), _LONGEST_SENTENCE))
        return "".join(self.code(part) if index % 2 else self.words(part) for index, part in enumerate(parts))

    def code(self, text: str, longest: int | None = _LONGEST_NAME) -> str:
        content = self.plain(text, longest).strip() or JOINER
        ticks, padding = _more_backticks_than(content, least=1), " " * ("`" in content)
        return f"{ticks}{padding}{content}{padding}{ticks}"

    def code_block(self, text: str, language: str = "text") -> str:
        content = escape_references(self.redactor.text(printable(text))).strip("\n")
        content = re.sub(r"(?m)^([ \t]*)(?=/[A-Za-z])", rf"\1{JOINER}", content)  # Bots read commands in fences too.
        fence = _more_backticks_than(content, least=3)
        return f"{fence}{language}\n{content}\n{fence}"

    def names(self, names: Sequence[str], total: int = 0) -> str:
        """A list of names. `total` is their real number, if they have been cut short already."""
        return bullets(map(self.code, names), max(total, len(names)))


def as_line(markdown: str) -> str:
    """The line, made unable to begin a heading, a list, a table or a command such as `/merge`."""
    line = markdown.strip()
    return line if _STARTS_SAFELY.match(line) else JOINER + line


def bullets(items: Iterable[str], total: int, *, unfolded: int = _UNFOLDED_ITEMS) -> str:
    """A list of `total` items, of which the first few are shown, more are folded, and the rest are only counted."""
    lines: list[str] = []
    room = _LIST_BYTES
    for item in items:
        room -= size_of(item) + len("- \n")
        if room < 0 or len(lines) == _MOST_ITEMS:
            break
        lines.append(f"- {item}")
    if total > len(lines):
        lines.append(f"- and {total - len(lines):,} more")
    if len(lines) <= unfolded + 1:
        return "\n".join(lines)
    return "\n".join(lines[:unfolded]) + "\n\n" + folded(f"{total - unfolded:,} more", "\n".join(lines[unfolded:]))


def folded(label: str, markdown: str) -> str:
    return f"<details><summary>{label}</summary>\n\n{markdown}\n\n</details>"


def shortened(text: str, longest: int) -> str:
    """The text without its middle, if it is too long. A path or a test's name says most at its two ends."""
    half = (longest - 1) // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[-half:]}"


def size_of(markdown: str) -> int:
    return len(markdown.encode())


def _more_backticks_than(text: str, *, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
