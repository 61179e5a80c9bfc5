"""The user's own proxy, as the usual environment variables name it."""

from collections.abc import Mapping
from dataclasses import field
from urllib.parse import unquote_to_bytes

from fleet.model.errors import FleetError
from fleet.model.frozen import frozen
from fleet.model.hosts import DEFAULT_PORTS, HostPattern, parse_authority

_SOCKS_SCHEMES = ("socks5", "socks5h")
_PORTS = DEFAULT_PORTS | dict.fromkeys(_SOCKS_SCHEMES, 1080)
_LONGEST_SOCKS_CREDENTIAL = 255


@frozen
class ProxyAddress:
    scheme: str
    host: str
    port: int
    login: tuple[bytes, bytes] | None = field(repr=False)
    """The user name and the password."""

    @property
    def is_socks(self) -> bool:
        return self.scheme in _SOCKS_SCHEMES

    def __str__(self) -> str:
        return str(HostPattern(self.host, self.port))


def variable_in_force(env: Mapping[str, str], *names: str) -> str | None:
    """The first of the variables that is set. Each is given in lower case, which outranks its upper case."""
    return next((each for name in names for each in (name, name.upper()) if env.get(each, "").strip()), None)


def parse_proxy(name: str, url: str) -> ProxyAddress:
    """Read the value of the variable `name`. Raises FleetError, which never quotes it: it may hold a password."""
    url = url.strip()
    scheme, rest = url.split("://", 1) if "://" in url else ("http", url)
    if (scheme := scheme.lower()) not in _PORTS:
        raise FleetError(
            f"{name} names a kind of proxy that the fleet cannot use. "
            "Start its URL with http://, https://, socks5:// or socks5h://."
        )
    credentials, _, authority = rest.rpartition("@")
    try:
        host, port = parse_authority(authority.partition("/")[0], _PORTS[scheme])
    except ValueError:
        raise FleetError(f"{name} is not a proxy's URL. Write it like {scheme}://proxy.example.com:3128.") from None
    user, _, password = credentials.partition(":")
    login = (unquote_to_bytes(user), unquote_to_bytes(password)) if credentials else None
    if login and scheme in _SOCKS_SCHEMES and max(map(len, login)) > _LONGEST_SOCKS_CREDENTIAL:
        raise FleetError(f"{name} has a user name or a password that is too long for SOCKS. Use a shorter one.")
    return ProxyAddress(scheme, host, port, login)


def check_proxy_variables(env: Mapping[str, str]) -> None:
    """Raise FleetError if an HTTP library could not use one of the variables. Its own error may quote a password."""
    for name in filter(None, (variable_in_force(env, f"{scheme}_proxy") for scheme in ("https", "http", "all"))):
        parse_proxy(name, env[name])
        url = env[name]
        if url != url.strip() or not url.isprintable() or set(url.split("://")[-1].rpartition("@")[0]) & set("/?#"):
            raise FleetError(
                f"{name} has a character that a URL cannot hold. Remove any spaces around it, "
                "and in a password write / as %2F, ? as %3F and # as %23."
            )
