"""The config that a run gives OpenCode, in the form of version 1, which version 2 reads too."""

from pathlib import Path

from fleet.harness.adapter import AgentRequest, SandboxNeeds
from fleet.harness.endpoint import PLACEHOLDER_KEY, PROVIDER, bare_model, openai_url
from fleet.model.routes import Thinking
from fleet.model.settings import Permissions, Profile

_USUAL_OUTPUT_LIMIT = 32_000


def model_of(profile: Profile) -> str | None:
    return f"{PROVIDER}/{_served_name(profile)}" if profile.base_url else profile.model


def variant_of(profile: Profile) -> str | None:
    nearest = {Thinking.OFF: "none" if profile.base_url else "low", Thinking.MINIMAL: "low"}
    return nearest.get(profile.thinking, profile.thinking.value) if profile.thinking else None


def run_config(request: AgentRequest, needs: SandboxNeeds) -> dict[str, object]:
    profile = request.profile
    config: dict[str, object] = {}
    if profile.permissions is not Permissions.FULL:
        config["permission"] = {"external_directory": _outside_folders(request)}
    if not profile.repo_hooks:
        config["instructions"] = [str(request.cwd / "AGENTS.md")]  # It is dropped along with the repo's config.
    if profile.base_url:
        key = "{env:OPENAI_API_KEY}" if request.env.get("OPENAI_API_KEY") else PLACEHOLDER_KEY
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": openai_url(needs.gateway_url or profile.base_url), "apiKey": key},
            "models": {_served_name(profile): _served_model(profile)},
        }
        config |= {"enabled_providers": [PROVIDER], "small_model": model_of(profile), "provider": {PROVIDER: provider}}
    return config


def _outside_folders(request: AgentRequest) -> dict[str, str]:
    """Allow the folders outside `cwd` that the run needs. Any other is asked about, which a headless run refuses."""
    folders = list(request.writable)
    if request.is_suite_skill:
        folders += [Path("/tmp"), Path("/private/tmp"), Path(request.env["HOME"], ".autospec")]
    return {f"{folder}/*": "allow" for folder in folders}


def _served_name(profile: Profile) -> str:
    return bare_model(profile) or "default"


def _served_model(profile: Profile) -> dict[str, object]:
    model: dict[str, object] = {}
    if variant := variant_of(profile):  # A variant that the model does not declare is silently dropped.
        model |= {"reasoning": True, "variants": {variant: {"reasoningEffort": variant}}}
    if profile.ctx:
        # It keeps the output limit free for the answer. Its own 32,000 would leave a small context no room at all.
        model["limit"] = {"context": profile.ctx, "output": min(profile.ctx // 4, _USUAL_OUTPUT_LIMIT)}
    return model
