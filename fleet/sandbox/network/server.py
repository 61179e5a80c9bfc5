"""Accepting a limited number of connections, each served by a thread of its own."""

import resource
import select
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress

from fleet.sandbox.network.channel import Channel, StoppedError, set_tcp_options, wait

Handler = Callable[[Channel], None]

MAX_CONNECTIONS = 256
_RESERVED_CONNECTIONS = 8
"""What each listener may have even at the limit, so that downloads cannot keep an agent from its model."""
_RETRY_SECONDS = 0.02


class Server:
    """Owns the listeners. Connections beyond the limit wait in the kernel's queue."""

    def __init__(self, handlers: Mapping[socket.socket, Handler]) -> None:
        self._handlers = handlers
        self._clients: dict[socket.socket, set[socket.socket]] = {listener: set() for listener in handlers}
        # A connection takes two descriptors, and half of them are left to the rest of the process.
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._limit = min(MAX_CONNECTIONS, descriptors // 4) if descriptors > 0 else MAX_CONNECTIONS
        self._lock = threading.Lock()
        self._is_closed = False
        self._threads = 0
        # Every wait polls `_stop`, so closing its peer wakes every thread. The last thread closes `_stop` itself.
        self._stop, self._stop_peer = socket.socketpair()

    def start(self) -> None:
        for listener in self._handlers:
            listener.setblocking(False)
            listener.listen(socket.SOMAXCONN)
        with self._lock:
            self._start_thread(self._accept_until_closed)

    def close(self) -> None:
        """End every connection. It waits for no thread, since one that is resolving a name cannot be interrupted."""
        with self._lock:
            self._is_closed = True
            for listener, clients in self._clients.items():
                listener.close()
                for client in clients:
                    with suppress(OSError):
                        client.shutdown(socket.SHUT_RDWR)
            self._stop_peer.close()
            if not self._threads:
                self._stop.close()

    def _start_thread(self, work: Callable[[], None]) -> None:
        """The caller holds the lock."""

        def run() -> None:
            with suppress(Exception):
                work()
            with self._lock:
                self._threads -= 1
                if not self._threads:
                    self._stop.close()

        threading.Thread(target=run, name="sandbox-proxy", daemon=True).start()
        self._threads += 1

    def _accept_until_closed(self) -> None:
        while not self._is_closed:
            with self._lock:
                has_room = sum(map(len, self._clients.values())) < self._limit
                watched = [each for each, own in self._clients.items() if has_room or len(own) < _RESERVED_CONNECTIONS]
            ready = wait(self._stop, [(each, select.POLLIN) for each in watched], None if has_room else _RETRY_SECONDS)
            for listener in watched:
                try:
                    if listener.fileno() in ready:
                        self._accept(listener)
                except (OSError, RuntimeError):
                    # The process is out of descriptors or threads for now, or the client has left.
                    wait(self._stop, [], _RETRY_SECONDS)

    def _accept(self, listener: socket.socket) -> None:
        with self._lock:
            if self._is_closed:
                raise StoppedError
            client, _ = listener.accept()
            try:
                self._start_thread(lambda: self._serve(listener, client))
            except RuntimeError:
                client.close()
                raise
            self._clients[listener].add(client)

    def _serve(self, listener: socket.socket, client: socket.socket) -> None:
        try:
            set_tcp_options(client)
            channel = Channel(client, self._stop)
            self._handlers[listener](channel)
            channel.drain()
        finally:
            with self._lock:
                self._clients[listener].discard(client)
                client.close()
