"""What an ended run means: for its task's allowance, and for what is held.

A failure that is not charged to a task holds something instead, so that nothing loops for free.
"""

import logging
from dataclasses import replace
from itertools import takewhile

from fleet.harness.adapter import adapter_for
from fleet.model.holds import INTERRUPTED, NO_PROGRESS, Hold, Scope, fingerprint
from fleet.model.routes import Tier
from fleet.model.runs import Assignment, MissingResource, Outcome, Result, Run, RunKind
from fleet.model.settings import HarnessKind, Profile
from fleet.model.tasks import Task
from fleet.model.text import count
from fleet.model.units import DAY, HOUR, MINUTE, back_off
from fleet.observe.snapshot import checks_fingerprint
from fleet.policy import transitions
from fleet.policy.holds import describe_hold
from fleet.store.store import Store

log = logging.getLogger(__name__)

SAME_CRASHES = 3
"""When an agent crashes alike on this many different tasks, the fault is taken to be its profile's."""

_LONGEST_STATED_HOLD = 32 * DAY
_INTERRUPTING = {
    MissingResource.BUDGET: "it used up its share of the budget",
    MissingResource.LEASE: "its lease was not renewed",
    MissingResource.DISK: "the disk was full",
}


def learn_from(store: Store, task: Task, run: Run, result: Result, now: float) -> None:
    if (
        result.outcome is Outcome.VERIFY_FAILED
        and run.kind is RunKind.TASK
        and not task.campaign  # One text would be learned again for each repo.
        and run.route
        and run.route.tier is Tier.QUICK
    ):
        from fleet.routing.corrections import correction_of  # It brings the routers, which `status` can do without.

        store.learning.correct(
            correction_of(task.title, run.route, "tier", Tier.STANDARD, now, task=task.name, by_hand=False)
        )
        fields = {"event": "misclassified", "task": task.name, "run": run.id}
        log.info(
            "%s: the quick tier was not enough, so tasks like it now get the standard tier.", task.name, extra=fields
        )


def update_holds(store: Store, assignment: Assignment, result: Result, started_at: float, now: float) -> None:
    repo, profile, task = assignment.repo, assignment.profile, assignment.task
    if not assignment.has_agent:  # Its failure parks its task, and says nothing of a profile or of the newest base.
        return
    if result.is_deferred:  # The planner keeps the repo to one run, so this does not loop.
        return
    # Another run may have failed in the repo since this one started, and this one says nothing of that.
    tried_at = started_at if repo.is_parallel else now
    if _refund_same_crashes(store, assignment, result):
        detail = (
            f"its agent failed at once on {SAME_CRASHES} tasks in a row, which get those attempts back: {result.detail}"
        )
        result = replace(result, outcome=Outcome.UNAVAILABLE, detail=detail)
    hold = Hold(Scope.PROFILE, profile.name, result.outcome.value, result.detail, now, settings=fingerprint(profile))
    on_repo = replace(hold, scope=Scope.REPO, name=repo.name, settings=assignment.settings)

    if task and assignment.kind.makes_changes and (how := _interruption(result)):
        count_interruption(store, task, how, repo.max_attempts, now, first_wait=MINUTE if result.signalled else 0)

    match result.outcome:
        case Outcome.USAGE_LIMIT if result.lacking is MissingResource.BUDGET:
            pass  # The budget holds the account, if it is spent.
        case Outcome.USAGE_LIMIT:
            until = result.resets_at and min(result.resets_at, now + _LONGEST_STATED_HOLD)
            _record_failure(store, replace(hold, scope=Scope.ACCOUNT, name=profile.account, settings=None, until=until))
        case Outcome.AUTH_FAILED:
            _record_failure(store, replace(hold, detail=f"{result.detail} {_login_remedy(profile)}"))
        case Outcome.UNAVAILABLE:
            _record_failure(store, replace(hold, lacking=result.lacking))
        case Outcome.SETUP_FAILED | Outcome.BASE_RED if (
            assignment.round and result.lacking is not MissingResource.PROGRAM
        ):
            pass  # The fault may lie in the branch, and the round has ended, so nothing loops.
        case Outcome.SETUP_FAILED:
            _record_failure(store, replace(on_repo, base=assignment.base, lacking=result.lacking))
        case Outcome.BASE_RED if task and not assignment.objections:
            _lift_expired(store, now, (Scope.PROFILE, profile.name), (Scope.ACCOUNT, profile.account))
            _lift_expired(store, tried_at, (Scope.REPO, repo.name))
            fix = "Otherwise fix the tests on the base" if result.blocked_hosts else "Fix the tests there"
            detail = f"{result.detail} {fix}, or change the `verify` setting."
            on_task = Hold(Scope.TASK, task.name, hold.cause, detail, now, base=assignment.base)
            on_task = replace(on_task, settings=checks_fingerprint(repo))
            store.holds.place(on_task)
            log.warning("%s", describe_hold(on_task, now), extra={"event": "held", "task": task.name})
        case Outcome.STOPPED:
            if result.signalled and not task:
                _record_failure(store, on_repo)
        case _:
            _lift_expired(store, now, (Scope.PROFILE, profile.name), (Scope.ACCOUNT, profile.account))
            if task:
                _lift_expired(store, tried_at, (Scope.REPO, repo.name))
                _lift_expired(store, now, (Scope.TASK, task.name))
            elif not result.asked_to_stop:
                # The suite exits 0 having done nothing in several ways, so every run is doubted until the queue moves.
                detail = (
                    f"its queue has not changed since its last run, which ended as {result.outcome}: {result.detail}"
                )
                doubt = replace(on_repo, cause=NO_PROGRESS, detail=detail, queue=assignment.queue)
                store.holds.record_failure(doubt, max(repo.retry_backoff, 5), longest=DAY)


def count_interruption(store: Store, task: Task, how: str, allowed: int, now: float, first_wait: float = 0) -> None:
    """Count a run that was cut short and not charged. A task that always is could otherwise spend for ever."""
    last = store.holds.get(Scope.TASK, task.name, INTERRUPTED)
    failures = last.failures + 1 if last else 1
    detail = f"{count(failures, 'run')} in a row ended early, the last because {how}."
    until = None if failures > allowed else now + back_off(first_wait, failures, HOUR)
    store.holds.place(hold := Hold(Scope.TASK, task.name, INTERRUPTED, detail, now, until, failures))
    if hold.in_force(now):
        log.warning("%s", describe_hold(hold, now), extra={"event": "held", "task": task.name})


def _login_remedy(profile: Profile) -> str:
    """The ways to renew a refused login. Only the agent's own settings say which kind of login it used."""
    remedy = "Name a valid key in the profile's pass_env"
    if profile.base_url or profile.command:
        return f"{remedy}."
    return (
        f"{remedy}, or run `{adapter_for(profile.harness).LOGIN_COMMAND}` as the fleet's user. "
        "If the model is served by a cloud, such as Bedrock or Vertex, renew that cloud's credentials instead."
    )


def _interruption(result: Result) -> str | None:
    """Why the run ended early at no cost in attempts, if its task could be the cause and its agent may be paid."""
    if result.signalled:
        return "its worker was sent a signal"
    if result.outcome is Outcome.SETUP_FAILED:
        return "its work could not be checked" if result.commit_id else None
    return _INTERRUPTING.get(result.lacking) if result.lacking else None


def _record_failure(store: Store, hold: Hold) -> None:
    placed = store.holds.record_failure(hold, MINUTE, longest=HOUR)
    if placed.since == hold.since:  # One alert for each outage, however many runs it costs.
        log.warning("%s", describe_hold(placed, hold.since), extra={"event": "held"})


def _lift_expired(store: Store, now: float, *keys: tuple[Scope, str]) -> None:
    """Lift the holds that a run has got past. One that is still in force is newer than the run, and stays."""
    for hold in (hold for key in keys for hold in store.holds.on(*key) if not hold.in_force(now)):
        store.holds.lift(hold.scope, hold.name, hold.cause)


def _refund_same_crashes(store: Store, assignment: Assignment, result: Result) -> bool:
    """Give the attempts back if the profile's latest runs all crashed alike, and return whether they did."""
    if not result.early_death:
        return False
    # A campaign's command is the task itself. Were it never charged, the repos that it fails in would never be parked.
    if assignment.task and assignment.task.campaign and assignment.profile.harness is HarnessKind.COMMAND:
        return False
    latest = store.runs.latest_of(assignment.profile.name, most=200)
    alike = list(takewhile(lambda run: run.early_death == result.early_death, latest))
    if len({run.subject for run in alike}) < SAME_CRASHES:
        return False
    for run in alike:
        if run.outcome is Outcome.AGENT_FAILED:
            store.runs.correct_outcome(run.id, Outcome.UNAVAILABLE)
            if task := store.tasks.of_run(run):
                store.tasks.advance(
                    task, transitions.refunded(task, f"Its last run ended as {Outcome.UNAVAILABLE}: {run.detail}")
                )
    return True
