from dataclasses import FrozenInstanceError, asdict, dataclass, field, replace

import pytest

from fleet.model.frozen import frozen


def define(decorate):
    @decorate
    class Point:
        x: int
        y: int = 2
        tags: tuple = field(default_factory=tuple)
        note: str = field(default="", compare=False, repr=False)

    return Point


Ours, Standard = define(frozen), define(dataclass(frozen=True))


@pytest.mark.parametrize(
    ("positional", "named"), [((1,), {}), ((1, 3, ("a",), "b"), {}), ((1,), {"note": "b"}), ((), {"y": 5, "x": 4})]
)
def test_behaves_as_a_frozen_dataclass(positional, named):
    ours, standard = Ours(*positional, **named), Standard(*positional, **named)
    assert (repr(ours), hash(ours), asdict(ours)) == (repr(standard), hash(standard), asdict(standard))
    assert ours == replace(ours, note="other")
    assert ours != replace(ours, y=9)
    assert ours != standard


@pytest.mark.parametrize(("positional", "named"), [((), {}), ((1,), {"z": 1}), ((1,), {"x": 1}), ((1,) * 5, {})])
def test_wrong_arguments_are_refused(positional, named):
    with pytest.raises(TypeError, match="Point"):
        Ours(*positional, **named)


def test_cannot_be_changed():
    with pytest.raises(FrozenInstanceError):
        Ours(1).x = 2
    with pytest.raises(FrozenInstanceError):
        del Ours(1).x


def test_function_as_a_default_is_not_bound_to_the_record():
    @frozen
    class Rule:
        applies: object = lambda text: text == "yes"

    assert Rule().applies("yes")
