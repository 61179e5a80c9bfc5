"""Opens a port on loopback. It is kept apart from the server, which a supervisor does not load."""

import random
import socket
from contextlib import suppress

from fleet.model.errors import FleetError

HOST = "127.0.0.1"
_PORTS = range(49152, 65536)
_TRIES = 20


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        raise FleetError(f"cannot listen on {HOST}:{port}: {reason}. Choose another port.") from None


def listen_anywhere() -> socket.socket:
    for port in random.sample(_PORTS, _TRIES):
        with suppress(FleetError):
            return listen(port)
    raise FleetError(f"code_health:fleet_gui_no_free_port: found no free port in {_TRIES} tries.")


def address(listener: socket.socket, token: str) -> str:
    return f"http://{HOST}:{listener.getsockname()[1]}/?t={token}"
