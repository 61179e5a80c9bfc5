"""Budgets, and what counts against them."""

from fleet.model.frozen import frozen
from fleet.model.runs import PROVIDER_FAULTS, Amount, Outcome, Result, Run, Usage
from fleet.model.units import DAY

WINDOW = DAY
"""The time that a daily budget covers: the last 24 hours. One reset at midnight could be spent twice in a night."""

# What is assumed where a harness reports nothing, so that a budget still bounds it. See docs/how-to/budgets.md.
_USD_PER_INPUT_TOKEN = 2 / 10**6
_USD_PER_OUTPUT_TOKEN = 20 / 10**6
ASSUMED = Amount(usd=1.0, tokens=500_000)


@frozen
class Account:
    daily_usd: float | None = None
    daily_tokens: int | None = None
    max_parallel: int | None = None
    reserve: float | None = None
    """The share, 0 to 1, of a subscription's week that is left for its owner."""

    @property
    def has_budget(self) -> bool:
        return self.daily_usd is not None or self.daily_tokens is not None


@frozen
class LedgerEntry:
    """One run in an account's ledger: what it used or, while it lives, what it was granted."""

    account: str
    ended_at: float | None
    usd: float
    tokens: int
    is_estimate: bool = False


def entry_of(run: Run) -> LedgerEntry:
    is_estimate = run.usage.cost_usd is None and run.counted_usd > 0
    return LedgerEntry(run.account, run.ended_at, run.counted_usd, run.counted_tokens, is_estimate)


def counted(result: Result) -> Amount:
    """What an ended run counts for: what was reported, and otherwise an estimate."""
    usage, seen = result.usage, reported_amount(result.usage)
    is_early = result.outcome in PROVIDER_FAULTS or result.outcome is Outcome.SETUP_FAILED
    if usage.output_tokens is not None or (is_early and not result.model_answered):
        return seen
    # The final count never came, so what was seen may be a small part.
    usd = max(seen.usd or 0, ASSUMED.usd or 0) if usage.cost_usd is None else usage.cost_usd
    return Amount(usd, max(seen.tokens or 0, ASSUMED.tokens or 0))


def reported_amount(usage: Usage) -> Amount:
    """The usage that was reported. If that has no cost, one is estimated from the tokens."""
    tokens_in, tokens_out = usage.input_tokens or 0, usage.output_tokens or usage.output_guess
    estimate = tokens_in * _USD_PER_INPUT_TOKEN + tokens_out * _USD_PER_OUTPUT_TOKEN
    return Amount(estimate if usage.cost_usd is None else usage.cost_usd, tokens_in + tokens_out)


def minimum_grant(cap: float, assumed: float) -> float:
    """The smallest useful grant from a cap. With less, a run would be paid for and cut off before it did anything."""
    return min(cap / 10, assumed) or assumed


def amount_reserved(grant: Amount, *, is_free: bool) -> Amount:
    """What a live run counts for. An unlimited one counts the assumed amount, in case a budget is set meanwhile."""
    usd = ASSUMED.usd if grant.usd is None else grant.usd
    return Amount(0.0 if is_free else usd, ASSUMED.tokens if grant.tokens is None else grant.tokens)
