"""The decisions for a task whose subtasks were approved, and for a local subtask that waits for others."""

from collections.abc import Sequence

from fleet.model.holds import Scope
from fleet.model.subtasks import Split
from fleet.model.tasks import ENDED, Gate, Task, TaskState, as_reference
from fleet.model.text import count
from fleet.policy.decisions import EndSplit, FileSubtasks, Waiting, job_name
from fleet.policy.holds import waiting_for
from fleet.policy.snapshot import Snapshot


def decide_parent(task: Task, split: Split, snapshot: Snapshot, now: float) -> FileSubtasks | EndSplit | Waiting:
    """File what is not filed yet, and then wait. Only a poll can tell when the subtasks on a forge have ended."""
    if not split.is_filed:
        return _filing(task, split, snapshot, now)
    if not task.has_issue and not _unfinished(task, split.keys, snapshot):
        return EndSplit(task, "all of its subtasks have ended.")
    return Waiting(task.state, f"it was split into {listed(split.keys)}.", clears_when="they have all ended")


def behind_siblings(task: Task, snapshot: Snapshot) -> Waiting | None:
    """The wait of a local subtask. On a forge, an issue's text says what it depends on."""
    if task.state is not TaskState.READY or not (unmet := _unfinished(task, task.hints.after, snapshot)):
        return None
    return Waiting(Gate.WAITING, f"it waits for {listed(unmet)}.", clears_when="those tasks are done or cancelled")


def listed(keys: Sequence[str]) -> str:
    return ", ".join(map(as_reference, keys))


def _filing(task: Task, split: Split, snapshot: Snapshot, now: float) -> FileSubtasks | Waiting:
    if hold := snapshot.hold(Scope.TASK, task.name, now):
        return waiting_for(hold, snapshot.config, now)
    reason = f"its list is approved, with {len(split.keys)} of {count(len(split.subtasks), 'subtask')} filed so far."
    if split.reserved_until > now:
        return Waiting(
            task.state,
            f"{reason} The request to create the next one got no answer, and may still succeed.",
            split.reserved_until,
        )
    if task.gate:
        return Waiting(task.gate, f"{reason} The rest wait, since {task.gate_reason}")
    repo = snapshot.config.repos.get(task.repo)
    is_ours = repo and repo.enabled and repo.source is task.source and snapshot.config.is_for_us(repo)
    if not is_ours or job_name(FileSubtasks, task.name) in snapshot.job_claims:
        return Waiting(task.state, reason, clears_when=f"a node that works on {task.repo} files the rest")
    return FileSubtasks(task, reason)


def _unfinished(task: Task, keys: Sequence[str], snapshot: Snapshot) -> list[str]:
    others = snapshot.tasks_of(task.repo) if keys else ()
    return [each.key for each in others if each.key in keys and each.state not in ENDED]
