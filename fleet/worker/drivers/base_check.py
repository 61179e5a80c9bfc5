"""The driver of a run that has no agent and no task. It tries `setup` and `verify` on the base, for `doctor`."""

from dataclasses import replace

from fleet.model.errors import FleetError, explain
from fleet.model.folders import RunFolder
from fleet.model.runs import Assignment, Outcome, Result, Step
from fleet.sandbox.base import Sandbox
from fleet.worker.checks import Checker
from fleet.worker.drivers.base import Driver, clone_of
from fleet.workspace.clones.agent_clone import AgentClone


class BaseCheckDriver(Driver):
    keeps_edits = False

    @staticmethod
    def work_area(assignment: Assignment, folder: RunFolder, sandbox: Sandbox) -> AgentClone:
        return clone_of(assignment, folder, sandbox)

    def run(self) -> Result:
        """Return `finished` if both commands pass, `setup_failed` if `setup` does not, or else verify's failure."""
        work, commands = self._assignment, self._commands
        clone = self.work_area(work, self._folder, commands.sandbox).clone
        checker = Checker(work, work.base, self._folder, commands, clone)
        try:
            commands.env |= clone.identity
            commands.begin(Step.BASE)
            if failure := checker.prepare(Step.BASE, work.base):
                return replace(failure, outcome=Outcome.SETUP_FAILED)
            if work.repo.verify:
                checked, failure = checker.verify(Step.BASE, work.base)
                if failure:
                    return replace(failure, exit_code=checked.check.exit_code)
        except (FleetError, OSError) as error:
            return Result(Outcome.SETUP_FAILED, f"the clone could not be prepared: {explain(error)}")
        return Result(Outcome.FINISHED, "the base passed.")
