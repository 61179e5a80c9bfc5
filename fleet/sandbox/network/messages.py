"""Parsing and writing the heads of HTTP/1 requests, and the proxy's own answers.

A head is never passed on as it came. It is written anew from what was parsed, so that no server reads it differently.
"""

import re

from fleet.model.frozen import frozen
from fleet.model.hosts import DEFAULT_PORTS, HostPattern, parse_authority

MAX_HEAD_BYTES = 64 * 1024

Headers = tuple[tuple[str, str], ...]

_TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
_REQUEST_LINE = re.compile(rf"({_TOKEN}) ([!-~\x80-\xff]+) (HTTP/1\.[01])")
_HEADER = re.compile(rf"({_TOKEN}):([\t -~\x80-\xff]*)")
_STATUS_LINE = re.compile(rb"HTTP/1\.[01] ([0-9]{3})\b")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_HTTP_URL = re.compile(r"(?i:http)://(?:[^/?#]*@)?([^/?#]*)([^#]*)")
_REPLACED_HEADERS = frozenset(
    ("connection", "host", "keep-alive", "proxy-authorization", "proxy-connection", "te", "upgrade", "http2-settings")
)


class HttpError(Exception):
    """A request that the proxy answers itself, with a status and a sentence."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    def response(self) -> bytes:
        # The reason phrase repeats the body, since it is all that clients show of a failed CONNECT.
        text = re.sub(r"[^ -~]", "?", str(self))[:1000]
        return (
            f"HTTP/1.1 {self.status} {text}\r\nContent-Type: text/plain\r\nContent-Length: {len(text) + 1}\r\n"
            f"Connection: close\r\n\r\n{text}\n"
        ).encode()


@frozen
class Request:
    method: str
    target: str
    version: str
    headers: Headers

    def values(self, name: str) -> list[str]:
        """The values of each header with this lower-case name."""
        return [value for each, value in self.headers if each.lower() == name]

    @property
    def is_websocket(self) -> bool:
        return [value.lower() for value in self.values("upgrade")] == ["websocket"]

    def body_length(self) -> int | None:
        """The length of the body, or None if it is chunked. Raises HttpError if servers could disagree about it."""
        lengths, encodings = self.values("content-length"), self.values("transfer-encoding")
        if not lengths and not encodings:
            return 0
        if not encodings and len(lengths) == 1 and re.fullmatch(r"[0-9]{1,18}", lengths[0]):
            return int(lengths[0])
        if not lengths and [each.lower() for each in encodings] == ["chunked"] and self.version == "HTTP/1.1":
            return None
        raise HttpError(400, "The body's length is unclear. Send one Content-Length, or Transfer-Encoding: chunked.")

    def forwarded(self, target: str, authority: str, extra: Headers = ()) -> "Request":
        """The request to send on, as the only one of its connection."""
        kept = [(name, value) for name, value in self.headers if name.lower() not in _REPLACED_HEADERS]
        ending = (
            [("Connection", "Upgrade"), ("Upgrade", "websocket")] if self.is_websocket else [("Connection", "close")]
        )
        return Request(self.method, target, self.version, (("Host", authority), *kept, *extra, *ending))

    def encode(self) -> bytes:
        lines = [f"{self.method} {self.target} {self.version}", *(f"{name}: {value}" for name, value in self.headers)]
        return "\r\n".join([*lines, "", ""]).encode("latin-1")


def split_head(data: bytes) -> tuple[bytes, bytes] | None:
    """The head with its empty line, and what follows. None if more must be read. Raises ValueError if too long."""
    if end := _END_OF_HEAD.search(data, 0, MAX_HEAD_BYTES):
        return data[: end.end()], data[end.end() :]
    if len(data) >= MAX_HEAD_BYTES:
        raise ValueError(f"the headers are longer than {MAX_HEAD_BYTES // 1024} KiB")
    return None


def parse_request(head: bytes) -> Request:
    """Parse a request's head. Raises HttpError."""
    first, *lines = re.split(r"\r?\n", head.decode("latin-1").strip("\r\n"))
    request_line = _REQUEST_LINE.fullmatch(first)
    if not request_line:
        raise HttpError(400, "This is not an HTTP/1 request.")
    headers = []
    for line in lines:
        if not (header := _HEADER.fullmatch(line)):
            raise HttpError(400, "A header of the request is malformed.")
        headers.append((header[1], header[2].strip(" \t")))
    if request_line[1].upper() in ("TRACE", "TRACK"):
        raise HttpError(405, "The sandbox does not pass on TRACE, since the answer would show the credentials it adds.")
    return Request(request_line[1], request_line[2], request_line[3], tuple(headers))


def parse_target(request: Request) -> tuple[str, int, str]:
    """The host, port and path that a request to a proxy names. CONNECT has no path. Raises HttpError."""
    try:
        if request.method == "CONNECT":
            return *parse_authority(request.target, None), ""
        if url := _HTTP_URL.match(request.target):
            return *parse_authority(url[1], 80), url[2] if url[2].startswith("/") else f"/{url[2]}"
    except ValueError as error:
        raise HttpError(400, str(error)) from None
    raise HttpError(400, "This is the sandbox's proxy. Send it a whole http:// URL, or use CONNECT for https.")


def parse_status(head: bytes) -> int:
    """The status of a response. Raises ValueError."""
    if not (found := _STATUS_LINE.match(head)):
        raise ValueError("the answer is not HTTP/1")
    return int(found[1])


def host_header(scheme: str, host: str, port: int) -> str:
    return str(HostPattern(host, port)).removesuffix(f":{DEFAULT_PORTS[scheme]}")
