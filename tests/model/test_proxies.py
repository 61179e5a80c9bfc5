import pytest

from fleet.model.errors import FleetError
from fleet.model.proxies import ProxyAddress, check_proxy_variables, parse_proxy


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("proxy.example.com", ("http", "proxy.example.com", 80, None)),
        ("SOCKS5://[::1]/", ("socks5", "::1", 1080, None)),
        ("socks5h://me:p%40ss:x@127.0.0.1:9050", ("socks5h", "127.0.0.1", 9050, (b"me", b"p@ss:x"))),
        ("https://me@proxy.example.com", ("https", "proxy.example.com", 443, (b"me", b""))),
    ],
)
def test_proxy_is_read_with_its_default_port_and_its_login(url, expected):
    check_proxy_variables({"ALL_PROXY": url})
    assert parse_proxy("ALL_PROXY", url) == ProxyAddress(*expected)


@pytest.mark.parametrize(
    ("url", "says"),
    [
        ("socks://me:secret@127.0.0.1:1080/", "socks5://"),
        ("socks4://me:secret@127.0.0.1", "socks5://"),
        ("socks5://me:secret", "not a proxy's URL"),
        ("socks5://me:secret@127.0.0.1:70000", "not a proxy's URL"),
        ("http://", "not a proxy's URL"),
        ("http://me:secret/x@127.0.0.1", "%2F"),
        ("http://me:secret@127.0.0.1 ", "spaces"),
        (f"socks5://me:{'secret' * 50}@127.0.0.1", "too long"),
    ],
)
def test_unusable_proxy_is_named_by_its_variable_without_its_password(url, says):
    with pytest.raises(FleetError, match=f"^ALL_PROXY .*{says}") as error:
        check_proxy_variables({"ALL_PROXY": url, "https_proxy": "proxy.example.com", "HTTPS_PROXY": "unused://"})
    assert "secret" not in str(error.value)
