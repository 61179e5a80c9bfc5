"""Reading the user's own proxy from the environment."""

import re
from binascii import b2a_base64
from collections.abc import Mapping
from ipaddress import ip_address, ip_network

from fleet.model.errors import FleetError
from fleet.model.hosts import HostPattern, parse_host
from fleet.model.proxies import ProxyAddress, parse_proxy, variable_in_force
from fleet.sandbox.network.messages import Headers, HttpError
from fleet.sandbox.network.rules import BlockedError, Destination


def upstream_for(env: Mapping[str, str], scheme: str, destination: Destination) -> ProxyAddress | None:
    """The proxy for a destination, or None to connect directly.

    Raises HttpError if its setting cannot be used, and BlockedError if it might choose an address that was refused.
    """
    name = variable_in_force(env, f"{scheme}_proxy", "all_proxy")
    if not name or _is_local(destination):
        return None
    exempt = env[no_proxy] if (no_proxy := variable_in_force(env, "no_proxy")) else ""
    if any(_exempts(entry, destination) for entry in re.findall(r"[^,\s]+", exempt)):
        return None
    if destination.has_refused_address:
        raise BlockedError(destination.host, destination.port, is_private=True)
    try:
        return parse_proxy(name, env[name])
    except FleetError as error:
        raise HttpError(502, str(error)) from None


def login_headers(upstream: ProxyAddress) -> Headers:
    """The credentials to send to an HTTP proxy with each request, if there are any."""
    if not upstream.login:
        return ()
    return (("Proxy-Authorization", f"Basic {b2a_base64(b':'.join(upstream.login), newline=False).decode()}"),)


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
