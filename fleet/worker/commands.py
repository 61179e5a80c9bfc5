"""Running a run's commands one at a time, within its deadlines, and leaving no process behind.

Time here is monotonic, which stands still while the machine sleeps: a night's suspend is not a stall.
"""

import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from enum import Enum, auto
from pathlib import Path

from fleet.evidence.reasons import telling_line
from fleet.harness.adapter import Reader
from fleet.harness.environment import repo_environment, run_environment, secret_values, withheld_hint
from fleet.model.errors import disk_full
from fleet.model.folders import RunFolder
from fleet.model.frozen import frozen
from fleet.model.runs import CHARGED, Assignment, MissingResource, Outcome, Progress, Result, RunKind, Step
from fleet.model.sandbox import Access
from fleet.model.secrets import Redactor
from fleet.model.settings import Command
from fleet.model.text import one_line
from fleet.model.units import show_duration, show_size
from fleet.process import tree
from fleet.process.files import disk_is_full, last_line, tail, write_record
from fleet.process.lease import LeaseWatch
from fleet.process.locks import Lock
from fleet.process.stopfile import StopMode, requested_stop
from fleet.sandbox.base import SandboxError, Streams
from fleet.worker.child import Child, Output
from fleet.worker.log import CappedLog
from fleet.worker.sandboxing import sandbox_for

SHELL_CANNOT_RUN = (126, 127)
"""The exit codes of a shell that cannot run a program, or cannot find it."""
_POLL = 0.5
_OUTPUT_SEARCHED = 20_000
_MEMORY_CHECK_INTERVAL = 2.0
_SHORT_GRACE = 2.0
_DISK_FULL_WINDOW = 10.0
"""A command that fails within so many seconds of the disk being full is taken to have failed of that."""
_FAILED = {Step.SETUP: Outcome.SETUP_FAILED, Step.AGENT: Outcome.AGENT_FAILED}


class End(Enum):
    EXITED = auto()
    NOT_STARTED = auto()
    NO_SANDBOX = auto()
    TIMED_OUT = auto()
    STALLED = auto()
    OUT_OF_MEMORY = auto()
    STOPPED = auto()
    LAPSED = auto()
    SIGNALLED = auto()
    DISMISSED = auto()
    """We ended it, because it had nothing more to do or no hope of doing it."""


_SHORT_GRACE_ENDS = (End.EXITED, End.DISMISSED, End.OUT_OF_MEMORY)


@frozen
class Exit:
    end: End
    code: int | None = None
    error: str | None = None
    """Why it did not start."""

    @property
    def succeeded(self) -> bool:
        return self.end is End.EXITED and self.code == 0


Supervision = Callable[[float], End | None]
"""A check that is given how long the command has been silent, and says why it must end, if it must."""


class Commands:
    """Runs a run's commands. There is one per worker process, whose signals and children it takes over."""

    def __init__(self, assignment: Assignment, folder: RunFolder, shared_locks: tuple[int, ...]) -> None:
        self.env = run_environment(assignment, os.environ)
        self._agents_own = self.env.keys() - repo_environment(assignment, os.environ).keys()
        self.sandbox = sandbox_for(assignment, folder)
        self.redactor = Redactor(secret_values(assignment, os.environ))
        self._repo = assignment.repo
        self._folder = folder
        self._deadline = time.monotonic() + (self._repo.run_timeout or float("inf"))
        # The suite stops by itself, and is given its grace to commit and push before any signal.
        self._stop_delay = self._repo.stop_grace if assignment.kind is RunKind.SUITE else 0.0
        self._stop_at: float | None = None
        # With the checkout's lock in a suite agent's hands too, killing us cannot let a second agent in.
        self._inherited = (*shared_locks, os.open(folder.tag, os.O_WRONLY | os.O_CREAT, 0o600))
        self._signalled = False
        self._log_starts: dict[Step, int] = {}
        self._next_memory_check = 0.0
        self._disk_was_full_until = 0.0
        self._lease = LeaseWatch(folder)
        self._wakeups, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        tree.adopt_orphans()

    def env_of(self, step: Step) -> dict[str, str]:
        withheld = () if step is Step.AGENT else self._agents_own
        return {name: value for name, value in self.env.items() if name not in withheld}

    def begin(self, step: Step, so_far: Result | None = None) -> None:
        write_record(self._folder.progress, Progress(os.getpid(), step, so_far))

    def run(
        self,
        step: Step,
        command: Command,
        cwd: Path,
        *,
        env: dict[str, str] | None = None,
        access: Access | None = None,
        stdin: Path = Path(os.devnull),
        reader: Reader | None = None,
        on_line: Callable[[bytes], None] | None = None,
        supervise: Supervision = lambda _: None,
    ) -> Exit:
        """Run a step's command and return how it ended. With a `reader`, stderr is kept apart from stdout's records."""
        if end := self._interruption(delay=0):
            return Exit(end)
        logs = {step: reader.read, "stderr": reader.read_stderr} if reader else {step: on_line}
        self._log_starts[step] = _size(self._folder.log(step))
        with ExitStack() as stack:
            outputs = [
                stack.enter_context(closing(Output(self._log(name), read, has_events=bool(reader))))
                for name, read in logs.items()
            ]
            variables = {**self.env_of(step), **(env or {}), "PWD": str(cwd.absolute())}
            errors = subprocess.PIPE if reader else subprocess.STDOUT
            try:
                streams = Streams(stack.enter_context(stdin.open("rb")), subprocess.PIPE, errors, self._inherited)
                process = stack.enter_context(self.sandbox.start(command, cwd, variables, access or Access(), streams))
            except OSError as error:
                return Exit(End.NOT_STARTED, error=f"{command[0]}: {error.strerror}")
            except SandboxError as error:
                return Exit(End.NO_SANDBOX, error=str(error))
            child = stack.enter_context(closing(Child(process, outputs, self._wakeups)))
            end = self._watch(child, outputs[0], supervise)
            gets_short_grace = end in _SHORT_GRACE_ENDS or (end is End.STOPPED and self._stop_delay)
            grace = min(self._repo.stop_grace, _SHORT_GRACE) if gets_short_grace else self._repo.stop_grace
            # Output is still read meanwhile: a process blocked on a full pipe could not use its grace.
            tree.Tree(self._folder.run_id, root=os.getpid()).end(self._lease.limit(grace), pause=child.pump)
        return Exit(end, process.returncode)

    def wait_for(self, lock: Path) -> Lock | Exit:
        """Take a lock that another run may hold. Returns how the wait ended, if this run must end first."""
        lock.parent.mkdir(parents=True, exist_ok=True)
        while not (end := self._interruption(delay=0)):
            if taken := Lock.take(lock, timeout=_POLL):
                return taken
        return Exit(end)

    def interrupted(self) -> Exit | None:
        """Return how the step must end if the run has been stopped or is out of time, and otherwise None."""
        return Exit(end) if (end := self._interruption(delay=0)) else None

    def failure(self, step: Step, ended: Exit, command: str | None = None) -> Result:
        """The run's result if a step that ended this way has failed. Even a clean exit is taken for a failure.

        `command` names what was running, in a step that has several.
        """
        outcome, command = _FAILED.get(step, Outcome.VERIFY_FAILED), command or step
        match ended.end:
            case End.STOPPED:
                outcome, detail = Outcome.STOPPED, f"stopped on request during the {step} step."
            case End.LAPSED:
                detail = f"its lease in the shared database was not renewed, so it stopped during the {step} step."
                return Result(Outcome.STOPPED, detail, lacking=MissingResource.LEASE)
            case End.SIGNALLED:
                outcome, detail = Outcome.STOPPED, f"the worker was sent a signal from outside during the {step} step."
            case End.STALLED:
                outcome = Outcome.STALLED
                detail = f"the agent printed nothing for {show_duration(self._repo.stall_timeout)} (stall_timeout)."
            case End.TIMED_OUT:
                outcome = outcome if step is Step.SETUP else Outcome.TIMED_OUT
                detail = (
                    f"it reached run_timeout ({show_duration(self._repo.run_timeout or 0)}) during the {step} step."
                )
            case End.OUT_OF_MEMORY:
                detail = (
                    f"it used more than max_memory ({show_size(self._repo.max_memory or 0)}) during the {step} step."
                )
            case End.NOT_STARTED:
                detail = f"{command} could not start: {ended.error}."
            case End.NO_SANDBOX:
                return without_sandbox(ended.error or "")
            case End.EXITED | End.DISMISSED:
                code = ended.code or 0
                detail = f"{command} was killed by signal {-code}" if code < 0 else f"{command} exited {code}"
                detail += self._explanation(step) + self.sandbox_hint(step)
        if outcome in CHARGED and time.monotonic() < self._disk_was_full_until:
            return Result(
                Outcome.UNAVAILABLE, f"{detail} But {disk_full(self._folder.path)}", lacking=MissingResource.DISK
            )
        return Result(outcome, detail, signalled=ended.end is End.SIGNALLED)

    def withheld_hint(self, step: Step, *, list_all: bool) -> str:
        """A sentence on the variables that a failed step may have missed, or ""."""
        return withheld_hint(os.environ, self.env_of(step), self._latest_output(step), list_all=list_all)

    def sandbox_hint(self, step: Step) -> str:
        """A sentence on a file or a port that the sandbox kept from a failed step, or ""."""
        return self.sandbox.hint(self._latest_output(step))

    def note(self, step: Step, text: str) -> None:
        """Write a line of our own to a step's log."""
        with closing(self._log(step)) as log:
            log.write(f"[autospec-fleet: {text}]\n".encode())

    def _explanation(self, step: Step) -> str:
        """The end of the sentence on a command that failed: what it printed of the cause."""
        if step is Step.AGENT:
            words = one_line(last_line(self._folder.log("stderr")) or last_line(self._folder.log(step)))
            return f', last printing "{words}".' if words else "."
        words = telling_line(self._latest_output(step))
        return (f', printing "{words}".' if words else ".") + self.withheld_hint(step, list_all=step is Step.SETUP)

    def _latest_output(self, step: Step) -> str:
        """The end of what the step's latest command printed."""
        log = self._folder.log(step)
        return tail(log, min(_OUTPUT_SEARCHED, _size(log) - self._log_starts.get(step, 0)))

    def _watch(self, child: Child, output: Output, supervise: Supervision) -> End:
        while child.is_running():
            if end := supervise(time.monotonic() - output.last_output_at) or self._interruption(self._stop_delay):
                return end
            if self._is_too_large():
                return End.OUT_OF_MEMORY
            child.pump(_POLL)
            # Not only at the end: a command that runs out of room often deletes what it wrote, and then fails.
            if disk_is_full(self._folder.path):
                self._disk_was_full_until = time.monotonic() + _DISK_FULL_WINDOW
        return End.EXITED

    def _is_too_large(self) -> bool:
        if not self._repo.max_memory or time.monotonic() < self._next_memory_check:
            return False
        self._next_memory_check = time.monotonic() + _MEMORY_CHECK_INTERVAL
        most = self._repo.max_memory
        return any(load.memory > most for load in tree.loads([os.getpid()], exact_above=most).values())

    def _interruption(self, delay: float) -> End | None:
        now = time.monotonic()
        if requested_stop(self._folder) is StopMode.IMMEDIATE:
            self._stop_at = self._stop_at or now + delay
        if self._stop_at and now >= self._stop_at:
            return End.STOPPED
        if self._lease.has_lapsed():
            return End.LAPSED
        if self._signalled:
            return End.SIGNALLED
        return End.TIMED_OUT if now >= self._deadline else None

    def _log(self, name: str) -> CappedLog:
        return CappedLog(self._folder.log(name), self._repo.max_log_size, self.redactor)

    def _on_signal(self, *_: object) -> None:
        self._signalled = True


def without_sandbox(problem: str) -> Result:
    """The result of a run whose sandbox does not start. It holds the repo, and costs the task nothing."""
    return Result(Outcome.SETUP_FAILED, f"the sandbox cannot start: {problem}", lacking=MissingResource.PROGRAM)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
