"""Showing a proposed list of subtasks on its issue, and taking a person's approval of it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from fleet.model.errors import UsageError
from fleet.model.settings import Repo
from fleet.model.subtasks import Split
from fleet.model.tasks import Gate, Task
from fleet.model.text import count
from fleet.policy import transitions
from fleet.policy.parking import proposed_split
from fleet.store.store import Store
from fleet.trackers.commands import APPROVAL
from fleet.trackers.labels import split_marker
from fleet.trackers.local import LocalList
from fleet.trackers.protocols import IssueComment, Threads
from fleet.trackers.subtasks import local_body, proposal_comment
from fleet.trackers.trust import is_approval


async def post_proposal(source: Threads, task: Task, split: Split, secrets: Iterable[str]) -> None:
    """Show the list in a comment of its own, which notifies people. It can be repeated."""
    await source.put_comment(task.repo, task.key, split_marker(split.run_id), proposal_comment(split, secrets))


async def find_proposal(source: Threads, task: Task, comments: Sequence[IssueComment]) -> IssueComment | None:
    """Return our comment that shows the task's latest list, if that has been posted."""
    if not task.hints.split:
        return None
    marker, login = split_marker(task.hints.split.run_id), await source.login()
    return next((each for each in comments if each.text.startswith(marker) and each.author == login), None)


def approvals_of(proposal: IssueComment | None, comments: Sequence[IssueComment]) -> list[IssueComment]:
    """Return each `/approve` that follows the proposal, whoever wrote it. An earlier one was about something else."""
    return [each for each in comments[comments.index(proposal) :] if is_approval(each.text)] if proposal else []


def obey_approval(store: Store, repo: Repo, task: Task, proposal: IssueComment, comment: IssueComment) -> str:
    """Carry out a trusted person's `/approve`, and say what was done or why not. Call it within a transaction."""
    split = proposed_split(task)
    if task.approved_split:
        return "created no more subtasks, because that list was approved already."
    if not split or not proposal.text.startswith(split_marker(split.run_id)) or task.gate is Gate.WITHDRAWN:
        return "created no subtasks, because that list is no longer proposed."
    if comment.editors:
        return "created no subtasks, because that comment was edited. Write `/fleet approve` in a new one."
    if APPROVAL.sub("", comment.text, count=1).strip():  # It may be a condition, which filing would ignore.
        return (
            "created no subtasks, because that comment says more than `/fleet approve`. "
            "Write that alone, or comment `/fleet` and what to change."
        )
    if proposal.editors:
        return "created no subtasks, because the comment with its list was edited. Comment `/fleet` and what to change."
    approve(store, repo, task, comment.author or "")
    return f"will create {count(len(split.subtasks), 'subtask')}."


def approve(store: Store, repo: Repo, task: Task, approver: str) -> Split:
    """Approve the task's list. Call it within a transaction that has read the task.

    Local subtasks are added at once. Issues are left to the supervisor.
    """
    if task.approved_split:
        raise UsageError(f"the subtasks of {task.name} were approved already.")
    if not (split := proposed_split(task)):
        raise UsageError(f"{task.name} has no proposed subtasks. `autospec-fleet why {task.name}` says how it stands.")
    if task.gate is Gate.WITHDRAWN:
        raise UsageError(f"{task.name} cannot be split: {task.gate_reason}")
    if not task.is_on_tracker(repo.tracker):
        raise UsageError(f"{task.name} cannot be split, because {repo.name} has changed its tracker since.")
    split = replace(split, approved_by=approver)
    if not task.has_issue:
        split = _add_local_subtasks(store, repo, task, split)
    store.tasks.advance(task, transitions.with_split(task, split))
    return split


def _add_local_subtasks(store: Store, repo: Repo, parent: Task, split: Split) -> Split:
    keys: list[str] = []
    known = store.tasks.of(repo.name)
    for index, subtask in enumerate(split.subtasks):
        # A database that was restored from the run folders has the subtasks that ran, but not the approval.
        alike = (task for task in known if task.title == subtask.title)
        task = next((task for task in alike if store.tasks.body(task).startswith(split.marker(index))), None)
        if task is None:
            body = local_body(split, index, parent.key)
            task = LocalList(store).add(repo, subtask.title, body, (), store.now(), parent.profile)
            store.tasks.advance(task, transitions.waiting_for(task, [keys[other] for other in subtask.after]))
        keys.append(task.key)
    return replace(split, keys=tuple(keys), queued=len(keys))
