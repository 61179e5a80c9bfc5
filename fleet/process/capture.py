"""Running a helper program to its end without blocking the loop, and without leaving its children behind."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.abc import ByteReceiveStream, Process

from fleet.model.units import HOUR

_LONGEST = 2 * HOUR
_MOST_OUTPUT = 64_000_000


async def capture(
    argv: Sequence[str | Path],
    *,
    silence: float,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    inherit: bool = True,
) -> "subprocess.CompletedProcess[bytes]":
    """Run a program to its end and capture its output.

    Raises TimeoutError once it has printed nothing for `silence` seconds. `env` is laid over ours, if inherited.
    """
    process = await anyio.open_process(
        argv,
        stdin=subprocess.DEVNULL,
        cwd=cwd,
        env={**(os.environ if inherit else {}), **(env or {})},
        start_new_session=True,  # No terminal to ask on, and one group for us to end.
    )
    try:
        stdout, stderr = await _output(process, silence)
    finally:
        await _end(process)
    return subprocess.CompletedProcess(argv, process.returncode or 0, stdout, stderr)


async def _output(process: Process, silence: float) -> tuple[bytes, bytes]:
    stdout, stderr = bytearray(), bytearray()
    with anyio.fail_after(_LONGEST), anyio.fail_after(silence) as quiet:

        async def read(stream: ByteReceiveStream | None, into: bytearray) -> None:
            assert stream
            async for chunk in stream:
                if len(into) < _MOST_OUTPUT:
                    into += chunk
                    quiet.deadline = anyio.current_time() + silence

        async with anyio.create_task_group() as readers:
            readers.start_soon(read, process.stdout, stdout)
            readers.start_soon(read, process.stderr, stderr)
            await process.wait()
            # A helper that lives on, such as a shared ssh connection, may keep the pipes open.
            readers.cancel_scope.deadline = anyio.current_time() + 1
    return bytes(stdout), bytes(stderr)


async def _end(process: Process) -> None:
    """End the process's group. TERM comes before KILL, so that git removes its lock files."""
    with anyio.CancelScope(shield=True):
        for number in (signal.SIGTERM, signal.SIGKILL):
            if process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, number)
                with anyio.move_on_after(2):
                    await process.wait()
        await process.aclose()
