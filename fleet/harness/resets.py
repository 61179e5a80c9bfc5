"""When a limit ends, from a provider's figures or a harness's prose."""

import re
from datetime import datetime

_DAY = 86400
_MAX_RESET_DELAY = 40 * _DAY
"""The furthest ahead that a reset can be. No plan's window exceeds a month, so a later time is a misreading."""

_UNITS = {"d": _DAY, "h": 3600, "m": 60, "s": 1}
_AMOUNT = r"(\d{1,9}(?:\.\d{1,9})?) ?(days?|hours?|minutes?|seconds?|ms|[dhms])(?![a-z])"
_WAIT = rf"(?:try again|resets?|retry) (?:in|after) ((?:{_AMOUNT}[ ,]*(?:and )?)+)"
_CLOCK_TIME = r"try again at (?:([a-z]{3}) (\d\d?)[a-z]{0,2}, (\d{4}) )?(\d\d?):(\d\d) ?([ap])m"


def plausible_reset(moment: float | None, now: float) -> float | None:
    return moment if moment is not None and now < moment <= now + _MAX_RESET_DELAY else None


def stated_wait(words: str) -> float | None:
    """The seconds in "try again in 5 days 22 hours" or "in 1m30s"."""
    if not (found := re.search(_WAIT, words.lower())):
        return None
    parts = re.findall(_AMOUNT, found[1])
    return sum(float(amount) * (0.001 if unit == "ms" else _UNITS[unit[0]]) for amount, unit in parts)


def stated_reset(words: str, now: float) -> float | None:
    """When the limit ends according to this message, or None. A time of day is read as UTC, which we run Codex in."""
    if (wait := stated_wait(words)) is not None:
        return plausible_reset(now + wait, now)
    if not (found := re.search(_CLOCK_TIME, words.lower())):
        return None
    month, day, year, hour, minute, half = found.groups()
    # The seconds were cut off, so only the end of that minute is sure to be late enough.
    into_day = (int(hour) % 12 + 12 * (half == "p")) * 3600 + (int(minute) + 1) * 60
    today = now - now % _DAY
    if not month:
        moment = today + into_day
        # A time just gone by has passed while we were reading, and does not mean tomorrow.
        return plausible_reset(moment + _DAY * (moment < now - 600), now)
    try:
        midnight = datetime.strptime(f"{year} {month} {day} +0000", "%Y %b %d %z").timestamp()
    except ValueError:
        return None
    return plausible_reset(midnight + into_day, now)
