"""How a task changes when a run ends."""

from dataclasses import replace

from fleet.model.routes import Tier
from fleet.model.runs import CHARGED, ESCALATING, PUBLISHED, Outcome, Result, Run
from fleet.model.spending import counted
from fleet.model.tasks import Task, TaskState
from fleet.model.units import DAY, back_off
from fleet.routing.doubt import advice_in

_NEXT_TIER = {Tier.NONE: Tier.STANDARD, Tier.QUICK: Tier.STANDARD, Tier.STANDARD: Tier.HEAVY}


def task_after(task: Task, run: Run, result: Result, first_wait: float, now: float) -> Task:
    task = replace(task, spent_usd=task.spent_usd + (counted(result).usd or 0))
    if run.is_router:  # Whatever came of it, it is not charged and there is no second one.
        advice = advice_in(result.summary) if result.outcome is Outcome.ROUTED else {}
        reason = None if advice else f"Its router run gave no route ({result.outcome}), so the rules decide."
        return replace(task, state=TaskState.READY, reason=reason, steering=replace(task.steering, advice=advice))
    saved = f" Its work is in {result.rescue_ref}." if result.rescue_ref else ""
    if result.outcome in PUBLISHED:
        return replace(task, state=TaskState.PUBLISHING, reason=f"{result.outcome}: {result.detail}{saved}")
    task = replace(task, state=TaskState.READY, reason=f"Its last run was {result.outcome}: {result.detail}{saved}")
    task = replace(task, steering=replace(task.steering, met_red_base=result.outcome is Outcome.BASE_RED))
    if result.outcome not in CHARGED:
        return task
    if result.outcome in ESCALATING:
        task = escalated(task, run)
    attempts = task.attempts + 1
    return replace(task, attempts=attempts, not_before=min(now, result.ended_at) + back_off(first_wait, attempts, DAY))


def escalated(task: Task, run: Run) -> Task:
    """After `run` fell short."""
    tried = dict.fromkeys((*task.steering.failed_with, *filter(None, [run.fallback_from]), run.profile))
    task = replace(task, steering=replace(task.steering, failed_with=tuple(tried)))
    if run.route and (tier := _NEXT_TIER.get(run.route.tier)):
        return replace(task, route=replace(run.route, tier=tier), steering=replace(task.steering, least_tier=tier))
    return task


def reset_attempts(task: Task) -> Task:
    """With all of its allowance, and as if no run had failed."""
    return replace(
        task,
        attempts=0,
        not_before=0.0,
        spent_usd=0.0,
        route=None if task.steering.least_tier else task.route,
        steering=replace(task.steering, least_tier=None, failed_with=(), met_red_base=False),
    )
