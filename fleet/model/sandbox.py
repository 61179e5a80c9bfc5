"""What one command in a sandbox may reach, beyond what all of its run's commands may."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from pathlib import Path

from fleet.model.frozen import frozen

GATEWAY_PORT = 61998
"""The loopback port of the gateway, inside the sandbox. Linux gives ports this high to no outgoing connection."""
GATEWAY_ORIGIN = f"http://127.0.0.1:{GATEWAY_PORT}"

SANDBOX_HOME = Path("/sandbox/home")
"""Where the empty HOME is, inside the sandbox."""


@frozen
class Gateway:
    """A model server that the agent reaches at `GATEWAY_ORIGIN`, so that its API keys stay outside the sandbox."""

    origin: str
    """The server's scheme, host and port. The path of each request is passed on as it is."""
    keys: Mapping[str, str] = field(repr=False)
    """The real key for each placeholder that the agent is given."""


@frozen
class Access:
    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    links: Mapping[Path, Path] = field(default_factory=dict)
    """The symbolic links to make first: for each path relative to HOME, a target in `read` or `write`."""
    hosts: tuple[str, ...] = ()
    """More entries for `allow_hosts`."""
    gateway: Gateway | None = None
    is_trusted: bool = False
    """Whether only the base commit's code has run in this clone.

    It may then reach any public host, and its hosts and downloads are kept for the repo's other commands.
    """


def describe_blocked(hosts: Sequence[str]) -> str:
    """The sentences that name the hosts that were refused, and the setting that would allow them."""
    *others, last = hosts
    names, them = (f"{', '.join(others)} and {last}", "them") if others else (last, "it")
    return f"The sandbox blocked {names}. To allow {them}, add {them} to `sandbox.allow_hosts`."
