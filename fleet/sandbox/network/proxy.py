"""The proxy of one command: what it listens on, and what it does with each connection."""

import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from fleet.model.hosts import HostPattern
from fleet.model.sandbox import GATEWAY_PORT, Gateway
from fleet.sandbox.network.channel import Channel
from fleet.sandbox.network.gateway import serve_gateway
from fleet.sandbox.network.messages import HttpError, Request, parse_request, parse_target
from fleet.sandbox.network.outbound import Outbound
from fleet.sandbox.network.relay import tunnel
from fleet.sandbox.network.rules import BlockedError, Rules
from fleet.sandbox.network.server import Handler, Server
from fleet.sandbox.network.variables import PROXY_HOST, PROXY_PORT, proxy_variables

HEAD_SECONDS = 30.0

_LISTENING_ADDRESSES = {"localhost": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


class Proxy:
    """Serves the listeners of one sandbox from daemon threads.

    `env` is the user's own environment. `on_blocked` gets the entry of `allow_hosts` that would allow a refused host.
    `on_used` gets `host:port` for each request for an allowed host that is not listed. They are called one at a time,
    before the client is answered, and never after `close` has returned.
    """

    def __init__(
        self,
        rules: Rules,
        env: Mapping[str, str],
        gateway: Gateway | None,
        *,
        on_blocked: Callable[[str], None],
        on_used: Callable[[str], None],
    ) -> None:
        self._rules = rules
        self._env = dict(env)
        self._outbound = Outbound(self._env, rules.resolver)
        self._on_blocked, self._on_used = on_blocked, on_used
        self._report_lock = threading.RLock()
        self._is_closed = False
        self._server: Server | None = None
        self._handlers: dict[tuple[str, int], Handler] = {(PROXY_HOST, PROXY_PORT): partial(self._answer, self._proxy)}
        if gateway:
            respond = partial(serve_gateway, gateway=gateway, outbound=self._outbound)
            self._handlers[PROXY_HOST, GATEWAY_PORT] = partial(self._answer, respond)
        for pattern in rules.patterns:
            if pattern.is_loopback and pattern.port:
                address = _LISTENING_ADDRESSES.get(pattern.host, pattern.host)
                self._handlers.setdefault((address, pattern.port), partial(self._forward, pattern.host, pattern.port))

    @property
    def addresses(self) -> list[tuple[str, int]]:
        """The numeric addresses to listen on inside the sandbox: the proxy, any gateway, and listed loopback ports."""
        return list(self._handlers)

    @property
    def variables(self) -> dict[str, str]:
        """What to add to the command's environment, once `USERS_PROXY_VARIABLES` are dropped from it."""
        return proxy_variables(self._env, (address for address, _ in self._handlers))

    def serve(self, listeners: Sequence[socket.socket]) -> None:
        """Take over the listeners, which are in the order of `addresses`, and return at once."""
        try:
            if not self._is_closed:
                self._server = Server(dict(zip(listeners, self._handlers.values(), strict=True)))
                self._server.start()
        except BaseException:
            self.close()
            raise
        finally:
            if self._is_closed:
                for listener in listeners:
                    listener.close()

    def close(self) -> None:
        """End every connection and thread. It may be called at any time, and more than once."""
        with self._report_lock:
            self._is_closed = True
        if self._server:
            self._server.close()

    def _answer(self, respond: Callable[[Channel, Request], None], client: Channel) -> None:
        try:
            respond(client, _read_request(client))
        except BlockedError as blocked:
            self._report(self._on_blocked, blocked.entry)
            client.send_all(HttpError(403, str(blocked)).response())
        except HttpError as error:
            client.send_all(error.response())

    def _proxy(self, client: Channel, request: Request) -> None:
        host, port, path = parse_target(request)
        destination = self._rules.check(host, port)
        if not destination.is_listed:  # Even if it is down now, or it would be blocked for the agent once it is back.
            self._report(self._on_used, str(HostPattern(destination.host, destination.port)))
        if request.method != "CONNECT":
            self._outbound.send_http(client, request, destination, path)
            return
        # Some clients tunnel plain HTTP too.
        with self._outbound.open(destination, client.stop, "http" if port == 80 else "https") as server:
            client.send_all(b"HTTP/1.1 200 Connection established\r\n\r\n")
            tunnel(client, server)

    def _forward(self, host: str, port: int, client: Channel) -> None:
        with self._outbound.open(self._outbound.resolve(host, port), client.stop) as server:
            tunnel(client, server)

    def _report(self, callback: Callable[[str], None], text: str) -> None:
        with self._report_lock, suppress(Exception):
            if not self._is_closed:
                callback(text)


def _read_request(client: Channel) -> Request:
    try:
        head = client.read_head(HEAD_SECONDS)
    except TimeoutError:
        raise HttpError(408, f"The request's headers did not arrive within {HEAD_SECONDS:g} seconds.") from None
    except ValueError as error:
        raise HttpError(431, f"The sandbox refused the request, since {error}.") from None
    return parse_request(head)
