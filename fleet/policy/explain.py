"""A plan's decisions as a person is shown them. This words what the planner decided, and decides nothing itself."""

from dataclasses import replace

from fleet.model.holds import CHANGE_REFUSED, PUSH_FAILED, RATE_LIMITED, Scope
from fleet.model.runs import Run
from fleet.model.tasks import ENDED, Gate, Task, TaskState
from fleet.policy.decisions import (
    Code,
    Decision,
    EndReview,
    EndSplit,
    FileSubtasks,
    Park,
    Publish,
    Reply,
    Start,
    Waiting,
)
from fleet.policy.holds import waiting_for
from fleet.policy.plan import Plan
from fleet.policy.repos import last_failure
from fleet.policy.tasks import as_parked, decide_alone, unlisted

_MOST_NAMED = 3
_DELAYS_PUBLISHING = (PUSH_FAILED, CHANGE_REFUSED, RATE_LIMITED)


def why_task(plan: Plan, task: Task) -> Waiting:
    """The one thing in the way of a task, open or ended."""
    decision = plan.tasks.get(task.id) or decide_alone(task, plan.snapshot, plan.now)
    if decision is None:
        return Waiting(Code.READY, "it changed while this answer was being worked out. Ask again.")
    waiting = _as_waiting(plan, decision, task.repo, task)
    # How its last run ended is part of the answer for as long as it waits for the next one.
    if task.state is TaskState.READY and task.reason and task.reason not in waiting.reason and not task.gate:
        is_told_by_hold = waiting.hold and waiting.hold.name == task.name
        return waiting if is_told_by_hold else replace(waiting, reason=f"{waiting.reason} {task.reason}")
    return waiting


def why_repo(plan: Plan, name: str) -> Waiting:
    """The one thing in the way of a repo. With no task ready, it is that of the task that most needs a person."""
    if name not in plan.repos:
        return unlisted(name)
    waiting = _as_waiting(plan, plan.repos[name], name, None)
    waiting = _idle(plan, name, waiting) if waiting.code is Code.IDLE else waiting
    run = next(iter(plan.snapshot.uncollected_in(name)), None)
    if run and run.id not in waiting.reason.partition(":")[0]:
        return replace(
            waiting,
            reason=f"run {run.id} has ended as {run.outcome}, which is not recorded yet. After that, {waiting.reason}",
        )
    return waiting


def task_state(task: Task, decision: Decision) -> TaskState:
    """The state that lists show for a task. Work whose publishing is only delayed stays `publishing`."""
    hold = decision.hold if isinstance(decision, Waiting) else None
    if hold and (hold.scope, hold.name) == (Scope.TASK, task.name) and hold.cause not in _DELAYS_PUBLISHING:
        return TaskState.HELD
    is_blocked = decision.code in (Code.MISFIT, Code.ELSEWHERE) or (
        decision.code is Gate.WAITING and task.state is TaskState.READY
    )
    return TaskState.BLOCKED if is_blocked else task.visible_state


def repo_state(decision: Start | Waiting) -> str:
    """The state that lists show for a repo."""
    return Code.READY if isinstance(decision, Start) else "held" if decision.hold else decision.code


def _as_waiting(plan: Plan, decision: Decision, repo: str, task: Task | None) -> Waiting:
    """The decision as a reason to wait. An action waits for the supervisor that is to carry it out."""
    snapshot = plan.snapshot
    is_supervised = snapshot.has_supervisor and not snapshot.supervisor_problem
    match decision:
        case Park():
            return as_parked(decision.task, decision.reason)
        case Publish() if failure := last_failure(decision.task, snapshot, plan.now):
            return waiting_for(failure, snapshot.config, plan.now)
        case Publish() | EndReview():
            return _for_the_supervisor(plan, TaskState.PUBLISHING, decision.reason)
        case FileSubtasks() | EndSplit():
            return _for_the_supervisor(plan, TaskState.SPLIT, decision.reason)
        case Reply():
            return _for_the_supervisor(plan, TaskState.PUBLISHED, decision.reason)
        case Start() if not is_supervised and (takers := _able_peers(plan, repo, decision.task)):
            return Waiting(Code.READY, decision.reason, clears_when=f"{takers} takes it")
        case Start():
            return _for_the_supervisor(plan, Code.READY, decision.reason)
        case Waiting(code=Code.RUNNING) if run := _uncollected(plan, repo, task):
            return _for_the_supervisor(
                plan, Code.ENDED, f"run {run.id} has ended as {run.outcome}, which is not recorded yet: {run.detail}"
            )
        case Waiting(code=Code.IN_LINE) if isinstance(plan.repos[repo], Start) and not _able_peers(plan, repo, task):
            return decision if is_supervised else _for_the_supervisor(plan, decision.code, decision.reason)
        case Waiting(is_local=True) if takers := _able_peers(plan, repo, task):
            if decision.code is Code.NOT_ON_NODE:
                return replace(decision, clears_when=f"{takers} takes it")
            clears_when = ", or ".join(filter(None, (f"{takers} takes it", decision.clears_when)))
            return replace(
                decision, reason=f"on this node, {decision.reason}", clears_when=clears_when, needs_you=False
            )
        case _:
            return decision


def _uncollected(plan: Plan, repo: str, task: Task | None) -> Run | None:
    """The ended run that a task or a repo which seems to be running really waits for."""
    if task and (own := plan.snapshot.uncollected.get(task.run_id or "")):
        return own
    return None if plan.snapshot.has_worker_in(repo) else next(iter(plan.snapshot.uncollected_in(repo)), None)


def _for_the_supervisor(plan: Plan, code: str, reason: str) -> Waiting:
    if problem := plan.snapshot.supervisor_problem:
        return Waiting(
            Code.UNHEALTHY, f"{reason} The supervisor is unhealthy: {problem}", needs_you=True, is_shared=True
        )
    if plan.snapshot.has_supervisor:
        return Waiting(code, reason)
    reason = f"{reason} No supervisor is running."
    return Waiting(Code.NO_SUPERVISOR, reason, None, "a supervisor starts", "autospec-fleet run", is_shared=True)


def _idle(plan: Plan, name: str, idle: Waiting) -> Waiting:
    answers = [(task, why_task(plan, task)) for task in plan.snapshot.tasks_of(name)]
    if answers := [(task, waiting) for task, waiting in answers if waiting.code not in (*ENDED, Code.IDLE)]:
        task, waiting = min(answers, key=lambda pair: (pair[1].code == TaskState.PUBLISHED, not pair[1].needs_you))
        return replace(waiting, reason=f"no task is ready. {task.name}: {waiting.reason}")
    config = plan.snapshot.config
    if problem := plan.snapshot.supervisor_problem:
        idle = replace(idle, reason=f"{idle.reason} The supervisor is unhealthy: {problem}")
    if (repo := config.repos[name]).has_server or config.probe_for(repo):
        return replace(idle, clears_when=f"an issue with the label {repo.label} is ready")
    return replace(idle, command=f"autospec-fleet task add {name} TITLE")


def _able_peers(plan: Plan, repo: str, task: Task | None) -> str | None:
    """The other active nodes that may run the task or the repo, in words."""
    config = plan.snapshot.config
    if not plan.snapshot.peers:
        return None
    settings = config.repos[repo]
    peers = [
        peer for peer in plan.snapshot.working_peers(plan.now) if not settings.nodes or peer.name in settings.nodes
    ]
    for profile in (*(config.preferred_for(task) if task else ()), (task and task.profile) or settings.profile or ""):
        if names := [peer.name for peer in peers if profile in peer.profiles]:
            return f"node {' or '.join(names)}" if len(names) <= _MOST_NAMED else f"one of {len(names)} nodes"
        if config.is_for_us(settings) and config.may_run(profile):
            break
    return None
