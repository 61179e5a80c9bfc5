"""A profile's own model server: its address, and what it calls the model."""

from fleet.model.settings import Profile

PROVIDER = "autospec-fleet"
"""Our name for the server in a harness's config. No stored login is filed under it."""

PLACEHOLDER_KEY = "no-key"
"""The key for a server that needs none. With no key, a harness would refuse to start or use the user's login."""

_SERVERS = ("ollama", "lmstudio", "llama.cpp", "llamacpp", "vllm", "local")


def server_root(base_url: str) -> str:
    return base_url.rstrip("/").removesuffix("/v1")


def openai_url(base_url: str) -> str:
    return f"{server_root(base_url)}/v1"


def bare_model(profile: Profile, maker: str = "") -> str | None:
    """The model without a prefix that only says who serves it. In `Qwen/Qwen3-32B` the slash is part of the name."""
    prefix, _, rest = (profile.model or "").partition("/")
    return rest if rest and prefix in (_SERVERS if profile.base_url else (maker,)) else profile.model
