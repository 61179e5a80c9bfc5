"""Lays out the runs in each slot, and the spending, on one time axis. Places and sizes are percentages."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from fleet.model.frozen import frozen
from fleet.model.runs import Run
from fleet.model.units import DAY, HOUR, MINUTE
from fleet.reporting.costs import Cost, cost_of
from fleet.reporting.report import Report

_STEPS = (10, 30, MINUTE, 5 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY)
_MOST_COLUMNS = 32
_MOST_TICKS = 8
_MOST_BARS = 300
_MOST_IDLE_SLOTS = 8
_SHORTEST_AXIS = 2 * MINUTE


@frozen
class Chart:
    start: float
    end: float
    step: float
    """The seconds that one column of spending covers."""
    lanes: dict[str, list[list[Run]]]
    """The runs in each slot of each node. Only the latest are drawn."""
    drawn: int
    spending: dict[float, Cost]
    """The cost of the runs that ended in each column, by its start."""

    def place(self, moment: float) -> float:
        return round(100 * (max(moment, self.start) - self.start) / (self.end - self.start), 2)

    def span(self, start: float, end: float) -> str:
        """The style of what covers that time."""
        return f"left: {self.place(start)}%; width: {self.place(end) - self.place(start):.2f}%"

    @property
    def highest(self) -> float:
        return max((cost.usd or 0 for cost in self.spending.values()), default=0)

    def ticks(self) -> Iterator[tuple[float, str]]:
        """The place and the label of each tick. They fall on round times of the local clock."""
        step = max(_step_for(self.end - self.start, _MOST_TICKS), MINUTE)
        offset = time.localtime(self.end).tm_gmtoff
        first = math.ceil((self.start + offset) / step) * step - offset
        for moment in range(int(first), int(self.end), int(step)):
            yield self.place(moment), time.strftime("%b %d" if step >= DAY else "%H:%M", time.localtime(moment))


def chart_of(report: Report) -> Chart:
    """Lay out the report's runs. The axis begins at the first one, so that a new fleet's runs fill the width."""
    first = max(report.since, min((run.started_at for run in report.runs), default=report.since))
    first = min(first, report.until - _SHORTEST_AXIS)
    step = _step_for(report.until - first, _MOST_COLUMNS)
    columns: dict[float, list[Run]] = defaultdict(list)
    for run in report.runs:
        columns[min(run.ended_at or report.until, report.until) // step * step].append(run)
    drawn = report.runs[-_MOST_BARS:]
    lanes = lanes_of(drawn)
    for node in report.nodes:
        slots = lanes.setdefault(node.node_id, [])
        slots += ([] for _ in range(min(node.slots, _MOST_IDLE_SLOTS) - len(slots)))
    spending = {start: cost_of(runs) for start, runs in sorted(columns.items())}
    return Chart(first // step * step, (report.until // step + 1) * step, step, lanes, len(drawn), spending)


def lanes_of(runs: Sequence[Run]) -> dict[str, list[list[Run]]]:
    """Sort runs, given oldest first, into each node's slots. The store records none, so each takes the first free."""
    lanes: dict[str, list[list[Run]]] = {}
    for run in runs:
        slots = lanes.setdefault(run.node, [])
        free = next((slot for slot in slots if (slot[-1].ended_at or math.inf) <= run.started_at), None)
        if free is None:
            slots.append([run])
        else:
            free.append(run)
    return lanes


def _step_for(seconds: float, most: int) -> float:
    return next((step for step in _STEPS if seconds / step <= most), _STEPS[-1])
