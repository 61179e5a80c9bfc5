"""The entries of `sandbox.allow_hosts`, and the one spelling of a host by which they are compared."""

import re
from ipaddress import IPv4Address, IPv6Address

from fleet.model.frozen import frozen

DEFAULT_PORTS = {"http": 80, "https": 443}

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://(?:[^/?#]*@)?([^/?#]*)")
_HOST_AND_PORT = re.compile(r"(?:\[([^\]]*:[^\]]*)\]|([^:]*))(?::([^:]*))?")
_LABEL = re.compile(r"[a-z0-9_][a-z0-9_-]{0,62}")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_MAX_NAME_LENGTH = 253


@frozen
class HostPattern:
    host: str
    """A name in lower-case ASCII, `*.` and such a name, or an address without brackets."""
    port: int | None
    """None stands for any port."""

    def __str__(self) -> str:
        if self.port is None:
            return self.host
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        return self.host in ("localhost", "::1", "::", "0.0.0.0") or (
            self.host.startswith("127.") and is_address(self.host)
        )

    @property
    def is_wildcard(self) -> bool:
        return self.host.startswith("*.")

    def matches(self, host: str, port: int) -> bool:
        """Whether this covers the host and port. `*.example.com` covers names at any depth, but not `example.com`."""
        if self.port not in (None, port):
            return False
        try:
            host = canonical_host(host)
        except ValueError:
            return False
        return host.endswith(self.host[1:]) if self.is_wildcard else host == self.host


def parse_host(text: str) -> HostPattern:
    """Parse an entry of `allow_hosts`. Raises ValueError with a message for the user."""
    text = text.strip()
    if url := _URL.match(text):
        text = url[2]
    host, port = _split_port(text)
    if host in ("*", "*."):
        raise ValueError('"*" would allow every host. List each host, or use a pattern such as "*.example.com".')
    if host.startswith("*."):
        domain = canonical_host(host[2:])
        if is_address(domain):
            raise ValueError(f'"{host}" puts "*." before an address. List the address alone.')
        return HostPattern(f"*.{domain}", port)
    pattern = HostPattern(canonical_host(host), port)
    if pattern.is_loopback and port is None:
        example = HostPattern(pattern.host, 8080)
        raise ValueError(f'"{pattern}" would allow every service on this machine. Add a port, as in "{example}".')
    return pattern


def parse_authority(text: str, default_port: int | None) -> tuple[str, int]:
    """The canonical host and the port of `host` or `host:port`. Raises ValueError, for a wildcard too."""
    host, port = _split_port(text)
    host, port = canonical_host(host), port or default_port
    if port is None:
        raise ValueError(f'"{host}" has no port. Add one, as in "{HostPattern(host, 443)}".')
    return host, port


def split_url(url: str) -> tuple[str, str, int]:
    """The scheme, canonical host and port of an http or https URL. Raises ValueError."""
    found = _URL.match(url.strip())
    if not found or (scheme := found[1].lower()) not in DEFAULT_PORTS:
        raise ValueError('The URL has no usable scheme. Start it with "http://" or "https://".')
    return scheme, *parse_authority(found[2], DEFAULT_PORTS[scheme])


def host_of_url(url: str) -> str:
    """The entry `host:port` that allows an http or https URL. Raises ValueError."""
    _, host, port = split_url(url)
    return str(HostPattern(host, port))


def canonical_host(text: str) -> str:
    """The one spelling of a name or an address. Raises ValueError if the text is neither."""
    if ":" in text:
        return _canonical_ipv6(text)
    name = (text if text.isascii() else _ascii_name(text)).lower().removesuffix(".")
    labels = name.split(".")
    if len(name) > _MAX_NAME_LENGTH or not all(_LABEL.fullmatch(label) for label in labels):
        raise ValueError(
            f'"{text}" is not a host. Write it like "example.com", "example.com:8443", "*.example.com" or "192.0.2.1".'
        )
    # Resolvers read "0x7f.1" and "2130706433" as addresses, so a name must not end in a number.
    if _NUMBER.fullmatch(labels[-1]) and not is_address(name):
        raise ValueError(f'"{text}" is not a usual IPv4 address. Write four decimal numbers, as in "192.0.2.1".')
    return name


def is_address(host: str) -> bool:
    """Whether a canonical host is an address, and not a name."""
    try:
        (IPv6Address if ":" in host else IPv4Address)(host)
    except ValueError:
        return False
    return True


def _split_port(text: str) -> tuple[str, int | None]:
    found = _HOST_AND_PORT.fullmatch(text)
    if not found:
        return text, None
    host, port = found[1] or found[2], found[3]
    if port is None:
        return host, None
    if not re.fullmatch(r"[0-9]{1,5}", port) or not 0 < int(port) < 65536:
        raise ValueError(f'The port of "{host}" is not valid. Use a number from 1 to 65535.')
    return host, int(port)


def _canonical_ipv6(text: str) -> str:
    if "%" in text or not is_address(text):
        raise ValueError(f'"{text}" is not an IPv6 address. Write it like "2001:db8::1" or "[2001:db8::1]:8443".')
    address = IPv6Address(text)
    return str(address.ipv4_mapped or address)


def _ascii_name(name: str) -> str:
    """Encode an international name. Python's own codec is not used, since it turns "ß" into "ss", another host."""
    import unicodedata

    name = unicodedata.normalize("NFKC", name).lower().replace("\N{IDEOGRAPHIC FULL STOP}", ".")
    if len(name) > _MAX_NAME_LENGTH or not name.isprintable():
        return ""
    return ".".join(each if each.isascii() else f"xn--{each.encode('punycode').decode()}" for each in name.split("."))
