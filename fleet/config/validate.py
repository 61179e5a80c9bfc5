"""Checking a document against the schema, with errors in our words and at the right line."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar, get_args

from pydantic import ValidationError

from fleet.config.document import KEEP_SECRETS_OUT, Document, Location
from fleet.config.section import ConfigSection
from fleet.config.values import Context
from fleet.model.text import suggest

S = TypeVar("S", bound=ConfigSection)

_SECRET_KEY = re.compile(r"(?i)(token|password|passwd|secret|api[_-]?key|credentials?)$")


def validate(document: Document, schema: type[S], context: Context, *, under: str | None = None) -> S | None:
    """Check a document against the schema, and return its content, or None with the reasons in `document`.

    `under` names the key of `schema` that the whole document stands for.
    """
    if document.data is None:
        return None
    try:
        return schema.model_validate({under: document.data} if under else document.data, context=context)
    except ValidationError as failure:
        for error in failure.errors(include_url=False, include_input=False):
            location = tuple(part for part in error["loc"] if part != "[key]")
            document.add_problem(location[1:] if under else location, _message(error, schema, location))
        return None


def section_in(annotation: Any) -> type[ConfigSection] | None:
    """The section inside a type such as `list[RepoEntry]` or `SyncBlock | None`."""
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, ConfigSection):
        return annotation
    return next(filter(None, map(section_in, get_args(annotation))), None)


def _message(error: Mapping[str, Any], schema: type[ConfigSection], location: Location) -> str:
    match error["type"]:
        case "value_error":
            return str(error["ctx"]["error"])
        case "extra_forbidden" if _SECRET_KEY.search(str(location[-1])):
            return f"looks like a credential, which does not belong in a config file. {KEEP_SECRETS_OUT}"
        case "extra_forbidden":
            hint = suggest(str(location[-1]), _section_at(schema, location[:-1]).model_fields)
            return f"unknown key. {hint or 'Remove it; docs/reference/config-keys.md lists the keys.'}"
        case "missing":
            return f"is missing. Add `{location[-1]}:` with its value."
        case "list_type":
            return "is not a list. Write it like [one, two], or put each item on a line that starts with '- '."
        case "dict_type" | "model_type":
            return "is not a mapping. Write indented `key: value` lines under it."
    return str(error["msg"])


def _section_at(section: type[ConfigSection], location: Location) -> type[ConfigSection]:
    for part in location:
        if isinstance(part, str) and part in section.model_fields:
            section = section_in(section.model_fields[part].annotation) or section
    return section
