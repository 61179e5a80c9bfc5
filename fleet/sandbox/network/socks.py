"""Asking a SOCKS5 proxy for a connection, as RFC 1928 and RFC 1929 describe it.

The libraries for this either block on a socket of their own, or need each reply handed over whole. A `Channel` must
stay interruptible, and the destination's first bytes may arrive together with the proxy's last.
"""

from ipaddress import ip_address

from fleet.model.hosts import is_address
from fleet.sandbox.network.channel import CONNECT_SECONDS, Channel

_VERSION, _LOGIN_VERSION = 5, 1
_NO_LOGIN, _PASSWORD_LOGIN = 0, 2
_CONNECT = 1
_IPV4, _NAME, _IPV6 = 1, 3, 4
_ADDRESS_BYTES = {_IPV4: 4, _IPV6: 16}
_PORT_BYTES = 2
_FAILURES = {
    2: "its rules do not allow that",
    3: "the network is unreachable",
    4: "the host is unreachable",
    5: "the connection was refused",
    6: "the connection timed out",
}


def request_connection(proxy: Channel, host: str, port: int, login: tuple[bytes, bytes] | None) -> None:
    """Turn a new channel to the proxy into one to the host, whose name the proxy resolves. Raises OSError."""
    _log_in(proxy, login)
    proxy.send_all(bytes((_VERSION, _CONNECT, 0)) + _address(host) + port.to_bytes(_PORT_BYTES))
    _, code, _, kind = proxy.read_exactly(4, CONNECT_SECONDS)
    if code:
        raise ConnectionError(f"it could not reach {host}, since {_FAILURES.get(code, f'it failed with code {code}')}")
    # The proxy's own address and port follow. We have no use for them.
    size = _ADDRESS_BYTES.get(kind) or proxy.read_exactly(1, CONNECT_SECONDS)[0]
    proxy.read_exactly(size + _PORT_BYTES, CONNECT_SECONDS)


def _log_in(proxy: Channel, login: tuple[bytes, bytes] | None) -> None:
    methods = bytes((_NO_LOGIN, _PASSWORD_LOGIN) if login else (_NO_LOGIN,))
    proxy.send_all(bytes((_VERSION,)) + _with_length(methods))
    version, method = proxy.read_exactly(2, CONNECT_SECONDS)
    if version != _VERSION:
        raise ConnectionError("it does not speak SOCKS5. Check the scheme and the port in its URL")
    if method == _NO_LOGIN:
        return
    if login and method == _PASSWORD_LOGIN:
        proxy.send_all(bytes((_LOGIN_VERSION,)) + b"".join(map(_with_length, login)))
        if proxy.read_exactly(2, CONNECT_SECONDS)[1] == 0:
            return
    raise ConnectionError("it refused the login. Check the user name and password in its URL")


def _address(host: str) -> bytes:
    if not is_address(host):
        return bytes((_NAME,)) + _with_length(host.encode())
    address = ip_address(host)
    return bytes((_IPV4 if address.version == 4 else _IPV6,)) + address.packed


def _with_length(data: bytes) -> bytes:
    return bytes((len(data),)) + data
