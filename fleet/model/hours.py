"""The hours in which a node may start work, by its wall clock."""

import re
import time

from fleet.model.frozen import frozen
from fleet.model.units import DAY, MINUTE

_TIME = r"([01]?[0-9]|2[0-4])(?:[:.]([0-5][0-9]))?\s*([ap]m)?"


@frozen
class Hours:
    start: int
    end: int
    """Minutes after midnight, like `start`. It is the smaller of the two if the hours span midnight."""

    def __str__(self) -> str:
        return "-".join(f"{minute // 60:02}:{minute % 60:02}" for minute in (self.start, self.end))

    def include(self, now: float) -> bool:
        clock = time.localtime(now)
        minute = clock.tm_hour * 60 + clock.tm_min
        return self.start <= minute < self.end if self.start < self.end else not self.end <= minute < self.start

    def next_start(self, now: float) -> float:
        """When the hours next begin.

        Each minute is tried, since a change of the clocks may skip or repeat the start.
        """
        minutes = range(int(now // MINUTE) + 1, int((now + 3 * DAY) // MINUTE))
        return next(minute * MINUTE for minute in minutes if self.include(minute * MINUTE))


def parse_hours(text: str) -> Hours:
    """Parse a span such as `22:00-07:00` or `10pm to 7am`."""
    if match := re.fullmatch(rf"{_TIME}\s*(?:[-\u2013\u2014]|to)\s*{_TIME}", text.lower()):
        start, end = _minutes(*match.groups()[:3]), _minutes(*match.groups()[3:])
        if start < 24 * 60 and end <= 24 * 60 and start != end:
            return Hours(start, end)
    raise ValueError("is not a span of hours. Write it like 22:00-07:00, or remove the key for all day.")


def _minutes(hour: str, minute: str | None, half: str | None) -> int:
    hours = int(hour) % 12 + 12 * (half == "pm") if half and int(hour) <= 12 else int(hour)
    return hours * 60 + int(minute or 0)
