"""What an issue should show of its task: one label, and one comment that gives the planner's answer.

Nothing is written when a state changes. This compares what should be shown with what was last posted, so a write that
failed, or a claim whose run died, is put right by whichever supervisor comes next.
"""

from collections.abc import Iterator

from fleet.model import holds
from fleet.model.holds import Scope, fingerprint
from fleet.model.runs import Outcome
from fleet.model.subtasks import Split
from fleet.model.sync import SyncState
from fleet.model.tasks import ENDED, Gate, Task, TaskState, as_reference
from fleet.model.text import count
from fleet.policy.decisions import Code, Park, PostStatus, Waiting, job_name
from fleet.policy.explain import why_task
from fleet.policy.parking import awaits_reply, failed_attempts, proposed_split, why_parked
from fleet.policy.plan import Plan
from fleet.policy.transitions import parked
from fleet.trackers.labels import CLAIM_LABEL, MARKER, PARKED_LABEL, PUBLISHED_LABEL, QUESTION_LABEL
from fleet.trackers.proposal import escape_references

# An issue may be public, while a reason may quote an agent, a log or a path. So a comment words the reason's code.
_IN_PUBLIC: dict[str, str] = {
    Outcome.BASE_RED: "the tests already fail on the base branch",
    Outcome.SETUP_FAILED: "the repo's setup fails",
    Outcome.AUTH_FAILED: "one of the fleet's logins was refused",
    Outcome.USAGE_LIMIT: "the model's usage limit was reached",
    Outcome.UNAVAILABLE: "the model or the agent's program is unavailable",
    **dict.fromkeys(set(SyncState) - {SyncState.AUTH_FAILED}, "the fleet cannot update its copy of the repo"),
    **dict.fromkeys(holds.LIMITS, "the budget for models is used up"),
    holds.PUSH_FAILED: "work cannot be pushed to this repo",
    holds.CHANGE_REFUSED: "the repo refused a finished change",
    holds.BRANCH_TAKEN: "someone else's branch has the name that it needs",
    holds.PROTECTED: "its change touches protected files, and needs a person's permission to be pushed",
    holds.RATE_LIMITED: "a rate limit was reached",
    holds.INTERRUPTED: "its runs keep being interrupted",
    holds.PAUSED: "its model is paused",
    holds.ERROR: "the fleet ran into an error",
    Gate.BLOCKED: "a label blocks it",
    Gate.WAITING: "it depends on another issue",
    Gate.UNTRUSTED: "its present text has not been approved",
    Gate.CLAIMED: "another worker has claimed it",
    Gate.COVERED: "a person is working on it",
    Gate.AMBIGUOUS: "it matches more than one repo",
    Code.ELSEWHERE: "work on it is under way in another repo",
    Gate.UNREADABLE: "the issue could not be read",
    Code.BACKOFF: "it will be tried again after a pause",
    Code.MISFIT: "its labels ask for more than the model can do",
    Code.PR_LIMIT: "too many of the fleet's pull requests are open here",
    Code.ROUNDS_USED: "the pull request has had all the automatic follow-up rounds that are allowed",
    Code.MAX_USD: "it has cost as much as one task may",
    Code.STOPPED: "the fleet is stopped",
    Code.OFF_HOURS: "it is outside the fleet's working hours",
    Code.LOW_DISK: "the fleet's disk is nearly full",
    **dict.fromkeys((Code.DISABLED, Code.UNLISTED), "the fleet no longer works on this repo"),
    **dict.fromkeys((Code.UNSUPPORTED, Code.NO_PROFILE), "the fleet's config for this repo is incomplete"),
}


def status_updates(plan: Plan) -> Iterator[PostStatus]:
    """An update for each issue that shows something other than it should. One that we never touched gets none."""
    snapshot = plan.snapshot
    if snapshot.halt and snapshot.halt.is_total:
        return
    peers = {peer.name for peer in snapshot.working_peers(plan.now)}
    for task in snapshot.tasks:
        if not task.has_issue or not (task.run_id or task.posted_status or _waits_for_issue_readers(task)):
            continue
        if snapshot.hold(Scope.ISSUE, task.name, plan.now) or job_name(PostStatus, task.name) in snapshot.job_claims:
            continue
        decision = plan.tasks.get(task.id)
        shown = parked(task, decision.cause, decision.reason) if isinstance(decision, Park) else task
        label, words = _label_and_words(shown, why_task(plan, task))
        text = f"{MARKER}\nautospec-fleet {words}"
        # The store keeps a task among the open ones for as long as its status starts with `open`.
        kind = f"{'final' if task.visible_state in ENDED else 'open'} {label}"
        posted_kind, posted_text, posted_by = _parse(task.posted_status)
        # Nodes can have different reasons to wait. The one that wrote the comment keeps it, or they would take turns.
        is_outdated = posted_kind != kind or (posted_text != fingerprint(text) and posted_by not in peers)
        if is_outdated or task.awaits_completion:
            status = f"{kind} {fingerprint(text)} {snapshot.config.node_id}"
            yield PostStatus(task, f"{task.name} is to be shown as {task.visible_state}.", label, text, status)


def _waits_for_issue_readers(task: Task) -> bool:
    """Whether someone must act on the issue. Approval on a forge is left out, or any stranger could make us comment."""
    return task.gate in (Gate.ASKED, Gate.AMBIGUOUS) or (task.gate is Gate.UNTRUSTED and task.issue_id is not None)


def _parse(status: str | None) -> tuple[str, str, str]:
    """The parts of a posted status: whether it is open and its label, the fingerprint of its text, and its node."""
    stage, label, text, node, *_ = [*(status or "").split(" ", 3), "", "", ""]
    return f"{stage} {label}", text, node


def _label_and_words(task: Task, waiting: Waiting) -> tuple[str | None, str]:
    failed = failed_attempts(task)
    match task.visible_state:
        case TaskState.RUNNING | TaskState.PUBLISHING:
            return CLAIM_LABEL, (_waiting_words(task, waiting) if waiting.hold else "is working on this.") + failed
        case TaskState.PUBLISHED:
            wait = f" Its next follow-up round {_waiting_words(task, waiting)}" if waiting.code in _IN_PUBLIC else ""
            return PUBLISHED_LABEL, f"{f'opened {task.pull_url}' if task.pull else f'pushed {_branch(task)}'}.{wait}"
        case TaskState.SPLIT | TaskState.DONE if split := task.approved_split:
            return None, _split_words(task, split, waiting)
        case TaskState.DONE:
            more = " If there is more to do here, comment `/fleet retry`." if task.is_done_but_queued else ""
            end = "deleted" if task.change and not task.change.is_merged else "merged"
            return None, f"is done: {task.pull_url or _branch(task)} was {end}.{more}"
        case TaskState.CANCELLED if task.gate is Gate.WITHDRAWN:
            return None, "stopped working on this, because the issue was closed or left the queue."
        case TaskState.CANCELLED:
            return None, "stopped working on this, as it was asked to. Comment `/fleet retry` to start it again."
        case TaskState.PARKED if awaits_reply(task):
            how = "A reply by someone with triage access starts it again."
            return QUESTION_LABEL, f"is waiting for an answer to the agent's question below. {how}"
        case TaskState.PARKED if split := proposed_split(task):
            how = "Someone with triage access can comment `/fleet approve` to create an issue for each."
            return QUESTION_LABEL, f"proposes {count(len(split.subtasks), 'subtask')} in a comment of its own. {how}"
        case TaskState.PARKED:
            how = "Someone with triage access can comment `/fleet retry`, or `/fleet` and an instruction for the agent."
            return PARKED_LABEL, f"has given up on this: {why_parked(task)}.{failed} {how} {_details(task)}"
        case TaskState.HELD if task.gate is Gate.AMBIGUOUS:  # Each repo's task writes this, so it names none of them.
            how = "It goes on when its project and labels match one repo only."
            return None, f"is holding this, because {task.gate_reason} {how}"
        case TaskState.HELD if task.gate is Gate.UNTRUSTED and task.issue_id and not task.run_id:
            return None, f"has not started this, because {task.gate_reason}"
        case TaskState.HELD if task.gate is Gate.ASKED and task.route and (question := task.route.question):
            choices = "".join(f"\n{number}. `{choice}`" for number, choice in enumerate(question.choices, start=1))
            how = "Someone with triage access can reply with a number or a name."
            return QUESTION_LABEL, f"has one question before it starts. {question.text}\n{choices}\n\n{how}"
    return None, _waiting_words(task, waiting) + failed


def _branch(task: Task) -> str:
    return f"the branch `{task.branch}`"


def _split_words(task: Task, split: Split, waiting: Waiting) -> str:
    if not split.is_filed:
        trouble = f" That {_waiting_words(task, waiting)}" if waiting.code in _IN_PUBLIC else ""
        return f"is creating issues for the approved list of {count(len(split.subtasks), 'subtask')}.{trouble}"
    items = "".join(f"\n- {as_reference(key)}" for key in split.keys)
    standing = "All are merged or closed." if task.state is TaskState.DONE else "The work goes on in those issues."
    return f"has split this into:\n{items}\n\n{standing} This issue stays open until a person closes it."


def _waiting_words(task: Task, waiting: Waiting) -> str:
    """The wait in words that are safe to publish. Brief waits, such as for a slot, share one text to save on edits."""
    is_brief_halt = waiting.code is Code.STOPPED and not waiting.command
    if (waiting.code not in _IN_PUBLIC and not waiting.hold) or is_brief_halt:
        return "has queued this, and will start it when its turn comes."
    ends = (
        waiting.clears_when and escape_references(waiting.clears_when),
        (comment := _comment_that_clears(task, waiting)) and f"someone with triage access comments `{comment}`",
        waiting.command and f"the fleet's operator runs `{waiting.command}`",
    )
    clears = ", or when ".join(filter(None, ends))
    why = _IN_PUBLIC.get(waiting.code, "something that it needs has failed")
    words = f"is waiting (`{waiting.code}`): {why}." + (f" The wait ends when {clears}." if clears else "")
    return f"{words} {_details(task)}"


def _comment_that_clears(task: Task, waiting: Waiting) -> str | None:
    if waiting.code == holds.PROTECTED:
        return "/fleet publish"
    if waiting.code == Gate.UNTRUSTED:
        return "/fleet approve"
    if task.state is TaskState.PUBLISHED:  # A retry would start its work over.
        return None
    is_lifted_by_retry = waiting.hold is not None and waiting.hold.scope in (Scope.TASK, Scope.REPO)
    return "/fleet retry" if task.run_id and (is_lifted_by_retry or waiting.code == Code.BACKOFF) else None


def _details(task: Task) -> str:
    return f"The fleet's operator can see the details with `autospec-fleet why {task.name}`."
