"""Hides credentials in what a page quotes: those that logs are cleaned of, and those that a push is refused for."""

import os
import re
from collections.abc import Sequence

from fleet.harness.environment import credential_values
from fleet.model.secrets import HIDDEN, KEY_HEADER, PrivateKeyFilter, Redactor
from fleet.workspace.screening.secret_scanner import SecretScanner

# The logs of release 0.1.0 may hide the first line of a key, and not its body.
_KEY_HEADER = rf"{KEY_HEADER}|{re.escape(HIDDEN)}\s*$"


def without_secrets(lines: Sequence[str]) -> list[str]:
    """As many lines, with each credential hidden. They are read together, since a private key takes many."""
    found = SecretScanner(()).scan(["\n".join(lines).encode(errors="replace")])
    redactor = Redactor([*credential_values(os.environ), *(os.fsdecode(secret.value) for secret in found)])
    keys = PrivateKeyFilter(_KEY_HEADER)
    return [redactor.text(keys.hide(line)) for line in lines]


def text_without_secrets(text: str) -> str:
    return "\n".join(without_secrets(text.split("\n")))
