"""Frozen dataclasses that are cheap to define.

`@dataclass(frozen=True)` compiles six methods for each class, every time that its module is imported. That was a
quarter of the time of `status`. These classes share their methods, and nothing is compiled.
"""

from collections.abc import Callable
from dataclasses import MISSING, Field, FrozenInstanceError, dataclass, field, fields
from operator import attrgetter
from typing import Any, NoReturn, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """Like `@dataclass(frozen=True)`, without keyword-only fields or `__post_init__`."""
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or `dataclass` writes one, slowly, from the signature.
    made: Any = dataclass(init=False, repr=False, eq=False)(cls)
    made._compared = attrgetter(*[each.name for each in fields(made) if each.compare] or ["__class__"])
    made.__init__ = _initialiser(fields(made))
    made.__eq__, made.__hash__, made.__repr__ = _equals, _hash, _show
    made.__setattr__ = made.__delattr__ = _refuse
    return cls


def _initialiser(declared: tuple[Field[Any], ...]) -> Callable[..., None]:
    """An `__init__` that stores only what it is given. The defaults stay in the class, which saves much memory."""
    names = dict.fromkeys(each.name for each in declared).keys()
    factories = {each.name: each.default_factory for each in declared if each.default_factory is not MISSING}
    # Read from the class, a function would be bound as a method.
    functions = {each.name: each.default for each in declared if callable(each.default)}
    required = {each.name for each in declared if each.default is MISSING and each.name not in factories}

    def initialise(self: object, /, *positional: object, **named: object) -> None:
        values = dict(zip(names, positional, strict=False), **named) if positional else named
        if not names >= values.keys() >= required or len(values) < len(positional) + len(named):
            wrong = ", ".join(sorted((values.keys() - names) | (required - values.keys()))) or "too many values"
            raise TypeError(f"the arguments do not fit the fields of {type(self).__name__}: {wrong}")
        for name, factory in factories.items():
            if name not in values:
                values[name] = factory()
        object.__setattr__(self, "__dict__", functions | values if functions else values)

    return initialise


def _equals(self: Any, other: Any) -> Any:
    return self._compared(self) == self._compared(other) if type(other) is type(self) else NotImplemented


def _hash(self: Any) -> int:
    return hash(self._compared(self))


def _show(self: Any) -> str:
    """The `repr`, exactly as `dataclass` writes it, since stored fingerprints are made from it."""
    shown = ", ".join([f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr])
    return f"{type(self).__qualname__}({shown})"


def _refuse(self: object, name: str, *_: object) -> NoReturn:
    raise FrozenInstanceError(f"cannot change {name} of a {type(self).__name__}")
