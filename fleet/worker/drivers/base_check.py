"""The driver of a run that has no agent and no task. It tries `setup` and `verify` on the base, for `doctor`."""

from dataclasses import replace

from fleet.model.errors import FleetError, explain
from fleet.model.runs import Outcome, Result, Step
from fleet.worker.checks import Checker
from fleet.worker.drivers.base import CloneDriver


class BaseCheckDriver(CloneDriver):
    keeps_edits = False

    def run(self) -> Result:
        """Return `finished` if both commands pass, `setup_failed` if `setup` does not, or else verify's failure."""
        work, commands, clone = self._assignment, self._commands, self._place.clone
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
