"""Which sources a saved `setup` depends on, and which saved results go first."""

import os
import time

import pytest

from fleet.process.locks import Lock
from fleet.workspace.setup_cache.sources import SourceFinder, Sources
from fleet.workspace.setup_cache.storage import MAX_AGE, spare_files


@pytest.mark.parametrize(
    ("source", "copy", "text", "expected"),
    [
        ("src/app/a.py", "site/app/a.py", "x", Sources(("src/app/a.py",), ("src/",))),
        ("app/deep/a.py", "site/app/deep/a.py", "x", Sources(("app/deep/a.py",), ("app/",))),
        ("app.py", "site/app.py", "x", Sources(("app.py",), (), (".py",))),
        ("app/__init__.py", "site/app/__init__.py", "", Sources(("app/__init__.py",), ("app/",))),
        ("tests/__init__.py", "site/pip/__init__.py", "", Sources()),
        ("LICENSE.txt", "site/app.dist-info/LICENSE.txt", "x", Sources(("LICENSE.txt",))),
        ("config/env.example", "config/env", "x", Sources(("config/env.example",))),
    ],
)
def test_copy_makes_its_source_and_its_neighbours_count(tmp_path, source, copy, text, expected):
    for name in (source, copy):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    finder = SourceFinder(tmp_path, {source: "100644 blob 1"})
    finder.add_original(source, len(text))
    finder.add_output(str(tmp_path / copy), len(text))
    assert finder.found() == expected


@pytest.mark.parametrize(
    ("read", "changed", "counts"),
    [
        ("src/a.ts", "src/a.ts", True),
        ("src/a.ts", "src/b.ts", False),
        ("src/a.ts", "src/new.ts", False),
        ("src/a.ts src/b.ts", "src/deep/new.ts", True),
        ("src/a.ts src/b.ts", "src/a.test.ts", False),
        ("src/a.ts src/b.ts", "src/new.md", False),
        ("src/a.ts src/b.ts", "test/new.ts", False),
        ("only.c", "new.c", True),
        ("Makefile", "NEWS", False),
        ("src/a.ts src/", "src/new.ts", True),
        ("src/", "src/new.ts", False),
        ("bin/tool", "bin/new", True),
        ("LICENSE.txt /", "new.txt", False),
        ("db/", "db/first.sql", True),
    ],
)
def test_read_file_counts_and_so_does_a_new_one_that_a_build_would_find(tmp_path, read, changed, counts):
    names = ("LICENSE.txt", "Makefile", "bin/tool", "db/.gitkeep", "only.c", "src/a.test.ts", "src/a.ts", "src/b.ts")
    tree = dict.fromkeys(names, "100644 blob 1")
    finder = SourceFinder(tmp_path, tree)
    finder.add_read(tree.keys() & read.split(), [name[:-1] for name in read.split() if name.endswith("/")])
    sources = finder.found()
    assert (sources.version_in(tree | {changed: "100644 blob 2"}) != sources.version_in(tree)) == counts


def test_least_recently_used_and_abandoned_files_are_spare(tmp_path):
    ages = {"a/new.1.entry": 1, "b/mid.1.entry": 2, "a/old.1.entry": 3, "a/live.draft": 4, "a/dead.draft": 5}
    for name, age in (ages | {"b/expired.1.entry": MAX_AGE + 1}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (time.time() - age,) * 2)
    with Lock.take(tmp_path / "a/live.lock"):
        assert [path.name for path in spare_files(tmp_path, 25)] == ["old.1.entry", "dead.draft", "expired.1.entry"]
