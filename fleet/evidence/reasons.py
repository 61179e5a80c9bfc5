"""Choosing the one line of a failed command's output that says why it failed. Pure."""

import re

from fleet.model.text import one_line

_LONGEST = 200
# What package managers, make and runtimes print after any failure.
_NOISE = re.compile(
    r"npm (notice|warn)|npm (error|ERR!)( (code|path|errno|workspace|location|command|Lifecycle|A complete log)\b.*)?$"
    r"|g?make(\[\d+\])?: (\*\*\* .*Error \d+|Leaving)|ELIFECYCLE|info Visit|error Command failed"
    r"|error: could not compile|at .*:\d+|Node\.js v\d|[\W_]+$|\[notice\]"
    r"|\[ERROR\]( (->|To see|Re-run|For more|\[Help).*)?$",
    re.IGNORECASE,
)
_CAUSES = (
    r": (command )?not found$|No module named|Cannot find (module|package)|parameter (null or )?not set",
    r"^(FAIL(ED)?\b:? [^(]|--- FAIL|not ok )|\berror(\[\w+\]| TS\d+)?:|\w(Error|Exception)(:|$)|^panic:|^fatal:",
)
"""The kinds of line that name a cause, the surest first."""


def telling_line(output: str) -> str:
    lines = [line for line in map(one_line, output.splitlines()) if line]
    lines = [line for line in lines if not _NOISE.match(line)] or lines
    causes = (line for cause in _CAUSES for line in reversed(lines) if re.search(cause, line[:1000]))
    return next(causes, lines[-1] if lines else "")[:_LONGEST]
