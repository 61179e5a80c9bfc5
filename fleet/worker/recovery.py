"""Ending a run whose worker died without a result."""

import time
from dataclasses import replace

from fleet.harness.adapter import adapter_for
from fleet.model.folders import RunFolder
from fleet.model.runs import Assignment, Outcome, Progress, Result, Run, Step, Usage
from fleet.model.settings import Profile
from fleet.model.text import one_line
from fleet.process.files import last_line, read_record, write_record
from fleet.process.tree import Tree
from fleet.worker.finish import WorkArea, finish_run, save_work
from fleet.workspace.suite_checkout import SuiteCheckout
from fleet.workspace.worktree import Worktree


def end_processes(folder: RunFolder, grace: float) -> None:
    """End the run's processes from outside."""
    Tree(folder.run_id, tag=folder.tag).end(grace)


def recover_run(run: Run, folder: RunFolder, *, was_stopped: bool) -> None:
    """End the survivors, save the work and write the missing result. The caller holds the run's lock.

    A worker that `was_stopped` left a stop unanswered for too long. Its task is not charged.
    """
    assignment = read_record(folder.assignment, Assignment)
    end_processes(folder, assignment.repo.stop_grace if assignment else 0)
    if assignment is None:
        detail = f"{folder.assignment} is missing or damaged. Any work is left in {folder.worktree}."
        write_record(folder.result, Result(Outcome.LOST, detail, time.time(), kept_worktree=True))
        return

    place = _work_area(assignment, folder)
    progress = read_record(folder.progress, Progress)
    result = _classify_exit(run, folder, progress, was_stopped=was_stopped)
    if progress and progress.so_far:  # The work is saved already, and all that came after it is verify's litter.
        result = replace(progress.so_far, outcome=result.outcome, detail=result.detail)
    elif progress and progress.step is Step.AGENT:
        result = replace(result, usage=_logged_usage(assignment.profile, folder))
        result = result if assignment.is_router else save_work(assignment, place, result)
    finish_run(folder, place, result)


def _classify_exit(run: Run, folder: RunFolder, progress: Progress | None, *, was_stopped: bool) -> Result:
    words = one_line(last_line(folder.log("worker")))
    final_message = f' It last printed "{words}".' if words else ""
    if was_stopped:
        return Result(Outcome.STOPPED, f"stopped by force, since its worker did not answer.{final_message}")
    if progress:
        return Result(Outcome.LOST, f"the worker died during the {progress.step} step.{final_message}")
    if run.pid is None:
        return Result(Outcome.STOPPED, "the supervisor ended before it could start the worker.")
    if words:
        return Result(Outcome.UNAVAILABLE, f"the worker could not start.{final_message}")
    return Result(Outcome.LOST, "the worker died as it started.")


def _work_area(assignment: Assignment, folder: RunFolder) -> WorkArea:
    if assignment.worker_id:
        return SuiteCheckout(assignment.repo.checkout, folder.checkout_before, assignment.run_id)
    return Worktree(assignment.repo.checkout, folder.worktree, assignment.run_id, assignment.base)


def _logged_usage(profile: Profile, folder: RunFolder) -> Usage:
    """A lost run was paid for all the same."""
    usage = Usage()
    if not profile.command and folder.log(Step.AGENT).exists():
        reader = adapter_for(profile.harness).reader()
        with folder.log(Step.AGENT).open("rb") as log:
            for line in log:
                reader.read(line)
        usage = reader.report(None, time.time()).usage
    return replace(usage, cost_usd=0.0) if profile.is_free else usage
