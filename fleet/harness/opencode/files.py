"""Where OpenCode keeps the user's files, and how it reads its config."""

import re
from collections.abc import Mapping
from pathlib import Path

from fleet.harness.adapter import AgentRequest
from fleet.harness.discovery import read_text
from fleet.harness.events import JsonValue, parse

CONFIG_NAMES = ("config.json", "opencode.json", "opencode.jsonc")
RUN_PLUGIN = Path(__file__).resolve().with_name("run_plugin")
_XDG_DEFAULTS = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state", "CACHE": ".cache"}


def is_version_2(request: AgentRequest) -> bool:
    """Whether it is version 2 or later. A program that names no version is taken for version 1."""
    return request.version is not None and request.version >= (2,)


def xdg_folder(kind: str, env: Mapping[str, str]) -> Path:
    return Path(env.get(f"XDG_{kind}_HOME") or Path(env["HOME"], _XDG_DEFAULTS[kind]), "opencode")


def config_folders(env: Mapping[str, str]) -> list[Path]:
    """The best one is first. OPENCODE_CONFIG_DIR is searched as well as the usual folder, not in its place."""
    extra = env.get("OPENCODE_CONFIG_DIR")
    return [*([Path(extra)] if extra else []), xdg_folder("CONFIG", env)]


def login_file(env: Mapping[str, str]) -> Path:
    return xdg_folder("DATA", env) / "auth.json"


def users_config(env: Mapping[str, str]) -> JsonValue:
    """The user's config from all its files and from the environment, as OpenCode merges it without a sandbox."""
    files = [folder / name for folder in reversed(config_folders(env)) for name in CONFIG_NAMES]
    if named := env.get("OPENCODE_CONFIG"):
        files.insert(len(CONFIG_NAMES), Path(named))
    config: object = {}
    for text in (*map(read_text, files), env.get("OPENCODE_CONFIG_CONTENT", "")):
        config = merged(config, parse_config(text).raw or {})
    return JsonValue(config)


def parse_config(text: str) -> JsonValue:
    return parse(_plain_json(text))


def _plain_json(text: str) -> str:
    """Remove the comments and trailing commas that OpenCode's config may have."""
    for extra in (r"//[^\n]*|/\*[\s\S]*?\*/", r",(?=\s*[}\]])"):
        text = re.sub(rf'("(?:\\.|[^"\\])*")|{extra}', r"\1", text)
    return text


def merged(theirs: object, ours: object) -> object:
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return theirs | {key: merged(theirs.get(key), value) for key, value in ours.items()}
    if isinstance(theirs, list) and isinstance(ours, list):
        return theirs + [entry for entry in ours if entry not in theirs]
    if isinstance(theirs, str) and isinstance(ours, dict):  # A permission's short form.
        return merged({"*": theirs}, ours)
    return ours
