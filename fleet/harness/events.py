"""Reads and shows a harness's JSON events, whose shape is not guaranteed."""

import json
from collections.abc import Iterable, Iterator

from fleet.model.text import one_line, printable

_LARGEST_NUMBER = 1e15
_SHOWN_LINES = 6
_SHOWN_WIDTH = 200


class JsonValue:
    """Any JSON value. Asking it for what it does not hold gives an empty answer, never an error."""

    __slots__ = ("raw",)

    def __init__(self, raw: object = None) -> None:
        self.raw = raw

    def __bool__(self) -> bool:
        return bool(self.raw)

    def __getitem__(self, key: str) -> "JsonValue":
        return JsonValue(self.raw.get(key) if isinstance(self.raw, dict) else None)

    def __iter__(self) -> Iterator["JsonValue"]:
        return map(JsonValue, self.raw if isinstance(self.raw, list) else ())

    def items(self) -> list[tuple[str, "JsonValue"]]:
        return [(key, JsonValue(raw)) for key, raw in self.raw.items()] if isinstance(self.raw, dict) else []

    @property
    def text(self) -> str:
        # JSON can spell half a surrogate pair, which no file or database would take from us.
        return self.raw.encode(errors="replace").decode() if isinstance(self.raw, str) else ""

    @property
    def number(self) -> float | None:
        """The value as a number that is safe to add up and store. None if it is no number, negative, huge or NaN."""
        if isinstance(self.raw, bool) or not isinstance(self.raw, int | float):
            return None
        return float(self.raw) if 0 <= self.raw < _LARGEST_NUMBER else None


def parse(line: bytes | str) -> JsonValue:
    try:
        return JsonValue(json.loads(line))
    except (ValueError, RecursionError):
        return JsonValue()


def sum_tokens(amounts: Iterable[JsonValue]) -> int | None:
    """The sum of these token counts, or None for zero. No answer takes zero tokens, so it means "unknown"."""
    return int(sum(amount.number or 0 for amount in amounts)) or None


def shorten(text: str, width: int = 500) -> str:
    line = one_line(text[: width * 4])
    return line if len(line) <= width else f"{line[: width - 3]}..."


def show_raw(line: bytes) -> list[str]:
    return [printable(line.decode(errors="replace").rstrip("\r\n"))]


def show_text(text: str) -> list[str]:
    return printable(text).strip().splitlines()


def show_note(kind: str, text: str) -> list[str]:
    return [f"[{kind}] {shorten(text)}".rstrip()]


def show_call(tool: str, arguments: JsonValue) -> list[str]:
    """One line for a tool call: the tool, and the argument that says most about the call."""
    preferred_keys = ("command", "file_path", "filePath", "pattern", "path", "url", "query", "skill", "description")
    texts = [
        arguments.text,
        *(arguments[key].text for key in preferred_keys),
        *(value.text for _, value in arguments.items()),
    ]
    return [f"> {shorten(tool, 80)}: {shorten(next(filter(None, texts), ''))}".rstrip(": ")]


def show_output(text: str) -> list[str]:
    """A tool's output, cut to its first and last lines. The end stays because a test runner's verdict is there."""
    lines = printable(text).strip("\n").splitlines()
    if len(lines) > _SHOWN_LINES + 1:
        half = _SHOWN_LINES // 2
        lines = [*lines[:half], f"... {len(lines) - _SHOWN_LINES} more lines", *lines[-half:]]
    return [f"    {line[:_SHOWN_WIDTH]}{'...' * (len(line) > _SHOWN_WIDTH)}" for line in lines]
