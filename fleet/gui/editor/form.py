"""What the editor's page asks for. The page keeps only what was typed, and every rule is applied here."""

import os
import re
from contextlib import suppress
from typing import Any

from fleet.config.changes import entries_of
from fleet.gui.editor import file
from fleet.gui.editor.fields import FLEET_FIELDS, REPO_FIELDS
from fleet.gui.editor.file import RefusedError
from fleet.gui.editor.rows import Row, listed_rows, saved_settings, unlisted_row
from fleet.gui.editor.trial import Edits, RepoEdits, Trial, note_at
from fleet.model.address import absolute, expand_short_name, parse_address
from fleet.model.config import Sources

_CANDIDATE = "candidate"
"""The row of a repo that is being tried. Under its own id, a listed repo would not show as a duplicate."""
_NO_REPO = "A fleet needs at least one repo. Add one here, or switch on one of yours."
_SEVERAL = re.compile(r"\s|[,;].*/|://.*://")
"""Whatever follows a repo's name is taken for a page of it, so a second repo would be silently dropped."""


class Addition(Edits):
    text: str
    """What was typed or pasted to name a repo."""


def read(sources: Sources) -> dict[str, Any]:
    """The file as it is saved. It is not validated here, so that a long list of repos appears without that wait."""
    path = sources.fleet_file
    with file.editing(sources, None) as draft:
        return {
            "path": str(path),
            "exists": path.exists(),
            "revision": draft.revision,
            "fleet_fields": FLEET_FIELDS,
            "repo_fields": REPO_FIELDS,
            "settings": saved_settings(draft.data),
            "rows": list(listed_rows(draft.data, path.parent)),
        }


def check(sources: Sources, edits: Edits) -> dict[str, Any]:
    with file.editing(sources, edits.revision) as draft:
        return Trial(sources, draft, edits).findings()


def add(sources: Sources, addition: Addition) -> Row:
    """The row for a repo that was typed. Raises RefusedError if it could not be saved along with the other edits."""
    base = sources.fleet_file.parent
    text = addition.text.strip()
    url = expand_short_name(text, base)
    with suppress(ValueError):  # The trial says why, as `check` would.
        if (address := parse_address(url, base, may_be_page=True)).host:
            url = address.url
    edits = addition.model_copy(update={"repos": {**addition.repos, _CANDIDATE: RepoEdits(url=url)}})
    with file.editing(sources, edits.revision) as draft:
        for note in Trial(sources, draft, edits).obstacles():
            if (note.row, note.key) == (_CANDIDATE, "url"):
                raise RefusedError(400, "invalid_url", note.message)
    if _SEVERAL.search(text) and not os.path.isdir(absolute(text, base)):  # noqa: PTH112 (A long name must not raise.)
        raise RefusedError(400, "invalid_url", "This looks like more than one repo. Add them one at a time.")
    return unlisted_row(url, base)


def save(sources: Sources, edits: Edits) -> None:
    """Save all of the edits, or else none and raise RefusedError."""
    with file.locked(sources), file.editing(sources, edits.revision) as draft:
        obstacles = Trial(sources, draft, edits).obstacles()
        if not entries_of(draft.data):
            obstacles.append(note_at(None, "repos", _NO_REPO))
        if obstacles:
            raise RefusedError(400, "invalid_config", "Nothing was saved.", problems=obstacles)
        draft.save()


def offers(sources: Sources, repos: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A row for each repo that `gh` listed, with what to show beside it.

    One is left out if the file has a repo of its name on another host, which may be an alias of ssh's for the same.
    """
    base = sources.fleet_file.parent
    listed = list(listed_rows(file.open_draft(sources).data, base))
    ids, names = {row.id for row in listed}, {row.name.casefold() for row in listed}
    rows = (unlisted_row(repo["url"], base) for repo in repos)
    return [
        {
            "row": row,
            "description": repo["description"],
            "visibility": None if repo["visibility"] == "PUBLIC" else str(repo["visibility"]).lower(),
        }
        for repo, row in zip(repos, rows, strict=True)
        if row.id in ids or row.name.casefold() not in names
    ]
