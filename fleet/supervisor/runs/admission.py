"""Admitting a run. The plan may be out of date by now, so every counted limit is checked again, in one transaction."""

from dataclasses import replace

from fleet.model.config import Config
from fleet.model.runs import Assignment, Run
from fleet.model.spending import WINDOW, set_aside
from fleet.model.tasks import Task, TaskState
from fleet.policy.budgets import BudgetLedger
from fleet.store.store import Store


def admit(store: Store, config: Config, work: Assignment, task: Task | None, now: float) -> Run | None:
    """None if a limit keeps it out, or if `task` is no longer what the store has."""
    profile, account = work.profile, config.account(work.profile.account)
    counted = set_aside(work.grant, is_free=profile.is_free)
    run = Run(
        *(work.run_id, work.repo.name, task.number if task else None, config.node_id, profile.name, now),
        fallback_from=work.fallback_from,
        route=work.task.route if work.task else None,
        is_router=work.is_router,
        account=profile.account,
        counted_usd=counted.usd or 0,
        counted_tokens=counted.tokens or 0,
        lease_ends_at=now + config.lease if config.database else None,
    )
    with store.transaction():
        if task and store.tasks.get(task.repo, task.number) != task:
            return None
        if account.has_budget:
            ledger = BudgetLedger(config, store.runs.spent(now - WINDOW), store.runs.live(), config.slots)
            if not ledger.covers(run.account, work.grant):
                return None
        if not store.runs.admit(
            run, slots=config.slots, profile_slots=profile.max_parallel, account_slots=account.max_parallel
        ):
            return None
        if task:
            store.tasks.advance(task, replace(task, state=TaskState.RUNNING, run_id=run.id))
    return run
