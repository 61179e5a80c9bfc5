"""Issues in JSON Lines, as `route --batch` and `route train --from` read them."""

import gzip
import json
import zlib
from typing import Any, BinaryIO

from fleet.model.errors import ConfigError, UsageError
from fleet.model.routes import Kind
from fleet.model.routing import TaskText, label_names
from fleet.model.text import decode
from fleet.routing.kind import kind_of_labels

_MOST_PROBLEMS = 20
_FORM = 'Write each line like {"title": "...", "body": "..."}.'


def read_issues(file: BinaryIO, *, with_kind: bool = False) -> list[tuple[TaskText, Kind | None]]:
    """Read every issue, or raise an error that names the bad lines. The file may be gzipped, or one JSON array."""
    issues, problems = [], []
    for place, text in _entries(file):
        try:
            entry = json.loads(text) if isinstance(text, str) else text
            task_text = _task_text(entry)
            issues.append((task_text, _kind(entry, task_text) if with_kind else None))
        except (json.JSONDecodeError, RecursionError):
            problems.append(f"{file.name}:{place}: is not JSON. {_FORM}")
        except ValueError as error:
            problems.append(f"{file.name}:{place}: {error}")
    if problems:
        more = len(problems) - _MOST_PROBLEMS
        raise ConfigError(*problems[:_MOST_PROBLEMS], *([f"And {more} more."] if more > 0 else []))
    return issues


def _entries(file: BinaryIO) -> list[tuple[int, Any]]:
    data = file.read()
    try:
        text = decode(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)
    except (ValueError, OSError, EOFError, zlib.error):
        raise UsageError(f"{file.name}: is not a text file, or is cut short. Save it as UTF-8.") from None
    if text.lstrip().startswith("["):  # As `gh issue list --json` prints.
        try:
            return [
                (number, item if isinstance(item, dict) else None) for number, item in enumerate(json.loads(text), 1)
            ]
        except (ValueError, RecursionError):
            pass
    # Not splitlines, which also cuts at separators that JSON allows inside a string.
    return [(number, line) for number, line in enumerate(text.split("\n"), start=1) if line.strip()]


def _task_text(entry: Any) -> TaskText:
    if not isinstance(entry, dict) or not {"title", "body"} & entry.keys():
        raise ValueError(f"has neither a title nor a body. {_FORM}")
    for name in ("title", "body", "repo"):
        if not isinstance(entry.get(name), str | None):
            raise ValueError(f"its {name} is not text. Put it in quotes.")
    if not isinstance(entry.get("labels"), list | None):
        raise ValueError('its labels are not a list. Write them like ["bug"].')
    title, body, repo = (entry.get(name) or "" for name in ("title", "body", "repo"))
    return TaskText(title, body, label_names(entry.get("labels")), repo)


def _kind(entry: Any, task_text: TaskText) -> Kind | None:
    """The issue's kind, from its `type` or else from its labels. None if the labels name no kind."""
    named = entry.get("type")
    found = kind_of_labels(task_text.labels if named is None else [str(named)])
    if not found and (named is not None or "labels" not in entry):
        raise ValueError(f"its type is missing or unknown. Use one of {', '.join(Kind)}.")
    return found[0] if found else None
