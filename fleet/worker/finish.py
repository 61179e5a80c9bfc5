"""The end of every run, whether its worker gets there or a supervisor must do it: save, report, tidy up."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from fleet.evidence.file_stats import MOST_FILES, file_stats
from fleet.model.errors import FleetError, disk_full, explain
from fleet.model.folders import RunFolder
from fleet.model.runs import CHARGED, PUBLISHED, Assignment, MissingResource, Outcome, Result
from fleet.model.sandbox import describe_blocked
from fleet.model.text import first_few, one_line
from fleet.process.files import disk_is_full, sync_paths, write_record
from fleet.process.suiteflag import forward_stop
from fleet.sandbox.base import SandboxError
from fleet.sandbox.host_list import read_hosts
from fleet.workspace.gitcall import GitError
from fleet.workspace.rescue import Saved

_MOST_RECORDED = 100
_MOST_NAMED = 5


class WorkArea(Protocol):
    """A run's clone, or a borrowed checkout."""

    path: Path

    def save(self, message: str) -> Saved: ...

    def tidy(self) -> None: ...


def save_work(assignment: Assignment, place: WorkArea, result: Result) -> Result:
    """Put the work in the rescue ref and say so in the result. What git cannot save stays where it is."""
    task = assignment.task
    title = (result.report and result.report.title) or (
        task and f"{'Follow up: ' * bool(assignment.round)}{task.title}"
    )
    subject = f"{title}\n\nFleet-Task: {task.name}\n" if task else "Left in the checkout by /autospec-run\n\n"
    try:
        saved = place.save(f"{subject}Fleet-Run: {assignment.run_id}\n")
        if saved.rescue_ref:
            _make_durable(assignment.repo.checkout / ".git", saved.rescue_ref)
        stats = (
            file_stats(assignment.repo.checkout, saved.base, saved.commit_id) if saved.base and saved.commit_id else []
        )
    except (FleetError, OSError) as error:
        if isinstance(error, GitError) and error.is_disk_full:
            result = replace(result, outcome=Outcome.UNAVAILABLE, lacking=MissingResource.DISK)
        elif isinstance(error, SandboxError):
            result = replace(result, outcome=Outcome.SETUP_FAILED, lacking=MissingResource.PROGRAM)
        return _kept(assignment, result, place, f"git could not save it: {explain(error)}")
    result = replace(
        result,
        commit_id=saved.commit_id,
        rescue_ref=saved.rescue_ref,
        base_commit=saved.base,
        changes=tuple(stats[:MOST_FILES]),
        files_changed=len(stats),
        left_out=tuple(map(one_line, saved.left_out[:_MOST_RECORDED])),
        separated=tuple(map(one_line, saved.separated[:_MOST_RECORDED])),
    )
    return _kept(assignment, result, place, saved.unsaved) if saved.unsaved else result


def finish_run(folder: RunFolder, place: WorkArea, result: Result) -> None:
    """Write the result and then clean up, in that order so that a half-deleted clone is never taken for work."""
    blames_task_or_repo = result.outcome in CHARGED or result.outcome is Outcome.SETUP_FAILED
    if blames_task_or_repo and (folder.out_of_space.exists() or disk_is_full(folder.path)):
        result = replace(
            result,
            outcome=Outcome.UNAVAILABLE,
            lacking=MissingResource.DISK,
            detail=f"{result.detail} But {disk_full(folder.path)}",
        )
    result = replace(result, blocked_hosts=read_hosts(folder.blocked_hosts))
    _write_result(folder, replace(result, detail=result.detail + _remarks(result), ended_at=time.time()))
    if folder.suite_marker.exists():
        folder.suite_marker.unlink()
        forward_stop(folder.state, time.time())
    if not result.kept_worktree:
        place.tidy()


def _make_durable(git_dir: Path, ref: str) -> None:
    """Sync what git does not, before the clone goes: the folders that name its new files, and before 2.36 the ref."""
    sync_paths(git_dir / "objects" / "pack", git_dir / "reftable", git_dir / ref, (git_dir / ref).parent)


def _remarks(result: Result) -> str:
    """Sentences on the files that both `setup` and the agent changed, on scratch files, and on blocked hosts."""
    leftovers = tuple(file.path for file in result.changes if file.is_leftover)
    remarks = f" It adds what may be scratch files: {_some(leftovers)}." if leftovers else ""
    if result.left_out:
        remarks += f" The agent's edits to {_some(result.left_out)} were left out, because `setup` also writes there."
    if result.separated:
        remarks += (
            f" Both the agent and `setup` edited {_some(result.separated)}; only the agent's edits were committed."
        )
    if result.blocked_hosts and result.outcome not in PUBLISHED:
        remarks += f" {describe_blocked(result.blocked_hosts)}"
    return remarks


def _some(paths: tuple[str, ...]) -> str:
    return first_few(paths, _MOST_NAMED)


def _write_result(folder: RunFolder, result: Result) -> None:
    try:
        write_record(folder.result, result, reserve=folder.reserve)  # Were it freed, another writer could take it.
    except OSError:  # A copy-on-write disk cannot write over it, but has its space back now.
        write_record(folder.result, result)


def _kept(assignment: Assignment, result: Result, place: WorkArea, why: str) -> Result:
    detail = f"{result.detail} The work is left in {place.path.absolute()}, because {why.rstrip('.')}."
    if assignment.repo.sandbox:
        detail += " Git runs the commands that a clone's settings name, so read `.git/config` before you use git there."
    return replace(result, detail=detail, kept_worktree=True)
