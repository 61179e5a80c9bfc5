"""Hides credentials in what a page quotes: those that logs are cleaned of, and those that a push is refused for."""

import os
import re
from collections.abc import Iterator, Sequence

from fleet.harness.environment import credential_values
from fleet.model.secrets import HIDDEN, Redactor
from fleet.workspace.screening.secret_scanner import SecretScanner

# In a log, the first line of a key has been hidden already.
_KEY_BEGINS = re.compile(rf"-----BEGIN [A-Z ]{{0,20}}PRIVATE KEY|{re.escape(HIDDEN)}\s*$")
_KEY_BODY = re.compile(r"[A-Za-z0-9+/]{40,}=*")
_KEY_TAIL = re.compile(r"^\s*[A-Za-z0-9+/]{4,}=*\s*$")
_LONGEST_KEY_HEADER = 4
"""How many lines, such as `Proc-Type`, may stand between a key's first line and its body."""


def without_secrets(lines: Sequence[str]) -> list[str]:
    """As many lines, with each credential hidden. They are read together, since a private key takes many."""
    found = SecretScanner(()).scan(["\n".join(lines).encode(errors="replace")])
    redactor = Redactor([*credential_values(os.environ), *(os.fsdecode(secret.value) for secret in found)])
    return [*map(redactor.text, _without_key_bodies(lines))]


def text_without_secrets(text: str) -> str:
    return "\n".join(without_secrets(text.split("\n")))


def _without_key_bodies(lines: Sequence[str]) -> Iterator[str]:
    body_starts_by, is_in_body = -1, False
    for index, line in enumerate(lines):
        if _KEY_BEGINS.search(line):
            body_starts_by = index + 1 + _LONGEST_KEY_HEADER
        if (is_in_body or index <= body_starts_by) and _KEY_BODY.search(line):
            is_in_body = True
            yield _KEY_BODY.sub(HIDDEN, line)
        else:
            yield _KEY_TAIL.sub(HIDDEN, line) if is_in_body else line
            is_in_body = False
