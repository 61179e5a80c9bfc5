"""The user's own `sandbox.command`, for macOS and for containers. It is told what a command needs, and enforces it."""

import os
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from fleet.model.sandbox import Access
from fleet.model.settings import Command, as_written
from fleet.sandbox.availability import wrapper_problem
from fleet.sandbox.base import Sandbox, SandboxError, Streams, spawn
from fleet.sandbox.layout import Layout


class Wrapper(Sandbox):
    def __init__(self, layout: Layout, env: Mapping[str, str]) -> None:
        self._layout = layout
        self._env = env

    def why_unavailable(self) -> str | None:
        return wrapper_problem(self._layout.settings.command, self._env)

    @contextmanager
    def start(
        self, command: Command, cwd: Path, env: Mapping[str, str], access: Access, streams: Streams
    ) -> Iterator["subprocess.Popen[bytes]"]:
        layout = self._layout
        needs = {
            "FLEET_SANDBOX_READ": _joined((*layout.read, *access.read)),
            "FLEET_SANDBOX_WRITE": _joined((*layout.write, *access.write)),
            "FLEET_SANDBOX_HOSTS": ",".join((*layout.settings.allow_hosts, *access.hosts)),
            "FLEET_SANDBOX_TRUSTED": "1" if access.is_trusted else "",
        }
        if cwd == Path():  # Our own working folder holds the config and the state, and a wrapper may share its own.
            cwd = layout.folder.work
            cwd.mkdir(parents=True, exist_ok=True)
        try:
            process = spawn((*layout.settings.command, *command), cwd, {**env, **needs}, streams)
        except OSError as error:
            raise SandboxError(f"{as_written(layout.settings.command)} cannot be run: {error.strerror}.") from None
        yield process

    def run(
        self,
        command: Command,
        env: Mapping[str, str],
        stdin: bytes = b"",
        to: Path | None = None,
        access: Access | None = None,
    ) -> "subprocess.CompletedProcess[bytes]":
        return super().run(command, env, stdin, to, access or self._layout.for_git)


def _joined(paths: Iterable[Path]) -> str:
    return os.pathsep.join(str(path.absolute()) for path in paths if path.exists())
