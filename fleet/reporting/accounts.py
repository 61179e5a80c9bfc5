"""What each account has spent, and what counts against its budget."""

from collections.abc import Sequence

from fleet.model.config import Config
from fleet.model.frozen import frozen
from fleet.model.runs import Run
from fleet.model.spending import Account
from fleet.reporting.costs import Cost, cost_of


@frozen
class AccountReport:
    account: str
    cost: Cost
    """Its cost in the report's period. The other amounts cover the last 24 hours, as a budget does."""
    limits: Account
    spent_usd: float
    """What its ended runs reported, or what their tokens suggest."""
    assumed_usd: float
    """What the budget adds to that for runs that never gave a final count, as when they were cut off."""
    granted_usd: float
    """What its live runs may still spend."""
    counted_tokens: int
    granted_tokens: int
    """The part of `counted_tokens` that its live runs may still use."""
    week_used: float | None

    @property
    def counted_usd(self) -> float:
        return self.spent_usd + self.assumed_usd + self.granted_usd


def account_reports(config: Config, runs: Sequence[Run], day: Sequence[Run]) -> list[AccountReport]:
    """A report on each account that had one of the period's `runs`, or has limits and a run in the last `day`."""
    names = {run.account for run in runs} | {run.account for run in day} & config.accounts.keys()
    return [_report(name, config.account(name), runs, day) for name in sorted(names)]


def _report(name: str, limits: Account, period: Sequence[Run], day: Sequence[Run]) -> AccountReport:
    own, counted = ([run for run in runs if run.account == name] for runs in (period, day))
    ended, live = [run for run in counted if run.ended_at], [run for run in counted if not run.ended_at]
    spent = sum(min(cost_of([run]).usd or 0, run.counted_usd) for run in ended)
    weeks = (run.usage.week_used for run in reversed(own) if run.usage.week_used is not None)
    return AccountReport(
        name,
        cost_of(own),
        limits,
        spent_usd=spent,
        assumed_usd=sum(run.counted_usd for run in ended) - spent,
        granted_usd=sum(run.counted_usd for run in live),
        counted_tokens=sum(run.counted_tokens for run in counted),
        granted_tokens=sum(run.counted_tokens for run in live),
        week_used=next(weeks, None),
    )
