"""The driver of a suite run: the suite's skill, in the checkout. It claims, reviews and merges by itself."""

import time
from contextlib import suppress
from dataclasses import replace

from fleet.model.errors import FleetError, explain
from fleet.model.folders import RunFolder
from fleet.model.runs import Assignment, Outcome, Result, Step, Usage
from fleet.process.files import write_record
from fleet.process.stopfile import StopMode, requested_stop
from fleet.process.suiteflag import flag_path, forward_stop
from fleet.sandbox.base import Sandbox
from fleet.worker.commands import Commands
from fleet.worker.drivers.base import Driver
from fleet.worker.finish import save_work
from fleet.workspace.suite_checkout import SuiteCheckout


class SuiteDriver(Driver):
    def __init__(self, assignment: Assignment, folder: RunFolder, commands: Commands) -> None:
        super().__init__(assignment, folder, commands)
        self._checkout = self.work_area(assignment, folder, commands.sandbox)
        self._stop: StopMode | None = None

    @staticmethod
    def work_area(assignment: Assignment, folder: RunFolder, sandbox: Sandbox) -> SuiteCheckout:
        return SuiteCheckout(assignment.repo.checkout, folder)

    def run(self) -> Result:
        forward_stop(self._folder.state, time.time())  # A power cut may have left our flag standing.
        return self._agent.obstacle() or self._prepare() or self._work()

    def _prepare(self) -> Result | None:
        try:
            self._commands.env |= self._checkout.identity()
            self._checkout.note_start()
            flag_path().parent.mkdir(exist_ok=True)  # A sandboxed skill may write there, but cannot create it.
            self._commands.begin(Step.AGENT)
        except (FleetError, OSError) as error:
            return Result(Outcome.SETUP_FAILED, f"the checkout could not be read: {explain(error)}")
        return None

    def _work(self) -> Result:
        result = self._agent.run(self._checkout.path, (self._checkout.git_dir,), is_dismissed=self._monitor)
        stop = requested_stop(self._folder)
        if stop is StopMode.IMMEDIATE and result.outcome in (Outcome.FINISHED, Outcome.AGENT_FAILED):
            result = replace(result, outcome=Outcome.STOPPED, detail="stopped on request.")
        elif self._folder.idle.exists() and result.outcome is Outcome.AGENT_FAILED:
            result = replace(result, outcome=Outcome.FINISHED, detail="it was idle, so it was ended to free its slot.")
        result = save_work(self._assignment, self._checkout, replace(result, asked_to_stop=stop is not None))
        return result if result.commit_id else self._agent.classify_idle_failure(result)

    def _monitor(self) -> bool:
        """Keep the suite's stop flag right, with or without a supervisor. True once the run has been found idle."""
        if self._agent.crosses_reserve and not self._folder.known_usage.exists():
            self._stop_at_reserve()
        before, self._stop = self._stop, requested_stop(self._folder)
        if before or self._stop:
            forward_stop(self._folder.state, time.time())
        return self._folder.idle.exists()

    def _stop_at_reserve(self) -> None:
        """Ask the suite to stop, and tell the supervisor, which would go on starting other runs until this one ends."""
        at_least = Usage(quota={"seven_day": 1 - (self._assignment.reserve or 0)})
        with suppress(OSError):  # On a full disk, it is tried again.
            write_record(self._folder.known_usage, at_least, durable=False)
        self._folder.drain.touch()
