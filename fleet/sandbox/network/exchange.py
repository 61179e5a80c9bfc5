"""Limiting a plain HTTP connection to one request and its response. Nothing here does I/O."""

import re
from collections.abc import Callable

from fleet.sandbox.network.messages import HttpError, Request, parse_status, split_head

_MAX_LINE_BYTES = 8192
_CHUNK_SIZE = re.compile(rb"([0-9A-Fa-f]{1,15})[ \t]*(?:;[\t -~]*)?\r\n")
_CONNECTION_HEADER = re.compile(rb"^(?:connection|keep-alive|proxy-connection):.*\n", re.IGNORECASE | re.MULTILINE)


class RequestBody:
    """Passes on one body and drops what follows it. Chunk extensions and trailers are dropped too."""

    def __init__(self, length: int | None) -> None:
        self._remaining = length or 0
        self._expects_line = length is None
        self._follows_chunk = False
        self._line = b""

    def feed(self, data: bytes) -> bytes:
        """The bytes to send on. Raises HttpError for a malformed chunk."""
        parts = []
        start = 0
        while start < len(data) and (self._remaining or self._expects_line):
            if self._remaining:
                end = min(len(data), start + self._remaining)
                self._remaining -= end - start
                parts.append(data[start:end])
            else:
                end = data.find(b"\n", start) + 1 or len(data)
                self._line += data[start:end]
                if self._line.endswith(b"\n") or len(self._line) > _MAX_LINE_BYTES:
                    parts.append(self._take_line())
            start = end
        return b"".join(parts)

    def _take_line(self) -> bytes:
        line, self._line = self._line, b""
        if self._follows_chunk and line == b"\r\n":
            self._follows_chunk = False
            return line
        if self._follows_chunk or not (size := _CHUNK_SIZE.fullmatch(line)):
            raise HttpError(400, "A chunk of the request's body is malformed.")
        self._remaining = int(size[1], 16)
        self._expects_line = self._follows_chunk = self._remaining > 0
        return b"%x\r\n" % self._remaining if self._remaining else b"0\r\n\r\n"


class Exchange:
    """Filters both directions of a connection, after the request's head.

    `on_status` gets the final status before the client does, and may raise HttpError to answer in its place.
    """

    def __init__(self, request: Request, on_status: Callable[[int], None] = lambda status: None) -> None:
        self._body = RequestBody(request.body_length())
        self._may_upgrade = request.is_websocket
        self._on_status = on_status
        self._unparsed = b""
        self._is_upgraded = False
        self.is_answered = False

    def from_client(self, data: bytes) -> bytes:
        return data if self._is_upgraded else self._body.feed(data)

    def from_server(self, data: bytes) -> bytes:
        if self.is_answered:
            return data
        self._unparsed += data
        heads = []
        try:
            while not self.is_answered and (split := split_head(self._unparsed)):
                head, self._unparsed = split
                heads.append(self._rewrite(head))
        except ValueError as error:
            raise HttpError(502, f"The sandbox could not read the server's answer: {error}.") from None
        if self.is_answered:
            heads.append(self._unparsed)
            self._unparsed = b""
        return b"".join(heads)

    def _rewrite(self, head: bytes) -> bytes:
        status = parse_status(head)
        if status < 200 and status != 101:
            return head
        if status == 101 and not self._may_upgrade:
            raise ValueError("it switches protocols without being asked to")
        self._on_status(status)
        self.is_answered, self._is_upgraded = True, status == 101
        if self._is_upgraded:
            return head
        return _CONNECTION_HEADER.sub(b"", head).rstrip(b"\r\n") + b"\r\nConnection: close\r\n\r\n"
