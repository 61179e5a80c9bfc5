"""The numbers behind the dashboard's charts. Their times are seconds since the epoch."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from fleet.model.config import Config
from fleet.model.runs import Run
from fleet.model.spending import WINDOW
from fleet.model.units import DAY, HOUR, MINUTE
from fleet.reporting.costs import cost_of
from fleet.reporting.formats.wording import cost_in_words
from fleet.reporting.report import Report
from fleet.store.store import Store

_STEPS = (10, 30, MINUTE, 5 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY)
_MOST_COLUMNS = 32
_SHORTEST_AXIS = 2 * MINUTE


def slots_of(runs: Sequence[Run]) -> dict[str, int]:
    """A slot number for each run, given oldest first.

    The store records none, so each gets the first that was free on its node.
    """
    free_at: dict[str, list[float]] = defaultdict(list)
    slots = {}
    for run in runs:
        ends = free_at[run.node]
        slot = slots[run.id] = next((n for n, end in enumerate(ends) if end <= run.started_at), len(ends))
        ends[slot : slot + 1] = [run.ended_at or math.inf]
    return slots


def chart_json(report: Report) -> dict[str, object]:
    """The time axis and the spending in each column.

    The axis begins with the period's first run, or a young fleet would be a sliver. A cost falls at a run's end.
    """
    first = max(report.since, min((run.started_at for run in report.runs), default=report.since))
    first = min(first, report.until - _SHORTEST_AXIS)
    step = next((step for step in _STEPS if (report.until - first) / step <= _MOST_COLUMNS), _STEPS[-1])
    columns: dict[float, list[Run]] = defaultdict(list)
    for run in report.runs:
        columns[min(run.ended_at or report.until, report.until) // step * step].append(run)
    costs = {start: cost_of(runs) for start, runs in sorted(columns.items())}
    return {
        "from": first // step * step,
        "to": (report.until // step + 1) * step,
        "step": step,
        "spending": [{"from": start, "words": cost_in_words(cost), **asdict(cost)} for start, cost in costs.items()],
    }


def budgets_json(store: Store, config: Config, now: float) -> Iterator[dict[str, object]]:
    """The budget of each account that has limits or was used, over the 24 hours that a budget covers."""
    by_account: dict[str, list[Run]] = defaultdict(list)
    for run in store.runs.between(now - WINDOW, now):
        by_account[run.account].append(run)
    for name in sorted({*by_account, *config.accounts}):
        runs, limits = by_account[name], config.account(name)
        ended, live = [run for run in runs if run.ended_at], [run for run in runs if not run.ended_at]
        weeks = (run.usage.week_used for run in reversed(runs) if run.usage.week_used is not None)
        yield {
            "account": name,
            "runs": len(runs),
            "cost": cost_in_words(cost_of(runs)) if runs else None,
            "usd": _meter(limits.daily_usd, [run.counted_usd for run in ended], [run.counted_usd for run in live]),
            "tokens": _meter(
                limits.daily_tokens, [run.counted_tokens for run in ended], [run.counted_tokens for run in live]
            ),
            "is_estimate": any(run.usage.cost_usd is None and run.counted_usd for run in ended),
            "week_used": next(weeks, None),
            "reserve": limits.reserve,
        }


def _meter(cap: float | None, used: Sequence[float], granted: Sequence[float]) -> dict[str, float] | None:
    return None if cap is None else {"cap": cap, "used": sum(used), "set_aside": sum(granted)}
