"""The driver of a task run that has no agent, and only checks the work that a person handed in."""

from dataclasses import replace

from fleet.model.runs import Outcome, Result, Step, Usage
from fleet.worker.drivers.task import TaskDriver
from fleet.worker.finish import save_work
from fleet.workspace.hand_in import HandedInWork
from fleet.workspace.repository import Repository


class HandInDriver(TaskDriver):
    def run(self) -> Result:
        work = self._assignment
        assert work.start
        result = Result(Outcome.SETUP_FAILED, "", usage=Usage(0.0, 0, 0), report=work.earlier_report)
        self._commands.begin(Step.CLONE, result)
        checkout = Repository(work.repo.checkout)
        if not checkout.resolve(work.start):
            return replace(result, detail=f"commit {work.start[:12]} is no longer in the checkout.")
        result = save_work(work, HandedInWork(work.repo.checkout, work.base, work.start, work.run_id), result)
        if result.kept_worktree:
            return result
        if not result.commit_id:
            return replace(result, outcome=Outcome.NO_CHANGE, detail="the base branch already has all of this work.")
        if work.builds_on and not checkout.contains(result.commit_id, work.builds_on):
            detail = (
                f"the work lacks commit {work.builds_on[:12]}, which is on the task's branch. Pull that branch first."
            )
            return replace(result, outcome=Outcome.VERIFY_FAILED, detail=detail)
        self._commands.env |= self._place.clone.identity
        if obstacle := self._learn_hosts(replace(result, base_commit=work.base)):
            return replace(result, outcome=obstacle.outcome, detail=obstacle.detail, lacking=obstacle.lacking)
        return self._checked(result.commit_id, result)
