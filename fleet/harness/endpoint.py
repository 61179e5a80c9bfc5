"""A profile's own model server: its address, its key, and what it calls the model."""

import ipaddress
import re

from fleet.model.settings import HarnessKind, Profile

PROVIDER = "autospec-fleet"
"""Our name for the server in a harness's config. No stored login is filed under it."""

PLACEHOLDER_KEY = "no-key"
"""The key for a server that needs none. With no key, a harness would refuse to start or use the user's login."""

LOCAL_SERVERS = ("ollama", "lmstudio", "llama.cpp", "llamacpp", "vllm", "local")
"""The prefixes of a model's name that only say which program serves it."""


def server_root(base_url: str) -> str:
    return base_url.rstrip("/").removesuffix("/v1")


def openai_url(base_url: str) -> str:
    return f"{server_root(base_url)}/v1"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def server_keys(harness: HarnessKind) -> tuple[str, ...]:
    """The variables whose keys the harness sends to a profile's own server."""
    return ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY") if harness is HarnessKind.CLAUDE else ("OPENAI_API_KEY",)


def is_cloud_model(model: str) -> bool:
    """Whether Ollama passes the model's requests on to its cloud, as for `glm-5:cloud` and `gpt-oss:120b-cloud`."""
    return bool(re.search(r"(?i):([^:/]*-)?cloud$", model))


def bare_model(profile: Profile, maker: str = "") -> str | None:
    """The model without a prefix that only says who serves it. In `Qwen/Qwen3-32B` the slash is part of the name."""
    prefix, _, rest = (profile.model or "").partition("/")
    return rest if rest and prefix in (LOCAL_SERVERS if profile.base_url else (maker,)) else profile.model
