"""What the driver of each kind of run provides."""

import os
from abc import ABC, abstractmethod
from typing import ClassVar

from fleet.harness.environment import repo_environment
from fleet.model.folders import RunFolder
from fleet.model.runs import Assignment, Result
from fleet.sandbox.base import Sandbox
from fleet.worker.agent import Agent
from fleet.worker.commands import Commands
from fleet.worker.finish import WorkArea
from fleet.workspace.clones.agent_clone import AgentClone
from fleet.workspace.clones.worktree import clone_or_worktree


class Driver(ABC):
    keeps_edits: ClassVar[bool] = True
    """Whether what the agent changes is work, which must be saved even if the worker dies."""

    def __init__(self, assignment: Assignment, folder: RunFolder, commands: Commands) -> None:
        self._assignment = assignment
        self._folder = folder
        self._commands = commands
        self._agent = Agent(assignment, folder, commands)

    @staticmethod
    @abstractmethod
    def work_area(assignment: Assignment, folder: RunFolder, sandbox: Sandbox) -> WorkArea:
        """Where a run of this kind works. Recovery asks too, after the worker has died."""

    @abstractmethod
    def run(self) -> Result:
        """Take the run through its steps, and save its work. The caller writes the result and tidies up."""


class CloneDriver(Driver):
    """The driver of a run that works in a private clone."""

    def __init__(self, assignment: Assignment, folder: RunFolder, commands: Commands) -> None:
        super().__init__(assignment, folder, commands)
        self._place = self.work_area(assignment, folder, commands.sandbox)

    @staticmethod
    def work_area(assignment: Assignment, folder: RunFolder, sandbox: Sandbox) -> AgentClone:
        return clone_or_worktree(assignment, folder, repo_environment(assignment, os.environ), sandbox)
