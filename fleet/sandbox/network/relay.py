"""Copying both directions of a connection in one thread, with one buffer for each."""

from collections.abc import Callable

from fleet.sandbox.network.channel import Channel, NotReadyError, wait
from fleet.sandbox.network.exchange import Exchange
from fleet.sandbox.network.messages import HttpError


class _Direction:
    """Reads only when all that it read before is sent, so a slow reader slows the writer down."""

    def __init__(self, source: Channel, sink: Channel, convert: Callable[[bytes], bytes], first: bytes = b"") -> None:
        self._source, self._sink, self._convert, self._pending = source, sink, convert, first
        self.is_at_end = False
        self.is_broken = False

    @property
    def is_finished(self) -> bool:
        return self.is_at_end or self.is_broken

    def advance(self) -> tuple[Channel, int] | None:
        """Move one buffer at most. Returns the channel and poll event to wait for, if it cannot go on at once."""
        if not self._pending:
            try:
                data = self._source.receive()
            except NotReadyError as blocked:
                return self._source, blocked.event
            except OSError:
                data = b""
            self.is_at_end = not data
            self._pending = data and self._convert(data)
        try:
            self._pending = self._pending and self._sink.send(self._pending)
        except NotReadyError as blocked:
            return self._sink, blocked.event
        except OSError:
            self.is_broken = True
        return None


def tunnel(client: Channel, server: Channel) -> None:
    """Copy bytes until both sides have ended their output, or one is gone."""
    _copy(client, server, _Direction(client, server, bytes), _Direction(server, client, bytes), is_tunnel=True)


def forward(client: Channel, server: Channel, head: bytes, exchange: Exchange) -> None:
    """Send one request and stream its response. Raises HttpError if the client is still owed an answer."""
    upload = _Direction(client, server, exchange.from_client, head)
    try:
        _copy(client, server, upload, _Direction(server, client, exchange.from_server), is_tunnel=False)
    except HttpError:
        if not exchange.is_answered:
            raise
    if not exchange.is_answered:
        raise HttpError(502, "The server closed the connection without an answer.")


def _copy(client: Channel, server: Channel, upload: _Direction, download: _Direction, *, is_tunnel: bool) -> None:
    while True:
        waits = [direction.advance() for direction in (upload, download) if not direction.is_finished]
        if download.is_broken or (download.is_at_end and (upload.is_finished or not is_tunnel)):
            return
        # Poll reports a reset even for no events, so a client that is gone is noticed while the server is silent.
        events = {client: 0}
        for channel, event in filter(None, waits):
            events[channel] = events.get(channel, 0) | event
        if None in waits:
            if upload.is_at_end:
                server.end_output()
            if download.is_at_end:
                client.end_output()
        if download.is_at_end and not events[client]:
            del events[client]
        ready = wait(client.stop, [(each.socket, mask) for each, mask in events.items()], 0 if None in waits else None)
        if events.get(client) == 0 and client.socket.fileno() in ready:
            return
