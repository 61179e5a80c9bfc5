"""Keeping a run within its grant, as far as the harness says what it uses while it works."""

import time

from fleet.harness.adapter import HarnessReport, Reader
from fleet.model.runs import Assignment, Usage
from fleet.model.spending import reported_amount

_INTERVAL = 0.25
"""The least time between readings. The worker asks after every block of output, and adding up a long run is slow."""


class UsageMeter:
    def __init__(self, assignment: Assignment, reader: Reader | None) -> None:
        self._grant = assignment.grant
        self._reserve = assignment.reserve
        has_limits = (self._grant.usd, self._grant.tokens, self._reserve) != (None, None, None)
        self._reader = reader if has_limits else None
        self._read_at = 0.0
        self._latest = Usage()
        self._over: str | None = None
        self.watches_cost = True

    @property
    def crosses_reserve(self) -> bool:
        """It takes a reading of its own, since nobody asks about the grant while an agent sleeps between turns."""
        return bool(self._reserve and self._usage().crosses(self._reserve))

    def has_run_out(self) -> bool:
        if self._reader:
            used, grant = reported_amount(self._usage()), self._grant
            if grant.tokens is not None and (used.tokens or 0) >= grant.tokens:
                self._over = f"{grant.tokens:,} tokens"
            elif self.watches_cost and grant.usd is not None and (used.usd or 0) >= grant.usd:
                self._over = _dollars(grant.usd)
        return self._over is not None

    def used_up(self, report: HarnessReport) -> str | None:
        """The grant that ended the run, whether we or the harness noticed."""
        return _dollars(self._grant.usd) if report.reached_max_usd and self._grant.usd is not None else self._over

    def _usage(self) -> Usage:
        if self._reader and time.monotonic() - self._read_at >= _INTERVAL:
            self._read_at, self._latest = time.monotonic(), self._reader.report(None, time.time()).usage
        return self._latest


def _dollars(usd: float) -> str:
    return f"${usd:.2f}" if usd >= 0.01 else f"${usd:.4f}"
