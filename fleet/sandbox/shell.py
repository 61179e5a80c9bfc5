"""One sandbox that runs many short commands, since saving a run's work takes dozens and each start costs 8 ms.

A shell inside reads the commands from a pipe. Their streams are files that have no name, so that the clone's code
cannot put anything else in their place.
"""

import os
import selectors
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

from fleet.model.settings import Command
from fleet.process.tree import RUN_ID_VARIABLE, Tree
from fleet.sandbox.availability import explain_failure
from fleet.sandbox.base import SHORT_COMMAND_TIMEOUT, SandboxError, Streams, spawn

_EXIT_TIMEOUT = 2.0


class Shell:
    def __init__(self, bubblewrap: Command, own_env: Mapping[str, str], scratch: Path) -> None:
        self._run_id = own_env[RUN_ID_VARIABLE]
        in_memory = [os.fdopen(os.memfd_create(name), "r+b", buffering=0) for name in ("stdin", "stdout", "stderr")]
        self._files = [*in_memory, tempfile.TemporaryFile(dir=scratch, buffering=0)]  # noqa: SIM115
        descriptors = tuple(file.fileno() for file in self._files)
        streams = Streams(subprocess.PIPE, subprocess.PIPE, subprocess.PIPE, descriptors)
        # As the first process, the shell takes all the others with it when it ends.
        self._process = spawn((*bubblewrap, "--as-pid-1", "/bin/sh", "-s"), Path("/"), own_env, streams)

    def run(
        self, command: Command, env: Mapping[str, str], stdin: bytes, to: Path | None
    ) -> "subprocess.CompletedProcess[bytes]":
        """Run a command. After any exception, the shell must be closed."""
        source, output, errors, on_disk = self._files
        output = on_disk if to else output
        redirections = " ".join(
            f"{sign}/proc/self/fd/{file.fileno()}" for sign, file in (("<", source), (">", output), ("2>", errors))
        )
        source.seek(0)
        source.write(stdin)
        source.truncate()
        variables = shlex.join(f"{name}={value}" for name, value in env.items() if name.isidentifier())
        code = self._ask(f"(export {variables}; exec {shlex.join(command)}) {redirections}; echo $?\n")
        output.seek(0)
        errors.seek(0)
        if to:
            with to.open("wb") as file:
                shutil.copyfileobj(output, file)
        return subprocess.CompletedProcess(command, code, output.read(), errors.read())

    def close(self) -> None:
        """End the shell, and wait until every process in its sandbox is gone."""
        try:
            self._process.communicate(timeout=_EXIT_TIMEOUT)
        except subprocess.TimeoutExpired:
            Tree(self._run_id, root=self._process.pid).end(grace=0)
            self._process.communicate()
        for file in self._files:
            file.close()

    def _ask(self, script: str) -> int:
        process = self._process
        commands, answers, complaints = cast("list[IO[bytes]]", [process.stdin, process.stdout, process.stderr])
        with suppress(BrokenPipeError):
            commands.write(os.fsencode(script))
            commands.flush()
        with selectors.PollSelector() as selector:
            selector.register(answers, selectors.EVENT_READ)
            if not selector.select(SHORT_COMMAND_TIMEOUT):
                raise subprocess.TimeoutExpired(script, SHORT_COMMAND_TIMEOUT)
        if (answer := os.read(answers.fileno(), 16).strip()).isdigit():
            return int(answer)
        complaint = "" if answer else os.read(complaints.fileno(), 4096).decode(errors="replace")
        raise SandboxError(explain_failure(complaint or "its shell gave no exit code"))
