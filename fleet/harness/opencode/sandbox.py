"""What OpenCode needs in a sandbox, which depends on the provider of the run's model."""

import errno
import json
import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from fleet.harness.adapter import AgentRequest, SandboxNeeds
from fleet.harness.discovery import read_text
from fleet.harness.events import JsonValue, parse
from fleet.harness.gateway import hosts_of, passed_keys, reach_server
from fleet.harness.opencode.credentials import database_file, stored_credentials
from fleet.harness.opencode.files import (
    CONFIG_NAMES,
    RUN_PLUGIN,
    config_folders,
    is_version_2,
    parse_config,
    users_config,
    xdg_folder,
)
from fleet.harness.opencode.logins import without_new_servers
from fleet.harness.opencode.providers import PROVIDERS, Provider
from fleet.model.logins import LoginSharing
from fleet.model.sandbox import SANDBOX_HOME

_QUIET = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_LSP_DOWNLOAD": "1"}
_CONFIG = Path(".config/opencode")
_USER_FILES = ("AGENTS.md", "command", "commands", "skill", "skills", "agent", "agents")
_OTHER_HARNESSES_FILES = (".claude/CLAUDE.md", ".claude/skills", ".agents/skills")
_DOWNLOADS = ("models.json", "bin/rg")
_KEY_VARIABLE = "FLEET_MODEL_API_KEY"
_LOGIN = LoginSharing(Path(".local/share/opencode/auth.json"), is_written_in_place=True, repair=without_new_servers)


def sandbox_setup(request: AgentRequest) -> tuple[SandboxNeeds, dict[str, object]]:
    """Return the needs, and what to add to OpenCode's config."""
    config: dict[str, object] = {}
    if request.profile.base_url:
        needs = reach_server(request, request.profile.base_url, passed_keys(request, "OPENAI_API_KEY"))
    else:
        theirs = users_config(request.env)
        model = _model(request, theirs)
        name = model.partition("/")[0] or _default_provider(request)
        needs = _provider(request, name, _options(theirs, name))
        config = {"model": model} if model else {"enabled_providers": [name]}
        if _KEY_VARIABLE in needs.env:
            config |= _key_config(request, name, needs.gateway_url)
    withheld = [variable for provider in PROVIDERS.values() for variable in provider.key_variables]
    env = _QUIET | dict.fromkeys(passed_keys(request, *withheld), "")
    if request.has_own_home:
        env |= dict.fromkeys(passed_keys(request, "OPENCODE_AUTH_CONTENT"), "")
        env |= dict.fromkeys(passed_keys(request, "OPENCODE_CONFIG_DIR"), str(SANDBOX_HOME / _CONFIG))
    return replace(needs, env=env | dict(needs.env), user_files=_user_files(request)), config


def _model(request: AgentRequest, config: JsonValue) -> str:
    """The model that OpenCode would choose without a sandbox, or "" if it has never been given one."""
    given = [word for flag, word in pairwise(request.profile.args) if flag in ("-m", "--model")]
    used = parse(read_text(xdg_folder("STATE", request.env) / "model.json"))["recent"]
    recent = [f"{entry['providerID'].text}/{entry['modelID'].text}" for entry in used]
    chosen = config["model"]
    configured = f"{chosen['providerID'].text}/{chosen['model'].text}" if chosen["providerID"] else chosen.text
    return next(filter(None, (*reversed(given), request.profile.model, configured, *recent)), "")


def _options(config: JsonValue, name: str) -> JsonValue:
    """A provider's options, from config in the form of either version."""
    if newer := config["providers"][name]:
        return JsonValue({key: value.raw for key, value in (*newer["settings"].items(), ("headers", newer["headers"]))})
    return config["provider"][name]["options"]


def _key_config(request: AgentRequest, name: str, url: str | None) -> dict[str, object]:
    options = {"apiKey": f"{{env:{_KEY_VARIABLE}}}", **({"baseURL": url} if url else {})}
    # This is merged with the user's variable, and in one document version 2 drops the older form for the newer.
    if parse_config(request.env.get("OPENCODE_CONFIG_CONTENT", ""))["providers"][name]:
        return {"providers": {name: {"settings": options}}}
    return {"provider": {name: {"options": options}}}


def _default_provider(request: AgentRequest) -> str:
    with_key = [name for name, provider in PROVIDERS.items() if passed_keys(request, *provider.key_variables)]
    return next(iter(with_key or [name for name, _ in _logins(request).items()]), "opencode")


def _logins(request: AgentRequest) -> JsonValue:
    if is_version_2(request):
        return stored_credentials(request.env)
    return parse(request.env.get("OPENCODE_AUTH_CONTENT") or request.login)


def _provider(request: AgentRequest, name: str, options: JsonValue) -> SandboxNeeds:
    provider, is_newer = PROVIDERS.get(name, Provider()), is_version_2(request)
    named_url = None if is_newer else request.env.get(provider.url_variable)
    url = _expand(options["baseURL"].text, request) or named_url or provider.url
    keys = passed_keys(request, *_variables_in(options["apiKey"].text), *provider.key_variables)
    if not request.has_own_home:
        return SandboxNeeds(keys, (*hosts_of(url), *provider.login_hosts), login=None if keys or is_newer else _LOGIN)
    configured = _expand(options["apiKey"].text, request)
    login = JsonValue() if keys else _logins(request)[name]
    stored = login["key"].text if login["type"].text in ("api", "key") else ""
    key = next(filter(None, (configured, *keys.values(), stored)), "")
    # The gateway fills in only the usual headers, and OpenCode itself reads a key that is named by its file.
    if key and hosts_of(url) and provider.takes_base_url and "{file:" not in key and not options["headers"]:
        needs = reach_server(request, url, {_KEY_VARIABLE: key})
        # Without one of its own variables, OpenCode skips the set-up of a provider that it knows.
        placeholders = dict.fromkeys((*keys, *provider.key_variables[:1]), needs.env[_KEY_VARIABLE])
        return replace(needs, env={**needs.env, **placeholders})
    env = keys | passed_keys(request, *_variables_in(json.dumps(options.raw)))
    if not login:
        return SandboxNeeds(env, hosts_of(url))
    if is_newer and stored:
        return SandboxNeeds(env | dict.fromkeys((_KEY_VARIABLE, *provider.key_variables[:1]), stored), hosts_of(url))
    if is_newer:
        _require_shared_database(request, name)
        return SandboxNeeds(env, (*hosts_of(url), *provider.login_hosts))
    if login["type"].text == "oauth" and not request.env.get("OPENCODE_AUTH_CONTENT"):
        return SandboxNeeds(env, (*hosts_of(url), *provider.login_hosts), login=_LOGIN)
    env["OPENCODE_AUTH_CONTENT"] = json.dumps({name: login.raw})
    return SandboxNeeds(env, (*hosts_of(url), *provider.login_hosts))


def _require_shared_database(request: AgentRequest, provider: str) -> None:
    """A copy of a login is useless after one refresh. The database holds far more, so only the user may share it."""
    folder = database_file(request.env).parent
    if not (request.sandbox and any(map(folder.is_relative_to, request.sandbox.write))):
        raise OSError(
            errno.EPERM,
            f"OpenCode 2 keeps your {provider} login in one database with all your sessions, which the sandbox hides. "
            f"Name an API key in the profile's pass_env, or add {folder} to sandbox.write",
        )


def _variables_in(text: str) -> list[str]:
    return re.findall(r"\{env:(\w+)\}", text)


def _expand(text: str, request: AgentRequest) -> str:
    return re.sub(r"\{env:(\w+)\}", lambda found: request.env.get(found[1], ""), text)


def _user_files(request: AgentRequest) -> tuple[tuple[Path, Path], ...]:
    home, folders, cache = Path(request.env["HOME"]), config_folders(request.env), xdg_folder("CACHE", request.env)
    configs = [folder / name for folder in folders for name in CONFIG_NAMES]
    return (
        *((_CONFIG / name, folder / name) for folder in folders for name in _USER_FILES),
        *((_CONFIG / path.name, path) for path in configs if request.is_listed(path)),
        *((Path(name), home / name) for name in _OTHER_HARNESSES_FILES),
        *((Path(".cache/opencode", name), cache / name) for name in _DOWNLOADS),
        (_CONFIG / ".npmrc", Path(__file__).with_name("npmrc")),
        # The config names the plugin by its real path, which this makes readable.
        (Path(".cache/autospec-fleet-plugin"), RUN_PLUGIN),
    )
