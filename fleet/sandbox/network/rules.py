"""Which hosts a command may reach, and at which addresses."""

import socket
from collections.abc import Callable, Sequence
from functools import cached_property
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from fleet.model.frozen import frozen
from fleet.model.hosts import DEFAULT_PORTS, HostPattern, canonical_host, is_address, parse_host

Resolver = Callable[[str], Sequence[str]]
"""Returns the addresses of a name, best first. It raises OSError, or returns none, for an unknown name."""

_REFUSED_IPV4 = tuple(
    ip_network(each)
    for each in (
        "0.0.0.0/8",
        "10.0.0.0/8",
        "100.64.0.0/10",
        "127.0.0.0/8",
        "169.254.0.0/16",
        "172.16.0.0/12",
        "192.0.0.0/24",
        "192.168.0.0/16",
        "224.0.0.0/4",
        "240.0.0.0/4",
    )
)
_GLOBAL_IPV6 = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")


def is_public(address: str) -> bool:
    """Whether the text is an address on the internet, in its usual spelling.

    The documentation ranges and 198.18/15 count as public, since resolvers that hand out fake addresses use them.
    """
    try:
        parsed = ip_address(address)
    except ValueError:
        return False
    if isinstance(parsed, IPv6Address):
        embedded = IPv4Address(parsed.packed[-4:]) if parsed in _NAT64 else parsed.ipv4_mapped or parsed.sixtofour
        if embedded is None:
            return parsed in _GLOBAL_IPV6
        parsed = embedded
    return not any(parsed in network for network in _REFUSED_IPV4)


def system_resolver(name: str) -> list[str]:
    # Given bytes, Python does not load its IDNA codec.
    return [str(found[4][0]) for found in socket.getaddrinfo(name.encode(), None, type=socket.SOCK_STREAM)]


def addresses_of(host: str, resolver: Resolver) -> tuple[str, ...]:
    """The addresses of a canonical host, or none if it does not resolve."""
    if is_address(host):
        return (host,)
    try:
        return tuple(dict.fromkeys(resolver(host)))
    except OSError:
        return ()


class BlockedError(Exception):
    """The rules refuse a host. `entry` is the entry of `allow_hosts` that would allow it."""

    def __init__(self, host: str, port: int, *, is_private: bool = False) -> None:
        exact = HostPattern(host, port)
        self.entry = host if port in DEFAULT_PORTS.values() and not exact.is_loopback else str(exact)
        cause = ", whose address is not public" if is_private else ""
        super().__init__(f"The sandbox blocked {exact}{cause}. To allow it, add {self.entry} to sandbox.allow_hosts.")


@frozen
class Destination:
    """A host that may be reached."""

    host: str
    port: int
    addresses: tuple[str, ...]
    """The permitted addresses. There are none only if the name does not resolve."""
    is_listed: bool = True
    has_refused_address: bool = False


@frozen
class Rules:
    listed: tuple[str, ...]
    """Entries of `allow_hosts`. An exact one may have any address, and a wildcard only public ones."""
    remembered: frozenset[str]
    """Exact `host:port` texts, which must have public addresses."""
    allows_public: bool
    resolver: Resolver = system_resolver

    @cached_property
    def patterns(self) -> tuple[HostPattern, ...]:
        return tuple(parse_host(entry) for entry in self.listed)

    def check(self, host: str, port: int) -> Destination:
        """Resolve an allowed host, once. Raises BlockedError for any other, and ValueError for what is no host."""
        host = canonical_host(host)
        exact = HostPattern(host, port)
        matching = [pattern for pattern in self.patterns if pattern.matches(host, port)]
        if any(not pattern.is_wildcard for pattern in matching):
            return Destination(host, port, addresses_of(host, self.resolver))
        # This comes before resolving, since a DNS query can carry data out.
        if exact.is_loopback or not (matching or self.allows_public or str(exact) in self.remembered):
            raise BlockedError(host, port)
        found = addresses_of(host, self.resolver)
        public = tuple(address for address in found if is_public(address))
        if found and not public:
            raise BlockedError(host, port, is_private=True)
        return Destination(host, port, public, is_listed=bool(matching), has_refused_address=public != found)
