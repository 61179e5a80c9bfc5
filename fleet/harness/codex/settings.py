"""The user's own settings for Codex, as far as they decide the provider and who pays."""

import tomllib
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise

from fleet.harness.codex.files import config_folder
from fleet.harness.discovery import read_text
from fleet.harness.events import JsonValue
from fleet.model.settings import Profile


def setting(profile: Profile, env: Mapping[str, str], *path: str) -> str:
    """The text of a setting in the profile's `args`, or else in the user's config."""
    given = [word for flag, word in pairwise(profile.args) if flag in ("-c", "--config")]
    for text in (*reversed(given), read_text(config_folder(env) / "config.toml")):
        value = _parse_toml(text)
        for name in path:
            value = value[name]
        if value.raw:
            return str(value.raw)
    return ""


def own_provider(profile: Profile, env: Mapping[str, str]) -> str | None:
    """The name of the provider that the user has chosen in place of OpenAI, if any."""
    name = setting(profile, env, "model_provider")
    return None if name in ("", "openai") else name


def key_variables(profile: Profile, env: Mapping[str, str]) -> tuple[str, ...]:
    """The variable, if any, that Codex takes a key from for a profile with no `base_url`. It overrides the login."""
    if (name := own_provider(profile, env)) is None:
        return ("CODEX_API_KEY",)  # It does not read OPENAI_API_KEY.
    if variable := setting(profile, env, "model_providers", name, "env_key"):
        return (variable,)
    return ("CODEX_API_KEY",) if setting(profile, env, "model_providers", name, "requires_openai_auth") else ()


def _parse_toml(text: str) -> JsonValue:
    name, _, value = text.partition("=")
    for attempt in (text, f"{name}='{value}'"):  # On the command line, a string needs no quotes.
        with suppress(tomllib.TOMLDecodeError):
            return JsonValue(tomllib.loads(attempt))
    return JsonValue()
