"""Dataclasses to JSON and back, for the processes that cannot afford pydantic.

Unknown fields are dropped and absent ones take their defaults, so a record crosses an
upgrade in either direction as long as every new field has a default.
"""

import dataclasses
import json
from collections.abc import Callable
from functools import cache
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")

MALFORMED = (ValueError, TypeError, AttributeError, OverflowError, RecursionError)
"""What `build` raises for data of the wrong shape."""

_OMITS_DEFAULT = "omits_default"


def added(default: T) -> T:
    """Declare a field that is written only when it is not at its default.

    Holds store a fingerprint of the config that failed. A new setting must leave that as it was, or an upgrade would
    lift them all.
    """
    return dataclasses.field(default=default, metadata={_OMITS_DEFAULT: True})


def dumps(record: object) -> str:
    return json.dumps(record, default=_plain)


def loads(kind: type[T], text: str | bytes) -> T:
    """Read a `kind` from JSON. Raises ValueError if `text` does not hold one."""
    try:
        return build(kind, json.loads(text))
    except MALFORMED as error:
        raise ValueError(f"not a {kind.__name__}: {error}") from error


def build(kind: type[T], plain: object) -> T:
    """Make a `kind` from dictionaries, lists and scalars."""
    return cast("T", _builder(cast("Any", kind))(plain))


def _plain(value: Any) -> object:
    if isinstance(value, PurePath):
        return str(value)
    found = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
    return {field.name: it for field, it in found if not (_OMITS_DEFAULT in field.metadata and it == field.default)}


@cache
def _builder(kind: Any) -> Callable[[Any], Any]:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        (present,) = (_builder(argument) for argument in arguments if argument is not NoneType)
        return lambda value: None if value is None else present(value)
    if origin is tuple:
        item = _builder(arguments[0])
        return lambda values: tuple(map(item, values))
    if origin is dict:
        item = _builder(arguments[1])
        return lambda values: {key: item(value) for key, value in values.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return _record_builder(kind)
    return cast("Callable[[Any], Any]", kind)


def _record_builder(kind: Any) -> Callable[[Any], Any]:
    hints = get_type_hints(kind)
    fields = [(each.name, each.default, _builder(hints[each.name])) for each in dataclasses.fields(kind)]

    def build_record(values: dict[str, Any]) -> Any:
        given = {}
        for name, default, convert in fields:
            if (value := values.get(name, default)) != default:
                given[name] = convert(value)
        return kind(**given)

    return build_record
