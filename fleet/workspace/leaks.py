"""Looking for secrets in what is about to be pushed."""

import re
from collections.abc import Iterable
from pathlib import Path

from fleet.model.secrets import TOKEN
from fleet.workspace.gitcall import GitError, git

_SHORTEST_VALUE = 16


def holds_a_secret(checkout: Path, base: str, commit: str, known: Iterable[str]) -> bool:
    """Whether any new commit's patch or message holds a secret. A later commit that deletes it hides nothing.

    One that the base has already, such as a test's dummy key, is no leak of this change's.
    """
    options = (
        "--patch",
        "--cc",
        "--text",
        "--unified=0",
        "--no-ext-diff",
        "--no-textconv",
        "--no-color",
        "--format=%B",
    )
    pushed = git(checkout, "log", *options, f"{base}..{commit}")
    found = {part for match in re.finditer(TOKEN, pushed) for part in _parts(match[0])}
    found |= {value for value in known if len(value) >= _SHORTEST_VALUE and value in pushed}
    return not all(_is_in(checkout, base, secret) for secret in found)


def _parts(secret: str) -> list[str]:
    """Split a secret into the lines to look for, since a private key's first line is the same as any other's."""
    first, *rest = (line.removeprefix("+").strip() for line in re.split(r"\n|\\[rn]", secret))
    return [first, *(line for line in rest if len(line) >= _SHORTEST_VALUE)]


def _is_in(checkout: Path, commit: str, text: str) -> bool:
    try:
        git(checkout, "grep", "--quiet", "--fixed-strings", "-f", "-", commit, stdin=text)  # Never in an argv.
    except GitError:
        return False
    return True
