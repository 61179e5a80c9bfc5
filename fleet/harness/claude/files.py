"""Where Claude Code keeps the user's files."""

from collections.abc import Mapping
from pathlib import Path

LOGIN_FOLDER_VARIABLE = "CLAUDE_SECURESTORAGE_CONFIG_DIR"


def config_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or Path(env["HOME"], ".claude"))


def login_file(env: Mapping[str, str]) -> Path:
    return Path(env.get(LOGIN_FOLDER_VARIABLE) or config_folder(env), ".credentials.json")


def state_file(env: Mapping[str, str]) -> Path:
    """The file that holds, among much else, the API key of a Console login."""
    return Path(env.get("CLAUDE_CONFIG_DIR") or env["HOME"], ".claude.json")
