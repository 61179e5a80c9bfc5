from fleet.model import codec
from fleet.model.frozen import frozen


@frozen
class Outer:
    inner: "Inner | None" = None
    count: int = 3


@frozen
class Inner:
    name: str


def test_record_comes_back_whole_even_where_a_type_is_written_as_a_string():
    for record in (Outer(), Outer(Inner("a"), count=0)):
        assert codec.loads(Outer, codec.dumps(record)) == record
