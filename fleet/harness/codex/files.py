"""Where Codex keeps the user's files."""

from collections.abc import Mapping
from pathlib import Path


def config_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or Path(env.get("HOME") or Path.home(), ".codex"))


def login_file(env: Mapping[str, str]) -> Path:
    return config_folder(env) / "auth.json"
