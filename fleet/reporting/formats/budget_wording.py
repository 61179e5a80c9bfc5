"""An account's budgets in words."""

from collections.abc import Iterator

from fleet.reporting.accounts import AccountReport
from fleet.reporting.formats.wording import dollars

_HALF_A_CENT = 0.005


def budgets_in_words(account: AccountReport) -> Iterator[str]:
    """A sentence on each limit. A budget counts more than was spent, so the first says what the rest is."""
    limits = account.limits
    if limits.daily_usd is not None:
        counts = f"{dollars(account.counted_usd)} counts against its daily_usd of {dollars(limits.daily_usd)}"
        yield f"{counts} for the last 24 hours{_parts(account)}."
    if limits.daily_tokens is not None:
        counts = f"{account.counted_tokens:,} tokens count against its daily_tokens of {limits.daily_tokens:,}"
        yield f"{counts} for the last 24 hours, including estimates and live runs."
    if account.week_used is not None:
        yield f"{account.week_used:.0%} of its weekly limit is used."
    elif limits.reserve:
        yield "How much of its weekly limit is used is unknown."


def _parts(account: AccountReport) -> str:
    others = {
        "assumed for runs that gave no final cost": account.assumed_usd,
        "set aside for live runs": account.granted_usd,
    }
    parts = [f"{dollars(amount)} {what}" for what, amount in others.items() if amount >= _HALF_A_CENT]
    return f": {', plus '.join([f'{dollars(account.spent_usd)} spent', *parts])}" if parts else ""
