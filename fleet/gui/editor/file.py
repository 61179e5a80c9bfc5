"""Opening, checking and saving the fleet file. The page and the public API both go through here."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import field

from fleet.config.document import label_of
from fleet.config.edit import ChangedMeanwhileError, Draft
from fleet.config.load import load
from fleet.config.schema import DEFAULT_WORKSPACE
from fleet.model.config import Config, Sources
from fleet.model.errors import ConfigError, UsageError, explain
from fleet.model.folders import StateFolder
from fleet.model.frozen import frozen
from fleet.model.secrets import redact
from fleet.process.locks import Lock

_TEMPLATE = f"""\
# `autospec-fleet check` validates this file.
version: 1
workspace: {DEFAULT_WORKSPACE}
parallel_repos: 2
repos: []
"""
_LOCK_TIMEOUT = 30.0


class RefusedError(Exception):
    """A request was refused, and nothing was saved. `status` and `body` are the HTTP response."""

    def __init__(self, status: int, error: str, detail: str, **more: object) -> None:
        super().__init__(detail)
        self.status = status
        self.body = {"error": error, "detail": redact(detail), **more}


@frozen
class Problem:
    """One line of `check`, taken apart. Two are equal if they differ only in their line numbers."""

    repo: int | None
    """The index of the entry of `repos` that it is about."""
    key: str
    """The key in that entry, or else at the top of the file. It is empty if the problem is not with one key."""
    message: str
    text: str = field(compare=False)


@frozen
class Verdict:
    problems: list[Problem]
    config: Config | None = None
    """None if there are problems."""


def open_draft(sources: Sources) -> Draft:
    try:
        return Draft(sources.fleet_file, _TEMPLATE)
    except (ConfigError, OSError) as error:
        raise RefusedError(409, "unparsable", explain(error)) from None


def read_only_reason(sources: Sources, draft: Draft) -> str | None:
    """Why saving this file would have no lasting effect, or None if it can be edited."""
    path, sync = sources.fleet_file.resolve(), draft.data.get("sync")
    if path == StateFolder(path.parent.parent / ".." / ".autospec-fleet").control_copy.resolve():
        return "This file is a copy of the control repo's, and the next sync replaces it. Make the change there."
    if isinstance(sync, dict) and sync.get("config_repo"):
        return f"The config comes from the control repo {sync['config_repo']}. Make the change there."
    return None


@contextmanager
def editing(sources: Sources, revision: str | None) -> Iterator[Draft]:
    """Yield a draft of the file, which must still be at `revision` if one is given. Raises RefusedError."""
    draft = open_draft(sources)
    if reason := read_only_reason(sources, draft):
        raise RefusedError(409, "control_repo", reason)
    try:
        if revision not in (None, draft.revision):
            raise ChangedMeanwhileError
        yield draft
    except ChangedMeanwhileError:
        raise RefusedError(409, "changed_meanwhile", "The fleet file was changed after it was read.") from None
    except UsageError as error:
        raise RefusedError(409, "not_editable", str(error)) from None


@contextmanager
def locked(sources: Sources) -> Iterator[None]:
    """Hold the lock that the autospec suite's own editor also takes to save."""
    sources.state.create()
    if (lock := Lock.take(sources.state.path / ".gui-lock", timeout=_LOCK_TIMEOUT)) is None:
        raise RefusedError(409, "locked", "Another editor is saving the fleet file. Try again.")
    with lock:
        yield


def check(sources: Sources, draft: Draft) -> Verdict:
    """What `autospec-fleet check` would say of the draft, except that it may list no repo."""
    document = draft.document()
    try:
        return Verdict([], load(sources, {sources.fleet_file: document}, needs_repos=False, needs_store=False))
    except ConfigError as error:
        lines = list(error.problems)
    except OSError as error:  # The workspace is the only place that loading looks into.
        document.add_problem(("workspace",), f"cannot be read: {error.strerror}. Choose another folder.")
        lines = document.problems
    return Verdict([_take_apart(line, label_of(sources.fleet_file)) for line in lines])


def newly_caused(sources: Sources, problems: list[Problem]) -> list[Problem]:
    """Those of a draft's problems that the saved file does not have.

    Only these stop a save. An older fault, perhaps in a key that is closed to us, must not keep a repo enabled.
    """
    known = set(check(sources, open_draft(sources)).problems) if problems else set()
    return [problem for problem in problems if problem not in known]


def _take_apart(line: str, label: str) -> Problem:
    found = re.fullmatch(rf"{re.escape(label)}:\d+: (?:repos\[(\d+)\]\.?)?([\w.\[\]-]*): (.*)", line)
    if not found:
        return Problem(None, "", re.sub(r":\d+: ", ": ", line, count=1), line)
    return Problem(int(found[1]) if found[1] else None, found[2], found[3], line)
