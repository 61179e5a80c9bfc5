"""Durations, sizes and times, as people write and read them."""

import re
import time

MINUTE = 60.0
HOUR = 60 * MINUTE
DAY = 24 * HOUR
CLOCK_TOLERANCE = HOUR
"""A record that is dated further ahead than this was written by a clock that was wrong."""

_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), MINUTE),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), HOUR),
    **dict.fromkeys(("d", "day", "days"), DAY),
    "ms": 0.001,
}
_BYTES = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,9})?"


def parse_duration(text: str) -> float:
    """Parse a duration such as `90`, `90s`, `10 min` or `1h30m` into seconds."""
    text = text.strip().lower()
    if re.fullmatch(_NUMBER, text):
        return float(text)
    part = rf"({_NUMBER})\s*([a-z]+)\s*"
    parts = re.findall(part, text) if re.fullmatch(f"(?:{part})+", text) else []
    if not parts or any(unit not in _SECONDS for _, unit in parts):
        raise ValueError("is not a duration. Write it like 90s, 10m or 2h.")
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)


def parse_size(text: str) -> int:
    """Parse a size such as `4096`, `50MB` or `2 GiB` into bytes."""
    match = re.fullmatch(rf"({_NUMBER})\s*([a-z]*)", text.strip().lower())
    if not match or match[2] not in _BYTES:
        raise ValueError("is not a size. Write it like 500KB, 50MB or 2GB.")
    return int(float(match[1]) * _BYTES[match[2]])


def show_duration(seconds: float) -> str:
    """Format a duration in its two largest units: `45s`, `3m20s`, `2h`, `1d4h`."""
    whole = max(0, round(seconds))
    for large, small, names in ((DAY, HOUR, "dh"), (HOUR, MINUTE, "hm"), (MINUTE, 1, "ms")):
        if whole >= large:
            rest = int(whole % large // small)
            return f"{int(whole // large)}{names[0]}" + (f"{rest}{names[1]}" if rest else "")
    return f"{whole}s"


def show_size(size: float) -> str:
    """Format a size to three digits: `512B`, `1.5MB`, `20GB`."""
    for unit in ("B", "KB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g}{unit}"
        size /= 1000
    return f"{size:.3g}TB"


def show_time(moment: float | None) -> str | None:
    """Format a time as ISO 8601 in UTC. An unknown time stays unknown."""
    return None if moment is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def back_off(first: float, failures: int, longest: float) -> float:
    """The wait after so many failures in a row: `first`, doubling until it reaches `longest`."""
    return min(first * 2.0 ** min(failures - 1, 32), max(first, longest))
