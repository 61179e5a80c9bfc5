"""What keeps a whole repo from starting a run. Each function returns the reason, or None if there is none."""

from collections.abc import Sequence
from dataclasses import replace

from fleet.model.config import Config
from fleet.model.holds import BRANCH_TAKEN, CHANGE_REFUSED, ERROR, PROTECTED, Hold, Scope
from fleet.model.runs import Outcome, Run
from fleet.model.settings import Repo, WorkerKind
from fleet.model.tasks import Task, TaskState
from fleet.model.units import show_duration
from fleet.policy.decisions import Code, Start, Waiting, job_name
from fleet.policy.holds import is_unresolved, waiting_for
from fleet.policy.snapshot import Snapshot
from fleet.trackers.protocols import TrackerFault

_MOST_REFUSED_CHANGES = 1
"""With more changes than this set aside at once, the fault is taken to be the repo's after all."""


def config_obstacle(repo: Repo, config: Config) -> Waiting | None:
    """A reason that lies in the config, and so holds whether or not there is work."""

    def because(code: Code, reason: str, *, needs_you: bool = False) -> Waiting:
        return Waiting(code, reason, clears_when="the config changes", needs_you=needs_you, is_shared=True)

    if not repo.enabled:
        return because(Code.DISABLED, "it is disabled, or not among those that --repo chose.")
    if not config.is_for_us(repo):
        return not_on_node(f"its `nodes` setting lets it run only on {', '.join(repo.nodes)}.", config)
    # Among several nodes that depends on the task, which may have escalated to a profile of ours.
    is_up_to_the_task = config.database and repo.worker is WorkerKind.BUILTIN
    if repo.profile and not config.may_run(repo.profile) and not is_up_to_the_task:
        return not_on_node(f"the profile {repo.profile} is not among this node's `profiles`.", config)
    if repo.has_forge and not repo.api_url and not config.probe_for(repo):
        return because(
            Code.UNSUPPORTED,
            f"its URL does not show where its {repo.tracker} server is. Set `api_url`.",
            needs_you=True,
        )
    if repo.profile not in config.profiles:
        remedy = "Name one of `model_profiles` in `default_profile`, or install Claude Code, Codex or OpenCode."
        return because(Code.NO_PROFILE, f"it has no profile, or one that is not defined. {remedy}", needs_you=True)
    return None


def not_on_node(reason: str, config: Config) -> Waiting:
    clears_when = f"{'a node that may run it is active, or ' * bool(config.database)}the config changes"
    return Waiting(Code.NOT_ON_NODE, reason, clears_when=clears_when, is_shared=True, is_local=True)


def starting(repo: Repo, snapshot: Snapshot) -> Waiting | None:
    """The launch that is under way in the repo. A repo's launches take turns, on all nodes."""
    if repo.name in snapshot.starting:
        return Waiting(Code.STARTING, "its checkout is being synced for a run.", is_shared=True)
    node = snapshot.job_claims.get(job_name(Start, repo.name))
    return Waiting(Code.STARTING, f"node {node} is starting a run in it.", is_shared=True) if node else None


def busy(repo: Repo, snapshot: Snapshot, now: float) -> Waiting | None:
    """The repo's live runs, or the launch of one."""
    if not (runs := snapshot.runs_in(repo.name)):
        return starting(repo, snapshot)
    latest = running(repo, runs[-1], snapshot, now)
    if len(runs) == 1 or not repo.is_parallel:
        return latest
    others = ", ".join(run.subject for run in runs[:-1])
    return replace(latest, reason=f"{latest.reason} Also running: {others}.")


def running(repo: Repo, run: Run, snapshot: Snapshot, now: float) -> Waiting:
    reason = f"run {run.id} has been working on {run.task or 'its queue'} for {show_duration(now - run.started_at)}"
    reason += "" if snapshot.config.owns(run) else f", on node {run.node}"
    reason += f", but {unknown.reason}" if (unknown := unknown_queue(repo, snapshot)) else "."
    if peer := next((peer for peer in snapshot.peers if peer.name == run.node and peer.is_silent(now)), None):
        reason += f" But {peer.describe_silence(now)}"
        return Waiting(Code.RUNNING, reason, run.lease_ends_at, "that node is active again", is_shared=True)
    return Waiting(Code.RUNNING, reason, is_shared=True)


def halted(repo: Repo, snapshot: Snapshot) -> Waiting | None:
    """A stop, of this node or of the autospec suite."""
    if halt := snapshot.halt:
        command = "autospec-fleet resume" if halt.needs_resume else None
        return Waiting(Code.STOPPED, halt.reason, None, None, command, halt.needs_resume, is_shared=True, is_local=True)
    if snapshot.suite_halted and repo.worker is WorkerKind.AUTOSPEC_RUN:
        return Waiting(Code.STOPPED, snapshot.suite_halted, is_shared=True, is_local=True)
    return None


def held(repo: Repo, snapshot: Snapshot, now: float) -> Waiting | None:
    hold = snapshot.hold(Scope.REPO, repo.name, now)
    return waiting_for(hold, snapshot.config, now) if hold else None


def unknown_queue(repo: Repo, snapshot: Snapshot) -> Waiting | None:
    queue = snapshot.queues.get(repo.name)
    if queue is None and (repo.polled_at or snapshot.config.probe_for(repo)):
        reason = "its queue has not been read yet."
    elif queue and queue.error:
        reason = f"its queue could not be read{f' ({queue.trouble})' if queue.trouble else ''}: {queue.error}"
    else:
        return None
    is_refused = queue is not None and queue.trouble not in (None, TrackerFault.RATE_LIMITED, TrackerFault.UNREACHABLE)
    command = "autospec-fleet status --refresh"
    return Waiting(Code.UNKNOWN, reason, None, "its queue can be read", command, is_refused, is_shared=True)


def unpublished_work(repo: Repo, snapshot: Snapshot, now: float) -> Waiting | None:
    """The wait for finished work to reach the remote. If pushing is broken, a second agent would be paid in vain.

    A change that is refused for what it holds, or whose node has gone, says nothing of the next one. Once a parallel
    repo has published a change, only a failure to publish holds it up.
    """
    tasks = snapshot.tasks_of(repo.name)
    is_proven = repo.is_parallel and any(task.state is TaskState.PUBLISHED for task in tasks)
    refused: list[Hold] = []
    for task in (task for task in tasks if task.visible_state is TaskState.PUBLISHING):
        node = snapshot.publishers.get(task.id)
        if node and node not in (peer.name for peer in snapshot.working_peers(now)):
            continue
        match last_failure(task, snapshot, now):
            case None if not is_proven:
                reason = f"{task.name} is being published first."
                return Waiting(Code.PUBLISHING, reason, clears_when="that is done", is_shared=True)
            case Hold(cause=cause) as hold if cause in (CHANGE_REFUSED, ERROR):
                refused.append(hold)
            case Hold(cause=cause) as hold if cause not in (BRANCH_TAKEN, PROTECTED):
                return _behind(hold, snapshot, now)
    return _behind(refused[-1], snapshot, now) if len(refused) > _MOST_REFUSED_CHANGES else None


def red_base(tasks: Sequence[Task], snapshot: Snapshot, now: float) -> Waiting | None:
    """A base on which `verify` fails. Once one task has found that out, no other pays to find it out again."""
    holds = (hold for task in tasks for hold in snapshot.holds_on(Scope.TASK, task.name))
    if not (hold := next((hold for hold in holds if hold.cause == Outcome.BASE_RED), None)):
        return None
    reason = (
        f"the tests already fail on the base branch, as {hold.name} found: {hold.detail} "
        "To let a task that fixes them go ahead, run `autospec-fleet retry TASK` or give it the label priority:high."
    )
    command = f"autospec-fleet retry {hold.repo}"
    return replace(waiting_for(hold, snapshot.config, now), reason=reason, command=command, is_shared=True)


def low_disk(snapshot: Snapshot) -> Waiting | None:
    if snapshot.low_disk is None:
        return None
    clears_when, command = "there is space again", "autospec-fleet gc"
    return Waiting(Code.LOW_DISK, snapshot.low_disk, None, clears_when, command, True, is_shared=True, is_local=True)


def off_hours(config: Config, now: float) -> Waiting | None:
    if (hours := config.active_hours) is None or hours.include(now):
        return None
    reason = f"it is outside this node's active_hours, {hours}."
    return Waiting(Code.OFF_HOURS, reason, hours.next_start(now), is_shared=True, is_local=True)


def last_failure(task: Task, snapshot: Snapshot, now: float) -> Hold | None:
    """The hold that stands for the task's latest failure, in force or not."""
    holds = (hold for hold in snapshot.holds_on(Scope.TASK, task.name) if is_unresolved(hold, now))
    return snapshot.hold(Scope.TASK, task.name, now) or max(holds, key=lambda hold: hold.until or 0, default=None)


def _behind(hold: Hold, snapshot: Snapshot, now: float) -> Waiting:
    waiting = waiting_for(hold, snapshot.config, now)
    reason = f"no other task starts until {hold.name} is published or cancelled. The {waiting.reason}"
    return replace(waiting, reason=reason, until=None, clears_when=f"{hold.name} is published", is_shared=True)
