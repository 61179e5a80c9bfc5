"""Completing profiles: the built-in ones, and the harness, server and account of those that name none."""

import ipaddress
import os
import re
from collections.abc import Collection
from pathlib import Path
from urllib.parse import urlsplit

from fleet.config.schema import ProfileEntry
from fleet.harness.adapter import adapter_for, all_adapters
from fleet.harness.endpoint import LOCAL_SERVERS, is_cloud_model, is_loopback, server_keys
from fleet.model.address import absolute
from fleet.model.hosts import is_address
from fleet.model.routes import Thinking
from fleet.model.settings import TIER_A, TIER_B, HarnessKind, Profile

OLLAMA = "http://127.0.0.1:11434"
_LOCAL_SERVER_PORTS = (":11434", ":1234")
"""Ollama's and LM Studio's. Those of llama.cpp and vLLM, 8080 and 8000, are everyone's."""
_OTHER_PAID_MODELS = r"gemini|grok|(amazon|anthropic|azure|bedrock|openrouter|vertex_ai)[./]"
"""The models and the providers' prefixes that mean a bill, beside those that a harness's adapter knows."""


def built_in_profiles(harness: HarnessKind) -> dict[str, Profile]:
    cheaper, top = adapter_for(harness).TIER_MODELS

    def tier(name: str, model: str | None, thinking: Thinking, fallback_to: str | None) -> Profile:
        return Profile(
            name, harness, model=model, thinking=thinking, account=harness, fallback_to=fallback_to, is_built_in=True
        )

    return {TIER_B: tier(TIER_B, cheaper, Thinking.MEDIUM, TIER_A), TIER_A: tier(TIER_A, top, Thinking.HIGH, None)}


def complete_profile(
    name: str,
    entry: ProfileEntry,
    base: Path,
    *,
    preferred: HarnessKind | None,
    detected: HarnessKind,
    passed: Collection[str],
) -> Profile:
    """Build a profile, inferring any harness, server or account left out.

    `preferred` is the node file's `harness`, and `passed` holds the names in every repo's `pass_env`.
    """
    command = entry.command or ()
    # `Path.exists` would raise for a name that is too long, or in a folder that we may not read.
    if command and "/" in command[0] and os.path.exists(program := absolute(command[0], base)):  # noqa: PTH110
        command = (str(program), *command[1:])
    harness, base_url = HarnessKind.COMMAND if command else entry.harness, entry.base_url
    model = (entry.model or "").lower()
    if harness is None:
        harness = _vendor_harness(model) if model else None
        if harness is None and model and "/" not in model:
            # No vendor's name and no provider: in the suite's files, that is an Ollama tag.
            harness, base_url = preferred or HarnessKind.OPENCODE, base_url or OLLAMA
        harness = harness or (HarnessKind.OPENCODE if model else preferred or detected)
    if model.startswith("ollama/") and not command:
        base_url = base_url or OLLAMA
    return Profile(
        name=name,
        harness=harness,
        command=command,
        pass_env=tuple(entry.pass_env),
        max_parallel=entry.max_parallel,
        model=entry.model,
        thinking=entry.thinking,
        ctx=entry.ctx,
        reasoning=entry.reasoning,
        base_url=base_url,
        permissions=entry.permissions,
        repo_hooks=entry.repo_hooks,
        args=entry.args or (),
        account=entry.account or (name if command or base_url else harness),
        fallback_to=entry.fallback_to,
        escalate_to=entry.escalate_to,
        is_free=_seems_free(entry, harness, base_url, passed) if entry.free is None else entry.free,
    )


def _vendor_harness(model: str) -> HarnessKind | None:
    """The harness of the vendor that makes this model, or None if its name does not tell."""
    for harness, adapter in all_adapters().items():
        if adapter.MODEL_PATTERN and re.fullmatch(adapter.MODEL_PATTERN, model):
            return harness
    return None


def _seems_free(entry: ProfileEntry, harness: HarnessKind, base_url: str | None, passed: Collection[str]) -> bool:
    """Guess whether the server runs the model itself. In doubt it does not, since no cap counts a free run's cost."""
    model = (entry.model or "").lower()
    if not (base_url and is_on_local_network(base_url)) or is_cloud_model(model):
        return False
    url, (prefix, slash, _) = urlsplit(base_url), model.partition("/")
    if (slash and prefix in LOCAL_SERVERS) or url.netloc.endswith(_LOCAL_SERVER_PORTS):
        return True
    # The signs of a gateway to a paid provider: a name on the network, a key, or a vendor's model.
    host = url.hostname or ""
    has_key = not set(server_keys(harness)).isdisjoint((*entry.pass_env, *passed))
    return (is_loopback(host) or is_address(host)) and not has_key and not _is_vendors_model(model)


def _is_vendors_model(model: str) -> bool:
    """Whether the model seems to be one that only a vendor serves, under whatever prefix and suffix a gateway adds."""
    patterns = [_OTHER_PAID_MODELS, *filter(None, (adapter.MODEL_PATTERN for adapter in all_adapters().values()))]
    return any(re.search(rf"(?<![a-z0-9])(?:{pattern})", model) for pattern in patterns)


def is_on_local_network(url: str) -> bool:
    """Whether the server is on this machine or its network. One on the internet may well send a bill."""
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".lan", ".internal", ".home.arpa", ".ts.net"))
