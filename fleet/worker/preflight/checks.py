"""The worker's checks of a run's harness, model server and prompt, and what they learn for the run."""

from contextlib import suppress
from pathlib import Path

from fleet.harness.adapter import adapter_for
from fleet.harness.discovery import missing_requirement, total_size
from fleet.harness.versions import Version
from fleet.model.errors import FleetError
from fleet.model.runs import Assignment, MissingResource, Outcome, Result, RunKind, Step, Usage
from fleet.worker.commands import Commands
from fleet.worker.preflight.harness_program import installed_version
from fleet.worker.preflight.harness_sandbox import harness_sandbox_problem
from fleet.worker.preflight.served_model import ServedModel, ServerKind, overflow, refusal, suite_overflow
from fleet.worker.preflight.server import ask_server


class AgentChecks:
    def __init__(self, assignment: Assignment, commands: Commands) -> None:
        self._profile = assignment.profile
        self._repo = assignment.repo
        self._is_suite = assignment.kind is RunKind.SUITE
        self._commands = commands
        self.version: Version | None = None
        """The harness's version, once `obstacle` has asked for it."""
        self.served = ServedModel()
        """What the profile's own server says of its model, once `obstacle` has asked it."""

    def obstacle(self) -> Result | None:
        """The result of a run whose profile cannot work on this machine, or None. It charges no task."""
        profile, env = self._profile, self._commands.env
        if missing := missing_requirement(profile, env, needs_skill=False):
            return Result(Outcome.UNAVAILABLE, missing, lacking=MissingResource.PROGRAM)
        if missing := missing_requirement(profile, env, needs_skill=self._is_suite):
            return Result(Outcome.UNAVAILABLE, missing, lacking=MissingResource.SKILL)
        if profile.command:
            return None
        if problem := self._harness_problem():
            return Result(Outcome.UNAVAILABLE, problem, lacking=MissingResource.PROGRAM)
        return self._check_server() if profile.base_url else None

    def check_length(self, *prompt_files: Path) -> Result | None:
        """The result of a run whose prompt is too long for the profile's own server, or None."""
        if self._profile.command or not self._profile.base_url:
            return None
        measure = suite_overflow if self._is_suite else overflow
        if not (problem := measure(self._profile, self.served, total_size(prompt_files))):
            return None
        if self._is_suite:  # Every run of the suite has this prompt, and the profile's other runs do not.
            return Result(Outcome.UNAVAILABLE, problem, lacking=MissingResource.SKILL)
        return Result(Outcome.AGENT_FAILED, problem, usage=Usage(0.0, 0, 0), is_prompt_too_long=True)

    def _harness_problem(self) -> str | None:
        harness, env = self._profile.harness, self._commands.env
        with suppress(FleetError):  # The run itself shows best why a program does not start.
            self.version = installed_version(harness, env)
        if too_old := adapter_for(harness).VERSIONS.refusal(harness, self.version):
            return too_old
        return None if self._repo.sandbox else harness_sandbox_problem(self._profile, env)

    def _check_server(self) -> Result | None:
        commands, sandbox = self._commands, self._repo.sandbox
        is_wrapped = bool(sandbox and sandbox.command)
        served = ask_server(
            self._profile,
            commands.env,
            self._repo.stall_timeout,
            commands.interrupted,
            is_sandboxed=sandbox is not None and not is_wrapped,
        )
        if ended := commands.interrupted():
            return commands.failure(Step.AGENT, ended)
        if is_wrapped and served.server is ServerKind.OTHER:
            served = ServedModel()  # In the user's wrapper, the address may lead to a server that we cannot see.
        if problem := refusal(self._profile, served):
            return Result(Outcome.UNAVAILABLE, commands.redactor.text(problem))
        self.served = served
        return None
