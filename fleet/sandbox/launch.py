"""Starting a command through the launcher, which is the worker's half of `launcher.py`."""

import marshal
import os
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fleet.model.frozen import frozen
from fleet.model.settings import Command
from fleet.sandbox.availability import explain_failure
from fleet.sandbox.base import SandboxError, Streams, spawn

INTERPRETER = Path(sys.executable).resolve()
INTERPRETER_FILES = (INTERPRETER, *(Path(sys.base_prefix, name) for name in ("lib", "lib64")))

# Read on import, so that an upgrade during a run cannot mix two releases.
_SOURCE = Path(__file__).with_name("launcher.py").read_text()


@frozen
class LaunchRequest:
    command: Command
    cwd: Path
    env: Mapping[str, str]
    addresses: Sequence[tuple[str, int]]
    links: Mapping[Path, Path]


def launch(
    bubblewrap: Command, own_env: Mapping[str, str], request: LaunchRequest, streams: Streams
) -> tuple["subprocess.Popen[bytes]", list[socket.socket]]:
    """Start the command, and return bubblewrap's process with a listener inside the sandbox for each address."""
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            launcher = (str(INTERPRETER), "-I", "-S", "-c", _SOURCE, str(theirs.fileno()))
            inherited = (*streams.inherited, theirs.fileno())
            process = spawn((*bubblewrap, *launcher), Path("/"), own_env, replace(streams, inherited=inherited))
        descriptors: list[int] = []
        with suppress(ConnectionError):
            ours.sendall(_encoded(request))
            descriptors = socket.recv_fds(ours, 1, len(request.addresses), socket.MSG_CMSG_CLOEXEC)[1]
        listeners = [socket.socket(fileno=descriptor) for descriptor in descriptors]
        error_number = ours.recv(16) if listeners else b""
    if listeners and not error_number:
        return process, listeners
    for listener in listeners:
        listener.close()
    output, errors = process.communicate()
    if listeners:
        raise OSError(int(error_number), os.strerror(int(error_number)))
    raise SandboxError(explain_failure((errors or output or b"").decode(errors="replace")))


def _encoded(request: LaunchRequest) -> bytes:
    program = request.command[0]
    folders = [""] if "/" in program else os.get_exec_path(request.env)
    return marshal.dumps(
        (
            list(request.addresses),
            [(os.fsencode(name), os.fsencode(target)) for name, target in request.links.items()],
            os.fsencode(request.cwd),
            [os.fsencode(Path(folder, program)) for folder in folders],
            list(map(os.fsencode, request.command)),
            {os.fsencode(name): os.fsencode(value) for name, value in request.env.items()},
        )
    )
