"""When a published change gets another round, and how a round is recorded.

No loop is possible. A round needs a signal that no round was admitted for, and only a person's request refills
`max_rounds`.
"""

from dataclasses import replace

from fleet.model.follow_up import CiState, PullStatus, ReviewState, Round, Signal, Trigger
from fleet.model.runs import PROVIDER_FAULTS, MissingResource, Outcome, Result
from fleet.model.settings import Repo
from fleet.model.tasks import Change, Task, TaskState
from fleet.model.text import count
from fleet.policy.decisions import Code, Waiting

OVERTAKEN = "someone pushed to the branch meanwhile"

# A pull request may be public, while a run's detail may quote a log or a path.
_FAILURES = {
    Outcome.VERIFY_FAILED: "the new work did not pass the checks",
    Outcome.NO_CHANGE: "no change was made",
    Outcome.GAVE_UP: "the agent gave up",
    Outcome.ASKED: "the agent has a question",
    Outcome.SPLIT: "the agent says that the work should be split",
    Outcome.TIMED_OUT: "the run took too long",
    Outcome.STALLED: "the agent stopped responding",
    Outcome.SETUP_FAILED: "the repo's setup fails on this branch",
    Outcome.BASE_RED: "the tests already fail on the commit that this branch starts from",
}


def pending(change: Change, repo: Repo) -> list[Signal]:
    """The unanswered signals that may go into a round. A request takes all of the others along."""
    status, answered = change.current_status, set(change.follow_up.answered)
    requests = [request for request in change.requests if request.id not in answered]
    found = [signal for signal in (status.signals if status else ()) if signal.id not in answered]
    if requests:
        return [*found, *requests]
    return [signal for signal in found if signal.trigger in repo.follow_up] if _is_automatic(change) else []


def next_round(task: Task, repo: Repo) -> Round | None:
    """The round that a run would be admitted for, whether or not it is due yet."""
    change = task.change
    if change is None or task.round:
        return task.round
    signals = pending(change, repo)
    is_requested = any(signal.is_request for signal in signals)
    if not is_requested and (not signals or change.follow_up.unrequested_rounds >= repo.max_rounds):
        return None
    has_conflicts = bool(change.current_status and change.current_status.conflicts)
    return Round(tuple(signals), merges_base=has_conflicts and (is_requested or Trigger.CONFLICT in repo.follow_up))


def waiting(task: Task, repo: Repo | None, now: float) -> Waiting | None:
    """Why a published task gets no round now. None if one is due."""
    change, due = task.change, repo and next_round(task, repo)
    if repo and due:
        quiet_at = max(signal.at for signal in due.signals) + repo.follow_up_delay
        reason = f"{task.name} has new feedback. Its follow-up round waits for follow_up_delay, in case more is coming."
        return Waiting(Code.AWAITING_QUIET, reason, quiet_at) if quiet_at > now and not task.round else None
    if repo and change and pending(change, repo):
        reason = (
            f"{task.pull_url} needs more work, "
            f"but has had the {count(repo.max_rounds, 'automatic round')} that max_rounds allows."
        )
        how = "someone comments on it with /fleet and an instruction"
        return Waiting(Code.ROUNDS_USED, reason, None, how, request_command(task), needs_you=True)
    status = change.current_status if change else None
    reason = " ".join(filter(None, (task.reason, _in_words(status) if status else None)))
    ending = "it is merged or closed" if task.pull else f"{task.branch} is merged or deleted"
    if status is None or not _needs_work(status):
        is_being_checked = status is not None and status.ci is CiState.PENDING
        return Waiting(TaskState.PUBLISHED, reason, clears_when=ending, needs_you=not is_being_checked)
    if change and not _is_automatic(change):
        reason += (
            " The fleet works on it again only on request, "
            "since a person has pushed to it or an earlier release opened it."
        )
    return Waiting(TaskState.PUBLISHED, reason, None, ending, request_command(task), needs_you=True)


def request_command(task: Task) -> str:
    return f"autospec-fleet task follow-up {task.name} TEXT"


def admitted(change: Change, round_: Round) -> Change:
    """Record the round's signals as answered, and count it."""
    before = change.follow_up
    if before.round:
        return change
    after = replace(
        before,
        rounds=before.rounds + 1,
        unrequested_rounds=0 if round_.is_requested else before.unrequested_rounds + 1,
        answered=(*before.answered, *(signal.id for signal in round_.signals)),
        round=round_,
        unsettled=before.unsettled if round_.is_requested else (),
    )
    return replace(change, follow_up=after)


def built_on(change: Change, head: str) -> Change:
    """Note where a run found the branch. Anywhere but at our last push, a person has been at work on it."""
    return change if head == change.head else with_others_commits(change)


def with_others_commits(change: Change) -> Change:
    return replace(change, follow_up=replace(change.follow_up, is_automatic=False, has_others_commits=True))


def restarted(change: Change) -> Change:
    """Refill `max_rounds` for a task that a person has retried. The run that follows is not a round."""
    if change.is_merged and change.status:  # All that the branch held is in the base, so it may be replaced.
        change = replace(afresh(change), head=change.status.head)
    before = dropped(change).follow_up
    after = replace(before, is_automatic=not before.has_others_commits, unrequested_rounds=0, unsettled=())
    return replace(change, follow_up=after)


def afresh(change: Change) -> Change:
    """Note that the branch holds nothing of a person's any more."""
    return replace(change, follow_up=replace(change.follow_up, is_automatic=True, has_others_commits=False))


def ended(change: Change, failure: str | None = None) -> Change:
    """End the round that is under way, if there is one. Its reply is then due."""
    before = change.follow_up
    if before.round is None:
        return change
    unsettled = (*before.unsettled, *before.round.signals) if failure else ()
    after = replace(before, round=None, unreplied=replace(before.round, failure=failure), unsettled=unsettled)
    return replace(change, follow_up=after)


def dropped(change: Change) -> Change:
    """Forget the round that is under way and any reply that is due. What was answered stays answered."""
    return replace(change, follow_up=replace(change.follow_up, round=None, unreplied=None))


def failure_of(result: Result) -> str | None:
    """Why a run that has nothing to publish ends its round. None if an outage or a stop cut it short."""
    if result.lacking is MissingResource.BUDGET:
        return "the run used up its budget"
    if result.outcome in (*PROVIDER_FAULTS, Outcome.STOPPED) or result.lacking is MissingResource.PROGRAM:
        return None
    return _FAILURES.get(result.outcome, "the run failed")


def _is_automatic(change: Change) -> bool:
    status = change.current_status
    return change.follow_up.is_automatic and (status is None or status.head == change.head)


def _needs_work(status: PullStatus) -> bool:
    return status.ci is CiState.FAILING or bool(status.conflicts) or status.review is ReviewState.CHANGES_REQUESTED


def _in_words(status: PullStatus) -> str:
    sentences = {
        "Its checks fail.": status.ci is CiState.FAILING,
        "Its checks are still running.": status.ci is CiState.PENDING,
        "It conflicts with its base.": status.conflicts,
        "A reviewer has requested changes.": status.review is ReviewState.CHANGES_REQUESTED,
        "It is approved.": status.review is ReviewState.APPROVED,
    }
    return " ".join(sentence for sentence, holds in sentences.items() if holds)
