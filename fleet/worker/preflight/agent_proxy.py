"""The proxy through which an agent reaches its model server, so that the probe can go the same way."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from fleet.model.frozen import frozen
from fleet.model.hosts import DEFAULT_PORTS
from fleet.model.proxies import ProxyAddress, parse_proxy, variable_in_force
from fleet.model.settings import HarnessKind, Profile
from fleet.sandbox.network.rules import Destination
from fleet.sandbox.network.upstream import upstream_for


@frozen
class AgentProxy:
    variable: str
    address: ProxyAddress


def agent_proxy(profile: Profile, env: Mapping[str, str], *, is_sandboxed: bool) -> AgentProxy | None:
    """The proxy that the agent's variables name for its server, or None. Raises FleetError if it cannot be used.

    In bubblewrap the sandbox's own proxy reads the variables, and otherwise the harness does.
    """
    url = urlsplit(profile.base_url or "")
    prefers_https = profile.harness is HarnessKind.CLAUDE and not is_sandboxed  # Even for an http:// server.
    schemes = ("https", "http") if prefers_https else (url.scheme,)
    if not (name := variable_in_force(env, *(f"{scheme}_proxy" for scheme in (*schemes, "all")))):
        return None
    speaks_socks = is_sandboxed or profile.harness is HarnessKind.CODEX
    if name.lower() == "all_proxy" and env[name].strip().lower().startswith("socks") and not speaks_socks:
        return None
    exemptions = {key: value for key, value in env.items() if key.lower() == "no_proxy"}
    destination = Destination(url.hostname or "", url.port or DEFAULT_PORTS[url.scheme], ())
    # Any address will do to learn whether the server is exempt, and then a mistake in the real one does not matter.
    if not upstream_for({**exemptions, "all_proxy": "http://localhost"}, url.scheme, destination):
        return None
    return AgentProxy(name, parse_proxy(name, env[name]))
