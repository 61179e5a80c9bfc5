"""Looking for secrets in what is about to be pushed."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

from fleet.model.frozen import frozen
from fleet.model.secrets import HIDDEN
from fleet.model.text import one_line
from fleet.workspace.screening.history import (
    FileVersion,
    commits_between,
    files_of,
    lfs_content,
    read_objects,
    touched_by,
)
from fleet.workspace.screening.secret_names import is_secret_name
from fleet.workspace.screening.secret_scanner import Secret, SecretScanner

MOST_FINDINGS = 30
MOST_SUSPECTS = 5000
"""How many secrets and secret files are remembered, to be looked for in the base. Any more count as leaks."""

_LONGEST_PATH = 200


def find_secrets(checkout: Path, base: str, commit: str, known: Iterable[str]) -> list[str]:
    """Describe each secret that pushing `base..commit` would leak, in a clause that names its place but not its value.

    Every commit's files and message are read, so a later commit that deletes a secret hides nothing. What the base
    has already, such as a test's dummy key, is no leak of this change's. Raises GitError if the scan cannot finish.
    """
    search = _LeakSearch(checkout, SecretScanner(known))
    search.read_commits(commits_between(checkout, base, commit))
    search.excuse_what_is_in(base)
    return search.findings()


@frozen
class _Place:
    """Where a secret may stand: a version of a file, or else a commit's message."""

    object_id: str
    path: str | None = None


class _LeakSearch:
    """Collects suspects from the new commits, and then strikes off those that the base has."""

    def __init__(self, checkout: Path, scanner: SecretScanner) -> None:
        self._checkout = checkout
        self._scanner = scanner
        self._secret_files: set[_Place] = set()
        self._secrets: dict[bytes, dict[_Place, str]] = {}
        """For each secret's value, its places, each with the secret's kind."""
        self._room = MOST_SUSPECTS
        self._first_without_room: _Place | None = None

    def read_commits(self, commits: list[str]) -> None:
        messages = ((_Place(commit), commit) for commit in commits)
        for place, chunks in read_objects(self._checkout, chain(messages, self._new_blobs(commits))):
            for secret in self._scan(chunks):
                if not self._suspect(place, secret):
                    break

    def excuse_what_is_in(self, base: str) -> None:
        if not self._secrets and not self._secret_files:
            return
        places = {*self._secret_files, *chain.from_iterable(self._secrets.values())}
        paths, blobs = {place.path for place in places}, {place.object_id for place in places}
        related = [file for file in files_of(self._checkout, base) if file.path in paths or file.object_id in blobs]
        # A secret file that was only moved, or copied from its template, gives nothing away.
        old_paths, old_blobs = {file.path for file in related}, {file.object_id for file in related}
        self._secret_files = {
            place for place in self._secret_files if place.path not in old_paths and place.object_id not in old_blobs
        }
        # A dummy key was nearly always in the same file before, which saves reading the whole base.
        self._excuse_secrets_in(related)
        with closing(files_of(self._checkout, base)) as files:
            self._excuse_secrets_in(files)

    def findings(self) -> list[str]:
        named = {f"{self._show(place)} is a file that usually holds secrets" for place in self._secret_files}
        shaped = {f"{self._show(at)} holds {kind}" for places in self._secrets.values() for at, kind in places.items()}
        clauses = [*sorted(named), *sorted(shaped)]
        if (place := self._first_without_room) and not clauses:
            clauses.append(
                f"{self._show(place)} takes the change past {MOST_SUSPECTS} possible secrets, too many to check"
            )
        return clauses[:MOST_FINDINGS]

    def _new_blobs(self, commits: list[str]) -> Iterator[tuple[_Place, str]]:
        """Yield the files to read, and judge their names on the way."""
        for file in touched_by(self._checkout, commits):
            if file.is_blob:
                place = _Place(file.object_id, file.path)
                if file.is_regular and is_secret_name(file.path) and self._take_room(place):
                    self._secret_files.add(place)
                for secret in self._scan_path(file.path):
                    self._suspect(place, secret)
                yield place, file.object_id

    def _suspect(self, place: _Place, secret: Secret) -> bool:
        """Remember the secret. Returns False if there is no room for it."""
        if place not in self._secrets.get(secret.value, ()):
            if not self._take_room(place):
                return False
            self._secrets.setdefault(secret.value, {})[place] = secret.kind
        return True

    def _take_room(self, place: _Place) -> bool:
        if not self._room:
            self._first_without_room = self._first_without_room or place
            return False
        self._room -= 1
        return True

    def _excuse_secrets_in(self, files: Iterable[FileVersion]) -> None:
        if not self._secrets:
            return
        wanted = ((file.path, file.object_id) for file in files if file.is_blob)
        with closing(read_objects(self._checkout, wanted)) as blobs:
            for path, chunks in blobs:
                for secret in chain(self._scan_path(path), self._scan(chunks)):
                    self._secrets.pop(secret.value, None)
                    if not self._secrets:
                        return

    def _scan(self, chunks: Iterator[bytes]) -> Iterator[Secret]:
        first = next(chunks, b"")
        yield from self._scanner.scan(chain([first], chunks))
        if content := lfs_content(self._checkout, first):
            yield from self._scanner.scan(content)

    def _scan_path(self, path: str) -> Iterator[Secret]:
        return self._scanner.scan([os.fsencode(path)])

    def _show(self, place: _Place) -> str:
        if (path := place.path) is None:
            return f"the message of commit {place.object_id[:12]}"
        for secret in self._scan_path(path):
            path = path.replace(os.fsdecode(secret.value), HIDDEN)
        return one_line(path if len(path) <= _LONGEST_PATH else f"...{path[-_LONGEST_PATH:]}")
