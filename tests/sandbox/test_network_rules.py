"""The proxy's decisions. Nothing here opens a socket."""

import pytest

from fleet.sandbox.network.messages import HttpError
from fleet.sandbox.network.rules import BlockedError, Destination, Rules, is_public
from fleet.sandbox.network.upstream import upstream_for
from fleet.sandbox.network.variables import USERS_PROXY_VARIABLES, proxy_variables

PUBLIC = "203.0.113.7"


def rules(*listed, remembered=(), allows_public=False, addresses=(PUBLIC,), asked=None):
    def resolver(name):
        if asked is not None:
            asked.append(name)
        return addresses

    return Rules(listed, frozenset(remembered), allows_public, resolver)


@pytest.mark.parametrize(
    "addresses",
    [
        "0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.1 169.254.1.1 172.16.0.1 172.31.255.255",
        "192.0.0.8 192.168.1.1 224.0.0.1 240.0.0.1 255.255.255.255",
        ":: ::1 fe80::1%eth0 fd00::1 ff02::1 ::cb00:7107 64:ff9b:1::1 4000::1",
        "::ffff:10.0.0.1 64:ff9b::7f00:1 2002:c0a8:101::1",
        "0x7f.1 2130706433 0177.0.0.1 127.1 example.com",
    ],
)
def test_addresses_that_are_not_public(addresses):
    assert [each for each in addresses.split() if is_public(each)] == []


def test_addresses_that_are_public():
    ipv4 = (PUBLIC, "192.0.2.1", "198.18.0.1", "100.128.0.1", "172.32.0.1")
    ipv6 = ("2001:db8::1", f"::ffff:{PUBLIC}", "64:ff9b::cb00:7107", "2002:cb00:7107::1")
    assert all(map(is_public, ipv4 + ipv6))


@pytest.mark.parametrize(
    ("host", "port", "entry"),
    [
        ("Secret.example.org", 443, "secret.example.org"),
        ("a.example.com", 80, "a.example.com"),
        ("b.example.com", 8443, "b.example.com:8443"),
        ("localhost", 80, "localhost:80"),
        ("2001:db8::1", 22, "[2001:db8::1]:22"),
    ],
)
def test_a_name_that_is_not_allowed_is_never_resolved(host, port, entry):
    asked = []
    with pytest.raises(BlockedError) as blocked:
        rules("a.example.com:443", remembered=["b.example.com:443"], asked=asked).check(host, port)
    assert (blocked.value.entry, asked) == (entry, [])
    assert rules(entry).check(host, port).is_listed


@pytest.mark.parametrize(
    ("listed", "options"),
    [(["*.example.com"], {}), ([], {"remembered": ["a.example.com:443"]}), ([], {"allows_public": True})],
)
def test_only_public_addresses_are_permitted_without_an_exact_entry(listed, options):
    asked = []
    mixed = rules(*listed, addresses=("10.0.0.1", PUBLIC), asked=asked, **options).check("a.example.com", 443)
    assert mixed == Destination("a.example.com", 443, (PUBLIC,), is_listed=bool(listed), has_refused_address=True)
    assert asked == ["a.example.com"]
    with pytest.raises(BlockedError, match="not public"):
        rules(*listed, addresses=("10.0.0.1",), **options).check("a.example.com", 443)


def test_an_exact_entry_may_have_any_address():
    assert rules("*.example.com", "a.example.com", addresses=("10.0.0.1",)).check("a.example.com", 1).addresses


@pytest.mark.parametrize("host", ["10.0.0.1", "::ffff:10.0.0.1", "localhost", "0x7f.1", "2130706433"])
def test_a_private_address_is_refused_in_any_spelling(host):
    with pytest.raises((BlockedError, ValueError)):
        rules(allows_public=True).check(host, 443)


@pytest.mark.parametrize(
    ("env", "host", "expected"),
    [
        ({}, "a.example.com", "proxy.example.com:3128"),
        ({"https_proxy": "http://lower.example.com/"}, "a.example.com", "lower.example.com:80"),
        ({"HTTPS_PROXY": "", "ALL_PROXY": "all.example.com:1"}, "a.example.com", "all.example.com:1"),
        ({"HTTPS_PROXY": "", "HTTP_PROXY": "plain.example.com:1"}, "a.example.com", "None"),
        ({"NO_PROXY": "*"}, "a.example.com", "None"),
        ({"no_proxy": "localhost, .example.com"}, "a.example.com", "None"),
        ({"NO_PROXY": "example.com:443"}, "a.example.com", "None"),
        ({"NO_PROXY": "example.com:80,ample.com,203.0.113.0/24"}, "a.example.com", "proxy.example.com:3128"),
        ({"NO_PROXY": "203.0.113.0/24"}, PUBLIC, "None"),
        ({}, "localhost", "None"),
        ({}, "app.localhost", "None"),
    ],
)
def test_choosing_the_upstream_proxy(env, host, expected):
    env = {"HTTPS_PROXY": "proxy.example.com:3128"} | env
    assert str(upstream_for(env, "https", Destination(host, 443, ()))) == expected


@pytest.mark.parametrize(
    ("url", "cause"), [("socks4://me:secret@proxy.example.com", "socks5://"), ("http://me:secret", "not a proxy's URL")]
)
def test_an_unusable_upstream_proxy_is_explained_without_its_password(url, cause):
    with pytest.raises(HttpError, match=cause) as error:
        upstream_for({"HTTPS_PROXY": url}, "https", Destination("a.example.com", 443, ()))
    assert error.value.status == 502
    assert "secret" not in str(error.value)


def test_a_name_with_one_refused_address_does_not_go_upstream():
    mixed = rules(allows_public=True, addresses=("10.0.0.1", PUBLIC)).check("a.example.com", 443)
    with pytest.raises(BlockedError, match="not public"):
        upstream_for({"HTTPS_PROXY": "proxy.example.com"}, "https", mixed)


def test_variables_keep_the_users_java_options_but_not_their_proxy():
    options = '-Xmx1g -Dhttps.proxyPassword="a secret" -Dname="a  b"'
    variables = proxy_variables({"MAVEN_OPTS": options}, ["127.0.0.2"])
    assert variables["MAVEN_OPTS"].startswith('-Xmx1g -Dname="a  b" -Dhttp.proxyHost=127.0.0.1 ')
    assert variables["GRADLE_OPTS"].endswith("-Dhttps.proxyPort=61999")
    assert "127.0.0.2" in variables["no_proxy"].split(",")
    assert variables.keys() - USERS_PROXY_VARIABLES == {"MAVEN_OPTS", "GRADLE_OPTS"}
