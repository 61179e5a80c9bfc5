"""Reads the `/fleet` commands that people write in comments. It does no I/O."""

import re
from enum import StrEnum

from fleet.model.frozen import frozen

_START = r"(?:\s*\n)? {0,3}"
"""What may stand before a command. With a deeper indent, Markdown shows it as code."""
# GitLab takes a bare `/approve` for a quick action of its own, and drops it from the comment.
APPROVAL = re.compile(rf"(?i){_START}/(?:fleet[ \t]+)?approve[ \t]*(\r?\n|\Z)")
_COMMAND = re.compile(rf"(?is){_START}/fleet(?:\s+(.*))?")


class Verb(StrEnum):
    RETRY = "retry"
    STOP = "stop"
    PUBLISH = "publish"
    HELP = "help"


@frozen
class Command:
    verb: Verb | None
    """None for an instruction to the agent."""
    text: str = ""
    """The instruction, or the lines that follow the verb."""


def command_in(comment: str) -> Command | None:
    """Return the command that the comment starts with, if any.

    A verb counts only when it is alone on its line: `/fleet stop using globals` is an instruction. An approval is none.
    """
    if APPROVAL.match(comment) or not (match := _COMMAND.fullmatch(comment)):
        return None
    text = (match[1] or "").strip() or Verb.HELP
    first, _, rest = text.partition("\n")
    word = first.strip().rstrip(".!").casefold()
    return Command(Verb(word), rest.strip()) if word in tuple(Verb) else Command(None, text)
