"""What a run needs of a sandbox, and how its commands are started when it has none."""

import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Protocol

from fleet.model.errors import FleetError
from fleet.model.frozen import frozen
from fleet.model.sandbox import Access
from fleet.model.settings import Command
from fleet.model.units import HOUR

SHORT_COMMAND_TIMEOUT = HOUR


class SandboxError(FleetError):
    """The sandbox could not start, so the command did not run."""


@frozen
class Streams:
    """A command's standard streams, as `subprocess.Popen` takes them, and the other descriptors that it inherits."""

    stdin: int | IO[bytes]
    stdout: int | IO[bytes]
    stderr: int
    inherited: tuple[int, ...] = ()


@frozen
class PrivateFolder:
    """A folder that the commands of one clone share, and that no other clone has."""

    name: str
    path: Path
    caches: tuple[str, ...] = ()
    """The folders in it that start as a copy of the package cache, which may be gone by the next clone."""


class Runner(Protocol):
    def __call__(
        self, command: Command, env: Mapping[str, str], stdin: bytes = b"", to: Path | None = None
    ) -> "subprocess.CompletedProcess[bytes]": ...


class Sandbox:
    """Starts a run's commands. This class confines nothing, and its subclasses do."""

    def why_unavailable(self) -> str | None:
        """Try the sandbox, and return what is wrong with it and the remedy, if anything is."""
        return None

    @contextmanager
    def start(
        self, command: Command, cwd: Path, env: Mapping[str, str], access: Access, streams: Streams
    ) -> Iterator["subprocess.Popen[bytes]"]:
        """Start a command, whose processes the caller ends before it leaves the block.

        Raises OSError if the program cannot be run, and SandboxError if the sandbox cannot.
        """
        yield spawn(command, cwd, env, streams)

    def run(
        self,
        command: Command,
        env: Mapping[str, str],
        stdin: bytes = b"",
        to: Path | None = None,
        access: Access | None = None,
    ) -> "subprocess.CompletedProcess[bytes]":
        """Run a short command of our own, such as git, and return its output or write that `to` a file.

        Only with an `access` can it count on a network. Raises subprocess.TimeoutExpired if it takes too long.
        """
        with (
            to.open("wb") if to else nullcontext(subprocess.PIPE) as stdout,
            self.start(
                command, Path(), env, access or Access(), Streams(subprocess.PIPE, stdout, subprocess.PIPE)
            ) as process,
            process,
        ):
            try:
                output, errors = process.communicate(stdin, SHORT_COMMAND_TIMEOUT)
            finally:
                process.kill()
        return subprocess.CompletedProcess(command, process.returncode, output or b"", errors)

    def prepare(self, command: Command) -> tuple[PrivateFolder, ...]:
        """Do all that comes before starting the command, and return the folders that it would have beside the clone."""
        return ()

    def end_processes(self) -> None:
        """End whatever `run` has left running, so that nothing changes the clone while we work on its files."""

    def reset(self) -> None:
        """Discard all that commands have left outside the clone, because a fresh clone follows."""

    def hint(self, output: str) -> str:
        """A sentence on a file or a port that a failed command may have missed in the sandbox, or ""."""
        return ""


NO_SANDBOX = Sandbox()


def spawn(command: Command, cwd: Path, env: Mapping[str, str], streams: Streams) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        command,
        cwd=None if cwd == Path() else cwd,
        env=env,
        stdin=streams.stdin,
        stdout=streams.stdout,
        stderr=streams.stderr,
        pass_fds=streams.inherited,
        start_new_session=True,  # A script's `kill 0` must not reach us.
    )
