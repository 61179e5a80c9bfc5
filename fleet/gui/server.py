"""Serving an application on loopback until there is a reason to stop."""

import socket
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.client import HTTPConnection

import uvicorn
from starlette.routing import BaseRoute

from fleet.gui.app import make_app
from fleet.gui.guard import TOKEN_HEADER, Guard
from fleet.gui.listener import HOST, address

_SWITCH_INTERVAL = 0.0005
"""How long one thread may keep another waiting. A page needs hundreds of turns, often while the fleet is being read."""


class WebServer:
    def __init__(self, routes: Sequence[BaseRoute], listener: socket.socket, guard: Guard) -> None:
        self._listener = listener
        self._guard = guard
        self.url = address(listener, guard.token)
        config = uvicorn.Config(
            make_app(routes, guard),
            access_log=False,  # It would hold the token.
            log_level="error",
            proxy_headers=False,
            ws="none",
            lifespan="off",
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Serve until the block ends. The server runs in a thread, which leaves the signals to the caller."""
        sys.setswitchinterval(_SWITCH_INTERVAL)
        thread = threading.Thread(target=self._server.run, args=([self._listener.dup()],), daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._server.should_exit = True
            thread.join(5)

    @property
    def idle_for(self) -> float:
        return time.monotonic() - self._guard.used_at

    def status_of(self, path: str) -> int:
        """Fetch a path as a browser would, and return the HTTP status."""
        connection = HTTPConnection(HOST, self._listener.getsockname()[1], timeout=60)
        try:
            connection.request("GET", path, headers={TOKEN_HEADER: self._guard.token})
            return connection.getresponse().status
        finally:
            connection.close()
