"""Reading the user's own proxy from the environment."""

import re
from binascii import b2a_base64
from collections.abc import Mapping
from dataclasses import field
from ipaddress import ip_address, ip_network
from urllib.parse import unquote_to_bytes

from fleet.model.frozen import frozen
from fleet.model.hosts import HostPattern, parse_host, split_url
from fleet.sandbox.network.messages import Headers, HttpError
from fleet.sandbox.network.rules import BlockedError, Destination


@frozen
class Upstream:
    scheme: str
    host: str
    port: int
    headers: Headers = field(repr=False)
    """The credentials to send with each request, if there are any."""

    def __str__(self) -> str:
        return str(HostPattern(self.host, self.port))


def upstream_for(env: Mapping[str, str], scheme: str, destination: Destination) -> Upstream | None:
    """The proxy for a destination, or None to connect directly.

    Raises HttpError if its setting cannot be used, and BlockedError if it might choose an address that was refused.
    """
    name = _first_set(env, f"{scheme}_proxy", "all_proxy")
    if not name or _is_local(destination):
        return None
    exempt = env[no_proxy] if (no_proxy := _first_set(env, "no_proxy")) else ""
    if any(_exempts(entry, destination) for entry in re.findall(r"[^,\s]+", exempt)):
        return None
    if destination.has_refused_address:
        raise BlockedError(destination.host, destination.port, is_private=True)
    return _parse(name, env[name].strip())


def _first_set(env: Mapping[str, str], *names: str) -> str | None:
    return next((each for name in names for each in (name, name.upper()) if env.get(each, "").strip()), None)


def _is_local(destination: Destination) -> bool:
    hosts = (destination.host, *destination.addresses)
    return destination.host.endswith(".localhost") or any(HostPattern(host, None).is_loopback for host in hosts)


def _exempts(entry: str, destination: Destination) -> bool:
    """Whether an entry of NO_PROXY covers the destination. A name covers the names below it too."""
    if entry == "*":
        return True
    try:
        if "/" in entry:
            return ip_address(destination.host) in ip_network(entry, strict=False)
        pattern = parse_host(entry.lstrip("*."))
    except ValueError:
        return False
    return pattern.port in (None, destination.port) and f".{destination.host}".endswith(f".{pattern.host}")


def _parse(name: str, url: str) -> Upstream:
    """No message quotes the URL, since the command reads them and the URL may hold a password."""
    scheme, rest = url.split("://", 1) if "://" in url else ("http", url)
    if scheme.lower().startswith("socks"):
        raise HttpError(502, f"{name} names a SOCKS proxy, which the sandbox cannot use. Set it to an HTTP proxy.")
    credentials, _, authority = rest.rpartition("@")
    try:
        scheme, host, port = split_url(f"{scheme}://{authority}")
    except ValueError:
        raise HttpError(502, f"{name} is not a proxy's URL. Write it like http://proxy.example.com:3128.") from None
    if not credentials:
        return Upstream(scheme, host, port, ())
    token = b2a_base64(unquote_to_bytes(credentials if ":" in credentials else f"{credentials}:"), newline=False)
    return Upstream(scheme, host, port, (("Proxy-Authorization", f"Basic {token.decode()}"),))
