"""Starting the dashboard beside a supervisor, for `run --http`.

It is a process of its own, so that no request delays a tick, and `/healthz` can still say that the ticks have stopped.
"""

import re
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from fleet.gui.listener import address, listen
from fleet.model import codec
from fleet.model.config import Sources
from fleet.model.errors import FleetError
from fleet.model.folders import StateFolder


@contextmanager
def sidecar(sources: Sources, port: int, announce: Callable[[str], None]) -> Iterator[None]:
    token = _token(sources.state)
    with _listen_with_retries(port) as listener:
        url = address(listener, token)
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "fleet.gui", str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # Ctrl-C begins a drain, which is worth watching.
            text=True,
        )
    with process:  # It ends when its stdin does, and so with us, however we end.
        print(token, codec.dumps(sources), sep="\n", file=process.stdin, flush=True)
        announce(url)
        yield


def _token(state: StateFolder) -> str:
    """The dashboard's token, made on first use. It is kept on disk, so that a bookmark outlives a restart."""
    with suppress(OSError, ValueError):
        if re.fullmatch("[0-9a-f]{16}", token := state.dashboard_token.read_text().strip()):
            return token
    state.dashboard_token.touch(mode=0o600)
    state.dashboard_token.write_text(token := secrets.token_hex(8))
    return token


def _listen_with_retries(port: int) -> socket.socket:
    """Listen on the port, retrying for 3 seconds. The sidecar of a killed supervisor takes a moment to exit."""
    for _ in range(15):
        with suppress(FleetError):
            return listen(port)
        time.sleep(0.2)
    return listen(port)
