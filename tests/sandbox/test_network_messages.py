import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet.model.hosts import canonical_host
from fleet.sandbox.network.exchange import RequestBody
from fleet.sandbox.network.messages import HttpError, parse_request, parse_target, split_head

HEADS = [
    b"CONNECT [2001:db8::1]:443 HTTP/1.1\r\nHost: example.com\r\n\r\n",
    b"POST http://example.com:81/a?b HTTP/1.1\r\nContent-Length: 3\r\nAccept: */*\r\n\r\n",
]
NOISE = st.sampled_from([b"\r", b"\n", b"\r\n", b" ", b":", b"@", b"\0", b"\x85", b"*."]) | st.binary(max_size=3)


@given(st.sampled_from(HEADS), st.lists(st.tuples(st.integers(0, 80), NOISE), max_size=2))
def test_a_damaged_head_is_refused_or_sent_on_as_exactly_one_request(head, insertions):
    for place, noise in insertions:
        head = head[:place] + noise + head[place:]
    try:
        request = parse_request(head)
        host, _, path = parse_target(request)
        length = request.body_length()
    except HttpError:
        return
    sent = request.forwarded(path or "/", host).encode()
    assert canonical_host(host) == host
    assert split_head(sent) == (sent, b"")
    assert sent.count(b"\r") == sent.count(b"\n") == sent.count(b"\r\n")
    assert parse_request(sent).values("host") == [host]
    assert parse_request(sent).body_length() == length


@pytest.mark.parametrize(
    "headers",
    [
        b"Content-Length: 1\r\nContent-Length: 2",
        b"Content-Length: 1\r\nTransfer-Encoding: chunked",
        b"Content-Length: +1",
        b"Content-Length : 1",
        b"Transfer-Encoding: gzip",
        b"Accept: a\r\n Content-Length: 1",
    ],
)
def test_an_unclear_body_length_is_refused(headers):
    with pytest.raises(HttpError):
        parse_request(b"POST / HTTP/1.1\r\n" + headers + b"\r\n\r\n").body_length()


@given(st.lists(st.binary(min_size=1), max_size=4), st.binary(), st.integers(1, 30))
def test_a_chunked_body_ends_at_its_last_chunk_however_it_is_split(chunks, following, step):
    whole = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks) + b"0\r\n\r\n"
    data, body = whole + following, RequestBody(None)
    assert b"".join(body.feed(data[start : start + step]) for start in range(0, len(data), step)) == whole


@pytest.mark.parametrize("data", [b"x\r\n", b"1\na", b"1\r\nab\r\n", b"-1\r\n", b"1" * 9000], ids=range(5))
def test_a_malformed_chunk_is_refused(data):
    with pytest.raises(HttpError):
        RequestBody(None).feed(data)
