"""One YAML file, read as text values with their line numbers.

YAML's own typing is left out on purpose: it reads `22:00` as 1320, `no` as false and `1.10` as 1.1.
Here every scalar stays the text that was typed, and the schema, which knows what each key means,
converts it. Building from parser events also lets us refuse an oversized file before it costs anything.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from fleet.model.errors import explain
from fleet.model.secrets import holds_credential, redact
from fleet.model.text import decode, one_line

MAX_BYTES = 2_000_000
MAX_DEPTH = 20
MAX_VALUES = 200_000
"""The most values in a file, after aliases are expanded. A long text counts as several values."""

KEEP_SECRETS_OUT = (
    "Remove it and revoke it. Git signs in through a credential helper, and an agent gets a variable through pass_env."
)

Location = tuple[str | int, ...]

_TOO_DEEP = f"is nested deeper than the limit of {MAX_DEPTH}. Flatten it."
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = {"", "~", "null", "Null", "NULL"}
_PLAIN_TAGS = {None, *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "bool", "float", "map", "seq"))}


@dataclass
class Document:
    label: str
    """The file's name in messages."""
    data: dict[str, Any] | None = None
    """The file's content, or None if it could not be parsed."""
    lines: dict[Location, int] = field(default_factory=dict)
    _problems: list[tuple[int, str]] = field(default_factory=list)
    _secret_lines: set[int] = field(default_factory=set)

    @property
    def problems(self) -> list[str]:
        return [text for _, text in sorted(self._problems, key=lambda problem: problem[0])]

    def line_of(self, location: Location) -> int:
        """The line of a key, or else of the nearest key or item that encloses it."""
        while location and location not in self.lines:
            location = location[:-1]
        return self.lines.get(location, 1)

    def add_problem(self, location: Location, message: str, line: int | None = None) -> None:
        line = line or self.line_of(location)
        if line in self._secret_lines:
            return  # Any other complaint about this line might quote the secret.
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:60]}" for part in location)
        text = ": ".join(filter(None, (f"{self.label}:{line}", key.removeprefix("."), message)))
        self._problems.append((line, redact(one_line(text))))

    def refuse_credential(self, line: int) -> None:
        keys = [location for location, start in self.lines.items() if start == line]
        self._problems = [problem for problem in self._problems if problem[0] != line]
        remedy = "Put the password in ~/.pgpass or PGPASSWORD." if ("database",) in keys else KEEP_SECRETS_OUT
        self.add_problem(max(keys, key=len, default=()), f"holds a credential. {remedy}", line)
        self._secret_lines.add(line)


def label_of(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def read_document(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            return parse_document(file.read(MAX_BYTES + 1), label_of(path))
    except OSError as error:
        document = Document(label_of(path))
        document.add_problem((), f"cannot be read: {explain(error)}. Check the path and its permissions.")
        return document


def parse_document(data: bytes, label: str) -> Document:
    """Parse YAML into a document. It never raises: whatever is wrong is in the document's `problems`."""
    document = Document(label)
    text = ""
    try:
        text = _text(data)
        document.data = _DocumentBuilder(document, yaml.parse(text, _LOADER)).root()
    except _InvalidDocumentError as invalid:
        document.add_problem(invalid.location, invalid.message, invalid.line)
    except yaml.YAMLError as error:
        document.add_problem((), *_describe(error, text))
    for number, line in enumerate(text.split("\n"), start=1):
        if holds_credential(line):
            document.refuse_credential(number)
    return document


def _text(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise _InvalidDocumentError(f"is larger than the limit of {MAX_BYTES // 10**6} MB. Is this the right file?")
    try:
        return decode(data).replace("\N{NO-BREAK SPACE}", " ")  # As pasted from a web page.
    except ValueError:
        raise _InvalidDocumentError("is not a text file. Save it as UTF-8.") from None


def _describe(error: yaml.YAMLError, text: str) -> tuple[str, int]:
    """A syntax error and its line, without the excerpt that PyYAML would add."""
    if not isinstance(error, yaml.MarkedYAMLError) or not error.problem_mark:
        line = next((n for n, s in enumerate(text.split("\n"), 1) if not s.expandtabs().isprintable()), 1)
        return "holds a control character. Delete it.", line
    lines = text.rstrip("\n").split("\n")
    index = min(error.problem_mark.line, len(lines) - 1)
    if "nesting depth" in str(error.problem):  # The parser reads ahead, and may reach its own limit before ours.
        return _TOO_DEEP, index + 1
    if lines[index].startswith("```"):
        return "is a Markdown fence. Delete it.", index + 1
    if "\t" in lines[index][: error.problem_mark.column + 1]:
        return "is indented with a tab. Use spaces.", index + 1
    start = error.context_mark.line if error.context_mark else index
    context = f" ({error.context} from line {start + 1})" if start < index else ""
    remedy = "Check the indentation and brackets, and quote a value that holds ': ' or ' #', or starts with * or @."
    return f"is not valid YAML: {error.problem}{context}. {remedy}", index + 1


@dataclass
class _InvalidDocumentError(Exception):
    message: str
    line: int = 1
    location: Location = ()


class _DocumentBuilder:
    def __init__(self, document: Document, events: Iterator[Any]) -> None:
        self._document = document
        self._events = events
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0

    def root(self) -> dict[str, Any]:
        found = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event, ())) is not None:
                if found is not None:
                    raise _InvalidDocumentError("starts a second document. Remove the '---' above.", _line(event))
                if not isinstance(value, dict):
                    raise _InvalidDocumentError("is not a mapping. Write `key: value` lines.", _line(event))
                found = value
        if found is None:
            raise _InvalidDocumentError("is empty. Restore its content; autospec-fleet.yml.example shows the form.")
        return found

    def _value(self, event: Any, location: Location) -> Any:
        if len(location) > MAX_DEPTH:
            raise _InvalidDocumentError(_TOO_DEEP, _line(event))
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                message = "starts with * but names no earlier anchor. Quote the value."
                raise _InvalidDocumentError(message, _line(event), location)
            value, size = self._anchors[event.anchor]
            self._count(size, event)
            return value
        if event.tag not in _PLAIN_TAGS:
            # Left alone, `verify: ! grep TODO x` would lose its "!" and pass when it should fail.
            self._document.add_problem(location, "starts with a YAML tag (!). Quote the value.", _line(event))
        before = self._values
        self._count(1 + len(getattr(event, "value", "")) // 100, event)
        if isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(location)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(location)
        else:
            value = None if not event.style and event.value in _NULLS else event.value
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - before)
        return value

    def _sequence(self, location: Location) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            here = (*location, len(items))
            self._document.lines[here] = _line(event)
            items.append(self._value(event, here))
        return items

    def _mapping(self, location: Location) -> dict[str, Any]:
        own: dict[str, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise _InvalidDocumentError("has a key that is not text. Put it in quotes.", _line(event), location)
            here = (*location, event.value)
            if event.value in own:
                message = f"is set twice, first on line {self._document.lines[here]}. Keep one."
                self._document.add_problem(here, message, _line(event))
            self._document.lines[here] = _line(event)
            own[event.value] = self._value(next(self._events), here)
        merged = own.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                self._document.add_problem((*location, "<<"), "does not refer to a mapping. Write it like <<: *anchor.")
                continue
            own = defaults | own
        return own

    def _count(self, values: int, event: Any) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            message = f"passes the limit of {MAX_VALUES:,} values once aliases are expanded. Use fewer."
            raise _InvalidDocumentError(message, _line(event))


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
