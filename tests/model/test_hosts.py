import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet.model.hosts import host_of_url, parse_host


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        (" Example.COM. ", "example.com"),
        ("example.com.:8443", "example.com:8443"),
        ("*.Example.com:443", "*.example.com:443"),
        ("192.0.2.1", "192.0.2.1"),
        ("2001:DB8:0::1", "2001:db8::1"),
        ("[2001:db8::1]", "2001:db8::1"),
        ("[::1]:80", "[::1]:80"),
        ("[::ffff:127.0.0.1]:80", "127.0.0.1:80"),
        ("Bücher.example", "xn--bcher-kva.example"),
        ("faß.example", "xn--fa-hia.example"),
        ("https://me:secret@example.com/simple?a=b@c", "example.com"),
        ("http://localhost:4873/", "localhost:4873"),
    ],
)
def test_an_entry_has_one_spelling(text, canonical):
    assert str(parse_host(text)) == canonical


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("*", "every host"),
        ("*:443", "every host"),
        *((host, "Add a port") for host in ("localhost", "127.8.0.1", "::1", "::", "0.0.0.0", "::ffff:7f00:1")),
        *((host, "is not a host") for host in ("", "a b", "a..b", "a.*.com", "*example.com", "a/b", "a" * 64)),
        *((host, "four decimal numbers") for host in ("0x7f.1", "2130706433", "0177.0.0.1", "127.1", "0x7f000001")),
        *((f"example.com:{port}", "from 1 to 65535") for port in ("", "0", "65536", "http", "-1")),
        ("*.192.0.2.1", "address alone"),
        ("fe80::1%eth0", "not an IPv6 address"),
    ],
)
def test_a_bad_entry_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_host(text)


@pytest.mark.parametrize(
    ("entry", "host", "port", "expected"),
    [
        ("example.com", "EXAMPLE.com.", 22, True),
        ("example.com", "a.example.com", 443, False),
        ("example.com:443", "example.com", 80, False),
        ("*.example.com", "a.b.example.com", 443, True),
        ("*.example.com", "example.com", 443, False),
        ("*.example.com", "badexample.com", 443, False),
        ("*.example.com", "a/.example.com", 443, False),
        ("2001:db8::1", "2001:db8:0::1", 443, True),
    ],
)
def test_matching(entry, host, port, expected):
    assert parse_host(entry).matches(host, port) is expected


def test_a_name_that_starts_like_a_loopback_address_is_not_loopback():
    assert not parse_host("127.example.com").is_loopback


def test_the_entry_for_a_url_always_has_a_port():
    assert host_of_url("https://API.example.com/v1") == "api.example.com:443"
    assert host_of_url("http://[::1]") == "[::1]:80"
    assert host_of_url("http://localhost:11434/v1") == "localhost:11434"
    with pytest.raises(ValueError, match="Start it with"):
        host_of_url("example.com/v1")


@given(st.text("ab1.:[]*-/@ü\n", max_size=12) | st.text(max_size=6))
def test_the_canonical_text_parses_to_the_same_pattern(text):
    try:
        pattern = parse_host(text)
    except ValueError:
        return
    assert parse_host(str(pattern)) == pattern
