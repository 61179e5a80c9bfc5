"""Running a helper program to its end without blocking the loop, and without leaving its children behind."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from fleet.model.units import HOUR

_LONGEST = 2 * HOUR
_MOST_OUTPUT = 64_000_000
_CHUNK = 65536
_EXIT_CHECK_INTERVAL = 0.25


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
    process = subprocess.Popen(
        argv,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        cwd=cwd,
        env={**(os.environ if inherit else {}), **(env or {})},
        start_new_session=True,  # No terminal to ask on, and one group for us to end.
    )
    # A thread reads it, which costs far less than the event loop's subprocesses. It takes no place in the shared
    # pool of threads, which slow remotes could otherwise fill.
    own_thread = anyio.CapacityLimiter(1)
    try:
        stdout, stderr = await run_sync(_output, process, silence, abandon_on_cancel=True, limiter=own_thread)
    finally:
        if process.returncode is None:
            with anyio.CancelScope(shield=True):
                await run_sync(_end, process, limiter=own_thread)
    return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)


def _output(process: "subprocess.Popen[bytes]", silence: float) -> tuple[bytes, bytes]:
    """Read both pipes until the process has exited, and close them."""
    assert process.stdout
    assert process.stderr
    stdout, stderr = bytearray(), bytearray()
    now = time.monotonic()
    give_up, quiet_at = now + _LONGEST, now + silence
    with process.stdout, process.stderr, selectors.PollSelector() as pipes:
        pipes.register(process.stdout, selectors.EVENT_READ, stdout)
        pipes.register(process.stderr, selectors.EVENT_READ, stderr)
        while pipes.get_map() and now < min(give_up, quiet_at):
            now = time.monotonic()  # Before the pipes are looked at, so that being frozen cannot cut the output short.
            if process.poll() is not None:
                # A helper that lives on, such as a shared ssh connection, may keep the pipes open.
                give_up = min(give_up, now + 1)
            for pipe, _ in pipes.select(min(silence, _EXIT_CHECK_INTERVAL)):
                if not (chunk := os.read(pipe.fd, _CHUNK)):
                    pipes.unregister(pipe.fileobj)
                elif len(pipe.data) < _MOST_OUTPUT:
                    pipe.data.extend(chunk)
                    quiet_at = time.monotonic() + silence
    try:
        process.wait(min(give_up, quiet_at) - now)
    except subprocess.TimeoutExpired:
        raise TimeoutError from None
    return bytes(stdout), bytes(stderr)


def _end(process: "subprocess.Popen[bytes]") -> None:
    """End the process's group. TERM comes before KILL, so that git removes its lock files."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        if process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, number)
            with suppress(subprocess.TimeoutExpired):
                process.wait(2)
