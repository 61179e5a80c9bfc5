"""Counts the outcomes and costs of runs, by the route that they took."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from fleet.model.frozen import frozen
from fleet.model.runs import CHARGED, Outcome, Run, RunKind

GROUPS = ("workflow", "role", "tier", "profile")


@frozen
class Tally:
    name: str
    runs: int
    verified: int
    failed: int
    """The runs whose failure was charged to their task."""
    merged: int
    cost_usd: float | None
    """The total cost of the runs that reported one."""
    runs_of_unknown_cost: int
    outcomes: dict[Outcome, int]


def tallies(runs: Iterable[Run], group: str) -> list[Tally]:
    """Tally the ended builtin runs by `group`. A router or review run counts only for its profile."""
    named = defaultdict(list)
    for run in runs:
        is_builtin = run.route or run.kind is RunKind.REVIEW
        if is_builtin and run.outcome and (group == "profile" or run.kind is RunKind.TASK):
            named[run.profile if group == "profile" else getattr(run.route, group)].append(run)
    return [_tally(name, named[name]) for name in sorted(named)]


def _tally(name: str, runs: list[Run]) -> Tally:
    outcomes = Counter(run.outcome for run in runs if run.outcome)
    costs = [run.usage.cost_usd for run in runs if run.usage.cost_usd is not None]
    return Tally(
        name=name,
        runs=len(runs),
        verified=outcomes[Outcome.VERIFIED],
        failed=sum(run.outcome in CHARGED and run.kind is RunKind.TASK for run in runs),
        merged=sum(run.is_merged for run in runs),
        cost_usd=round(sum(costs), 6) if costs else None,
        runs_of_unknown_cost=len(runs) - len(costs),
        outcomes=dict(outcomes),
    )
