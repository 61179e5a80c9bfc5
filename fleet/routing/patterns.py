"""Matches users' patterns. They run on strangers' text, so they go through RE2, whose time is linear."""

from collections.abc import Callable
from functools import cache


@cache
def matcher(pattern: str) -> Callable[[str], bool]:
    """A test for the pattern, in any letter case. A pattern that RE2 refuses is looked for as a plain string."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.case_sensitive = options.log_errors = False
    try:
        compiled = re2.compile(pattern.encode(errors="replace"), options)
    except re2.error:
        return lambda text: pattern.casefold() in text.casefold()
    return lambda text: compiled.search(text.encode(errors="replace")) is not None
