"""Other people's text: reading it as it was saved, and showing it without obeying it."""

import codecs
import re
from collections.abc import Iterable, Sequence

_MARKS = (  # UTF-32's little-endian mark starts with UTF-16's, so it comes first.
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SYMBOLS = str.maketrans({"\x1b": "\N{SYMBOL FOR ESCAPE}", "\r": "\N{SYMBOL FOR CARRIAGE RETURN}"})


def encoding_of(data: bytes) -> str:
    """The encoding of a file that an editor saved."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    if b"\0" in data[:2]:
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        data.decode()
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def decode(data: bytes) -> str:
    """A saved file as text with `\\n` line ends. Raises ValueError if it is not text."""
    text = data.decode(encoding_of(data))
    if "\0" in text:
        raise ValueError("it holds a NUL byte")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def printable(text: str) -> str:
    """The text, made unable to move a terminal's cursor, retitle its window or reorder its line."""
    text = _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def printable_code(line: str) -> str:
    """A printable line of source. A reviewer must see a colour code or a return in it, so each becomes a symbol."""
    return printable(line.translate(_SYMBOLS))


def one_line(text: str) -> str:
    """Printable text that cannot pass for a second line of our output."""
    return " ".join(printable(text).split())


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def first_few(names: Sequence[str], most: int, *, total: int | None = None, separator: str = ", ") -> str:
    """List at most so many names, as in "a, b and 3 more". Give `total` if `names` has been cut short already."""
    more = (total or len(names)) - len(names[:most])
    return separator.join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of an "unknown name" error: the nearest known name, and the choices if they are few."""
    from difflib import get_close_matches

    choices = sorted(known)
    hints = [f'Did you mean "{near}"?' for near in get_close_matches(word.lower()[:100], choices, n=1)]
    if 0 < len(choices) <= 24:
        hints.append(f"Known: {', '.join(choices)}.")
    return " ".join(hints)
