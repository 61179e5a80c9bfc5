"""What the sandbox's proxy makes of a request, against other parsers. Nothing here opens a socket."""

from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import ip_address
from urllib.parse import urlsplit

import h11
from hypothesis import example, given
from hypothesis import strategies as st

from fleet.sandbox.network.exchange import Exchange
from fleet.sandbox.network.messages import HttpError, host_header, parse_request, parse_target, split_head
from fleet.sandbox.network.rules import BlockedError, Rules
from tests.fuzz.damage import damaged, in_pieces

PUBLIC, PRIVATE = "203.0.113.7", ("10.0.0.1", "127.0.0.1", "::1", "::ffff:192.168.0.1", "fe80::1", "64:ff9b::a00:1")
AUTHORITIES = st.sampled_from(
    [
        *("good.test", "Good.Test.", "a.wild.test", "wild.test", "notwild.test", "good.test.bad.test", "localhost:80"),
        *("port.test:8443", "port.test:443", "good.test@bad.test", "bad.test#@good.test", "bad.test?.wild.test"),
        *("127.0.0.1:80", "127.1", "0x7f.0.0.1", "2130706433", "[::1]:80", "[::ffff:7f00:1]:80", "10.0.0.1", PUBLIC),
    ]
)
NOISE = st.sampled_from([*"@:/\\#?.[]%*0 \t\0\xad\xaa", "%2e", ":443", "good.test", ".wild.test", "\u3002"])
TARGETS = st.builds(
    str.format,
    st.sampled_from(["CONNECT {}", "CONNECT {}:443", "GET http://{}/a?b", "GET HTTP://{}"]),
    AUTHORITIES | damaged(AUTHORITIES, NOISE),
)


def allowed(target, *, allows_public, addresses=(PUBLIC,)):
    """Where the proxy would connect for this request, if anywhere, and the names that it would look up."""
    asked = []
    listed = ("good.test", "*.wild.test", "port.test:8443")
    rules = Rules(listed, frozenset(), allows_public, lambda name: asked.append(name) or addresses)
    try:
        host, port, _ = parse_target(parse_request(f"{target} HTTP/1.1\r\nHost: good.test\r\n\r\n".encode()))
        return rules.check(host, port), asked
    except (HttpError, BlockedError):
        return None, asked


@given(TARGETS)
@example("GET http://bad.test#@good.test/")
def test_only_a_listed_host_is_looked_up_or_reached_and_it_is_the_one_that_urlsplit_reads(target):
    destination, asked = allowed(target, allows_public=False)
    assert asked == ([destination.host] if destination else [])
    if destination:
        place = f"{destination.host}:{destination.port}"
        assert any(fnmatchcase(place, pattern) for pattern in ("good.test:*", "?*.wild.test:*", "port.test:8443"))
        with suppress(ValueError):  # It refuses brackets in a user's name, which we drop unread.
            url = urlsplit("//" + target.split(" ")[1].split("//", 1)[-1])
            assert (url.port or 80) == destination.port
            assert not url.hostname.isascii() or url.hostname.removesuffix(".") == destination.host


@given(TARGETS, st.lists(st.sampled_from([PUBLIC, *PRIVATE]), max_size=3))
def test_no_spelling_or_lookup_leads_to_a_private_address_unless_its_host_is_listed_exactly(target, addresses):
    destination, _ = allowed(target, allows_public=True, addresses=addresses)
    if destination and destination.host != "good.test" and (destination.host, destination.port) != ("port.test", 8443):
        for address in destination.addresses:
            assert address not in PRIVATE
            assert not ip_address(address).is_loopback
            assert not address.startswith(("0.", "10."))


BODIES = [
    b"\r\n",
    b"Content-Length: 5\r\n\r\nhello",
    b"Connection: content-length\r\nContent-Length: 5\r\n\r\nhello",
    b"Transfer-Encoding: chunked\r\n\r\n2;x=y\r\nhe\r\n003\r\nllo\r\n0\r\nTrailer: a\r\n\r\n",
]
SECOND = b"GET http://bad.test/ HTTP/1.1\r\nHost: bad.test\r\n\r\n"
WHOLE = [b"POST http://good.test/ HTTP/1.1\r\nHost: bad.test\r\n" + body + SECOND for body in BODIES]
STREAMS = st.sampled_from(WHOLE)
FRAMING = st.sampled_from(
    [b"\r", b"\n", b"\r\n", b" ", b"\t", b"0", b"f", b",", b":", b"\0", b"\x85", b"\r\nContent-Length: 0\r\n"]
)


def sent_on(stream, cut):
    """The host and all the bytes that its server gets, or None if the request is refused."""
    try:
        if not (split := split_head(stream)):
            return None
        request = parse_request(split[0])
        host, port, path = parse_target(request)
        exchange, authority = Exchange(request), host_header("http", host, port)
        body = b"".join(map(exchange.from_client, cut(split[1])))
    except HttpError:
        return None
    return authority, request.forwarded(path, authority).encode() + body


@given(STREAMS | damaged(STREAMS, FRAMING), st.data())
def test_h11_reads_what_is_sent_on_as_one_request_to_the_checked_host(stream, data):
    sent = sent_on(stream, lambda body: data.draw(in_pieces(body)))
    assert sent == sent_on(stream, lambda body: [body])
    assert sent or stream not in WHOLE
    if not sent or not sent[1].isascii():  # h11 refuses other bytes in a target.
        return
    server = h11.Connection(h11.SERVER)
    server.receive_data(sent[1])
    assert [value for name, value in server.next_event().headers if name == b"host"] == [sent[0].encode()]
    body = b""
    while isinstance(event := server.next_event(), h11.Data):
        body += event.data
    assert event is h11.NEED_DATA or server.trailing_data[0] == b""
    assert stream not in WHOLE or (body, event) == (b"hello" * (b"llo" in stream), h11.EndOfMessage())


ANSWERS = st.sampled_from(
    [
        b"HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\nhi",
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 404 No\nKeep-Alive: 5\n\nConnection: in the body\n",
        b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\n\r\n",
    ]
)


def relayed(pieces):
    exchange = Exchange(parse_request(b"GET http://good.test/ HTTP/1.1\r\n\r\n"))
    try:
        return b"".join(map(exchange.from_server, pieces)), exchange.from_client(SECOND)
    except HttpError as error:
        return error.status, b""


@given(ANSWERS | damaged(ANSWERS, FRAMING), st.data())
def test_no_answer_opens_the_connection_to_a_second_request_however_it_arrives(answer, data):
    assert relayed(data.draw(in_pieces(answer))) == (relayed([answer])[0], b"")
