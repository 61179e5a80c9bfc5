"""Giving work a profile and a slot, or saying which of the two it cannot have. Pure, and part of planning."""

from collections.abc import Sequence

from fleet.model.fit import misfit
from fleet.model.holds import Scope
from fleet.model.routing import OnDoubt
from fleet.model.runs import PROVIDER_FAULTS, Shortage
from fleet.model.settings import Profile, Repo
from fleet.model.tasks import Task
from fleet.policy.decisions import Code, Decision, Snapshot, held
from fleet.policy.slots import Slots
from fleet.routing.doubt import open_question


def assign(repo: Repo, tasks: Sequence[Task | None], snapshot: Snapshot, slots: Slots, now: float) -> Decision:
    """The first of the tasks whose profile can go, or else why the very first cannot. With none, /autospec-run."""
    refusals: dict[str, Decision] = {}
    for task in tasks or (None,):
        if task and (elsewhere := _left_to_a_peer(repo, task, snapshot, now)):
            refusals.setdefault("", elsewhere)
            continue
        router = _router_for(task, snapshot, now) if task else None
        wanted = router or (task and snapshot.config.profile_for(task)) or snapshot.config.profiles[repo.profile or ""]
        if wanted.name not in refusals:
            decision = _try(repo, task, wanted, snapshot, slots, now, is_router=router is not None)
            if decision.code in (Code.START, Code.NO_SLOT):
                return decision
            refusals[wanted.name] = decision
    return next(iter(refusals.values()))


def _left_to_a_peer(repo: Repo, task: Task, snapshot: Snapshot, now: float) -> Decision | None:
    """A task goes to a node that has its profile, and makes do with the next best only if none has."""
    for name in (*snapshot.config.preferred_for(task), repo.profile or ""):
        if snapshot.config.may_run(name):
            return None
        peers = [peer for peer in snapshot.peers if peer.takes_work(now) and peer.name in (repo.nodes or [peer.name])]
        if nodes := [peer.name for peer in peers if name in peer.profiles]:
            reason = f"{task.name} is left to {' or '.join(nodes)}, since the profile {name} is not on this node."
            return Decision(repo.name, Code.NOT_ON_NODE, reason)
    return Decision(repo.name, Code.NOT_ON_NODE, f"no node that is at work has the profile {repo.profile}.")


def _router_for(task: Task, snapshot: Snapshot, now: float) -> Profile | None:
    """None, too, if the router cannot run. The task then goes by the rules, and does not wait."""
    config = snapshot.config
    if config.routing.on_doubt is not OnDoubt.ROUTER or not open_question(task):
        return None
    profile = config.profiles.get(config.routing.router_profile or "")
    can_run = profile and config.may_run(profile.name) and not snapshot.hold_on(profile, now, needs_skill=False)
    return profile if can_run else None


def _try(
    repo: Repo, task: Task | None, wanted: Profile, snapshot: Snapshot, slots: Slots, now: float, *, is_router: bool
) -> Decision:
    hold = snapshot.hold_on(wanted, now, needs_skill=not task)
    profile = _fallback(wanted, task, snapshot, now) if hold else wanted
    if profile is None:
        assert hold
        return held(repo.name, hold, now)
    work = f"{'a router run for ' if is_router else ''}{task.name}" if task else "/autospec-run"
    reason = f"{work} can start with the profile {profile.name}"
    reason += f", since {wanted.name} is held ({hold.cause})." if hold else "."
    if earlier := snapshot.holds.get((Scope.REPO, repo.name)):
        reason += f" The last try ended in {earlier.cause}: {earlier.detail}"
    fallback_from = wanted.name if hold else None
    return slots.take(repo.name, profile, task) or Decision(
        repo.name, Code.START, reason, task, profile=profile, fallback_from=fallback_from, is_router=is_router
    )


def _fallback(profile: Profile, task: Task | None, snapshot: Snapshot, now: float) -> Profile | None:
    """The first profile along `fallback_to` that is not held. Only a provider's fault is got round, never a pause."""
    config, seen = snapshot.config, {profile.name}
    while hold := snapshot.hold_on(profile, now, needs_skill=not task):
        name = profile.fallback_to
        if hold.cause not in PROVIDER_FAULTS or hold.lacking not in (None, Shortage.PROGRAM):
            return None
        if name in seen or name not in config.profiles or not config.may_run(name):
            return None
        seen.add(name)
        profile = config.profiles[name]
    return None if task and misfit(profile, task.labels) else profile
