"""Ending a run whose worker died without a result."""

import time
from contextlib import suppress
from dataclasses import replace

from fleet.harness.adapter import adapter_for
from fleet.model.errors import FleetError
from fleet.model.folders import RunFolder
from fleet.model.runs import Outcome, Progress, Result, Run, Step, Usage
from fleet.model.settings import Profile
from fleet.model.text import one_line
from fleet.process.files import last_line, predates_boot, read_record, write_record
from fleet.process.tree import Tree
from fleet.worker.drivers.registry import driver_for
from fleet.worker.finish import finish_run, save_work
from fleet.worker.run_files import read_assignment
from fleet.worker.sandboxing import sandbox_for
from fleet.workspace.repair import repair_after_restart
from fleet.workspace.rescue import rescue_ref

_STEPS = (Step.SETUP, Step.AGENT, Step.VERIFY)


def end_processes(folder: RunFolder, grace: float) -> None:
    """End the run's processes from outside. Raises FleetError, and signals nothing, if they are another folder's."""
    tree = Tree(folder.run_id, tag=folder.tag)
    if other := tree.other_tag():
        raise FleetError(
            f"its processes are still running for the fleet in {RunFolder(other.parent).state.path.parent}."
        )
    tree.end(grace)


def recover_run(run: Run, folder: RunFolder, *, was_stopped: bool) -> None:
    """End the survivors, save the work and write the missing result. The caller holds the run's lock.

    A worker that `was_stopped` left a stop unanswered for too long, and its task is not charged. Raises FleetError if
    the worker did write a result and that is damaged, since the run may then have succeeded.
    """
    assignment = read_assignment(folder)
    end_processes(folder, assignment.repo.stop_grace if assignment else 0)
    if folder.result.exists():
        raise FleetError(f"{folder.result} is damaged.")
    if assignment is None:
        detail = f"{folder.assignment} is missing or damaged. Any work is left in {folder.work}."
        write_record(folder.result, Result(Outcome.LOST, detail, time.time(), kept_worktree=True))
        return
    repair_after_restart(assignment.repo.checkout)
    driver, sandbox = driver_for(assignment), sandbox_for(assignment, folder)
    place, progress = driver.work_area(assignment, folder, sandbox), read_record(folder.progress, Progress)
    # Should that record be damaged, the logs still show how far the run had got.
    step = progress.step if progress else next((step for step in reversed(_STEPS) if folder.log(step).exists()), None)
    result = _classify_exit(run, folder, step, was_stopped=was_stopped)
    if progress and progress.so_far:  # The work is saved already, and only verify's output came after it.
        result = replace(progress.so_far, outcome=result.outcome, detail=result.detail)
    elif step is Step.AGENT:
        result = replace(result, usage=_logged_usage(assignment.profile, folder))
        result = save_work(assignment, place, result) if driver.keeps_edits else result
        sandbox.end_processes()
    elif not progress and folder.work.exists():
        detail = (
            f"{result.detail} Its progress is unknown, so {folder.work} is kept. "
            f"Any work that it saved is in {rescue_ref(run.id)}."
        )
        result = replace(result, detail=detail, usage=_logged_usage(assignment.profile, folder), kept_worktree=True)
    finish_run(folder, place, result)


def _classify_exit(run: Run, folder: RunFolder, step: Step | None, *, was_stopped: bool) -> Result:
    words = one_line(last_line(folder.log("worker")))
    last_output = f' It last printed "{words}".' if words else ""
    if step and predates_boot(folder.lock):  # Even if it was being stopped: no run may carry on from such files.
        doubt = " Files that the agent had just written may be empty or cut short." if step is Step.AGENT else ""
        return Result(Outcome.LOST, f"the machine went down during the {step} step.{doubt}")
    if was_stopped:
        return Result(Outcome.STOPPED, f"stopped by force, since its worker did not answer.{last_output}")
    if step:
        return Result(Outcome.LOST, f"the worker died during the {step} step.{last_output}")
    if run.pid is None:
        return Result(Outcome.STOPPED, "the supervisor ended before it could start the worker.")
    if words:
        return Result(Outcome.UNAVAILABLE, f"the worker could not start.{last_output}")
    return Result(Outcome.LOST, "the worker died as it started.")


def _logged_usage(profile: Profile, folder: RunFolder) -> Usage:
    """The usage that the agent's logs show. A lost run was paid for all the same."""
    usage = Usage()
    if not profile.command and folder.log(Step.AGENT).exists():
        reader = adapter_for(profile.harness).reader()
        for path, read in ((folder.log(Step.AGENT), reader.read), (folder.log("stderr"), reader.read_stderr)):
            with suppress(FileNotFoundError), path.open("rb") as log:
                for line in log:
                    read(line)
        usage = reader.report(None, time.time()).usage
    return replace(usage, cost_usd=0.0) if profile.is_free else usage
