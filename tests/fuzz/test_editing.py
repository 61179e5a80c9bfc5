"""Editing a fleet file changes what was asked, and nothing else."""

import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fleet.config.changes import Changes
from fleet.config.document import parse_document
from fleet.config.edit import Draft
from fleet.model.errors import UsageError
from fleet.model.text import decode, encoding_of
from tests.fuzz.yaml_files import TEXTS, fleet_files

EDITS = st.lists(
    st.tuples(
        st.sampled_from(["label", "max_usd", "worker", "max_attempts", "add a repo"]),
        TEXTS.filter(str.isprintable) | st.none(),
        st.none() | st.integers(0, 2),
    ),
    min_size=1,
    max_size=3,
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("editing") / "fleet.yml"


def edit(draft, edits, folder):
    """Make the edits as the editor and `init` do."""
    for key, value, repo in edits:
        if key == "add a repo":
            draft.add_repo("https://host/org/new.git", {"verify": value, "setup": [value]} if value else {})
        else:
            changes = Changes(draft.data, folder)
            changes.set(key, value, repo if repo in range(len(draft.data["repos"])) else None)
            draft.data = changes.data


def replaces_a_collection(old, new):
    """Whether the edit drops a list or a mapping, whose comments then go with it."""
    if isinstance(old, dict) and isinstance(new, dict):
        return any(replaces_a_collection(value, new.get(key)) for key, value in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return any(map(replaces_a_collection, old, new))
    return isinstance(old, dict | list) and bool(old)


def a_file(text):
    return text.encode(), parse_document(text.encode(), "f").data, re.findall("#.*", text)


@given(fleet_files(), EDITS)
@example(a_file("label: |- # Why.\n  go\nrepos: []\n"), [("label", "2", None)])
@example(a_file("label: # Why.\n  go\nrepos: []\n"), [("label", None, None)])
@example(a_file("label:\n- go\nrepos: []\n"), [("label", "go", None)])
@example(a_file("label:\n  a: |-\n    go\nrepos: []\n"), [("label", "go", None)])
@example(a_file('repos: ["\\U0001F680\\t"]\n'), [("label", "go", 0)])
def test_edit_changes_what_was_asked_and_keeps_comments_and_the_other_keys_lines(path, file, edits):
    content, data, comments = file
    path.write_bytes(content)
    draft = Draft(path, "")
    edit(draft, edits, path.parent)
    try:
        draft.save()
    except UsageError as error:
        refusal = str(error)
    else:
        refusal = None
    saved = path.read_bytes()
    if refusal:
        assert "would lose a comment" in refusal
        assert saved == content
        return
    before, after = decode(content), decode(saved)
    assert parse_document(saved, "f").data == draft.data
    if not replaces_a_collection(data, draft.data):
        assert [comment for comment in comments if comment not in after] == []
    assert encoding_of(saved) == encoding_of(content)
    assert ("\r" in saved.decode(encoding_of(saved))) == (b"\r" in content) or "\n" not in before or "\n" not in after
    for location, line in parse_document(content, "f").lines.items():
        if len(location) == 1 and location[0] in draft.data and draft.data[location[0]] == data[location[0]]:
            assert before.split("\n")[line - 1] in after.split("\n")
