"""The limits on how many runs go at once, and on what they are granted together. Pure, and part of planning."""

from collections import Counter

from fleet.model.holds import Hold, Scope
from fleet.model.runs import PROVIDER_FAULTS
from fleet.model.settings import Profile
from fleet.model.tasks import Task
from fleet.model.text import count
from fleet.model.units import MINUTE
from fleet.policy.decisions import Code, Decision, Snapshot, held

PROOF_OF_HEALTH = 2 * MINUTE
"""After a hold ends, one run goes alone until it has ended well or lasted this long."""


class Slots:
    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self._snapshot = snapshot
        self._now = now
        self._starts = [(run.profile, run.started_at) for run in snapshot.here]
        self._starts += [(profile, now) for profile in snapshot.starting.values()]
        self._in_use = Counter(profile for profile, _ in self._starts)
        self._ledger = snapshot.ledger(now)
        for profile in filter(None, map(snapshot.config.profiles.get, snapshot.starting.values())):
            self._ledger.open(profile.account, self._ledger.grant(profile, None))

    def take(self, repo: str, profile: Profile, task: Task | None) -> Decision | None:
        """Count the repo in, or say which limit keeps it out."""
        config = self._snapshot.config
        if len(self._starts) >= config.slots:
            reason = f"it is waiting for a slot: {config.slots_set_by} allows {count(config.slots, 'run')} at once."
            return Decision(repo, Code.NO_SLOT, reason)
        if profile.max_parallel and self._in_use[profile.name] >= profile.max_parallel:
            reason = f"it is waiting for the profile {profile.name}, whose max_parallel is {profile.max_parallel}."
            return Decision(repo, Code.PROFILE_FULL, reason)
        most = config.account(profile.account).max_parallel
        if most and self._ledger.live[profile.account] >= most:
            reason = f"it is waiting for the account {profile.account}, whose max_parallel is {most}."
            return Decision(repo, Code.ACCOUNT_FULL, reason)
        if limit := self._ledger.hold(profile.account, self._now):
            return held(repo, limit, self._now)
        for key in ((Scope.PROFILE, profile.name), (Scope.ACCOUNT, profile.account)):
            if (hold := self._snapshot.holds.get(key)) and (until := self._probed_until(hold)):
                reason = f"one run is first finding out whether the {hold.scope} {hold.name} is over its {hold.cause}."
                return Decision(repo, Code.PROBING, reason, until=until)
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
        return min(probes) + PROOF_OF_HEALTH if probes and self._now < min(probes) + PROOF_OF_HEALTH else None
