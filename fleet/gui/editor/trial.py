"""Trying the page's edits on a draft of the fleet file, to say what is wrong with them and at which field."""

import re
from typing import Any

from pydantic import BaseModel

from fleet.config.changes import Changes, RefusedChangeError, entries_of
from fleet.config.edit import Draft
from fleet.config.inheritance import Inheritance, ProfileChoices
from fleet.config.values import check_profile
from fleet.gui.editor import file
from fleet.gui.editor.fields import PROFILE_KEYS
from fleet.gui.editor.rows import UNLISTED, listed_rows
from fleet.model.config import Sources
from fleet.model.frozen import frozen
from fleet.model.secrets import redact
from fleet.policy.config_warnings import warnings_about

_STARTS_WITH_VERB = re.compile(r"(is|has|holds|needs|must|cannot) ")


class RepoEdits(BaseModel):
    keys: dict[str, str] = {}
    url: str = ""
    """The URL of a repo that the file does not list yet."""


class Edits(BaseModel):
    """The text of each field that the user changed. An empty text removes its key."""

    revision: str
    settings: dict[str, str] = {}
    repos: dict[str, RepoEdits] = {}
    """By the id of the repo's row."""


@frozen
class Note:
    """A problem, placed for the page."""

    row: str | None
    """The id of the repo's row, or None for the top of the file."""
    key: str
    message: str
    """A sentence to show at the field."""
    text: str
    """The same with its place named, to show where there is no such field."""


class Trial:
    """Puts the edits into the draft, and checks the result."""

    def __init__(self, sources: Sources, draft: Draft, edits: Edits) -> None:
        self._sources = sources
        self._changes = Changes(draft.data, sources.fleet_file.parent)
        self._places = {row.id: place for place, row in enumerate(listed_rows(draft.data, self._changes.base))}
        self._profiles = ProfileChoices.of(sources, draft.data)
        self._refused: list[Note] = []
        self._set(None, edits.settings)
        for row, repo in edits.repos.items():
            self._set_in_repo(row, repo)
        draft.data = self._changes.data
        self._verdict = file.check(sources, draft)

    def obstacles(self) -> list[Note]:
        """The problems that the edits cause. Any of them stops a save."""
        return self._notes(file.newly_caused(self._sources, self._verdict.problems))

    def findings(self) -> dict[str, Any]:
        """Everything on the page that depends on the edits."""
        data, config = self._changes.data, self._verdict.config
        inheritance = Inheritance(data, self._profiles)
        entries = zip(self._places, entries_of(data), strict=True)
        with_own_worker = {row: entry for row, entry in entries if isinstance(entry, dict) and "worker" in entry}
        return {
            "problems": self._notes(self._verdict.problems),
            "warnings": warnings_about(config) if config else [],
            "profiles": sorted(self._profiles.names),
            "defaults": inheritance.of_fleet(),
            "inherited": inheritance.of_repo({}),
            "inherited_by_row": {row: inheritance.of_repo(entry) for row, entry in with_own_worker.items()},
        }

    def _set_in_repo(self, row: str, repo: RepoEdits) -> None:
        if row in self._places:
            self._set(row, repo.keys)
            return
        try:
            self._places[row] = self._changes.add_repo(repo.url)
        except RefusedChangeError as refusal:
            self._refused.append(note_at(row, "url", str(refusal)))
        else:
            shown = UNLISTED | repo.keys
            self._set(row, {key: text for key, text in shown.items() if (key, text) != ("enabled", "true")})

    def _set(self, row: str | None, keys: dict[str, str]) -> None:
        for key, text in keys.items():
            value = text.strip() or None
            try:
                if value and key in PROFILE_KEYS and not self._profiles.has_own:
                    # `check` would take any name for one that only the suite knows. Here it is more likely a typo.
                    check_profile(value, self._profiles.names)
                self._changes.set(key, value, None if row is None else self._places[row])
            except (RefusedChangeError, ValueError) as refusal:
                self._refused.append(note_at(row, key, str(refusal)))

    def _notes(self, problems: list[file.Problem]) -> list[Note]:
        """The refused edits, and then these problems."""
        rows = list(self._places)
        return self._refused + [
            Note(None if each.repo is None else rows[each.repo], each.key, _sentence(each.message), each.text)
            for each in problems
        ]


def note_at(row: str | None, key: str, message: str) -> Note:
    return Note(row, key, redact(_sentence(message)), redact(f"{key}: {message}"))


def _sentence(message: str) -> str:
    """Make a sentence of a message that was written to follow its key."""
    return f"This {message}" if _STARTS_WITH_VERB.match(message) else re.sub("^unknown ", "Unknown ", message)
