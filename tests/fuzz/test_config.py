"""Reading a config file: its YAML, and then its values."""

import re
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from fleet.config import values
from fleet.config.document import parse_document
from fleet.config.load import load
from fleet.config.schema import FleetFile, NodeFile, ProfilesFile
from fleet.config.validate import section_in
from fleet.model.config import Sources
from fleet.model.errors import ConfigError
from fleet.model.text import decode, one_line
from tests.fuzz.damage import damaged, joined
from tests.fuzz.yaml_files import PIECES, fleet_files

TOKEN = "ghp_" + "a1B2" * 9
FILES = fleet_files().map(lambda file: decode(file[0]))


class TextLoader(yaml.SafeLoader):
    """PyYAML's own parser and constructor, in which only `null` and `<<` are more than text."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


@given(fleet_files())
def test_every_layout_gives_the_data_that_was_written(file):
    content, data, _ = file
    document = parse_document(content, "f")
    assert (document.data, document.problems) == (data, [])


@given(damaged(FILES, st.sampled_from(PIECES)))
def test_damaged_yaml_is_refused_at_a_line_or_read_as_pyyaml_reads_it(text):
    document = parse_document(text.encode(), "f")
    assert document.data is not None or document.problems
    assert all(re.match(r"f:\d+: \S", problem) and problem == one_line(problem) for problem in document.problems)
    if not document.problems:
        try:
            theirs = yaml.load(decode(text.encode()).replace("\xa0", " "), TextLoader)
        except yaml.YAMLError:
            return  # LibYAML allows a little more, such as a tab after a colon.
        assert document.data == with_text_keys(theirs, document.data)


def with_text_keys(theirs, ours):
    """PyYAML reads a key such as `~` as None. We keep its text, and the schema then refuses it."""
    if isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        return list(map(with_text_keys, theirs, ours))
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return ours if None in theirs else {key: with_text_keys(each, ours.get(key)) for key, each in theirs.items()}
    return theirs


WORDS = st.sampled_from(
    [
        *("1", "0", "2.5", "true", "false", "90s", "3d", "50MB", "30%", "64k", "22:00-07:00", "0 3 * * mon", "mine"),
        *("builtin", "autospec-run", "github", "gitlab", "gitea", "linear", "local", "claude", "codex", "opencode"),
        *("command", "high", "heavy", "debug", "ENG", "org/api", "*.example.org", "http://127.0.0.1:1", "ollama/m"),
        *("https://example.org/org/web.git", "/srv/org/lib.git", "postgresql://db/fleet", "/octo:debug"),
    ]
)
ODD = [*PIECES, *("/", "*", "(", "-", ".", "..", "~x", "\0", "\x1b[1m", "²", "٣", "9" * 20, "x" * 300, TOKEN, "://")]
SCALARS = WORDS | WORDS | damaged(WORDS, st.sampled_from(ODD)) | joined(ODD, 3)
ANYTHING = st.one_of(
    SCALARS, SCALARS, st.none(), st.lists(SCALARS, max_size=2), st.dictionaries(SCALARS, SCALARS, max_size=1)
)
VALID = {
    FleetFile: {
        "repos": [{"url": "https://github.com/org/api.git"}],
        "model_profiles": {"mine": {"harness": "claude"}},
        "schedules": [{"name": "weekly", "cron": "@weekly", "title": "Update"}],
        "worker": "builtin",
    },
    NodeFile: {},
    ProfilesFile: {"profiles": {"theirs": {"model": "sonnet"}}},
}


def paths_in(section):
    """The path to each key of the schema. 0 stands for a list's first item, and `mine` for any name."""
    for key, field in section.model_fields.items():
        yield (key,)
        if inner := section_in(field.annotation):
            kind = str(field.annotation)
            step = (0,) if kind.startswith(("list[", "tuple[")) else ("mine",) if kind.startswith("dict[") else ()
            yield from ((key, *step, *path) for path in paths_in(inner))


def with_value(data, path, value):
    if not path:
        return value
    if path[0] == 0:
        return [with_value(data[0] if isinstance(data, list) and data else None, path[1:], value)]
    data = data if isinstance(data, dict) else {}
    return {**data, path[0]: with_value(data.get(path[0]), path[1:], value)}


PATHS = [(schema, path) for schema in VALID for path in paths_in(schema)]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("config")
    return Sources(folder / "fleet.yml", folder / "node.yml", folder / "profiles.yml")


def load_with(sources, settings):
    files = dict(VALID)
    for (schema, path), value in settings:
        files[schema] = with_value(files[schema], path, value)
    paths = (sources.fleet_file, sources.node_file, sources.profiles_file)
    texts = (yaml.dump(data, Dumper=yaml.CSafeDumper).encode() for data in files.values())
    return load(sources, {path: parse_document(text, path.name) for path, text in zip(paths, texts, strict=True)})


def test_files_are_valid_before_they_are_changed(sources):
    assert list(load_with(sources, []).repos) == ["org/api"]


@given(st.lists(st.tuples(st.sampled_from(PATHS), ANYTHING), min_size=1, max_size=2))
@example([((FleetFile, ("workspace",)), "x" * 300)])
@example([((FleetFile, ("model_profiles", "mine")), {"command": ["a/" + "x" * 300]})])
def test_any_value_of_any_key_is_taken_or_refused_at_a_line_without_showing_a_token(sources, settings):
    try:
        load_with(sources, settings)
    except ConfigError as error:
        problems = error.problems
    else:
        return
    assert problems
    for problem in problems:
        assert re.match(r"\w+\.yml:\d+: \S", problem)
        assert problem == one_line(problem)
        assert not re.search(rf"\b{TOKEN}", problem)


def read(kind, text):
    try:
        return TypeAdapter(kind).validate_python(text, context=values.Context(Path()))
    except ValidationError:
        return None


@given(st.integers(0, 10**7), st.sampled_from(["{:.2f}", "{:,.2f}", "${:,.2f}", "{:.2f} USD", "{:.3f}"]))
def test_dollars_are_read_as_written(cents, form):
    assert read(values.Dollars, form.format(cents / 100)) == cents / 100


@given(st.integers(0, 999), st.from_regex(r"[0-9]{1,4}", fullmatch=True), st.sampled_from(["", "k", "M"]))
@example(0, "500", "")
@example(0, "500", "M")
def test_decimal_comma_never_raises_a_cap_unless_it_reads_as_thousands(whole, fraction, unit):
    is_thousands = whole > 0 and len(fraction) == 3
    for kind in (values.Dollars, values.Tokens):
        assert is_thousands or read(kind, f"{whole},{fraction}{unit}") is None
