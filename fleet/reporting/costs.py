"""Adding up runs so that what was reported, what was estimated and what is unknown stay apart."""

from collections.abc import Sequence

from fleet.model.frozen import frozen
from fleet.model.runs import Run
from fleet.model.spending import reported_amount


@frozen
class Cost:
    """The total cost of some runs. None means that no run gave anything to add up, which is not zero."""

    runs: int = 0
    reported_usd: float | None = None
    estimated_usd: float | None = None
    """An estimate from the tokens of the runs that reported no cost."""
    unknown_runs: int = 0
    """How many runs reported neither cost nor tokens, or are still live."""
    tokens: int | None = None

    @property
    def usd(self) -> float | None:
        """The reported and estimated cost together. It is a lower bound if some runs are unknown."""
        known = [amount for amount in (self.reported_usd, self.estimated_usd) if amount is not None]
        return sum(known) if known else None


def cost_of(runs: Sequence[Run]) -> Cost:
    reported = [run.usage.cost_usd for run in runs if run.usage.cost_usd is not None]
    measured = [(run, amount) for run in runs if (amount := reported_amount(run.usage)).tokens]
    estimated = [amount.usd or 0 for run, amount in measured if run.usage.cost_usd is None]
    return Cost(
        runs=len(runs),
        reported_usd=sum(reported) if reported else None,
        estimated_usd=sum(estimated) if estimated else None,
        unknown_runs=len(runs) - len(reported) - len(estimated),
        tokens=sum(amount.tokens or 0 for _, amount in measured) or None,
    )
