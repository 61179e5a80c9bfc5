"""What Codex needs in a sandbox."""

import tomllib
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from fleet.harness.adapter import AgentRequest, SandboxNeeds
from fleet.harness.codex.files import config_folder
from fleet.harness.discovery import read_text
from fleet.harness.events import JsonValue, parse
from fleet.harness.gateway import hosts_of, passed_keys, reach_server
from fleet.model.logins import LoginSharing

QUIET_SETTINGS = (
    *("analytics.enabled=false", "feedback.enabled=false"),
    *(f"features.{name}=false" for name in ("plugins", "remote_plugin", "apps", "api_key_model_discovery")),
)

_API = "https://api.openai.com/v1"
_LOGIN_HOSTS = ("chatgpt.com", "auth.openai.com")
_USER_FILES = ("AGENTS.md", "AGENTS.override.md", "skills")
_LOGIN = LoginSharing(link=Path(".codex/auth.json"))


def sandbox_needs(request: AgentRequest) -> SandboxNeeds:
    folder, needs = config_folder(request.env), _provider(request)
    # Codex refuses a CODEX_HOME that does not exist yet. For an empty one, it creates the usual folder.
    env = dict.fromkeys(passed_keys(request, "CODEX_HOME"), "") if request.has_own_home else {}
    names = (*_USER_FILES, *(["config.toml"] if request.is_listed(folder / "config.toml") else []))
    files = [(Path(".codex", name), folder / name) for name in names]
    files.append((Path(".agents/skills"), Path(request.env["HOME"], ".agents/skills")))
    return replace(needs, env=env | dict(needs.env), user_files=tuple(files))


def _provider(request: AgentRequest) -> SandboxNeeds:
    if request.profile.base_url:
        return reach_server(request, request.profile.base_url, passed_keys(request, "OPENAI_API_KEY"))
    name = _setting(request, "model_provider")
    if name not in ("", "openai"):  # A provider that the user defined is used as it is, and its key goes inside.
        url, variable = (_setting(request, "model_providers", name, key) for key in ("base_url", "env_key"))
        uses_login = not variable and bool(_setting(request, "model_providers", name, "requires_openai_auth"))
        hosts = (*hosts_of(url), *(_LOGIN_HOSTS if uses_login else ()))
        return SandboxNeeds(passed_keys(request, variable), hosts, login=_LOGIN if uses_login else None)
    url = _setting(request, "openai_base_url") or _API
    # Without a provider of its own, Codex does not read OPENAI_API_KEY.
    if keys := passed_keys(request, "CODEX_API_KEY") or _stored_key(request):
        return reach_server(request, url, keys)
    return SandboxNeeds(hosts=(*hosts_of(url), *_LOGIN_HOSTS), login=_LOGIN)


def _stored_key(request: AgentRequest) -> dict[str, str]:
    login = parse(request.login)
    key = login["OPENAI_API_KEY"].text
    return {"CODEX_API_KEY": key} if key and login["auth_mode"].text in ("", "apikey") else {}


def _setting(request: AgentRequest, *path: str) -> str:
    """The text of a setting in the profile's `args`, or else in the user's config."""
    given = [word for flag, word in pairwise(request.profile.args) if flag in ("-c", "--config")]
    for text in (*reversed(given), read_text(config_folder(request.env) / "config.toml")):
        value = _parse_toml(text)
        for name in path:
            value = value[name]
        if value.raw:
            return str(value.raw)
    return ""


def _parse_toml(text: str) -> JsonValue:
    name, _, value = text.partition("=")
    for attempt in (text, f"{name}='{value}'"):  # On the command line, a string needs no quotes.
        with suppress(tomllib.TOMLDecodeError):
            return JsonValue(tomllib.loads(attempt))
    return JsonValue()
