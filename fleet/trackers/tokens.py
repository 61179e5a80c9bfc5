"""Finding a forge's token. Each belongs to one host, by the rules that `gh` follows, and is offered to no other."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from fleet.model.settings import TrackerKind
from fleet.process.capture import capture
from fleet.trackers.protocols import TrackerError, TrackerFault

_GH_PATIENCE = 15.0


def host_of(api_url: str) -> str:
    """As `gh` and people name it: `github.com`, not `api.github.com`."""
    host = urlsplit(api_url).netloc.lower()
    return host.removeprefix("api.") if host == "api.github.com" or host.endswith(".ghe.com") else host


async def find_token(kind: TrackerKind, host: str, hosts: Collection[str], env: Mapping[str, str]) -> str:
    """`hosts` are all the fleet's servers of this kind. Raises TrackerError with the remedy."""
    variables = _variables(kind, host, hosts, env)
    token = next(filter(None, (env.get(name, "").strip() for name in variables)), None)
    if token is None and kind is TrackerKind.GITHUB:
        token = await _stored_by_gh(host)
    if not token or not re.fullmatch(r"[!-~]+", token):
        ways = [*([f"run `gh auth login --hostname {host}`"] if kind is TrackerKind.GITHUB else [])]
        ways += [f"set {name}" for name in variables[-1:]]
        raise TrackerError(TrackerFault.NO_LOGIN, f"there is no usable token for {host}: {', or '.join(ways)}.")
    return token


def _variables(kind: TrackerKind, host: str, hosts: Collection[str], env: Mapping[str, str]) -> list[str]:
    """A variable that names no host counts only where there is no doubt which host it is for."""
    if kind is TrackerKind.GITEA:
        own = f"GITEA_TOKEN_{re.sub('[^A-Z0-9]', '_', host.upper())}"
        return [own, "GITEA_TOKEN"] if len(hosts) <= 1 else [own]
    if host == "github.com":
        return ["GH_TOKEN", "GITHUB_TOKEN"]
    is_cloud = host.endswith(".ghe.com")
    rivals = [other for other in hosts if other != host and (is_cloud or other != "github.com")]
    if env.get("GH_HOST", "").lower() != host and (rivals or env.get("GH_HOST", "github.com") != "github.com"):
        return []
    return ["GH_TOKEN", "GITHUB_TOKEN"] if is_cloud else ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]


async def _stored_by_gh(host: str) -> str | None:
    # With its variables blank, or gh would hand over one that was just ruled out for this host.
    blank = dict.fromkeys(("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"), "")
    with suppress(OSError):
        done = await capture(["gh", "auth", "token", "--hostname", host], silence=_GH_PATIENCE, env=blank)
        return done.stdout.decode(errors="replace").strip() if done.returncode == 0 else None
    return None
