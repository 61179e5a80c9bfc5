"""Passing an agent's request to its model server, with the real key in place of the placeholder."""

import re
from collections.abc import Mapping

from fleet.model.hosts import split_url
from fleet.model.sandbox import Gateway
from fleet.sandbox.network.channel import Channel
from fleet.sandbox.network.messages import HttpError, Request
from fleet.sandbox.network.outbound import Outbound

_AUTHENTICATION_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")


def serve_gateway(client: Channel, request: Request, gateway: Gateway, outbound: Outbound) -> None:
    """Pass on one request and its response. Raises HttpError."""
    if request.method.upper() == "CONNECT" or not request.target.startswith("/"):
        raise HttpError(400, "The sandbox's gateway is not a proxy. Send it a path, such as /v1/messages.")
    try:
        scheme, host, port = split_url(gateway.origin)
    except ValueError as error:
        raise HttpError(502, f"The model server's URL cannot be used. {error}") from None
    request = _with_real_keys(request, gateway.keys)
    destination = outbound.resolve(host, port)
    if scheme == "https":
        outbound.send_https(client, request, destination, request.target)
    else:
        outbound.send_http(client, request, destination, request.target)


def _with_real_keys(request: Request, keys: Mapping[str, str]) -> Request:
    """Replace placeholders in the authentication headers only, since a server may repeat anything else."""
    # The longest comes first, since one placeholder may begin with another.
    placeholders = "|".join(re.escape(each) for each in sorted(keys, key=len, reverse=True) if each)
    if not placeholders:
        return request

    def real_key(placeholder: re.Match[str]) -> str:
        key = keys[placeholder[0]].strip()
        if not (key.isascii() and key.isprintable()):
            raise HttpError(502, "The API key has a character that a header cannot hold. Check the key's value.")
        return key

    headers = tuple(
        (name, re.sub(placeholders, real_key, value) if name.lower() in _AUTHENTICATION_HEADERS else value)
        for name, value in request.headers
    )
    return Request(request.method, request.target, request.version, headers)
