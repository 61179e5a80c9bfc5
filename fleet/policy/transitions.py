"""Every way in which a task's state changes. Each function returns the changed task, for the store to save."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fleet.model.agent_report import AgentReport
from fleet.model.errors import FleetError, UsageError
from fleet.model.follow_up import Round
from fleet.model.hand_in import HandedIn
from fleet.model.routes import ParkCause, Tier
from fleet.model.runs import AWAITS_A_PERSON, CHARGED, ESCALATING, PUBLISHED, Outcome, Result, Run, RunKind
from fleet.model.spending import ASSUMED, counted
from fleet.model.subtasks import Split
from fleet.model.tasks import Change, Task, TaskState
from fleet.model.text import count
from fleet.model.units import DAY, back_off
from fleet.policy import follow_up, hand_in, second_opinion
from fleet.routing.doubt import advice_in
from fleet.trackers.protocols import Pull, PullState

READY, RUNNING, PUBLISHING = TaskState.READY, TaskState.RUNNING, TaskState.PUBLISHING
PARKED, DONE, CANCELLED = TaskState.PARKED, TaskState.DONE, TaskState.CANCELLED

LEGAL = {
    READY: {RUNNING, PUBLISHING, PARKED, TaskState.PUBLISHED, DONE, CANCELLED},
    RUNNING: {READY, PUBLISHING, TaskState.PUBLISHED, PARKED, DONE, CANCELLED},
    PUBLISHING: {READY, PARKED, TaskState.PUBLISHED, DONE, CANCELLED},
    TaskState.PUBLISHED: {READY, RUNNING, PARKED, DONE, CANCELLED},
    PARKED: {READY, TaskState.PUBLISHED, TaskState.SPLIT, DONE, CANCELLED},
    TaskState.SPLIT: {DONE, CANCELLED},
    DONE: {READY},
    CANCELLED: {READY, TaskState.SPLIT, DONE},
}
"""The states that can follow each state. A task reaches an agent from `ready`, or from `published` for a round."""

_NEXT_TIER = {Tier.NONE: Tier.STANDARD, Tier.QUICK: Tier.STANDARD, Tier.STANDARD: Tier.HEAVY}


class IllegalTransitionError(FleetError):
    def __init__(self, task: Task, state: TaskState) -> None:
        super().__init__(f"{task.name} cannot go from {task.state} to {state}.")


def started(task: Task, run_id: str, builds_on: str | None = None, round_: Round | None = None) -> Task:
    """Give the task to a run. A published task needs a round, whose signals count as answered from here on."""
    if task.state is RUNNING or (task.state is TaskState.PUBLISHED) != (round_ is not None):
        raise IllegalTransitionError(task, RUNNING)
    change = task.change
    if change and builds_on:
        change = follow_up.built_on(change, builds_on)
    if change and round_:
        change = follow_up.admitted(change, round_)
    hints = replace(task.hints, last_outcome=None, split=None, split_problem=None)
    return _move(task, RUNNING, run_id=run_id, change=change, hints=hints)


def restarted(task: Task, run_id: str) -> Task:
    """Give the task back to a run, whatever its state. Use it when the run's folder shows the store to be wrong."""
    return started(_move(task, READY), run_id)


def restored(task: Task, at_launch: Task, run_id: str) -> Task:
    """Give the task back to a run that the store had lost. Pull requests that its launch ignored stay ignored."""
    earlier_pull = max(task.hints.earlier_pull, _last_past_pull(at_launch))
    return restarted(replace(task, hints=replace(task.hints, earlier_pull=earlier_pull)), run_id)


def restored_round(task: Task, before: Change, round_: Round, builds_on: str) -> Task:
    """Record again a round that the store has lost. `before` is the change as the round's run was given it."""
    return replace(task, change=follow_up.admitted(follow_up.built_on(before, builds_on), round_))


def after_run(task: Task, run: Run, result: Result, first_wait: float, now: float, depth: int = 0) -> Task:
    """Apply a run's result. A failure of the task's own costs an attempt, and waits `first_wait`, doubled each time.

    `depth` is the task's own, as its run was given it.
    """
    if not run.has_agent:
        task, state, why = hand_in.after_check(task, result)
        return _move(task, state, reason=why)
    if result.is_deferred:
        return _move(task, READY, reason=f"Its last run ended as {result.outcome}: {result.detail}")
    task = replace(task, spent_usd=task.spent_usd + (counted(result).usd or 0))
    if run.kind is RunKind.ROUTER:  # Whatever came of it, it is not charged and there is no second one.
        advice = advice_in(result.summary) if result.outcome is Outcome.ROUTED else {}
        reason = None if advice else f"Its router run gave no route ({result.outcome}), so the rules decide."
        return _move(task, READY, reason=reason, hints=replace(task.hints, advice=advice))
    saved = f" Its work is in {result.rescue_ref}." if result.rescue_ref else ""
    if (task.round or run.kind is RunKind.FOLLOW_UP) and result.outcome not in PUBLISHED:
        reason = f"Its last follow-up round ended as {result.outcome}: {result.detail}{saved}"
        failure = follow_up.failure_of(result)
        return round_failed(task, failure, reason) if failure else _move(task, TaskState.PUBLISHED, reason=reason)
    hints = replace(task.hints, met_red_base=result.outcome is Outcome.BASE_RED, was_retried=False, second_opinion=None)
    hints = replace(hints, last_outcome=result.outcome)
    if standing := second_opinion.after_run(task.hints.pending_opinion, run, result):
        opinion, step = standing
        task = replace(task, hints=replace(hints, second_opinion=opinion))
        if step is second_opinion.Next.PUBLISH:
            return review_ended(task, f"Its last run ended as {result.outcome}: {result.detail}")
        return _move(
            task,
            READY,
            reason=f"Its change waits for {'a review by a second model' if opinion.is_due else 'a revision'}.",
        )
    task = replace(task, hints=hints)
    if result.outcome in PUBLISHED:
        return _move(task, PUBLISHING, reason=f"{result.outcome}: {result.detail}{saved}")
    if result.outcome is Outcome.NO_CHANGE and task.campaign:
        left = f" Its earlier work stays as it is, in {task.pull_url or task.branch}." if task.branch else ""
        return _move(task, DONE, reason=f"no change was needed: {result.detail}{left}")
    if result.outcome is Outcome.SPLIT and result.report:
        task, proposal = _with_proposal(task, run, result.report, depth)
        saved += proposal
    if result.outcome in AWAITS_A_PERSON:
        again = f"`autospec-fleet retry {task.name}` starts it again."
        if result.outcome is Outcome.ASKED:
            again += f" `autospec-fleet task answer {task.name} TEXT` does so with your answer."
        return parked(task, ParkCause.AGENT_ASKED, f"{result.detail}{saved} This did not count as an attempt. {again}")
    task = _move(task, READY, reason=f"Its last run ended as {result.outcome}: {result.detail}{saved}")
    if result.outcome not in CHARGED:
        return task
    if result.outcome in ESCALATING:
        task = _escalated(task, run)
    attempts = task.attempts + 1
    if result.is_prompt_too_long and not run.fallback_from:  # Its own profile may have room for the prompt.
        remedy = f"Shorten the task or give the model more context, and then run `autospec-fleet retry {task.name}`."
        return parked(replace(task, attempts=attempts), ParkCause.PROMPT_TOO_LONG, f"{result.detail} {remedy}")
    return replace(task, attempts=attempts, not_before=min(now, result.ended_at) + back_off(first_wait, attempts, DAY))


def with_split(task: Task, split: Split) -> Task:
    """Record an approved list, or the progress of filing it."""
    reason = f"{split.approved_by} approved its subtasks."
    return _move(task, TaskState.SPLIT, reason=reason, hints=replace(task.hints, split=split))


def split_ended(task: Task, reason: str) -> Task:
    return _move(task, DONE, reason=reason)


def waiting_for(task: Task, keys: Sequence[str]) -> Task:
    """Make a local task wait until these others of its repo have ended."""
    return replace(task, hints=replace(task.hints, after=tuple(keys)))


def with_reply(task: Task, text: str) -> Task:
    """Keep the operator's answer to the agent's question, for the prompts of the task's later runs."""
    return replace(task, hints=replace(task.hints, replies=(*task.hints.replies, text)))


def round_failed(task: Task, failure: str, reason: str) -> Task:
    """End a round that pushes nothing. `failure` goes into the reply, and `reason` is for the operator."""
    return _move(task, TaskState.PUBLISHED, reason=reason, change=task.change and follow_up.ended(task.change, failure))


def replied(task: Task) -> Task:
    return replace(task, change=task.change and follow_up.dropped(task.change))


def review_ended(task: Task, reason: str) -> Task:
    """Send the change that waited for a second opinion on to be published, with whatever opinion there is."""
    opinion = task.hints.pending_opinion
    if opinion is None:
        raise IllegalTransitionError(task, PUBLISHING)
    hints = replace(task.hints, second_opinion=replace(opinion, is_settled=True))
    return _move(task, PUBLISHING, run_id=opinion.run_id, reason=reason, hints=hints)


def after_late_result(task: Task, run: Run, result: Result) -> Task:
    """Undo the charge for a run that another node declared lost, now that its real result is known.

    A task that has not moved on goes back to that run, so that `after_run` can apply the result.
    """
    refund = replace(task, attempts=max(task.attempts - 1, 0), spent_usd=max(task.spent_usd - (ASSUMED.usd or 0), 0))
    if task.run_id == run.id and task.state in (READY, PARKED):
        return restarted(refund if run.has_agent else task, run.id)
    if task.state not in (READY, RUNNING) or not run.has_agent:
        return task
    attempts = task.attempts if result.outcome in CHARGED | PUBLISHED else refund.attempts
    return replace(task, attempts=attempts, spent_usd=refund.spent_usd + (counted(result).usd or 0))


def refunded(task: Task, reason: str) -> Task:
    """Give back an attempt that turned out not to be the task's fault."""
    task = replace(task, attempts=max(task.attempts - 1, 0), not_before=0.0)
    goes_on = task.state is READY or (task.state is PARKED and task.hints.last_outcome not in AWAITS_A_PERSON)
    return _move(task, READY, reason=reason) if goes_on else task


def parked(task: Task, cause: ParkCause, reason: str) -> Task:
    hints = replace(task.hints, park_cause=cause)
    return _move(task, PARKED, reason=reason, hints=hints, change=task.change and follow_up.dropped(task.change))


def pushed(
    task: Task, branch: str, head: str, outcome: Outcome | None, pull: Pull | None, *, is_afresh: bool = False
) -> Task:
    """Record that the task's branch is at `head`.

    Plain git has no `pull`. `is_afresh` says that the run started from the base.
    """
    change = follow_up.ended(replace(task.change or Change(branch), head=head))
    task = replace(task, change=follow_up.afresh(change) if is_afresh else change)
    if pull is None:
        return _move(task, TaskState.PUBLISHED, reason=f"{outcome}, and pushed to {branch}.")
    task = with_pull(task, pull)
    return replace(task, reason=f"{outcome}; {task.reason}")


def closing(task: Task, stage: str | None, *, is_round: bool) -> Task:
    """Record that the change closes its issue, which is at `stage`. A round keeps the stage of the first push."""
    kept = task.hints.closes_from if is_round else None
    return replace(task, hints=replace(task.hints, closes_from=kept or stage))


def closing_nothing(task: Task) -> Task:
    """Record that the fleet is not to close the issue, or has dealt with that."""
    return replace(task, hints=replace(task.hints, closes_from=None))


def linked(task: Task) -> Task:
    return replace(task, hints=replace(task.hints, linked_pull=task.pull or 0))


def with_pull(task: Task, pull: Pull) -> Task:
    """Make the task follow its pull request: published while that is open, done once merged, parked if closed."""
    retry = f"`autospec-fleet retry {task.name}`"
    state, reason = {
        PullState.OPEN: (TaskState.PUBLISHED, f"{pull.url} awaits review."),
        PullState.MERGED: (DONE, f"{pull.url} was merged."),
        PullState.CLOSED: (PARKED, f"{pull.url} was closed without being merged. To have another opened, run {retry}."),
    }[pull.state]
    change = task.change or Change(pull.branch or "")
    past_pull = min(change.past_pull, pull.number - 1)  # One that outlived a `retry` counts again.
    earlier_pull = min(task.hints.earlier_pull, pull.number - 1)
    cause = ParkCause.PULL_CLOSED if state is PARKED else None
    task = replace(task, hints=replace(task.hints, handed_in=None, earlier_pull=earlier_pull, park_cause=cause))
    change = replace(change, pull=pull.number, pull_url=pull.url, past_pull=past_pull, is_merged=state is DONE)
    return _move(
        task, state, reason=reason, change=change if pull.state is PullState.OPEN else follow_up.dropped(change)
    )


def has_ended_since_retry(task: Task, pull: Pull) -> bool:
    """Whether the pull request was merged or closed after the task's last `retry`, and so ends the task."""
    return pull.state is not PullState.OPEN and pull.number > _last_past_pull(task)


def _last_past_pull(task: Task) -> int:
    return max(task.change.past_pull if task.change else 0, task.hints.earlier_pull)


def with_earlier_pull(task: Task, pull: Pull) -> Task:
    """Ignore a pull request that an earlier task of the same name left on the branch. An open one parks the task."""
    if pull.state is not PullState.OPEN:
        return replace(task, hints=replace(task.hints, earlier_pull=pull.number))
    reason = f"its branch has {pull.url}, from an earlier task of the same name. Merge or close that first."
    return parked(task, ParkCause.PULL_IN_THE_WAY, reason)


def branch_ended(task: Task, branch: str, *, is_merged: bool) -> Task:
    """End a task that has no pull request, because its branch was merged or deleted."""
    change = replace(task.change or Change(branch), is_merged=is_merged)
    return _move(task, DONE, reason=f"{branch} was {'merged' if is_merged else 'deleted'}.", change=change)


def cancelled(task: Task) -> Task:
    if task.state is DONE:
        raise UsageError(f"{task.name} is done, so there is nothing to cancel.")
    return _move(task, CANCELLED, reason="cancelled by hand.")


def retried(task: Task, *, is_stranded: bool = False) -> Task:
    """Refill the allowance and start over. Work that is under way goes on, unless it is stranded on a dead node."""
    if task.state is DONE and (task.approved_split or not (task.has_issue or task.needed_no_change)):
        raise UsageError(f"{task.name} is done. Add a new task instead.")
    if split := task.approved_split:  # Another run would do, or propose, the same work again.
        return with_split(task, split)
    task = replace(
        task,
        attempts=0,
        not_before=0.0,
        spent_usd=0.0,
        route=None if task.hints.least_tier else task.route,
        hints=replace(task.hints, least_tier=None, failed_with=(), met_red_base=False, was_retried=True),
    )
    is_finished = task.state is PUBLISHING or (task.state is READY and task.hints.pending_opinion)
    if task.state is RUNNING or (is_finished and not is_stranded):
        return task
    task = replace(task, hints=replace(task.hints, second_opinion=None, handed_in=None))
    change = task.change and replace(follow_up.restarted(task.change), past_pull=task.pull or 0, is_merged=False)
    return _move(task, READY, reason=None, change=change)


def handed_in(task: Task, work: HandedIn) -> Task:
    """Queue a run that only checks the work. Like a retry it waits for no red base, and may replace a closed pull."""
    change = task.change and follow_up.dropped(task.change)
    if change and task.state in (PARKED, CANCELLED):
        change = replace(change, past_pull=task.pull or 0)
    hints = replace(task.hints, handed_in=work, second_opinion=None, was_retried=True)
    reason = f"Commit {work.commit[:12]} was handed in, to be checked with no agent."
    return _move(task, READY, not_before=0.0, reason=reason, hints=hints, change=change)


def with_persons_commits(task: Task) -> Task:
    """Note that the branch has hand-made commits, exactly as if that person had pushed them."""
    return replace(task, change=task.change and follow_up.with_others_commits(task.change))


def answered(task: Task, choice: str | None) -> Task:
    """Close the question about the task's route. With no `choice`, a correction has settled it."""
    route = task.route and replace(task.route, question=None)
    return replace(task, route=route, hints=replace(task.hints, answer=choice or task.hints.answer))


def _with_proposal(task: Task, run: Run, report: AgentReport, depth: int) -> tuple[Task, str]:
    """The task with the subtasks that its run proposed, and sentences for its reason."""
    if not report.subtasks:
        problem = report.subtasks_problem or "it lists no subtasks"
        return replace(
            task, hints=replace(task.hints, split_problem=problem)
        ), f" No subtasks can be created: {problem}."
    how = "`/fleet approve` on its issue" if task.has_issue else f"`autospec-fleet task approve {task.name}`"
    words = f" It proposes {count(len(report.subtasks), 'subtask')}, each with runs of its own. {how} files them."
    return replace(task, hints=replace(task.hints, split=Split(run.id, report.subtasks, depth + 1))), words


def _escalated(task: Task, run: Run) -> Task:
    """Move the task up a tier, and past the profile that fell short."""
    tried = dict.fromkeys((*task.hints.failed_with, *filter(None, [run.fallback_from]), run.profile))
    task = replace(task, hints=replace(task.hints, failed_with=tuple(tried)))
    if run.route and (tier := _NEXT_TIER.get(run.route.tier)):
        return replace(task, route=replace(run.route, tier=tier), hints=replace(task.hints, least_tier=tier))
    return task


def _move(task: Task, state: TaskState, **changes: Any) -> Task:
    if state is not task.state and state not in LEGAL[task.state]:
        raise IllegalTransitionError(task, state)
    return replace(task, state=state, **changes)
