"""The driver of a router run: a short look at the code. Only the agent's final message is kept."""

from dataclasses import replace

from fleet.model.errors import FleetError, explain
from fleet.model.folders import RunFolder
from fleet.model.runs import Assignment, Outcome, Result, Step
from fleet.sandbox.base import Sandbox
from fleet.worker.drivers.base import Driver, clone_of
from fleet.workspace.clones.agent_clone import AgentClone


class RouterDriver(Driver):
    keeps_edits = False

    @staticmethod
    def work_area(assignment: Assignment, folder: RunFolder, sandbox: Sandbox) -> AgentClone:
        return clone_of(assignment, folder, sandbox)

    def run(self) -> Result:
        return self._agent.obstacle() or self._run_agent(
            self.work_area(self._assignment, self._folder, self._commands.sandbox)
        )

    def _run_agent(self, place: AgentClone) -> Result:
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
