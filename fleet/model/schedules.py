"""Schedules: campaigns that the clock starts.

An occurrence is a time on the wall clock, with no zone. One that a change of the clocks repeats, or that nodes in two
zones reach one after the other, is therefore still one occurrence.
"""

import time
from datetime import datetime, timedelta

from fleet.model.campaigns import MAX_NAME
from fleet.model.frozen import frozen

_STAMP = "-%Y%m%d-%H%M"
MAX_SCHEDULE_NAME = MAX_NAME - len("-20270104-0300")

_SHORT_FORMS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_HOW_TO_WRITE = 'Write the minute, hour, day, month and weekday, as in "0 3 * * mon".'


@frozen
class Schedule:
    name: str
    cron: str
    title: str
    body: str = ""
    repos: tuple[str, ...] = ()
    """Globs. Without any, it is for all the repos that take campaigns."""
    profile: str | None = None

    def latest(self, moment: datetime) -> datetime | None:
        """The last occurrence up to that moment."""
        return _next(self.cron, moment + timedelta(microseconds=1), reverse=True)

    def next_due(self, now: float) -> float | None:
        """When this node's clock next shows an occurrence."""
        occurrence = _next(self.cron, wall_clock(now))
        return occurrence.timestamp() if occurrence else None

    def campaign_name(self, occurrence: datetime) -> str:
        return self.name + occurrence.strftime(_STAMP)


def wall_clock(now: float) -> datetime:
    """What this node's clock shows at that time."""
    return datetime.fromtimestamp(now)  # noqa: DTZ006


def parse_cron(text: str) -> str:
    """The expression in its five fields. Raises ValueError with the rest of a sentence about the text."""
    from cronsim import CronSimError

    fields = _SHORT_FORMS.get(text.lower(), text).split()
    if len(fields) != 5:
        raise ValueError(f"is not a cron expression of five fields. {_HOW_TO_WRITE}")
    try:
        occurrence = _next(" ".join(fields), wall_clock(time.time()))
    except CronSimError as error:
        raise ValueError(f"is not a cron expression: {str(error).lower()}. {_HOW_TO_WRITE}") from None
    if occurrence is None:
        raise ValueError("names a day that never comes. Correct its day, month or weekday.")
    return " ".join(fields)


def _next(cron: str, moment: datetime, *, reverse: bool = False) -> datetime | None:
    from cronsim import CronSim  # On demand, since most fleets have no schedule.

    return next(CronSim(cron, moment, reverse), None)
