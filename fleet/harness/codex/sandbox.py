"""What Codex needs in the fleet's sandbox, and how to try its own."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from fleet.harness.adapter import AgentRequest, SandboxNeeds, SandboxProbe
from fleet.harness.codex.files import config_folder
from fleet.harness.codex.settings import own_provider, setting
from fleet.harness.events import parse
from fleet.harness.gateway import hosts_of, passed_keys, reach_server
from fleet.model.logins import LoginSharing
from fleet.model.settings import Permissions, Profile

QUIET_SETTINGS = (
    *("analytics.enabled=false", "feedback.enabled=false"),
    *(f"features.{name}=false" for name in ("plugins", "remote_plugin", "apps", "api_key_model_discovery")),
)

_API = "https://api.openai.com/v1"
_LOGIN_HOSTS = ("chatgpt.com", "auth.openai.com")
_USER_FILES = ("AGENTS.md", "AGENTS.override.md", "skills")
_LOGIN = LoginSharing(link=Path(".codex/auth.json"))
_TURNS_OWN_SANDBOX_OFF = ("danger-full-access", "--dangerously-bypass-approvals-and-sandbox", "--yolo")
_SETTING_FLAGS = ("-c", "--config", "--enable", "--disable")


def sandbox_probe(profile: Profile, env: Mapping[str, str]) -> SandboxProbe | None:
    is_turned_off = any(switch in word for word in profile.args for switch in _TURNS_OWN_SANDBOX_OFF)
    if is_turned_off or profile.permissions is Permissions.FULL:
        return None
    settings = [word for pair in pairwise(profile.args) if pair[0] in _SETTING_FLAGS for word in pair]
    arguments = ("-c", 'sandbox_mode="workspace-write"', *settings, "--", "true")
    # Older versions want the system's name.
    commands = (("codex", "sandbox", *arguments), ("codex", "sandbox", "linux", *arguments))
    return SandboxProbe(commands, "CODEX_HOME", config_folder(env) / "config.toml")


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
    users = partial(setting, request.profile, request.env)
    if name := own_provider(request.profile, request.env):  # It is used as it is, and its key goes inside.
        url, variable = (users("model_providers", name, key) for key in ("base_url", "env_key"))
        uses_login = not variable and bool(users("model_providers", name, "requires_openai_auth"))
        hosts = (*hosts_of(url), *(_LOGIN_HOSTS if uses_login else ()))
        return SandboxNeeds(passed_keys(request, variable), hosts, login=_LOGIN if uses_login else None)
    url = users("openai_base_url") or _API
    # Without a provider of its own, Codex does not read OPENAI_API_KEY.
    if keys := passed_keys(request, "CODEX_API_KEY") or _stored_key(request):
        return reach_server(request, url, keys)
    return SandboxNeeds(hosts=(*hosts_of(url), *_LOGIN_HOSTS), login=_LOGIN)


def _stored_key(request: AgentRequest) -> dict[str, str]:
    login = parse(request.login)
    key = login["OPENAI_API_KEY"].text
    return {"CODEX_API_KEY": key} if key and login["auth_mode"].text in ("", "apikey") else {}
