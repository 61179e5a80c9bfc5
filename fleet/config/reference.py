"""The example file and the key reference, generated from the schema so that they cannot drift from it."""

import posixpath
import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any, get_args, get_origin, get_type_hints

import yaml
from pydantic.fields import FieldInfo

from fleet.config import document, routing
from fleet.config.issues import IssuesBlock
from fleet.config.sandbox import SandboxBlock
from fleet.config.schedules import ScheduleEntry
from fleet.config.schema import (
    MAX_REPOS,
    SUITE_PROFILE_KEYS,
    AccountEntry,
    FleetFile,
    NodeFile,
    ProfileEntry,
    PullRequestBlock,
    RepoEntry,
    Settings,
    SyncBlock,
)
from fleet.config.section import ConfigSection
from fleet.config.validate import section_in
from fleet.config.values import TypeName

_NOTICE = "Generated from the schema in fleet/config/ by scripts/generate-docs."
_LINK = re.compile(r"\[([^]]+)]\(([^)]+)\)")
_SECTIONS: dict[str, type[ConfigSection]] = {
    "Fleet file": FleetFile,
    "Settings": Settings,
    "Issues": IssuesBlock,
    "Pull request": PullRequestBlock,
    "Sandbox": SandboxBlock,
    "Repo": RepoEntry,
    "Profile": ProfileEntry,
    "Account": AccountEntry,
    "Schedule": ScheduleEntry,
    "Sync": SyncBlock,
    "Routing": routing.RoutingBlock,
    "Auto think": routing.AutoThinkBlock,
    "Thinking rule": routing.ThinkingRule,
    "Route rule": routing.RouteRule,
    "Prompts": routing.PromptsBlock,
    "Agents": routing.AgentsBlock,
    "Agent defaults": routing.AgentDefaults,
    "Node file": NodeFile,
}


def example_file() -> str:
    top = _own_keys(FleetFile)
    repo = _own_keys(RepoEntry) | {"verify": Settings.model_fields["verify"]}
    entry = _example(repo, {"verify": "python -m pytest"})
    first_key = next(i for i, line in enumerate(entry) if not line.startswith("#"))
    lines = [
        f"# {_NOTICE}",
        "# Copy it to autospec-fleet.yml. docs/reference/config-keys.md lists every key.",
        "",
        *_example(top),
        "",
        "# Settings: here for every repo, or inside one repo's entry.",
        "",
        *_example(Settings.model_fields),
        "",
        "repos:",
        *(f"{'  - ' if i == first_key else '    '}{line}" for i, line in enumerate(entry)),
        "",
        "model_profiles:",
        f"  {_sample(top['default_profile'])}:",
        *(f"    {line}" for line in _example({k: f for k, f in ProfileEntry.model_fields.items() if f.examples})),
    ]
    return "\n".join(lines) + "\n"


def reference_page() -> str:
    lines = [f"<!-- {_NOTICE} -->", "", "# Config keys", ""]
    lines += [
        "[Configuration](configuration.md) explains how the files fit together and how values are written.",
        'A key that is marked "Builtin only" applies to repos with `worker: builtin`.',
        "The globs of `setup_inputs` and `protected_paths` are read as in `.gitignore`.",
    ]
    for title, section in _SECTIONS.items():
        hints = get_type_hints(section, include_extras=True)
        lines += ["", f"## {title}", "", str(section.__doc__), "", "| Key | Value | Default | Meaning |"]
        lines += ["|---|---|---|---|"]
        for name, field in _own_keys(section).items():
            lines.append(f"| `{name}` | {_type_name(hints[name])} | {_default(field)} | {field.description} |")
    unused = ", ".join(f"`{name}`" for name in sorted(SUITE_PROFILE_KEYS - set(ProfileEntry.model_fields)))
    lines += [
        "",
        "## The suite's profile keys",
        "",
        "Any profile may have the keys that the autospec suite reads, and the fleet ignores them:",
        f"{unused}.",
        "In `model-profiles.yml`, it ignores every other unknown key too.",
        "",
        "## Limits",
        "",
        "| Of | Limit |",
        "|---|---|",
        f"| File size | {document.MAX_BYTES // 10**6} MB |",
        f"| Nesting | {document.MAX_DEPTH} levels |",
        f"| Values, with aliases expanded | {document.MAX_VALUES:,} |",
        f"| Repos | {MAX_REPOS:,} |",
    ]
    return "\n".join(lines) + "\n"


def _own_keys(section: type[ConfigSection]) -> dict[str, FieldInfo]:
    return {name: field for name, field in section.model_fields.items() if name in section.__annotations__}


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if not field.default:
        return ""
    return f"`[{', '.join(field.default)}]`" if isinstance(field.default, list) else f"`{field.default}`"


def _as_comment(description: str) -> list[str]:
    """Wrap a description for the example file. Its links become a sentence that names the page from the repo's root."""
    pages = [posixpath.normpath(f"docs/reference/{target}") for _, target in _LINK.findall(description)]
    text = " ".join([_LINK.sub(r"\1", description), *(f"See {page}." for page in pages)])
    return [f"# {line}" for line in textwrap.wrap(text, 100, break_on_hyphens=False)]


def _sample(field: FieldInfo) -> Any:
    if field.examples:
        return field.examples[0]
    return yaml.safe_load(field.default) if isinstance(field.default, str) else None


def _example(fields: dict[str, FieldInfo], samples: dict[str, str] | None = None) -> list[str]:
    lines = []
    for name, field in fields.items():
        if (value := (samples or {}).get(name, _sample(field))) is not None:
            lines += _as_comment(str(field.description))
            lines.append(yaml.safe_dump({name: value}, default_flow_style=True).strip()[1:-1])
    return lines


def _type_name(hint: Any) -> str:
    parts = list(_parts([hint]))
    if section := section_in(hint):
        title = next(title for title, known in _SECTIONS.items() if known is section)
        name = f"[{title.lower()}](#{title.lower().replace(' ', '-')})"
    else:
        *_, name = (part.name for part in parts if isinstance(part, TypeName))
    origins = {get_origin(part) for part in parts}
    return f"list of {name}" if list in origins else f"name to {name}" if dict in origins else name


def _parts(hints: Iterable[Any]) -> Iterator[Any]:
    for hint in hints:
        yield hint
        yield from _parts(get_args(hint))
