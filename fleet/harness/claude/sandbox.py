"""What Claude Code needs in a sandbox."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fleet.harness.adapter import AgentRequest, SandboxNeeds
from fleet.harness.claude.files import LOGIN_FOLDER_VARIABLE, config_folder, state_file
from fleet.harness.discovery import read_text
from fleet.harness.events import parse
from fleet.harness.gateway import hosts_of, passed_keys, reach_server
from fleet.model.logins import LoginSharing
from fleet.model.sandbox import SANDBOX_HOME

_API_HOST = "api.anthropic.com"
_REFRESH_HOST = "platform.claude.com"
_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
_TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"
_FOLDER_INSIDE = str(SANDBOX_HOME / ".claude")
_USER_FILES = ("CLAUDE.md", "rules", "skills", "commands", "agents")
# A refresh renames a new file over a link, so a refreshed login would be deleted along with the sandbox's HOME.
_LOGIN = LoginSharing(folder_variable=LOGIN_FOLDER_VARIABLE)


def sandbox_needs(request: AgentRequest) -> SandboxNeeds:
    folder, needs = config_folder(request.env), _provider(request)
    env = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", **dict.fromkeys(passed_keys(request, _TOKEN), "")}
    if request.has_own_home:
        env |= dict.fromkeys(passed_keys(request, "CLAUDE_CONFIG_DIR", LOGIN_FOLDER_VARIABLE), _FOLDER_INSIDE)
    names = (*_USER_FILES, *(["settings.json"] if request.is_listed(folder / "settings.json") else []))
    files = tuple((Path(".claude", name), folder / name) for name in names)
    return replace(needs, env=env | dict(needs.env), user_files=files)


def _provider(request: AgentRequest) -> SandboxNeeds:
    keys = passed_keys(request, *_KEYS)
    if request.profile.base_url:
        return reach_server(request, request.profile.base_url, keys)
    # The settings outrank the environment. Even where they are not shown, they say which server a key is meant for.
    settings = parse(read_text(config_folder(request.env) / "settings.json"))["env"]
    env = {**request.env, **{name: value.text for name, value in settings.items()}}
    if (cloud := _cloud_hosts(env)) is not None:
        return SandboxNeeds(hosts=cloud)
    url = env.get("ANTHROPIC_BASE_URL") or f"https://{_API_HOST}"
    if request.has_own_home:
        keys = {name: env[name] for name in _KEYS if env.get(name)}
    keys = keys or passed_keys(request, _TOKEN) or _stored_key(request)
    if not keys:
        return SandboxNeeds(hosts=(*hosts_of(url), _API_HOST, _REFRESH_HOST), login=_LOGIN)
    needs = reach_server(request, url, keys)
    if needs.gateway and needs.gateway.origin == f"https://{_API_HOST}":
        # For any other address, Claude turns off some of the API's features, such as the wider scope of its cache.
        env = {**needs.env, "_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL": "1"}
        # It still asks the host itself about the organisation's policy, and about the pages that it fetches.
        return replace(needs, env=env, hosts=(_API_HOST,))
    return needs


def _stored_key(request: AgentRequest) -> dict[str, str]:
    if not request.has_own_home or parse(request.login)["claudeAiOauth"]:
        return {}
    key = parse(read_text(state_file(request.env)))["primaryApiKey"].text
    return {"ANTHROPIC_API_KEY": key} if key else {}


def _cloud_hosts(env: Mapping[str, str]) -> tuple[str, ...] | None:
    """The hosts of the cloud that serves the model, or None if none is chosen."""
    aws, google = env.get("AWS_REGION") or "us-east-1", env.get("CLOUD_ML_REGION") or "us-east5"
    resource = env.get("ANTHROPIC_FOUNDRY_RESOURCE")
    clouds = {
        "BEDROCK": (f"bedrock-runtime.{aws}.amazonaws.com", f"bedrock.{aws}.amazonaws.com"),
        "VERTEX": (f"{google}-aiplatform.googleapis.com".removeprefix("global-"), "oauth2.googleapis.com"),
        "FOUNDRY": (f"{resource}.services.ai.azure.com",) if resource else (),
    }
    for name, hosts in clouds.items():
        if env.get(f"CLAUDE_CODE_USE_{name}", "").lower() in ("1", "true", "yes", "on"):
            return (*hosts, *hosts_of(env.get(f"ANTHROPIC_{name}_BASE_URL")))
    return None
