"""The driver of a router run: a short look at the code. Only the agent's final message is kept."""

from dataclasses import replace

from fleet.model.errors import FleetError, explain
from fleet.model.runs import Outcome, Result, Step
from fleet.worker.drivers.base import CloneDriver


class RouterDriver(CloneDriver):
    keeps_edits = False

    def run(self) -> Result:
        return self._agent.obstacle() or self._run_agent()

    def _run_agent(self) -> Result:
        place = self._place
        try:
            self._commands.begin(Step.CLONE)
            place.clone.create(self._assignment.base)
            self._commands.begin(Step.AGENT)
        except (FleetError, OSError) as error:
            return Result(Outcome.SETUP_FAILED, f"the clone could not be prepared: {explain(error)}")
        result = self._agent.run(place.path, (place.git_dir,))
        if result.outcome is not Outcome.FINISHED:
            return result
        return replace(result, outcome=Outcome.ROUTED, detail="the router has read the task and the code.")
