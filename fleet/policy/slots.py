"""The limits on how many runs go at once, and on what they are granted together."""

from collections import Counter

from fleet.model.holds import Hold, Scope
from fleet.model.runs import PROVIDER_FAULTS
from fleet.model.settings import Profile
from fleet.model.tasks import Task
from fleet.model.text import count
from fleet.model.units import MINUTE
from fleet.policy.decisions import Code, Waiting
from fleet.policy.holds import waiting_for
from fleet.policy.snapshot import Snapshot

_PROBE_DURATION = 2 * MINUTE
"""After a hold ends, one run goes alone until it has ended well or lasted this long."""
_A_RUN_ENDS = "a run ends"


class Slots:
    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self._snapshot = snapshot
        self._now = now
        self._starts = [(run.profile, run.started_at) for run in snapshot.here]
        self._starts += [(profile, now) for profile in snapshot.starting.values()]
        self._in_use = Counter(profile for profile, _ in self._starts)
        self.reserved = 0
        """How many slots are kept for repos that are about to want their first."""
        self._ledger = snapshot.ledger(now)
        for profile in filter(None, map(snapshot.config.profiles.get, snapshot.starting.values())):
            self._ledger.open(profile.account, self._ledger.grant(profile, None))

    def take(self, profile: Profile, task: Task | None) -> Waiting | None:
        """Count one more run, or return the limit that keeps it out."""
        config = self._snapshot.config
        if len(self._starts) >= config.slots:
            reason = f"it is waiting for a slot: {config.slots_set_by} allows {count(config.slots, 'run')} at once."
            return Waiting(Code.NO_SLOT, reason, clears_when=_A_RUN_ENDS, is_shared=True, is_local=True)
        if len(self._starts) + self.reserved >= config.slots:
            reason = "it is waiting for a slot: the free ones are kept for repos that have no run yet."
            return Waiting(Code.NO_SLOT, reason, clears_when=_A_RUN_ENDS, is_shared=True, is_local=True)
        if profile.max_parallel and self._in_use[profile.name] >= profile.max_parallel:
            reason = f"it is waiting for the profile {profile.name}, whose max_parallel is {profile.max_parallel}."
            return Waiting(Code.PROFILE_FULL, reason, clears_when=_A_RUN_ENDS, is_shared=True, is_local=True)
        most = config.account(profile.account).max_parallel
        if most and self._ledger.live[profile.account] >= most:
            reason = f"it is waiting for the account {profile.account}, whose max_parallel is {most}."
            return Waiting(Code.ACCOUNT_FULL, reason, clears_when=_A_RUN_ENDS, is_shared=True)
        if limit := self._ledger.hold(profile.account, self._now):
            return waiting_for(limit, config, self._now)
        holds_on = self._snapshot.holds_on
        for hold in (*holds_on(Scope.PROFILE, profile.name), *holds_on(Scope.ACCOUNT, profile.account)):
            if until := self._probed_until(hold):
                reason = (
                    f"the {hold.scope} {hold.name} failed earlier ({hold.cause}), "
                    "so one run goes first to find out whether it works again."
                )
                return Waiting(Code.PROBING, reason, until, "that run ends", is_shared=True)
        self._starts.append((profile.name, self._now))
        self._in_use[profile.name] += 1
        self._ledger.open(profile.account, self._ledger.grant(profile, task))
        return None

    def _probed_until(self, ended: Hold) -> float | None:
        if ended.cause not in PROVIDER_FAULTS:
            return None
        profiles = self._snapshot.config.profiles.values()
        names = {ended.name} if ended.scope is Scope.PROFILE else {p.name for p in profiles if p.account == ended.name}
        starts = self._starts
        if ended.scope is Scope.ACCOUNT:  # A run on any node finds out for all.
            starts = [*starts, *((run.profile, run.started_at) for run in self._snapshot.live)]
        probes = [start for name, start in starts if name in names and start >= (ended.until or 0)]
        return min(probes) + _PROBE_DURATION if probes and self._now < min(probes) + _PROBE_DURATION else None
