"""What each account has left, and how much of it one run is granted.

A run's grant counts against the budget from its admission until its real cost is known. So the runs that are live
together can never have been promised more than there is.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from fleet.model.config import Config
from fleet.model.holds import BUDGET, BUDGET_IN_USE, RESERVE, Hold, Scope
from fleet.model.runs import Amount, Run
from fleet.model.settings import Profile
from fleet.model.spending import ASSUMED, WINDOW, LedgerEntry, minimum_grant
from fleet.model.tasks import Task
from fleet.model.units import DAY

_MIN_RUNS_PER_GRANT = 5
"""A grant is for at least so many assumed runs, if that much is left. A run cut short has to read everything again."""


@dataclass(slots=True)
class _Budget:
    """One daily budget of one account."""

    key: str
    cap: float
    assumed: float
    show: Callable[[float], str]
    ended: list[tuple[float, float]]
    """When each run ended and what it used, the earliest first."""
    spent: float
    granted: float

    @property
    def left(self) -> float:
        return self.cap - self.spent - self.granted

    @property
    def least(self) -> float:
        return minimum_grant(self.cap, self.assumed)

    def share(self, concurrent_runs: int) -> float:
        return min(self.left, max(self.left / concurrent_runs, _MIN_RUNS_PER_GRANT * self.assumed))

    def frees_at(self) -> float | None:
        """When enough of what was spent has left the window. Never, for a budget of nothing."""
        spent = self.spent
        for ended_at, used in self.ended:
            spent -= used
            if self.cap - spent >= self.least:
                return ended_at + WINDOW
        return None


class BudgetLedger:
    def __init__(self, config: Config, ended: Iterable[LedgerEntry], live: Iterable[Run], slots: int) -> None:
        """Add up `ended`, the last 24 hours' runs from the earliest, and `live`. `slots` are those of all nodes."""
        self._config = config
        self._slots = slots
        self._most_runs = sum(repo.most_runs for repo in config.repos.values())
        self._entries: dict[str, list[LedgerEntry]] = defaultdict(list)
        for entry in ended:
            self._entries[entry.account].append(entry)
        self._usd: dict[str, _Budget] = {}
        self._tokens: dict[str, _Budget] = {}
        for name, account in config.accounts.items():
            if account.daily_usd is not None:
                used = [(entry.ended_at or 0, entry.usd) for entry in self._entries[name]]
                self._usd[name] = _budget("daily_usd", account.daily_usd, ASSUMED.usd, "${:.2f}".format, used)
            if account.daily_tokens is not None:
                used = [(entry.ended_at or 0, entry.tokens) for entry in self._entries[name]]
                self._tokens[name] = _budget(
                    "daily_tokens", account.daily_tokens, ASSUMED.tokens, "{:,.0f}".format, used
                )
        self.live: Counter[str] = Counter()
        for run in live:
            self.open(run.account, Amount(run.counted_usd, run.counted_tokens))

    def open(self, account: str, grant: Amount) -> None:
        """Count one more live run."""
        self.live[account] += 1
        for budget, amount in self._budgets(account, grant):
            budget.granted += amount

    def grant(self, profile: Profile, task: Task | None) -> Amount:
        """What a new run may spend: an equal share for each run that could still start beside the live ones."""
        config, name = self._config, profile.account
        usd, tokens = self._usd.get(name), self._tokens.get(name)
        at_once = min(self._slots, self._most_runs, config.account(name).max_parallel or self._slots)
        concurrent_runs = max(at_once - self.live[name], 1)
        limits = [usd.share(concurrent_runs)] if usd else []
        if task and (max_usd := config.repos[task.repo].max_usd) is not None:
            limits.append(max_usd - task.spent_usd)
        return Amount(
            None if profile.is_free else min(limits, default=None),
            int(tokens.share(concurrent_runs)) if tokens else None,
        )

    def covers(self, account: str, grant: Amount) -> bool:
        return all(budget.left >= max(amount, budget.least) for budget, amount in self._budgets(account, grant))

    def hold(self, account: str, now: float) -> Hold | None:
        """Why the account can afford no further run, if that is so."""
        budgets = [budget for budget, _ in self._budgets(account, Amount())]
        if spent := [budget for budget in budgets if budget.cap - budget.spent < budget.least]:
            budget = max(spent, key=lambda budget: budget.frees_at() or math.inf)
            is_estimate = budget.key == "daily_usd" and any(entry.is_estimate for entry in self._entries[account])
            detail = (
                f"it has used {'an estimated ' * is_estimate}{budget.show(budget.spent)} in the last 24 hours, "
                f"and its {budget.key} is {budget.show(budget.cap)}."
            )
            since = budget.ended[-1][0] if budget.ended else now
            return Hold(Scope.ACCOUNT, account, BUDGET, detail, since, budget.frees_at())
        for budget in budgets:
            if budget.left < budget.least:
                detail = f"what is left of its {budget.key} of {budget.show(budget.cap)} is set aside for live runs."
                return Hold(Scope.ACCOUNT, account, BUDGET_IN_USE, detail, now)
        return None

    def _budgets(self, account: str, grant: Amount) -> Iterator[tuple[_Budget, float]]:
        for budgets, amount in ((self._usd, grant.usd), (self._tokens, grant.tokens)):
            if account in budgets:
                yield budgets[account], amount or 0


def limit_holds(config: Config, ledger: BudgetLedger, weeks: Mapping[str, Run], now: float) -> Iterator[Hold]:
    """The holds that budgets and reserves place on accounts.

    `weeks` has each account's last run that said how much of the week is used.
    """
    for name, account in config.accounts.items():
        reserved = _reserve_hold(weeks[name], account.reserve) if account.reserve and name in weeks else None
        holds = [hold for hold in (reserved, ledger.hold(name, now)) if hold and hold.in_force(now)]
        if holds:
            yield max(holds, key=lambda hold: hold.until or 0)


def _reserve_hold(run: Run, reserve: float) -> Hold | None:
    if not run.usage.crosses(reserve):
        return None
    if (ended_at := run.ended_at) is None:  # Its result will give the figure and the week's end.
        detail = f"a live run has reached its `reserve`, which keeps {reserve:.0%} of its weekly limit for you."
        return Hold(Scope.ACCOUNT, run.account, RESERVE, detail, run.started_at)
    detail = f"{run.usage.week_used:.0%} of its weekly limit is used, and its `reserve` keeps {reserve:.0%} for you."
    # Only a run can measure again, so a week with no stated end is looked at once a day.
    return Hold(Scope.ACCOUNT, run.account, RESERVE, detail, ended_at, run.usage.week_ends_at or ended_at + DAY)


def _budget(
    key: str, cap: float, assumed: float | None, show: Callable[[float], str], used: list[tuple[float, float]]
) -> _Budget:
    return _Budget(key, cap, assumed or 0, show, used, spent=sum(amount for _, amount in used), granted=0)
