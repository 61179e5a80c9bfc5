"""Verified TLS for the gateway and for an https upstream proxy. Import it only then, since `ssl` costs megabytes."""

import select
import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

from fleet.sandbox.network.channel import CONNECT_SECONDS, Channel, NotReadyError
from fleet.sandbox.network.relay import tunnel

T = TypeVar("T")


class _TlsChannel(Channel):
    def attempt(self, operation: Callable[[], T], event: int) -> T:
        try:
            return super().attempt(operation, event)
        except ssl.SSLWantReadError:
            raise NotReadyError(select.POLLIN) from None
        except ssl.SSLWantWriteError:
            raise NotReadyError(select.POLLOUT) from None


@lru_cache(maxsize=4)
def client_context(cert_file: str | None, cert_dir: str | None, extra_file: str | None) -> ssl.SSLContext:
    """A context that trusts what OpenSSL would with these variables, and the extra file. Raises OSError."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if cert_file or cert_dir:
        defaults = ssl.get_default_verify_paths()
        try:
            context.load_verify_locations(cert_file or defaults.cafile, cert_dir or defaults.capath)
        except OSError:
            raise OSError("SSL_CERT_FILE does not name a readable file of certificates") from None
    else:
        context.load_default_certs()
    if extra_file:
        with suppress(OSError):  # Node goes on without an unreadable file too.
            context.load_verify_locations(extra_file)
    return context


def start_tls(channel: Channel, host: str, context: ssl.SSLContext) -> Channel:
    """Take over the channel, and return one that is encrypted for the host. Raises OSError."""
    if isinstance(channel, _TlsChannel):
        channel = _behind_socket_pair(channel)
    with channel:
        sock = context.wrap_socket(channel.socket, server_hostname=host, do_handshake_on_connect=False)
    secured = _TlsChannel(sock, channel.stop)
    try:
        secured.complete(lambda: secured.attempt(sock.do_handshake, select.POLLIN), time.monotonic() + CONNECT_SECONDS)
    except BaseException:
        sock.close()
        raise
    return secured


def _behind_socket_pair(outer: Channel) -> Channel:
    """A plain channel whose bytes a thread copies through `outer`. An SSLSocket cannot wrap another."""
    near, far = socket.socketpair()
    # The thread may outlive the connection that started it, so it needs a descriptor of its own.
    stop = outer.stop.dup()
    inner = Channel(near, outer.stop)
    outer.stop = stop

    def copy() -> None:
        with suppress(Exception), stop, outer, Channel(far, stop) as local:
            tunnel(local, outer)

    threading.Thread(target=copy, name="sandbox-proxy-tls", daemon=True).start()
    return inner
