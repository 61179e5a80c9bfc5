"""Reaching a destination, directly or through the user's own proxy."""

import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from fleet.model.hosts import HostPattern
from fleet.model.proxies import ProxyAddress
from fleet.sandbox.network.channel import CONNECT_SECONDS, Channel, connect
from fleet.sandbox.network.exchange import Exchange
from fleet.sandbox.network.messages import HttpError, Request, host_header, parse_status
from fleet.sandbox.network.relay import forward
from fleet.sandbox.network.rules import Destination, Resolver, addresses_of
from fleet.sandbox.network.socks import request_connection
from fleet.sandbox.network.upstream import login_headers, upstream_for


class Outbound:
    """Each method raises HttpError if the destination cannot be reached."""

    def __init__(self, env: Mapping[str, str], resolver: Resolver) -> None:
        self._env = env
        self._resolver = resolver

    def resolve(self, host: str, port: int) -> Destination:
        """The destination for a host that the user configured, which needs no check."""
        return Destination(host, port, addresses_of(host, self._resolver))

    def open(self, destination: Destination, stop: socket.socket, scheme: str = "https") -> Channel:
        """A stream to the destination. The scheme chooses between the user's proxies."""
        upstream = upstream_for(self._env, scheme, destination)
        channel = self._connect(destination, upstream, stop)
        if upstream is None or upstream.is_socks:
            return channel
        target = str(HostPattern(destination.host, destination.port))
        request = Request("CONNECT", target, "HTTP/1.1", (("Host", target), *login_headers(upstream)))
        with ExitStack() as on_failure, _as_bad_gateway(f"the upstream proxy {upstream}"):
            on_failure.enter_context(channel)
            channel.send_all(request.encode())
            status = parse_status(channel.read_head(CONNECT_SECONDS))
            if not 200 <= status < 300:
                raise _refusal(upstream, destination, status)
            on_failure.pop_all()
        return channel

    def send_http(self, client: Channel, request: Request, destination: Destination, path: str) -> None:
        """Pass on one request without TLS, and its response."""
        upstream = upstream_for(self._env, "http", destination)
        http_proxy = None if upstream and upstream.is_socks else upstream
        authority = host_header("http", destination.host, destination.port)

        def check_upstream(status: int) -> None:
            if http_proxy and status == 407:
                raise _refusal(http_proxy, destination, status)

        exchange = Exchange(request, check_upstream)
        with self._connect(destination, upstream, client.stop) as server:
            if http_proxy:
                request = request.forwarded(f"http://{authority}{path}", authority, login_headers(http_proxy))
            else:
                request = request.forwarded(path, authority)
            forward(client, server, request.encode(), exchange)

    def send_https(self, client: Channel, request: Request, destination: Destination, path: str) -> None:
        """Pass on one request over verified TLS, and its response."""
        exchange = Exchange(request)
        authority = host_header("https", destination.host, destination.port)
        with _as_bad_gateway(authority):
            server = self._start_tls(self.open(destination, client.stop), destination.host)
        with server:
            forward(client, server, request.forwarded(path, authority).encode(), exchange)

    def _connect(self, destination: Destination, upstream: ProxyAddress | None, stop: socket.socket) -> Channel:
        """A stream to the upstream proxy if that speaks HTTP, and otherwise to the destination itself."""
        if upstream is None:
            with _as_bad_gateway(str(HostPattern(destination.host, destination.port))):
                return connect(destination.addresses, destination.port, stop)
        with _as_bad_gateway(f"the upstream proxy {upstream}"):
            channel = connect(addresses_of(upstream.host, self._resolver), upstream.port, stop)
            if upstream.is_socks:
                with ExitStack() as on_failure:
                    on_failure.enter_context(channel)
                    request_connection(channel, destination.host, destination.port, upstream.login)
                    on_failure.pop_all()
            return self._start_tls(channel, upstream.host) if upstream.scheme == "https" else channel

    def _start_tls(self, channel: Channel, host: str) -> Channel:
        with ExitStack() as on_failure:
            on_failure.enter_context(channel)
            from fleet.sandbox.network.tls import client_context, start_tls

            trusted = (self._env.get(name) for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"))
            context = client_context(*trusted)
            on_failure.pop_all()
        return start_tls(channel, host, context)


@contextmanager
def _as_bad_gateway(peer: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = getattr(error, "verify_message", None) or getattr(error, "strerror", None) or str(error)
        raise HttpError(502, f"The sandbox could not connect to {peer}: {cause.rstrip('.')}.") from None


def _refusal(upstream: ProxyAddress, destination: Destination, status: int) -> HttpError:
    target = HostPattern(destination.host, destination.port)
    advice = " Check the user name and password in its URL." if status == 407 else ""
    return HttpError(502, f"The upstream proxy {upstream} answered {status} for {target}.{advice}")
