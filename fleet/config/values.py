"""The kinds of value that a key can have: the parser of each, and what the reference calls it."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, PlainValidator, ValidationInfo

from fleet.config import parsers
from fleet.model import follow_up, hours, routes, routing, settings
from fleet.model.address import Address, absolute, parse_address, slug
from fleet.model.frozen import frozen
from fleet.model.schedules import parse_cron
from fleet.model.text import suggest
from fleet.model.units import parse_size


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


def _parsed_by(parse: Callable[[str], Any]) -> PlainValidator:
    return PlainValidator(lambda value: parsers.with_value_quoted(value, parse))


def _context(info: ValidationInfo) -> Context:
    assert isinstance(info.context, Context)
    return info.context


def _choice(kind: Collection[StrEnum]) -> PlainValidator:
    def parse(text: str) -> StrEnum:
        for choice in kind:
            if choice == text.lower().replace("_", "-"):
                return choice
        raise ValueError(f"is not one of the choices. {suggest(text, kind)}")

    return _parsed_by(parse)


def _choices(kind: Collection[StrEnum]) -> TypeName:
    return TypeName(", ".join(f"`{choice}`" for choice in kind))


def _path(value: object, info: ValidationInfo) -> Path:
    return absolute(parsers.parse_text(value), _context(info).base)


def _wrapper(value: object, info: ValidationInfo) -> settings.Command:
    """Check a command that wraps another. A relative path is made absolute, or it would name a file in the clone."""
    if isinstance(value, str) and re.match(r"""\s*["']?[\w.][\w.-]*/""", value):
        raise ValueError(
            f"{parsers.quote(value)} would name a file in the run's clone. Write it as a list, like [./wrapper]."
        )
    program, *arguments = parsers.parse_command(value)
    return (str(_path(program, info)) if "/" in program else program, *arguments)


def _address(value: object, info: ValidationInfo) -> Address:
    return parsers.with_value_quoted(value, lambda text: parse_address(text, _context(info).base))


def _unique(address: Address, info: ValidationInfo) -> Address:
    # Letter case is ignored because forges and macOS ignore it.
    key, seen = slug(address.path).casefold(), _context(info).repos
    if key in seen:
        raise ValueError(f"{address.path} is already listed, as {seen[key]}. Keep one of the two.")
    seen[key] = address.url
    return address


def check_profile(name: str, known: frozenset[str]) -> str:
    if known and name not in known | {settings.TIER_A, settings.TIER_B}:
        hint = suggest(name, known) or "Define it under model_profiles."
        raise ValueError(f"unknown profile {parsers.quote(name)}. {hint}")
    return name


def _profile(value: object, info: ValidationInfo) -> str:
    return check_profile(parsers.with_value_quoted(value, parsers.parse_name), _context(info).profiles)


Version = Annotated[int, _parsed_by(parsers.parse_version), TypeName("`1`")]
Count = Annotated[int, _parsed_by(parsers.parse_count), TypeName("number")]
Flag = Annotated[bool, _parsed_by(parsers.parse_flag), TypeName("true or false")]
Duration = Annotated[float, _parsed_by(parsers.parse_timeout), TypeName("duration")]
Wait = Annotated[float, _parsed_by(parsers.parse_wait), TypeName("duration")]
Size = Annotated[int, _parsed_by(parsers.parse_size_limit), TypeName("size")]
SizeOrZero = Annotated[
    int, _parsed_by(lambda text: parse_size(text) and parsers.parse_size_limit(text)), TypeName("size")
]
Lease = Annotated[float, _parsed_by(parsers.parse_lease), TypeName("duration")]
Database = Annotated[str, PlainValidator(parsers.parse_database), TypeName("URL")]
Retention = Annotated[float, _parsed_by(parsers.parse_retention), TypeName("duration")]
Name = Annotated[str, _parsed_by(parsers.parse_name), TypeName("name")]
TeamKey = Annotated[str, _parsed_by(parsers.parse_team_key), TypeName("key")]
Ref = Annotated[str, _parsed_by(parsers.parse_ref), TypeName("git ref")]
Variable = Annotated[str, PlainValidator(parsers.parse_variable), TypeName("variable name")]
Environment = Annotated[
    tuple[tuple[str, str], ...], PlainValidator(parsers.parse_environment), TypeName("variable name to text")
]
BranchPrefix = Annotated[str, _parsed_by(parsers.parse_branch_prefix), TypeName("text")]
Command = Annotated[settings.Command, PlainValidator(parsers.parse_command), TypeName("command")]
Wrapper = Annotated[settings.Command, PlainValidator(_wrapper), TypeName("command")]
Host = Annotated[str, PlainValidator(parsers.parse_allowed_host), TypeName("host")]
Folder = Annotated[Path, PlainValidator(_path), TypeName("path")]
Url = Annotated[Address, PlainValidator(_address), TypeName("URL")]
RepoUrl = Annotated[Url, AfterValidator(_unique)]
ProfileName = Annotated[str, PlainValidator(_profile), TypeName("profile name")]
Worker = Annotated[settings.WorkerKind, _choice(settings.WorkerKind), _choices(settings.WorkerKind)]
Tracker = Annotated[
    settings.TrackerKind,
    _choice(settings.CODE_HOSTS),
    BeforeValidator(parsers.refuse_issue_tracker),
    _choices(settings.CODE_HOSTS),
]
IssueTracker = Annotated[settings.TrackerKind, _choice(settings.ISSUE_TRACKERS), _choices(settings.ISSUE_TRACKERS)]
Harness = Annotated[settings.HarnessKind, _choice(settings.HarnessKind), _choices(settings.HarnessKind)]
AgentHarness = Annotated[settings.HarnessKind, _choice(settings.AGENT_HARNESSES), _choices(settings.AGENT_HARNESSES)]
Thinking = Annotated[routes.Thinking, _choice(routes.Thinking), _choices(routes.Thinking)]
Permissions = Annotated[settings.Permissions, _choice(settings.Permissions), _choices(settings.Permissions)]
Model = Annotated[str, _parsed_by(parsers.parse_model), TypeName("model name")]
Server = Annotated[str, _parsed_by(parsers.parse_server), TypeName("URL")]
Arguments = Annotated[tuple[str, ...], PlainValidator(parsers.parse_arguments), TypeName("list of words")]
PathGlobs = Annotated[tuple[str, ...], PlainValidator(parsers.parse_path_globs), TypeName("list of globs")]
Ctx = Annotated[int, _parsed_by(parsers.parse_context_size), TypeName("tokens")]
Reasoning = Annotated[str, _parsed_by(parsers.parse_reasoning), TypeName("`shallow`, `medium`, `deep`")]
Label = Annotated[str, _parsed_by(parsers.parse_label), TypeName("label")]
Text = Annotated[str, PlainValidator(parsers.parse_text), TypeName("text")]
SlashCommand = Annotated[str, _parsed_by(parsers.parse_slash_command), TypeName("slash command")]
OnDoubt = Annotated[routing.OnDoubt, _choice(routing.OnDoubt), _choices(routing.OnDoubt)]
OnRedBase = Annotated[settings.OnRedBase, _choice(settings.OnRedBase), _choices(settings.OnRedBase)]
Trigger = Annotated[follow_up.Trigger, _choice(follow_up.Trigger), _choices(follow_up.Trigger)]
Login = Annotated[str, _parsed_by(parsers.parse_login), TypeName("login")]
BotLogin = Annotated[str, _parsed_by(parsers.parse_bot_login), TypeName("login")]
Kind = Annotated[routes.Kind, _choice(routes.Kind), _choices(routes.Kind)]
Workflow = Annotated[routes.Workflow, _choice(routes.Workflow), TypeName("workflow")]
Role = Annotated[routes.Role, _choice(routes.Role), TypeName("role")]
Tier = Annotated[routes.Tier, _choice(routes.Tier), TypeName("tier")]
Dollars = Annotated[float, _parsed_by(parsers.parse_dollars), TypeName("dollars")]
Tokens = Annotated[int, _parsed_by(parsers.parse_tokens), TypeName("tokens")]
Share = Annotated[float, _parsed_by(parsers.parse_share), TypeName("percentage")]
Cron = Annotated[str, _parsed_by(parse_cron), TypeName("cron expression")]
Hours = Annotated[hours.Hours, _parsed_by(hours.parse_hours), TypeName("span of hours")]
