"""Reads which issues a pull request says that it closes. It does no I/O."""

import re

from fleet.routing.markdown import without_code
from fleet.trackers.issue_keys import closed_keys
from fleet.trackers.proposal.references import CLOSING_WORD

_NAME = r"[\w.-]{1,100}/[\w.-]{1,100}"
_CLOSES = re.compile(
    r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?[ \t]{1,9}"
    rf"(?:(?P<repo>{_NAME})?#|https?://\S{{1,200}}?/(?P<linked>{_NAME})/issues/)(?P<number>[0-9]{{1,9}})\b"
)

_PATH = r"[\w.-]{1,100}(?:/[\w.-]{1,100}){1,21}"
_ON_GITLAB = re.compile(
    r"(?: {0,9},? {1,9}and {1,9}| {0,9},? {0,9})(?:issues? {1,9})?"
    rf"(?:(?P<path>{_PATH})?#|GL-|https?://[^\s/]{{1,200}}/(?P<linked>{_PATH}?)(?:/-)?/(?:issues|work_items)/)"
    r"(?P<number>[0-9]{1,9})\b"
)
_CLOSES_ON_GITLAB = re.compile(rf"{CLOSING_WORD}:? ")


def closed_issues(title: str, body: str) -> tuple[str, ...]:
    """Return each as `#7`, `ENG-7` or, in lower case, `owner/name#7`. A template's example in a comment is none."""
    text = _text(title, body)
    found = _CLOSES.finditer(text)
    numbered = (f"{(match['repo'] or match['linked'] or '').casefold()}#{int(match['number'])}" for match in found)
    return (*numbered, *closed_keys(text))


def closed_on_tracker(title: str, body: str) -> list[str]:
    """Return the keys, such as `ENG-7`, of those that are on an issue tracker."""
    return closed_keys(_text(title, body))


def closed_on_gitlab(title: str, body: str) -> list[tuple[str, int]]:
    """Return the path, or "" for the project's own, and the number of each. There, one word can close a whole list."""
    text, found = _text(title, body), []
    for word in _CLOSES_ON_GITLAB.finditer(text):
        position = word.end()
        while match := _ON_GITLAB.match(text, position):
            found.append((match["path"] or match["linked"] or "", int(match["number"])))
            position = match.end()
    return found


def _text(title: str, body: str) -> str:
    return f"{title}\n{without_code(body)}"
