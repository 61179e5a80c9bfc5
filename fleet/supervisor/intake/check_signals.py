"""Finding the failed checks of a pull request that are worth a round."""

import re
from collections.abc import Sequence

from fleet.model.follow_up import CiState, Signal, Trigger
from fleet.model.secrets import Redactor
from fleet.model.settings import Repo
from fleet.model.tasks import Change
from fleet.model.text import one_line, printable
from fleet.model.units import HOUR
from fleet.trackers.pull_reader import CheckState, CiCheck, PullReader, PullSummary

_LOG_LENGTH = 8000
_LONGEST_NAME = 200
_MOST_CHECKS = 10
_WAIT_FOR_BASE = HOUR
# Gitea's Actions adds the event to a job's name, so the same job has another name on the base.
_EVENT = re.compile(r" \((push|pull_request\w*)\)$")


class CheckReader:
    """Reads one pull request's checks. Unless it is a `dry_run`, it may start a failed job again."""

    def __init__(self, reader: PullReader, repo: Repo, redactor: Redactor, *, dry_run: bool) -> None:
        self._reader = reader
        self._repo = repo
        self._redactor = redactor
        self._dry_run = dry_run

    async def read(self, summary: PullSummary, change: Change, now: float) -> tuple[CiState, list[Signal]]:
        """Return the state of the checks, and once they have all ended a signal for each new failure."""
        checks = await self._reader.checks(self._repo.name, summary.head)
        states = {check.state for check in checks}
        if CheckState.PENDING in states:
            return CiState.PENDING, []
        if states <= {CheckState.PASSED}:
            # The forge's own verdict also covers the checks that the token may not see.
            return summary.ci or (CiState.PASSING if checks else CiState.NONE), []
        failed = {f"ci:{summary.head}:{_name(check)}": check for check in checks if check.state is CheckState.FAILED}
        known = {signal.id: signal for signal in change.status.signals} if change.status else {}
        on_base = await self._reader.checks(self._repo.name, summary.base) if failed and summary.base else []
        ours = [key for key in sorted(failed) if not _may_be_the_bases(failed[key], on_base, now, key in known)]
        # Cut before the answered ones are dropped, or the rest would start a second round on the same head.
        wanted = [key for key in ours[:_MOST_CHECKS] if key not in change.follow_up.answered]
        new = [failed[key] for key in wanted if key not in known]
        if Trigger.CI in self._repo.follow_up and change.follow_up.is_automatic and summary.head == change.head:
            reruns = [await self._reader.rerun_once(self._repo.name, check, dry_run=self._dry_run) for check in new]
            if any(reruns):
                return CiState.PENDING, []
        return CiState.FAILING, [known.get(key) or await self._signal(key, failed[key], now) for key in wanted]

    async def _signal(self, key: str, check: CiCheck, now: float) -> Signal:
        text = await self._reader.log(self._repo.name, check) or check.summary
        # In this order, since a colour code or the cut could otherwise split a secret and so disguise it.
        return Signal(key, Trigger.CI, now, _name(check), self._redactor.text(printable(text))[-_LOG_LENGTH:])


def _name(check: CiCheck) -> str:
    return one_line(check.name)[:_LONGEST_NAME]


def _may_be_the_bases(check: CiCheck, on_base: Sequence[CiCheck], now: float, is_known: bool) -> bool:
    """Whether the check fails on the base too, or its result there is still worth waiting for."""
    states = {each.state for each in on_base if _EVENT.sub("", each.name) == _EVENT.sub("", check.name)}
    is_awaited = CheckState.PENDING in states and not is_known and now - check.at < _WAIT_FOR_BASE
    return CheckState.FAILED in states or is_awaited
