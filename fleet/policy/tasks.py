"""The decision for a task that is not simply in line for a run: it has ended, is being published, or is held itself."""

from dataclasses import replace

from fleet.model.campaigns import resume_command
from fleet.model.holds import Scope
from fleet.model.routes import ParkCause
from fleet.model.settings import Repo, TrackerKind, WorkerKind
from fleet.model.spending import ASSUMED, minimum_grant
from fleet.model.tasks import Gate, Task, TaskState
from fleet.model.text import count
from fleet.policy import follow_up, hand_in
from fleet.policy.decisions import Code, Decision, EndReview, Park, Publish, Reply, Waiting, job_name
from fleet.policy.holds import waiting_for
from fleet.policy.parking import proposed_split
from fleet.policy.snapshot import Snapshot
from fleet.policy.subtasks import behind_siblings, decide_parent

_GATE_CLEARS = {
    Gate.BLOCKED: "that label is removed",
    Gate.WAITING: "the issues that it depends on are closed",
    Gate.UNTRUSTED: "someone with triage access approves it",
    Gate.NEW: "it is four minutes old",
    Gate.CLAIMED: "the other worker removes its label",
    Gate.COVERED: "no person is assigned to it or has a pull request open for it",
    Gate.AMBIGUOUS: "its project and labels match one repo only",
    Gate.UNREADABLE: "it can be read again",
    Gate.ASKED: "it is answered",
}


def decide_alone(task: Task, snapshot: Snapshot, now: float) -> Decision | None:
    """The decision that follows from the task itself. None if it is running, or is in line for a run."""
    repo, reason = snapshot.config.repos.get(task.repo), task.reason or ""
    if task.is_done_but_queued:
        retry = None if task.approved_split else retry_command(task)
        reason += " Its issue is still open and queued: close it" + (
            f", or run `{retry}` for more work." if retry else "."
        )
        return Waiting(Code.STILL_QUEUED, reason, None, "its issue is closed", retry, needs_you=True)
    if task.gate and task.visible_state is not task.state:
        return _gated(task, task.gate)
    match task.state:
        case TaskState.DONE:
            return Waiting(task.state, reason)
        case TaskState.CANCELLED:
            return Waiting(task.state, reason, command=retry_command(task))
        case TaskState.SPLIT if task.hints.split:
            return decide_parent(task, task.hints.split, snapshot, now)
        case TaskState.PARKED if proposed_split(task):
            return replace(as_parked(task, reason), command=f"autospec-fleet task approve {task.name}")
        case TaskState.PARKED:
            return as_parked(task, reason)
        case TaskState.PUBLISHED:
            return _published(task, snapshot, now)
        case TaskState.PUBLISHING:
            return _publishing(task, snapshot, now)
    if repo is None or not task.is_on_tracker(repo.tracker):
        return unlisted(task.repo) if repo is None else _from_earlier_tracker(task, task.tracker or task.source)
    if task.state is TaskState.RUNNING:
        return None
    if task.is_from_former_source(repo) and not task.has_started:
        return _from_earlier_tracker(task, task.source)
    if holder := snapshot.holder_of_issue(task):
        return _behind_holder(holder)
    if work := task.hints.handed_in:  # Its run spends nothing, so neither its allowance nor its profile matters.
        return hand_in.left_to_its_node(task, work, snapshot.config) or _own_hold(task, snapshot, now)
    if waiting := behind_siblings(task, snapshot):
        return waiting
    if task.hints.pending_opinion and (decision := _reviewing(task, repo, snapshot)):
        return decision
    if used := _used_up(task, repo):
        sentences = (
            f"parked after {used}.",
            task.reason,
            f"`{retry_command(task)}` starts it again, with a fresh count of attempts.",
        )
        cause = ParkCause.ATTEMPTS if task.attempts >= repo.max_attempts else ParkCause.MAX_USD
        return Park(task, " ".join(filter(None, sentences)), cause)
    if misfit := snapshot.config.misfit(task):
        return Waiting(Code.MISFIT, misfit, clears_when="its labels or its profile change", needs_you=True)
    return _own_hold(task, snapshot, now)


def _own_hold(task: Task, snapshot: Snapshot, now: float) -> Waiting | None:
    hold = snapshot.hold(Scope.TASK, task.name, now)
    return waiting_for(hold, snapshot.config, now) if hold else None


def retry_command(task: Task) -> str:
    return f"autospec-fleet retry {task.name}"


def as_parked(task: Task, reason: str) -> Waiting:
    return Waiting(TaskState.PARKED, reason, command=retry_command(task), needs_you=True)


def unlisted(repo: str) -> Waiting:
    reason = f"{repo} is no longer in the fleet file."
    return Waiting(Code.UNLISTED, reason, command="autospec-fleet init URL", needs_you=True, is_shared=True)


def _behind_holder(holder: Task) -> Waiting:
    is_published = holder.state is TaskState.PUBLISHED
    work = f"has {holder.pull_url or holder.branch} open" if is_published else "is still at work"
    reason = f"its issue came from {holder.name}, which {work}."
    command = f"autospec-fleet task cancel {holder.name}" if is_published else None
    return Waiting(Code.ELSEWHERE, reason, None, "that work has ended", command, needs_you=is_published)


def _from_earlier_tracker(task: Task, tracker: TrackerKind) -> Waiting:
    reason = f"it is from {tracker}, which is no longer the tracker of {task.repo}."
    return Waiting(Code.UNLISTED, reason, clears_when="the config changes", is_shared=True)


def _used_up(task: Task, repo: Repo) -> str | None:
    """The allowance that the task has come to the end of, if any."""
    if task.attempts >= repo.max_attempts:
        return count(task.attempts, "attempt")
    return _overspent(task, repo)


def _overspent(task: Task, repo: Repo) -> str | None:
    most = repo.max_usd
    if most is not None and most - task.spent_usd < minimum_grant(most, ASSUMED.usd or 0):
        return f"using ${task.spent_usd:.2f} (estimates included) of its max_usd of ${most:.2f}"
    return None


def _published(task: Task, snapshot: Snapshot, now: float) -> Reply | Waiting | None:
    """The decision for a task whose change is on the remote, unless a round is due and can take its turn."""
    repo = snapshot.config.repos.get(task.repo)
    if repo is None or not task.is_on_tracker(repo.tracker) or repo.worker is not WorkerKind.BUILTIN:
        return follow_up.waiting(task, None, now)
    hold = snapshot.hold(Scope.TASK, task.name, now)
    # `retry` would lift the hold too, but would replace the branch.
    held = replace(waiting_for(hold, snapshot.config, now), command=follow_up.request_command(task)) if hold else None
    if task.change and task.change.follow_up.unreplied:
        reason = f"{task.reason} The reply on the pull request has yet to be posted."
        is_another_nodes = job_name(Reply, task.name) in snapshot.job_claims or not snapshot.config.is_for_us(repo)
        return held or (Waiting(task.state, reason) if is_another_nodes else Reply(task, reason))
    if waiting := follow_up.waiting(task, repo, now):
        return waiting
    if task.gate:
        reason = f"a follow-up round is due, but {task.gate_reason}"
        return Waiting(task.gate, reason, None, _GATE_CLEARS.get(task.gate, "its issue is queued again"), None, True)
    if used := _overspent(task, repo):
        return Waiting(
            Code.MAX_USD, f"it gets no more follow-up rounds, after {used}.", None, "max_usd is raised", needs_you=True
        )
    return held


def _reviewing(task: Task, repo: Repo, snapshot: Snapshot) -> EndReview | Waiting | None:
    """The decision for a change that waits for a second opinion, unless its next run can simply take its turn."""
    opinion, config = task.hints.pending_opinion, snapshot.config
    assert opinion
    if config.database and opinion.node != config.node_id:
        reason = f"node {opinion.node} has its commit, and will have it reviewed."
        return Waiting(Code.NOT_ON_NODE, reason, None, f"node {opinion.node} does", retry_command(task), is_local=True)
    if used := _used_up(task, repo):
        return EndReview(task, f"Its review was ended after {used}.")
    if repo.review_profile not in config.profiles or not config.may_run(repo.review_profile or ""):
        return EndReview(task, "Its review was ended, since this node has no `review_profile` that it may run.")
    return None


def _gated(task: Task, gate: Gate) -> Waiting:
    reason = " ".join(filter(None, (task.gate_reason, task.run_id and task.reason)))
    if gate is Gate.WITHDRAWN:
        return Waiting(TaskState.CANCELLED, reason)
    if gate is Gate.CANARY:
        command = resume_command(task.key)
        return Waiting(gate, reason, None, "its campaign is resumed", command, needs_you=True, is_shared=True)
    can_be_typed = gate is Gate.ASKED and not task.has_issue
    return Waiting(
        gate,
        reason,
        clears_when=_GATE_CLEARS[gate],
        command=f"autospec-fleet task answer {task.name} CHOICE" if can_be_typed else None,
        needs_you=gate in (Gate.ASKED, Gate.UNTRUSTED, Gate.AMBIGUOUS, Gate.UNREADABLE),
    )


def _publishing(task: Task, snapshot: Snapshot, now: float) -> Publish | Waiting:
    """Publish on the node that has the commit. That spends nothing, so no stop, limit or config prevents it."""
    if hold := snapshot.hold(Scope.TASK, task.name, now):
        return waiting_for(hold, snapshot.config, now)
    repo = snapshot.config.repos.get(task.repo)
    branch = task.branch_in(repo) if repo else "its branch"
    if not (node := snapshot.publishers.get(task.id)):
        return Publish(task, f"its work is about to be pushed to {branch}.")
    reason = f"node {node} has its commit, and will push it to {branch}."
    peer = next((peer for peer in snapshot.peers if peer.name == node), None)
    if peer and not (peer.has_left or peer.is_silent(now)):
        return Waiting(task.state, reason, clears_when=f"node {node} pushes it")
    reason += f" But {peer.describe_silence(now)}" if peer else " That node does not seem to be running."
    retry = retry_command(task) if not peer or peer.is_gone(now) else None
    return Waiting(task.state, reason, None, f"`autospec-fleet run` starts on node {node}", retry, needs_you=True)
