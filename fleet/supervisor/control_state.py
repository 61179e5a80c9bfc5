"""What the supervisor has been told: by the config files, the control repo, the stop file and signals."""

import logging
import signal
from dataclasses import replace

from fleet.config import snapshot
from fleet.model.config import Config, Sources
from fleet.observe.snapshot import stop_halt
from fleet.policy.snapshot import Halt
from fleet.process.stopfile import StopMode, read_stop

log = logging.getLogger(__name__)

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2)


class ControlState:
    def __init__(self, sources: Sources, loaded: snapshot.ConfigSnapshot) -> None:
        self.sources = sources
        self.stop = read_stop(sources.state.stop)
        self.leave_now = False
        """Whether to exit at once, and leave the workers to the next supervisor."""
        self._loaded = loaded
        self._interrupts = 0
        self._must_reload = False
        self._control_is_unread = loaded.config.control is not None
        self._control_problem: str | None = None
        self._report_problems()
        if self.stop:
            log.info("the fleet is %s", self.stop, extra={"event": "stop"})

    @property
    def config(self) -> Config:
        return self._loaded.config

    @property
    def loaded(self) -> snapshot.ConfigSnapshot:
        return self._loaded

    @property
    def draining(self) -> bool:
        return self._interrupts > 0

    @property
    def end_runs(self) -> bool:
        return self._interrupts > 1 or (self.stop is not None and self.stop.mode is StopMode.IMMEDIATE)

    @property
    def is_stopping(self) -> bool:
        return self.draining or self.stop is not None

    @property
    def halt(self) -> Halt | None:
        """Why nothing may start, if that is so."""
        if self.stop:
            return stop_halt(self.stop)
        if self.draining:
            return Halt("the supervisor was signalled, and exits when the live runs have ended.")
        if self._loaded.names_another_store:
            return Halt("`database` or `node_id` has changed, and the supervisor must be restarted to use it.")
        return Halt("the control repo is being read first.") if self._control_is_unread else None

    def is_outdated(self) -> bool:
        return not self._loaded.is_current(self.sources) or read_stop(self.sources.state.stop) != self.stop

    def refresh(self) -> None:
        if (stop := read_stop(self.sources.state.stop)) != self.stop:
            self.stop = stop
            log.info("the fleet is %s", stop or "resumed.", extra={"event": "stop" if stop else "resume"})
        if self._must_reload or not self._loaded.is_current(self.sources):
            self._must_reload = False
            self._reload()

    def handle_signal(self, number: signal.Signals) -> None:
        """Note a signal for the next tick. An error here would end the supervisor, so nothing is read or written."""
        if number is signal.SIGHUP:
            self._must_reload = True
        elif number is signal.SIGUSR2:
            self.leave_now = True
            log.info("exiting now; the workers are left to the next supervisor.", extra={"event": "signal"})
        else:
            self._interrupts += 1
            message = (
                "ending the live runs."
                if self.end_runs
                else (
                    "draining: starting nothing new, and exiting when the live runs have finished. "
                    "Signal again to end them now."
                )
            )
            log.info("%s: %s", number.name, message, extra={"event": "signal"})

    async def follow_control_repo(self) -> None:
        # Imported here because it brings the parser, which most passes from cron can skip.
        from fleet.supervisor.intake.control_repo import refresh_control

        try:
            control = self.config.control
            problem = await refresh_control(control, self.sources) if control else None
        finally:
            self._control_is_unread = False
        if problem and problem != self._control_problem:
            log.error("%s The last good config stays in force.", problem, extra={"event": "config_error"})
        self._control_problem = problem

    def _reload(self) -> None:
        before, self._loaded = self.config, snapshot.reload(self.sources, self._loaded)
        self._must_reload |= self._loaded.awaits_store
        if _identity(self.config) != _identity(before):  # The open store is still the old one.
            problem = (
                "`database` or `node_id` has changed, which takes a restart. "
                "Send the supervisor SIGUSR2, which leaves its workers running, and start it again."
            )
            self._loaded = replace(self._loaded, config=before, problems=(problem,), names_another_store=True)
        if not self._loaded.problems:
            log.info("the config was reloaded.", extra={"event": "reloaded"})
        self._report_problems()

    def _report_problems(self) -> None:
        for problem in self._loaded.problems:
            log.error("%s The last good config stays in force.", problem, extra={"event": "config_error"})


def _identity(config: Config) -> tuple[str, str] | None:
    return (config.database, config.node_id) if config.database else None
