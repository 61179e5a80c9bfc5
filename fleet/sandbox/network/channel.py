"""A non-blocking socket whose every wait ends when the proxy closes."""

import errno
import os
import select
import socket
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Self, TypeVar

from fleet.sandbox.network.messages import split_head

T = TypeVar("T")

BUFFER_BYTES = 64 * 1024
CONNECT_SECONDS = 30.0
_CONNECT_SECONDS_BEFORE_NEXT_ADDRESS = 5.0
_DRAIN_SECONDS = 2.0
_KEEPALIVE_SECONDS = 60


class StoppedError(Exception):
    """The proxy was closed."""


class NotReadyError(Exception):
    """The operation must be tried again once the socket has this poll event."""

    def __init__(self, event: int) -> None:
        self.event = event


def wait(stop: socket.socket, wanted: Iterable[tuple[socket.socket, int]], seconds: float | None) -> set[int]:
    """The descriptors that are ready, or none after `seconds`. Raises StoppedError once `stop` is readable."""
    poll = select.poll()
    poll.register(stop, select.POLLIN)
    for sock, events in wanted:
        poll.register(sock, events)
    ready = {descriptor for descriptor, _ in poll.poll(None if seconds is None else max(seconds, 0) * 1000)}
    if stop.fileno() in ready:
        raise StoppedError
    return ready


class Channel:
    """Owns a socket. Only one thread uses it, as a TLS socket requires."""

    def __init__(self, sock: socket.socket, stop: socket.socket) -> None:
        sock.setblocking(False)
        self.socket = sock
        self.stop = stop
        self._unread = b""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def attempt(self, operation: Callable[[], T], event: int) -> T:
        """Call an operation of the socket once. Raises NotReadyError if it would block."""
        try:
            return operation()
        except BlockingIOError:
            raise NotReadyError(event) from None

    def complete(self, operation: Callable[[], T], deadline: float) -> T:
        """Call the operation until it no longer raises NotReadyError. Raises TimeoutError at the deadline."""
        while (seconds := deadline - time.monotonic()) > 0:
            try:
                return operation()
            except NotReadyError as blocked:
                wait(self.stop, [(self.socket, blocked.event)], seconds)
        raise TimeoutError("timed out")

    def receive(self) -> bytes:
        data, self._unread = self._unread, b""
        return data or self.attempt(lambda: self.socket.recv(BUFFER_BYTES), select.POLLIN)

    def send(self, data: bytes) -> bytes:
        """Send what fits, and return the rest."""
        return data[self.attempt(lambda: self.socket.send(data), select.POLLOUT) :]

    def send_all(self, data: bytes) -> None:
        deadline = time.monotonic() + CONNECT_SECONDS

        def send_rest() -> None:
            nonlocal data
            while data:
                data = self.send(data)

        self.complete(send_rest, deadline)

    def read_head(self, seconds: float) -> bytes:
        """Read an HTTP head, and keep what follows for `receive`. Raises OSError, or ValueError if it is too long."""
        deadline = time.monotonic() + seconds
        data = b""
        while not (split := split_head(data)):
            data += self._receive_more(deadline)
        head, self._unread = split
        return head

    def read_exactly(self, size: int, seconds: float) -> bytes:
        """Read so many bytes, and keep what follows for `receive`. Raises OSError."""
        deadline = time.monotonic() + seconds
        data = b""
        while len(data) < size:
            data += self._receive_more(deadline)
        self._unread = data[size:]
        return data[:size]

    def _receive_more(self, deadline: float) -> bytes:
        if not (more := self.complete(self.receive, deadline)):
            raise ConnectionError("the connection was closed")
        return more

    def end_output(self) -> None:
        with suppress(OSError):
            # An SSLSocket's own method would stop decrypting what is still to come.
            socket.socket.shutdown(self.socket, socket.SHUT_WR)

    def drain(self) -> None:
        """End the output and read for a moment. Closing with unread input would reset the peer and lose its answer."""
        self.end_output()
        deadline = time.monotonic() + _DRAIN_SECONDS
        with suppress(OSError):
            while self.complete(self.receive, deadline):
                pass


def set_tcp_options(sock: socket.socket) -> None:
    """Send small writes at once, and probe a silent peer, since no timeout would notice that it is gone."""
    with suppress(OSError):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if hasattr(socket, "TCP_KEEPIDLE"):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _KEEPALIVE_SECONDS)


def connect(addresses: Sequence[str], port: int, stop: socket.socket) -> Channel:
    """Connect to the first of the numeric addresses that answers. Raises OSError."""
    if not addresses:
        raise OSError("the name does not resolve")
    for address in addresses[:-1]:
        with suppress(OSError):
            return _connect(address, port, stop, _CONNECT_SECONDS_BEFORE_NEXT_ADDRESS)
    return _connect(addresses[-1], port, stop, CONNECT_SECONDS)


def _connect(address: str, port: int, stop: socket.socket, seconds: float) -> Channel:
    wait(stop, [], 0)  # The proxy may have been closed while the name was resolved.
    sock = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        channel = Channel(sock, stop)
        code = sock.connect_ex((address, port))
        if code == errno.EINPROGRESS:
            is_ready = wait(stop, [(sock, select.POLLOUT)], seconds)
            code = sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) if is_ready else errno.ETIMEDOUT
        if code:
            raise OSError(code, os.strerror(code))
    except BaseException:
        sock.close()
        raise
    set_tcp_options(sock)
    return channel
