import tracemalloc
from types import SimpleNamespace

import pytest

from fleet.evidence.review import LARGEST_FILE, review
from tests.support.history import History

TEST = "def test_one():\n    assert 1\n"
LARGE = TEST + "#" * LARGEST_FILE
UNREAD = "and is too large (over 2MB) to check its tests"


@pytest.mark.parametrize(
    ("path", "old", "new", "weakened"),
    [
        ("tests/test_a.py", None, LARGE, ()),
        ("tests/test_a.py", TEST, LARGE, (f"tests/test_a.py was edited, {UNREAD}",)),
        ("tests/test_a.py", LARGE, TEST, (f"tests/test_a.py was edited, {UNREAD}",)),
        ("tests/test_a.py", LARGE, None, (f"tests/test_a.py was deleted, {UNREAD}",)),
        ("tests/conftest.py", None, LARGE, (f"tests/conftest.py was added, {UNREAD}",)),
        ("pytest.ini", None, LARGE, ("the test configuration pytest.ini was added",)),
    ],
    ids=["added", "grown", "shrunk", "deleted", "conftest", "configuration"],
)
def test_large_file_is_not_read_and_is_a_doubt_if_it_could_weaken_the_tests(tmp_path, path, old, new, weakened):
    history = History(tmp_path)
    base, commit = history.commit({path: old} if old else {}), history.commit({path: new})
    repo = SimpleNamespace(checkout=history.path, verify=None, test_files=(), test_config=())
    tracemalloc.start()
    try:
        assert tuple(finding.clause for finding in review(repo, base, commit).findings) == weakened
        assert tracemalloc.get_traced_memory()[1] < LARGEST_FILE / 2
    finally:
        tracemalloc.stop()
