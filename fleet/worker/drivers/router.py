"""The router worker: a short look at the code. Only the agent's last words are kept."""

from dataclasses import replace

from fleet.model.errors import FleetError, explain
from fleet.model.folders import RunFolder
from fleet.model.runs import Assignment, Outcome, Result, Step
from fleet.worker.agent import Agent
from fleet.worker.commands import Commands
from fleet.worker.finish import finish_run
from fleet.workspace.worktree import Worktree


class RouterRun:
    def __init__(self, assignment: Assignment, folder: RunFolder, commands: Commands) -> None:
        self._folder = folder
        self._commands = commands
        self._agent = Agent(assignment, folder, commands)
        self._worktree = Worktree(assignment.repo.checkout, folder.worktree, assignment.run_id, assignment.base)

    def carry_out(self) -> None:
        finish_run(self._folder, self._worktree, self._agent.obstacle() or self._look())

    def _look(self) -> Result:
        try:
            self._commands.begin(Step.WORKTREE)
            self._worktree.create()
            self._commands.begin(Step.AGENT)
        except (FleetError, OSError) as error:
            return Result(Outcome.SETUP_FAILED, f"the worktree could not be prepared: {explain(error)}")
        result = self._agent.run(self._worktree.path, (self._worktree.git_dir,))
        if result.outcome is not Outcome.FINISHED:
            return result
        return replace(result, outcome=Outcome.ROUTED, detail="the router had its look.")
