"""Finding secrets in a stream of bytes, in memory that does not follow its length. Pure."""

import codecs
import json
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from fleet.model.frozen import frozen
from fleet.workspace.screening.secret_shapes import CONTEXT, LONGEST_SECRET, SHAPES

_SHORTEST_VALUE = 16
_RE2_MEMORY = 2**21


@frozen
class Secret:
    kind: str
    value: bytes
    """What tells this secret from any other. It is the same wherever the secret stands."""


class SecretScanner:
    """Finds secrets by their shape, and known values both as they stand and as JSON writes them."""

    def __init__(self, known: Iterable[str]) -> None:
        values = {value.strip() for value in known if len(value.strip()) >= _SHORTEST_VALUE}
        self._known = {os.fsencode(form) for value in values for form in (value, json.dumps(value)[1:-1])}
        self._overlap = max([LONGEST_SECRET, *map(len, self._known)])

    def scan(self, chunks: Iterable[bytes]) -> Iterator[Secret]:
        """Yield the secrets in one file's chunks. A secret may be yielded more than once."""
        window, start = b"", 0
        for chunk in _without_utf16_padding(chunks):
            # What starts in the overlap waits for the next window, so that no secret is judged by half of it.
            if (stop := len(window) - self._overlap) > max(start, CONTEXT):
                yield from self._scan_window(window, start, stop)
                window, start = window[stop - CONTEXT :], CONTEXT
            window += chunk
        yield from self._scan_window(window, start, len(window))

    def _scan_window(self, window: bytes, start: int, stop: int) -> Iterator[Secret]:
        yield from (Secret("one of the fleet's own credentials", value) for value in self._known if value in window)
        while (found := _any_shape().search(window, start)) and found.start() < stop:
            match = _which_shape().match(window, found.start())
            start = found.start() + 1
            if match and match.lastindex:
                shape = SHAPES[match.lastindex - 1]
                if value := shape.judge(window, *match.span()):
                    yield Secret(shape.kind, value)
                if not window.startswith(b"://", match.start()):  # Whatever its host, a URL may hold a vendor's key.
                    start = match.end()


def _without_utf16_padding(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The chunks, less their NULs if the file is marked as UTF-16, which leaves its ASCII readable."""
    is_utf16 = None
    for chunk in chunks:
        if is_utf16 is None:
            is_utf16 = chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        yield chunk.replace(b"\0", b"") if is_utf16 else chunk


@cache
def _any_shape() -> Any:
    """The pattern that reads every byte, for the start of any shape. RE2 tries them all in one pass.

    Each shape is cut short at its first long repeat. Counting those out in full multiplies the states of RE2's
    automaton until they no longer fit its memory, and it is then ten times slower.
    """
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.max_mem = _RE2_MEMORY
    options.log_errors = False
    starts = (re.sub(r"\{\d{2,},?\}.*", "{4}", shape.pattern) for shape in SHAPES)
    return re2.compile("|".join(starts).encode(), options)


@cache
def _which_shape() -> re.Pattern[bytes]:
    """The pattern that confirms a match, and names its shape by its group."""
    return re.compile("|".join(f"({shape.pattern})" for shape in SHAPES).encode())
