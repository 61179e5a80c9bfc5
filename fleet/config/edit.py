"""Changing a fleet file while keeping its comments, order, indentation, encoding and line ends."""

import hashlib
from collections.abc import Mapping
from copy import copy
from pathlib import Path
from typing import Self

from fleet.config.document import MAX_BYTES, Document, label_of, parse_document
from fleet.config.splice import rewrite
from fleet.model.errors import ConfigError, UsageError
from fleet.model.text import encoding_of
from fleet.process.files import write_atomically


class ChangedMeanwhileError(UsageError):
    """Someone else saved the file after we read it."""


class Draft:
    """A fleet file being edited. Nothing is written until `save`."""

    def __init__(self, path: Path, template: str) -> None:
        """Start from the file's content, or from `template` if there is no file yet."""
        self._path = path
        self._saved = self._on_disk()
        self._original = self._saved or template.encode()
        document = parse_document(self._original, label_of(path))
        if document.data is None or document.problems:
            raise ConfigError(*document.problems)
        self._before = document.data
        self.data = dict(document.data)
        """What the file is to hold, as text. Replace a value, never change it in place: aliases share them."""

    @property
    def revision(self) -> str:
        """A digest of the content that the draft started from."""
        return "absent" if self._saved is None else hashlib.sha256(self._saved).hexdigest()[:32]

    def set(self, key: str, value: str, *, section: str | None = None) -> None:
        if section:
            block = self.data.get(section)
            self.data[section] = {**(block if isinstance(block, dict) else {}), key: value}
        else:
            self.data[key] = value

    def add_repo(self, url: str, keys: Mapping[str, object]) -> None:
        self.data["repos"] = [*(self.data.get("repos") or []), {"url": url, **keys}]

    def set_in_repo(self, index: int, key: str, value: str) -> None:
        repos = list(self.data["repos"])
        repos[index] = {**(repos[index] if isinstance(repos[index], dict) else {"url": repos[index]}), key: value}
        self.data["repos"] = repos

    def copy(self) -> Self:
        """Another draft with the same changes so far, on which to try more."""
        other = copy(self)
        other.data = dict(self.data)
        return other

    def document(self) -> Document:
        """The file as it would be saved, for `load` to check."""
        return self._checked(self._render())

    def save(self) -> None:
        content = self._render()
        if problems := self._checked(content).problems:
            raise ConfigError(*problems)
        if self._on_disk() != self._saved:
            raise ChangedMeanwhileError(
                f"{label_of(self._path)}: was changed by someone else meanwhile. Run the command again."
            )
        if content != self._saved:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._path, content)

    def _on_disk(self) -> bytes | None:
        if not self._path.exists():
            return None
        with self._path.open("rb") as file:
            return file.read(MAX_BYTES + 1)

    def _checked(self, content: bytes) -> Document:
        document = parse_document(content, label_of(self._path))
        if document.data != self.data:
            raise UsageError(
                f"{document.label}: cannot be edited safely, perhaps because an anchor shares the value. "
                "Make the change by hand."
            )
        return document

    def _render(self) -> bytes:
        bom, encoding = _exact_encoding(self._original)
        text = rewrite(self._original[len(bom) :].decode(encoding), self._before, self.data)
        try:
            return bom + text.encode(encoding)
        except UnicodeEncodeError:  # A new value that Windows-1252 has no letters for.
            return text.encode()


def _exact_encoding(content: bytes) -> tuple[bytes, str]:
    """The byte order mark, and the encoding of the rest. Python's `utf-16` would write this machine's order."""
    encoding = encoding_of(content)
    if encoding not in ("utf-8-sig", "utf-16", "utf-32"):
        return b"", encoding
    byte_orders = ["utf-8"] if encoding == "utf-8-sig" else [f"{encoding}-le", f"{encoding}-be"]
    return next((bom, order) for order in byte_orders if content.startswith(bom := "\ufeff".encode(order)))
