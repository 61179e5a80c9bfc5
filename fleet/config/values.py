"""The kinds of value that a key can have: how each is read from text, and what the reference calls it."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

from pydantic import AfterValidator, BeforeValidator, PlainValidator, ValidationInfo

from fleet.model import follow_up, hours, routes, routing, settings
from fleet.model.address import Address, absolute, parse_address, slug
from fleet.model.fit import REASONING, parse_ctx
from fleet.model.frozen import frozen
from fleet.model.hosts import parse_host
from fleet.model.schedules import parse_cron
from fleet.model.tasks import TEAM_KEY
from fleet.model.text import suggest
from fleet.model.units import DAY, parse_duration, parse_size

T = TypeVar("T")

FLAGS = {
    **dict.fromkeys(("true", "yes", "on", "y", "1"), True),
    **dict.fromkeys(("false", "no", "off", "n", "0"), False),
}
_NOT_A_REF = re.compile(r"^[-/.+]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|[/.]$|\.lock(/|$)")
_SECRET_NAME = re.compile(r"(?i)(^|_)(TOKEN|SECRET|API_?KEY)(_|$)|PASSW(OR)?D")


@dataclass
class Context:
    """What a value is checked against. It lets one pass find every error, cross-references included."""

    base: Path
    profiles: frozenset[str] = frozenset()
    """The names of the known profiles. If there are none, any name is accepted."""
    repos: dict[str, str] = field(default_factory=dict)


@frozen
class TypeName:
    """What the config reference calls a type of value."""

    name: str


def quote(text: str) -> str:
    return f'"{text}"' if len(text) <= 80 else f'"{text[:77]}..."'


def _text(value: object) -> str:
    if not isinstance(value, str):
        found = "empty" if value is None else "a list" if isinstance(value, list) else "a mapping"
        raise ValueError(f"is {found}. Give one value, in quotes if it holds ': ' or starts with a bracket.")
    if not value.strip() or "\0" in value:
        raise ValueError("is blank or holds a NUL character. Give a value, or remove the key.")
    return value.strip()


def _read(value: object, parse: Callable[[str], T]) -> T:
    """Parse one text value. An error from `parse` is the rest of a sentence, and the value is put before it."""
    text = _text(value)
    try:
        return parse(text)
    except ValueError as error:
        raise ValueError(f"{quote(text)} {error}") from None


def _parsed_by(parse: Callable[[str], Any]) -> PlainValidator:
    return PlainValidator(lambda value: _read(value, parse))


def _context(info: ValidationInfo) -> Context:
    assert isinstance(info.context, Context)
    return info.context


def _version(text: str) -> int:
    if text not in ("1", "1.0"):
        raise ValueError("is not a version that this release reads. Write 1, or upgrade autospec-fleet.")
    return 1


def _count(text: str) -> int:
    match = re.fullmatch(r"\+?([0-9]{1,9})(\.0+)?", text)
    if not match or int(match[1]) < 1:
        raise ValueError("is not a whole number of at least 1. Write one, such as 2.")
    return int(match[1])


def _flag(text: str) -> bool:
    if text.lower() not in FLAGS:
        raise ValueError("is neither true nor false. Write one of those.")
    return FLAGS[text.lower()]


def _wait(text: str) -> float:
    if (seconds := parse_duration(text)) > 365 * DAY:
        raise ValueError("is longer than a year. Shorten it.")
    return seconds


def _duration(text: str) -> float:
    if (seconds := _wait(text)) < 0.05:
        raise ValueError("is too short. Write it like 90s, 10m or 2h.")
    return seconds


def _size(text: str) -> int:
    if (size := parse_size(text)) < 1000:
        raise ValueError("is less than 1KB. Add a unit, as in 50MB.")
    return size


def _retention(text: str) -> float:
    if (seconds := parse_duration(text)) < 2 * DAY:
        raise ValueError("is less than 2d, the history that budgets need. Write it like 90d.")
    return seconds


def _dollars(text: str) -> float:
    match = re.fullmatch(r"(?i)\$? ?((?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]{0,9})(?:\.[0-9]{1,6})?) ?(?:usd|\$)?", text)
    if not match or not match[1]:
        raise ValueError("is not an amount of dollars. Write it like 20 or 2.50.")
    return float(match[1].replace(",", ""))


def _tokens(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?([kmb]?)", re.sub("[,_](?=[0-9]{3})", "", text.lower()))
    if not match:
        raise ValueError("is not a number of tokens. Write it like 500k, 2M or 2000000.")
    return int(float(match[1]) * {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}[match[2]])


def _share(text: str) -> float:
    """Parse a percentage or a fraction: `30` and `0.3` both mean 30%. A bare `1` is ambiguous, and is refused."""
    match = re.fullmatch(r"([0-9]{0,3}\.?[0-9]{1,6}) ?(%?)", text)
    if not match or float(match[1]) > 100 or (float(match[1]) == 1 and not match[2]):
        raise ValueError("is not a percentage. Write it like 30%.")
    return float(match[1]) / (100 if match[2] or float(match[1]) > 1 else 1)


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._:-]*", text):
        raise ValueError("is not a name. Use letters, digits and . _ : -, starting with a letter or digit.")
    return text


def _ref(text: str) -> str:
    if _NOT_A_REF.search(text):
        raise ValueError("is not a name that git allows for a branch. Write it like main or release/2.")
    return text.removeprefix("refs/heads/")


def _model(text: str) -> str:
    if not re.fullmatch(r"\w\S*", text):
        raise ValueError("is not a model's name. Write it like sonnet or ollama/qwen3:32b.")
    return text


def _ctx(text: str) -> int:
    if not (tokens := parse_ctx(text)):
        raise ValueError("is not a number of tokens. Write it like 64k or 200000.")
    return tokens


def _reasoning(text: str) -> str:
    if text.lower() not in REASONING:
        raise ValueError(f"is not one of the choices. {suggest(text, REASONING)}")
    return text.lower()


def _label(text: str) -> str:
    if "," in text or len(text) > 50 or not text.isprintable():
        raise ValueError("is not one label's name. Write it like auto-implement.")
    return text


def _login(text: str) -> str:
    if not re.fullmatch(r"@?\w[\w.-]*(/\w[\w.-]*)?", text):
        raise ValueError("is not a login or a team. Write it like name or org/team.")
    return text.removeprefix("@")


def _bot_login(text: str) -> str:
    if not re.fullmatch(r"@?\w[\w.-]*(\[bot\])?", text):
        raise ValueError("is not a bot's login. Write it like name[bot] for a GitHub app, or name for an account.")
    return text.removeprefix("@")


def _server(text: str) -> str:
    if not re.fullmatch(r"(?i)https?://(\w[\w.-]*|\[[0-9a-f:]+\])(:[0-9]+)?(/[^\s\"\\]*)?", text, re.ASCII):
        raise ValueError("is not a server's address. Write it like http://127.0.0.1:11434.")
    return text.rstrip("/")


def _database(value: object) -> str:
    """Check a PostgreSQL URL. The errors never repeat the value, which may hold a password."""
    text = _text(value).strip()
    if not re.fullmatch(r"postgres(ql)?://\S*", text):
        raise ValueError("is not a PostgreSQL URL. Write it like postgresql://fleet@db.example.org/fleet.")
    if re.search(r"^\w+://[^/@]*:.*@|[?&](ssl)?password=", unquote(text)):
        raise ValueError("holds a password. Put that in ~/.pgpass or PGPASSWORD, where libpq looks for it.")
    return text


def _lease(text: str) -> float:
    if (seconds := parse_duration(text)) < 2:
        raise ValueError("is too short to be renewed. Write it like 15m.")
    return seconds


def _choice(kind: Collection[StrEnum]) -> PlainValidator:
    def parse(text: str) -> StrEnum:
        for choice in kind:
            if choice == text.lower().replace("_", "-"):
                return choice
        raise ValueError(f"is not one of the choices. {suggest(text, kind)}")

    return _parsed_by(parse)


def _refuse_issue_tracker(value: object) -> object:
    if isinstance(value, str) and (kind := value.lower()) in settings.ISSUE_TRACKERS:
        raise ValueError(
            f"says where the code is hosted, and {kind.title()} hosts no code. "
            f"For its issues, write `issues: {{source: {kind}, team: ENG}}`."
        )
    return value


def _team_key(text: str) -> str:
    if not re.fullmatch(TEAM_KEY, text.upper()):
        raise ValueError("is not a team's key. Write what stands before the number in its issues, like ENG in ENG-12.")
    return text.upper()


def _choices(kind: Collection[StrEnum]) -> TypeName:
    return TypeName(", ".join(f"`{choice}`" for choice in kind))


def _variable(value: object) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name := _text(value), re.ASCII):
        # Not quoted: NAME=value is the usual mistake, and the value is the usual secret.
        raise ValueError("is not the name of a variable. Give the name alone, with no $ and no value.")
    return name


def _environment(value: object) -> tuple[tuple[str, str], ...]:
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


def _branch_prefix(text: str) -> str:
    branch = f"{text}{settings.TASK_BRANCH_MARK}1"
    if _NOT_A_REF.search(branch) or branch.startswith("refs/"):
        raise ValueError("cannot start the name of a branch. Write it like bots/ or fleet-.")
    return text


def _arguments(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) and "\0" not in item for item in value):
        raise ValueError("is not a list of words. Write it like [ruff, check], quoting any that holds ': '.")
    return tuple(value)


def _path_globs(value: object) -> tuple[str, ...]:
    from pathspec import GitIgnoreSpec

    globs = _arguments(value)
    for glob in globs:
        try:
            GitIgnoreSpec.from_lines([glob])
        except (ValueError, re.error):
            raise ValueError(f"{quote(glob)} is not a glob. Write it like deploy/ or '*.tf'.") from None
    return globs


def _command(value: object) -> settings.Command:
    if not isinstance(value, list):
        return ("sh", "-c", _text(value))
    if not value or not value[0]:
        raise ValueError("names no program. Write it like [npm, test], or remove the key.")
    return _arguments(value)


def _path(value: object, info: ValidationInfo) -> Path:
    return absolute(_text(value), _context(info).base)


def _wrapper(value: object, info: ValidationInfo) -> settings.Command:
    """Check a command that wraps another. A relative path is made absolute, or it would name a file in the clone."""
    if isinstance(value, str) and re.match(r"""\s*["']?[\w.][\w.-]*/""", value):
        raise ValueError(f"{quote(value)} would name a file in the run's clone. Write it as a list, like [./wrapper].")
    program, *arguments = _command(value)
    return (str(_path(program, info)) if "/" in program else program, *arguments)


def _host(value: object) -> str:
    text = _text(value)
    try:
        return str(parse_host(text))
    except ValueError as error:
        if quote(text) in str(error):
            raise
        raise ValueError(f"{quote(text)} cannot be used. {error}") from None


def _address(value: object, info: ValidationInfo) -> Address:
    return _read(value, lambda text: parse_address(text, _context(info).base))


def _unique(address: Address, info: ValidationInfo) -> Address:
    # Letter case is ignored because forges and macOS ignore it.
    key, seen = slug(address.path).casefold(), _context(info).repos
    if key in seen:
        raise ValueError(f"{address.path} is already listed, as {seen[key]}. Keep one of the two.")
    seen[key] = address.url
    return address


def _slash_command(text: str) -> str:
    if not re.fullmatch(r"/\w[\w.:-]*", text, re.ASCII):
        raise ValueError("is not a slash command. Write it like /octo:debug.")
    return text.removeprefix("/")


def check_profile(name: str, known: frozenset[str]) -> str:
    if known and name not in known | {settings.TIER_A, settings.TIER_B}:
        hint = suggest(name, known) or "Define it under model_profiles."
        raise ValueError(f"unknown profile {quote(name)}. {hint}")
    return name


def _profile(value: object, info: ValidationInfo) -> str:
    return check_profile(_read(value, _name), _context(info).profiles)


Version = Annotated[int, _parsed_by(_version), TypeName("`1`")]
Count = Annotated[int, _parsed_by(_count), TypeName("number")]
Flag = Annotated[bool, _parsed_by(_flag), TypeName("true or false")]
Duration = Annotated[float, _parsed_by(_duration), TypeName("duration")]
Wait = Annotated[float, _parsed_by(_wait), TypeName("duration")]
Size = Annotated[int, _parsed_by(_size), TypeName("size")]
SizeOrZero = Annotated[int, _parsed_by(lambda text: parse_size(text) and _size(text)), TypeName("size")]
Lease = Annotated[float, _parsed_by(_lease), TypeName("duration")]
Database = Annotated[str, PlainValidator(_database), TypeName("URL")]
Retention = Annotated[float, _parsed_by(_retention), TypeName("duration")]
Name = Annotated[str, _parsed_by(_name), TypeName("name")]
TeamKey = Annotated[str, _parsed_by(_team_key), TypeName("key")]
Ref = Annotated[str, _parsed_by(_ref), TypeName("git ref")]
Variable = Annotated[str, PlainValidator(_variable), TypeName("variable name")]
Environment = Annotated[tuple[tuple[str, str], ...], PlainValidator(_environment), TypeName("variable name to text")]
BranchPrefix = Annotated[str, _parsed_by(_branch_prefix), TypeName("text")]
Command = Annotated[settings.Command, PlainValidator(_command), TypeName("command")]
Wrapper = Annotated[settings.Command, PlainValidator(_wrapper), TypeName("command")]
Host = Annotated[str, PlainValidator(_host), TypeName("host")]
Folder = Annotated[Path, PlainValidator(_path), TypeName("path")]
Url = Annotated[Address, PlainValidator(_address), TypeName("URL")]
RepoUrl = Annotated[Url, AfterValidator(_unique)]
ProfileName = Annotated[str, PlainValidator(_profile), TypeName("profile name")]
Worker = Annotated[settings.WorkerKind, _choice(settings.WorkerKind), _choices(settings.WorkerKind)]
Tracker = Annotated[
    settings.TrackerKind,
    _choice(settings.CODE_HOSTS),
    BeforeValidator(_refuse_issue_tracker),
    _choices(settings.CODE_HOSTS),
]
IssueTracker = Annotated[settings.TrackerKind, _choice(settings.ISSUE_TRACKERS), _choices(settings.ISSUE_TRACKERS)]
Harness = Annotated[settings.HarnessKind, _choice(settings.HarnessKind), _choices(settings.HarnessKind)]
AgentHarness = Annotated[settings.HarnessKind, _choice(settings.AGENT_HARNESSES), _choices(settings.AGENT_HARNESSES)]
Thinking = Annotated[routes.Thinking, _choice(routes.Thinking), _choices(routes.Thinking)]
Permissions = Annotated[settings.Permissions, _choice(settings.Permissions), _choices(settings.Permissions)]
Model = Annotated[str, _parsed_by(_model), TypeName("model name")]
Server = Annotated[str, _parsed_by(_server), TypeName("URL")]
Arguments = Annotated[tuple[str, ...], PlainValidator(_arguments), TypeName("list of words")]
PathGlobs = Annotated[tuple[str, ...], PlainValidator(_path_globs), TypeName("list of globs")]
Ctx = Annotated[int, _parsed_by(_ctx), TypeName("tokens")]
Reasoning = Annotated[str, _parsed_by(_reasoning), TypeName("`shallow`, `medium`, `deep`")]
Label = Annotated[str, _parsed_by(_label), TypeName("label")]
Text = Annotated[str, PlainValidator(_text), TypeName("text")]
SlashCommand = Annotated[str, _parsed_by(_slash_command), TypeName("slash command")]
OnDoubt = Annotated[routing.OnDoubt, _choice(routing.OnDoubt), _choices(routing.OnDoubt)]
OnRedBase = Annotated[settings.OnRedBase, _choice(settings.OnRedBase), _choices(settings.OnRedBase)]
Trigger = Annotated[follow_up.Trigger, _choice(follow_up.Trigger), _choices(follow_up.Trigger)]
Login = Annotated[str, _parsed_by(_login), TypeName("login")]
BotLogin = Annotated[str, _parsed_by(_bot_login), TypeName("login")]
Kind = Annotated[routes.Kind, _choice(routes.Kind), _choices(routes.Kind)]
Workflow = Annotated[routes.Workflow, _choice(routes.Workflow), TypeName("workflow")]
Role = Annotated[routes.Role, _choice(routes.Role), TypeName("role")]
Tier = Annotated[routes.Tier, _choice(routes.Tier), TypeName("tier")]
Dollars = Annotated[float, _parsed_by(_dollars), TypeName("dollars")]
Tokens = Annotated[int, _parsed_by(_tokens), TypeName("tokens")]
Share = Annotated[float, _parsed_by(_share), TypeName("percentage")]
Cron = Annotated[str, _parsed_by(parse_cron), TypeName("cron expression")]
Hours = Annotated[hours.Hours, _parsed_by(hours.parse_hours), TypeName("span of hours")]
