"""Keeping API keys outside the sandbox: the harness gets placeholders, and the gateway's address for its server's."""

import errno
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from fleet.harness.adapter import AgentRequest, SandboxNeeds
from fleet.model.hosts import host_of_url
from fleet.model.sandbox import GATEWAY_ORIGIN, Gateway


def passed_keys(request: AgentRequest, *variables: str) -> dict[str, str]:
    return {name: request.env[name] for name in variables if request.env.get(name)}


def reach_server(request: AgentRequest, url: str, keys: Mapping[str, str]) -> SandboxNeeds:
    """What it takes to reach the model server at `url` with `keys`, which maps each variable to its real key.

    Raises OSError if the keys cannot be sent there.
    """
    if not (keys and request.has_own_home):
        return SandboxNeeds(env=keys, hosts=hosts_of(url))
    if not hosts_of(url):
        raise OSError(errno.EINVAL, "its provider's base URL is not an http or https URL. Correct it")
    parts = urlsplit(url)
    placeholders = {name: f"placeholder-for-{name}" for name in keys}
    origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    gateway = Gateway(origin, {placeholders[name]: key for name, key in keys.items()})
    return SandboxNeeds(env=placeholders, gateway=gateway, gateway_url=GATEWAY_ORIGIN + parts.path.rstrip("/"))


def hosts_of(*urls: str | None) -> tuple[str, ...]:
    """The `allow_hosts` entry of each URL. One that is empty or malformed has none."""
    hosts = []
    for url in filter(None, urls):
        with suppress(ValueError):
            hosts.append(host_of_url(url))
    return tuple(hosts)
