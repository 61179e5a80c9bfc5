"""Deciding what happens next. Pure: `run`, `run --dry-run` and `status` all show these same decisions."""

from collections import defaultdict
from dataclasses import replace

from fleet.model.config import Config
from fleet.model.holds import UNREADABLE, Scope
from fleet.model.queues import Queue
from fleet.model.runs import Run
from fleet.model.settings import Repo, TrackerKind, WorkerKind
from fleet.model.tasks import Task, TaskState
from fleet.model.text import count
from fleet.model.units import show_duration
from fleet.policy.assign import assign
from fleet.policy.decisions import Code, Decision, Snapshot, held, job_name
from fleet.policy.slots import Slots
from fleet.policy.upkeep import upkeep, used_up

URGENT_LABEL = "priority:high"


def plan(snapshot: Snapshot, now: float) -> list[Decision]:
    """What to do about tasks and runs under way, then one decision for each repo, the least recently served first."""
    tasks = defaultdict(list)
    for task in snapshot.tasks:
        if task.repo in snapshot.config.repos and task.tracker is snapshot.config.repos[task.repo].tracker:
            tasks[task.repo].append(task)
    live = {run.repo: run for run in (*snapshot.orphans, *snapshot.live)}
    slots = Slots(snapshot, now)
    off_hours = _off_hours(snapshot.config, now)
    closed = Decision("", Code.LOW_DISK, snapshot.low_disk) if snapshot.low_disk else off_hours

    decisions = list(upkeep(snapshot, off_hours, now))
    for repo in sorted(snapshot.config.repos.values(), key=lambda repo: snapshot.turns.get(repo.name, 0)):
        decisions.append(
            _at_work(repo, live.get(repo.name), snapshot, now)
            or _cannot_run(repo, snapshot.config)
            or _find_work(repo, tasks[repo.name], snapshot, slots, closed, now)
        )
    return decisions


def _off_hours(config: Config, now: float) -> Decision | None:
    """What to say of any repo with work, if the node may start nothing at this hour."""
    if (hours := config.active_hours) is None or hours.include(now):
        return None
    start = hours.next_start(now)
    reason = f"it is outside this node's active_hours, {hours}, which begin in {show_duration(start - now)}."
    return Decision("", Code.OFF_HOURS, reason, until=start)


def _at_work(repo: Repo, run: Run | None, snapshot: Snapshot, now: float) -> Decision | None:
    if run:
        age = show_duration(now - run.started_at)
        unknown = _unknown_queue(repo, snapshot)
        reason = f"run {run.id} has been on {run.task or 'its queue'} for {age}"
        reason += "" if snapshot.config.owns(run) else f", on node {run.node}"
        return Decision(repo.name, Code.RUNNING, f"{reason}, but {unknown.reason}" if unknown else f"{reason}.")
    if repo.name in snapshot.starting:
        return Decision(repo.name, Code.STARTING, "its checkout is being synced for a run.")
    if node := snapshot.job_claims.get(job_name(Code.START, repo.name)):
        return Decision(repo.name, Code.STARTING, f"node {node} is starting a run in it.")
    return None


def _cannot_run(repo: Repo, config: Config) -> Decision | None:
    """Reasons that lie in the config, and so hold whether or not there is work."""

    def because(code: Code, reason: str) -> Decision:
        return Decision(repo.name, code, reason)

    if not repo.enabled:
        return because(Code.DISABLED, "it is disabled, or not among those that --repo chose.")
    if not config.is_for_us(repo):
        return because(Code.NOT_ON_NODE, f"its `nodes` leave it to {', '.join(repo.nodes)}.")
    # Among several nodes that depends on the task, which may have escalated to a profile of ours.
    if (
        repo.profile
        and not config.may_run(repo.profile)
        and not (config.database and repo.worker is WorkerKind.BUILTIN)
    ):
        return because(Code.NOT_ON_NODE, f"the profile {repo.profile} is not among this node's `profiles`.")
    if repo.tracker is not TrackerKind.LOCAL and not repo.api_url and not config.probe_for(repo):
        return because(Code.UNSUPPORTED, f"its URL does not say where its {repo.tracker} is. Set `api_url`.")
    if repo.profile not in config.profiles:
        remedy = "Name one of `model_profiles` in `default_profile`, or install Claude Code, Codex or OpenCode."
        return because(Code.NO_PROFILE, f"it has no profile that is defined. {remedy}")
    return None


def _find_work(
    repo: Repo, tasks: list[Task], snapshot: Snapshot, slots: Slots, closed: Decision | None, now: float
) -> Decision:
    is_suite = repo.worker is WorkerKind.AUTOSPEC_RUN
    due = [] if is_suite else _due(repo, tasks, snapshot, now)
    work = _unknown_queue(repo, snapshot) or (
        _read_queue(repo, snapshot) if is_suite else _read_tasks(repo, tasks, due, snapshot, now)
    )
    halted = snapshot.halted or (snapshot.suite_halted if is_suite else None)
    if halted and work.code in (Code.START, Code.BACKOFF):
        return Decision(repo.name, Code.STOPPED, halted)
    if hold := snapshot.hold(Scope.REPO, repo.name, now):
        return held(repo.name, hold, now)
    if closed and work.code in (Code.START, Code.BACKOFF):
        return replace(closed, repo=repo.name)
    return assign(repo, due, snapshot, slots, now) if work.code is Code.START else work


def _ready(repo: Repo, tasks: list[Task], config: Config) -> list[Task]:
    ready = (task for task in tasks if task.visible_state is TaskState.READY and not used_up(task, repo))
    return [task for task in ready if not config.misfit(task)]


def _due(repo: Repo, tasks: list[Task], snapshot: Snapshot, now: float) -> list[Task]:
    """Urgent tasks first, then the oldest. One that must wait does not hold up the others."""
    ready = _ready(repo, tasks, snapshot.config)
    due = (task for task in ready if task.not_before <= now and not snapshot.hold(Scope.TASK, task.name, now))
    return sorted(due, key=lambda task: _place_in_line(task, snapshot))


def _read_tasks(repo: Repo, tasks: list[Task], due: list[Task], snapshot: Snapshot, now: float) -> Decision:
    ready = due or _ready(repo, tasks, snapshot.config)
    proposed = _open_pulls(tasks, snapshot.queues.get(repo.name))
    if ready and repo.tracker is not TrackerKind.LOCAL and proposed >= repo.max_open_prs:
        reason = f"it has {count(proposed, 'pull request')} of ours open, which is its max_open_prs. Review one."
        return Decision(repo.name, Code.PR_LIMIT, reason)
    if due:
        return Decision(repo.name, Code.START, "a task can start")
    if free := [task for task in ready if not snapshot.hold(Scope.TASK, task.name, now)]:
        task = min(free, key=lambda task: task.not_before)
        reason = f"{task.name} is tried again in {show_duration(task.not_before - now)}. {task.reason}"
        return Decision(repo.name, Code.BACKOFF, reason, until=task.not_before)
    if ready:
        hold = snapshot.holds[Scope.TASK, ready[0].name]
        return held(repo.name, hold, now)
    return Decision(repo.name, Code.IDLE, "no task is ready.")


def _open_pulls(tasks: list[Task], queue: Queue | None) -> int:
    """The forge also counts those of cancelled tasks, but not those on their way. A retried task reuses its own."""
    reused = sum(task.visible_state is TaskState.READY and task.pull is not None for task in tasks)
    proposed = sum(task.visible_state in (TaskState.PUBLISHING, TaskState.PUBLISHED) for task in tasks)
    return max(proposed, (queue.open_prs or 0) - reused if queue else 0)


def _place_in_line(task: Task, snapshot: Snapshot) -> tuple[float, bool, int]:
    hold = snapshot.holds.get((Scope.TASK, task.name))
    sent_back_at = hold.since if hold and hold.cause == UNREADABLE else 0.0
    return sent_back_at, URGENT_LABEL not in map(str.lower, task.labels), task.number


def _unknown_queue(repo: Repo, snapshot: Snapshot) -> Decision | None:
    queue = snapshot.queues.get(repo.name)
    if queue is None and (repo.api_url or snapshot.config.probe_for(repo)):
        return Decision(repo.name, Code.UNKNOWN, "its queue has not been read yet.")
    if queue and queue.error:
        kind = f" ({queue.trouble})" if queue.trouble else ""
        return Decision(repo.name, Code.UNKNOWN, f"its queue could not be read{kind}: {queue.error}")
    return None


def _read_queue(repo: Repo, snapshot: Snapshot) -> Decision:
    queue = snapshot.queues.get(repo.name)
    if queue and queue.batch:
        return Decision(repo.name, Code.START, "/autospec-run can start")
    at_cap = "its issues are ready, but the suite offers none: other workers have reached its cap."
    return Decision(repo.name, Code.IDLE, at_cap if queue and queue.ready else "no task is ready.")
