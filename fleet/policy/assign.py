"""Giving work a profile and a slot, or saying which of the two it cannot have."""

from fleet.model.fit import misfit
from fleet.model.holds import Scope
from fleet.model.routing import OnDoubt
from fleet.model.runs import PROVIDER_FAULTS, MissingResource, RunKind
from fleet.model.settings import Profile, Repo
from fleet.model.tasks import Task, TaskState
from fleet.policy import hand_in
from fleet.policy.decisions import Code, Start, Waiting
from fleet.policy.holds import is_unresolved, waiting_for
from fleet.policy.repos import not_on_node
from fleet.policy.slots import Slots
from fleet.policy.snapshot import Snapshot
from fleet.routing.doubt import open_question

_WORK = {
    RunKind.TASK: "{}",
    RunKind.FOLLOW_UP: "a follow-up round on {}",
    RunKind.ROUTER: "a router run for {}",
    RunKind.REVIEW: "the review of {}",
    RunKind.SUITE: "/autospec-run",
}


class Assigner:
    """Hands out the profiles and slots of one plan."""

    def __init__(self, snapshot: Snapshot, slots: Slots, now: float) -> None:
        self._snapshot = snapshot
        self._config = snapshot.config
        self._now = now
        self._slots = slots

    def assign(self, repo: Repo, task: Task | None, behind: Waiting | None = None) -> Start | Waiting:
        """Decide the start of the task, or of a suite run if there is none. If given, `behind` is why it must wait."""
        if task and task.hints.handed_in:
            start = Start(
                repo.name,
                f"the work that was handed in for {task.name} is ready to be checked.",
                task,
                RunKind.TASK,
                hand_in.PROFILE,
                None,
            )
            return behind or self._slots.take(hand_in.PROFILE, task) or start
        if task and task.profile and task.profile not in self._config.profiles:
            reason = f"the profile {task.profile}, which {task.name} was given, is not in `model_profiles`."
            return Waiting(Code.NO_PROFILE, reason, clears_when="the config changes", needs_you=True, is_shared=True)
        if task and not task.hints.pending_opinion and (elsewhere := self._left_to_a_peer(repo, task)):
            return elsewhere
        kind, wanted = self._next_run(repo, task)
        profile: Profile | None = wanted
        if hold := self._snapshot.hold_on(wanted, self._now, needs_skill=kind is RunKind.SUITE):
            profile = self._fallback(wanted, task)
        if profile is None:
            assert hold
            return waiting_for(hold, self._config, self._now)
        if waiting := behind or self._slots.take(profile, task):
            return waiting
        reason = f"{_WORK[kind].format(task and task.name)} can start with the profile {profile.name}"
        reason += f", since {wanted.name} is held ({hold.cause})." if hold else "."
        return Start(
            repo.name,
            reason + self._earlier_failures(repo, task, profile),
            task,
            kind,
            profile,
            wanted.name if hold else None,
        )

    def _next_run(self, repo: Repo, task: Task | None) -> tuple[RunKind, Profile]:
        profiles = self._config.profiles
        if task is None:
            return RunKind.SUITE, profiles[repo.profile or ""]
        if task.state is TaskState.PUBLISHED:
            return RunKind.FOLLOW_UP, self._config.profile_for(task) or profiles[repo.profile or ""]
        if (opinion := task.hints.pending_opinion) and opinion.is_due:
            return RunKind.REVIEW, profiles[repo.review_profile or ""]
        if not opinion and (router := self._router_for(task)):
            return RunKind.ROUTER, router
        return RunKind.TASK, self._config.profile_for(task) or profiles[repo.profile or ""]

    def _earlier_failures(self, repo: Repo, task: Task | None, profile: Profile) -> str:
        """Sentences on the failures that are not known to be fixed. Their back-off has ended, so this tries again."""
        targets = ((Scope.TASK, task.name if task else ""), (Scope.REPO, repo.name), (Scope.PROFILE, profile.name))
        holds = (
            hold for target in targets for hold in self._snapshot.holds_on(*target) if is_unresolved(hold, self._now)
        )
        return "".join(f" The last try failed with {hold.cause}: {hold.detail}" for hold in holds)

    def _left_to_a_peer(self, repo: Repo, task: Task) -> Waiting | None:
        """Leave a task to a node that has its profile. The next best profile is used only if no node has it."""
        last_resort = task.profile or repo.profile or ""
        for name in (*self._config.preferred_for(task), last_resort):
            if self._config.may_run(name):
                return None
            peers = (peer for peer in self._snapshot.peers if peer.takes_work(self._now) and name in peer.profiles)
            if nodes := [peer.name for peer in peers if not repo.nodes or peer.name in repo.nodes]:
                reason = f"{task.name} is left to {' or '.join(nodes)}, since the profile {name} is not on this node."
                return not_on_node(reason, self._config)
        return not_on_node(f"no active node has the profile {last_resort}.", self._config)

    def _router_for(self, task: Task) -> Profile | None:
        """The profile for a router run, if the task needs one. If that cannot run, the task goes by the rules."""
        routing = self._config.routing
        if routing.on_doubt is not OnDoubt.ROUTER or not open_question(task):
            return None
        profile = self._config.profiles.get(routing.router_profile or "")
        if profile is None or not self._config.may_run(profile.name):
            return None
        return None if self._snapshot.hold_on(profile, self._now, needs_skill=False) else profile

    def _fallback(self, profile: Profile, task: Task | None) -> Profile | None:
        """The first profile along `fallback_to` that is not held. It gets round a provider's fault, never a pause."""
        config, seen = self._config, {profile.name}
        while hold := self._snapshot.hold_on(profile, self._now, needs_skill=not task):
            name = profile.fallback_to
            if hold.cause not in PROVIDER_FAULTS or hold.lacking not in (None, MissingResource.PROGRAM):
                return None
            if name in seen or name not in config.profiles or not config.may_run(name):
                return None
            seen.add(name)
            profile = config.profiles[name]
        return None if task and misfit(profile, task.labels) else profile
