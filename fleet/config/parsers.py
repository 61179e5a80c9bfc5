"""Parsers that turn one config value into its type. Each raises ValueError with the rest of a sentence on the key."""

import re
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import unquote

from fleet.model import settings
from fleet.model.fit import REASONING, parse_ctx
from fleet.model.hosts import parse_host
from fleet.model.tasks import TEAM_KEY
from fleet.model.text import suggest
from fleet.model.units import DAY, parse_duration, parse_size

T = TypeVar("T")
FLAGS = {
    **dict.fromkeys(("true", "yes", "on", "y", "1"), True),
    **dict.fromkeys(("false", "no", "off", "n", "0"), False),
}
_THOUSANDS = r"[1-9][0-9]{0,2}(?:,[0-9]{3}){1,4}"
"""Digits in groups. Any other comma may be a decimal one, and 0,500 must not become 500."""
_NOT_A_REF = re.compile(r"^[-/.+]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|[/.]$|\.lock(/|$)")
_SECRET_NAME = re.compile(r"(?i)(^|_)(TOKEN|SECRET|API_?KEY)(_|$)|PASSW(OR)?D")


def quote(text: str) -> str:
    return f'"{text}"' if len(text) <= 80 else f'"{text[:77]}..."'


def parse_text(value: object) -> str:
    if not isinstance(value, str):
        found = "empty" if value is None else "a list" if isinstance(value, list) else "a mapping"
        raise ValueError(f"is {found}. Give one value, in quotes if it holds ': ' or starts with a bracket.")
    if not value.strip() or "\0" in value:
        raise ValueError("is blank or holds a NUL character. Give a value, or remove the key.")
    return value.strip()


def with_value_quoted(value: object, parse: Callable[[str], T]) -> T:
    """Parse one text value. An error from `parse` is the rest of a sentence, and the value is put before it."""
    text = parse_text(value)
    try:
        return parse(text)
    except ValueError as error:
        raise ValueError(f"{quote(text)} {error}") from None


def parse_version(text: str) -> int:
    if text not in ("1", "1.0"):
        raise ValueError("is not a version that this release reads. Write 1, or upgrade autospec-fleet.")
    return 1


def parse_count(text: str) -> int:
    match = re.fullmatch(r"\+?([0-9]{1,9})(\.0+)?", text)
    if not match or int(match[1]) < 1:
        raise ValueError("is not a whole number of at least 1. Write one, such as 2.")
    return int(match[1])


def parse_flag(text: str) -> bool:
    if text.lower() not in FLAGS:
        raise ValueError("is neither true nor false. Write one of those.")
    return FLAGS[text.lower()]


def parse_wait(text: str) -> float:
    if (seconds := parse_duration(text)) > 365 * DAY:
        raise ValueError("is longer than a year. Shorten it.")
    return seconds


def parse_timeout(text: str) -> float:
    if (seconds := parse_wait(text)) < 0.05:
        raise ValueError("is too short. Write it like 90s, 10m or 2h.")
    return seconds


def parse_size_limit(text: str) -> int:
    if (size := parse_size(text)) < 1000:
        raise ValueError("is less than 1KB. Add a unit, as in 50MB.")
    return size


def parse_retention(text: str) -> float:
    if (seconds := parse_duration(text)) < 2 * DAY:
        raise ValueError("is less than 2d, the history that budgets need. Write it like 90d.")
    return seconds


def parse_dollars(text: str) -> float:
    match = re.fullmatch(rf"(?i)\$? ?((?:{_THOUSANDS}|[0-9]{{0,9}})(?:\.[0-9]{{1,6}})?) ?(?:usd|\$)?", text)
    if not match or not match[1]:
        raise ValueError("is not an amount of dollars. Write it like 20 or 2.50.")
    return float(match[1].replace(",", ""))


def parse_tokens(text: str) -> int:
    digits = re.sub("_(?=[0-9]{3})", "", text.lower())
    match = re.fullmatch(rf"((?:{_THOUSANDS}|[0-9]{{1,15}})(?:\.[0-9]+)?) ?([kmb]?)", digits)
    if not match:
        raise ValueError("is not a number of tokens. Write it like 500k, 2M or 2000000.")
    return int(float(match[1].replace(",", "")) * {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}[match[2]])


def parse_share(text: str) -> float:
    """Parse a percentage or a fraction: `30` and `0.3` both mean 30%. A bare `1` is ambiguous, and is refused."""
    match = re.fullmatch(r"([0-9]{0,3}\.?[0-9]{1,6}) ?(%?)", text)
    if not match or float(match[1]) > 100 or (float(match[1]) == 1 and not match[2]):
        raise ValueError("is not a percentage. Write it like 30%.")
    return float(match[1]) / (100 if match[2] or float(match[1]) > 1 else 1)


def parse_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._:-]*", text):
        raise ValueError("is not a name. Use letters, digits and . _ : -, starting with a letter or digit.")
    return text


def parse_ref(text: str) -> str:
    if _NOT_A_REF.search(text):
        raise ValueError("is not a name that git allows for a branch. Write it like main or release/2.")
    return text.removeprefix("refs/heads/")


def parse_model(text: str) -> str:
    if not re.fullmatch(r"\w\S*", text):
        raise ValueError("is not a model's name. Write it like sonnet or ollama/qwen3:32b.")
    return text


def parse_context_size(text: str) -> int:
    if not (tokens := parse_ctx(text)):
        raise ValueError("is not a number of tokens. Write it like 64k or 200000.")
    return tokens


def parse_reasoning(text: str) -> str:
    if text.lower() not in REASONING:
        raise ValueError(f"is not one of the choices. {suggest(text, REASONING)}")
    return text.lower()


def parse_label(text: str) -> str:
    if "," in text or len(text) > 50 or not text.isprintable():
        raise ValueError("is not one label's name. Write it like auto-implement.")
    return text


def parse_login(text: str) -> str:
    if not re.fullmatch(r"@?\w[\w.-]*(/\w[\w.-]*)?", text):
        raise ValueError("is not a login or a team. Write it like name or org/team.")
    return text.removeprefix("@")


def parse_bot_login(text: str) -> str:
    if not re.fullmatch(r"@?\w[\w.-]*(\[bot\])?", text):
        raise ValueError("is not a bot's login. Write it like name[bot] for a GitHub app, or name for an account.")
    return text.removeprefix("@")


def parse_server(text: str) -> str:
    if not re.fullmatch(r"(?i)https?://(\w[\w.-]*|\[[0-9a-f:]+\])(:[0-9]+)?(/[^\s\"\\]*)?", text, re.ASCII):
        raise ValueError("is not a server's address. Write it like http://127.0.0.1:11434.")
    return text.rstrip("/")


def parse_database(value: object) -> str:
    """Check a PostgreSQL URL. The errors never repeat the value, which may hold a password."""
    text = parse_text(value).strip()
    if not re.fullmatch(r"postgres(ql)?://\S*", text):
        raise ValueError("is not a PostgreSQL URL. Write it like postgresql://fleet@db.example.org/fleet.")
    if re.search(r"^\w+://[^/@]*:.*@|[?&](ssl)?password=", unquote(text)):
        raise ValueError("holds a password. Put that in ~/.pgpass or PGPASSWORD, where libpq looks for it.")
    return text


def parse_lease(text: str) -> float:
    if (seconds := parse_duration(text)) < 2:
        raise ValueError("is too short to be renewed. Write it like 15m.")
    return seconds


def refuse_issue_tracker(value: object) -> object:
    if isinstance(value, str) and (kind := value.lower()) in settings.ISSUE_TRACKERS:
        raise ValueError(
            f"says where the code is hosted, and {kind.title()} hosts no code. "
            f"For its issues, write `issues: {{source: {kind}, team: ENG}}`."
        )
    return value


def parse_team_key(text: str) -> str:
    if not re.fullmatch(TEAM_KEY, text.upper()):
        raise ValueError("is not a team's key. Write what stands before the number in its issues, like ENG in ENG-12.")
    return text.upper()


def parse_variable(value: object) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name := parse_text(value), re.ASCII):
        # Not quoted: NAME=value is the usual mistake, and the value is the usual secret.
        raise ValueError("is not the name of a variable. Give the name alone, with no $ and no value.")
    return name


def parse_environment(value: object) -> tuple[tuple[str, str], ...]:
    if not isinstance(value, dict):
        raise ValueError("is not a mapping. Write it like {NODE_ENV: test}. To pass a variable on, use pass_env.")
    return tuple(_assignment(name, "" if text is None else text) for name, text in value.items())


def _assignment(name: str, text: object) -> tuple[str, str]:
    """Check one entry of `env`. The errors never repeat the value, which may be a secret."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError("has a key that is not the name of a variable. Write it like NODE_ENV: test.")
    if not isinstance(text, str) or "\0" in text:
        raise ValueError(f"{name} has no single value. Put the value in quotes.")
    if name.startswith("FLEET_"):
        raise ValueError(f"{name} starts with FLEET_, which is kept for the fleet's own variables. Rename it.")
    if _SECRET_NAME.search(name) and not re.fullmatch(r"/[\w./-]*|\d{0,6}|true|false", text):
        raise ValueError(
            f"{name} is named like a secret, which does not belong in a config file. Name it in pass_env instead, "
            "or set a dummy value inside the command that needs it."
        )
    if re.search(rf"\$\{{?({name}|HOME)\b", text):
        raise ValueError(f"{name} refers to a variable, but values are not expanded. Write the value out in full.")
    return name, text


def parse_branch_prefix(text: str) -> str:
    branch = f"{text}{settings.TASK_BRANCH_MARK}1"
    if _NOT_A_REF.search(branch) or branch.startswith("refs/"):
        raise ValueError("cannot start the name of a branch. Write it like bots/ or fleet-.")
    return text


def parse_arguments(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) and "\0" not in item for item in value):
        raise ValueError("is not a list of words. Write it like [ruff, check], quoting any that holds ': '.")
    return tuple(value)


def parse_path_globs(value: object) -> tuple[str, ...]:
    from pathspec import GitIgnoreSpec

    globs = parse_arguments(value)
    for glob in globs:
        try:
            GitIgnoreSpec.from_lines([glob])
        except (ValueError, re.error):
            raise ValueError(f"{quote(glob)} is not a glob. Write it like deploy/ or '*.tf'.") from None
    return globs


def parse_command(value: object) -> settings.Command:
    if not isinstance(value, list):
        return ("sh", "-c", parse_text(value))
    if not value or not value[0]:
        raise ValueError("names no program. Write it like [npm, test], or remove the key.")
    return parse_arguments(value)


def parse_allowed_host(value: object) -> str:
    text = parse_text(value)
    try:
        return str(parse_host(text))
    except ValueError as error:
        if quote(text) in str(error):
            raise
        raise ValueError(f"{quote(text)} cannot be used. {error}") from None


def parse_slash_command(text: str) -> str:
    if not re.fullmatch(r"/\w[\w.:-]*", text, re.ASCII):
        raise ValueError("is not a slash command. Write it like /octo:debug.")
    return text.removeprefix("/")
