"""Recognising credentials: by their shape, and by value where we know it."""

import json
import re
from collections.abc import Iterable

HIDDEN = "[redacted]"

# No shape takes in a quote or ends on a backslash, so a redacted line of JSON is still JSON.
_SHAPES = (
    # A token starts a word, or follows one of JSON's escapes or a colour code.
    r"(?:\b|(?<=\\[nt])|(?<=[0-9\[][mK]))(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}"
    r"|sk-ant-[\w-]{10,}|sk-(?:proj-[\w-]{20,}|[A-Za-z0-9]{20,})"
    # A long run without a hyphen tells these from a name, such as a repo called sk-admin-dashboard-and-reports.
    r"|sk-(?:or-v1|svcacct|admin)-(?=[\w-]{0,200}[A-Za-z0-9]{20})[\w-]{20,}"
    r"|xox[abprs]-[\w-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{35}|(?:hf|npm)_[A-Za-z0-9]{30,})",
    r"ghs_[0-9]{1,20}_[\w-]{10,500}\.[\w-]{10,}\.[\w-]{10,}",  # A GitHub App's token in its longer form, with a JWT.
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:(?:\s|\\[rn])+[A-Za-z0-9+/=]{4,})*",
    r"(?<=TOKEN=|ECRET=|I_KEY=|SWORD=)[A-Za-z0-9_+-]{20,}",  # ..._TOKEN, SECRET, API_KEY or PASSWORD
    # In a URL: a password that is not a $VARIABLE, a token in the user's place, or a token as a parameter.
    r'(?<=://)[^\s/:@"\\]{0,200}:(?![$])[^\s/"\\]{1,500}(?=@)',
    r"(?<=://)[A-Za-z0-9_]{32,500}(?=@)",
    r"""(?<=[?&])(?i:\w{0,20}token|password|api_?key)=(?![$])[^\s&"'\\]+""",
)
_CREDENTIAL = "(?a)" + "|".join(_SHAPES)  # `re` compiles it at its first use, which most commands never reach.
_SHORTEST_VALUE = 8

KEY_HEADER = "-----BEGIN [A-Z ]{0,20}PRIVATE KEY"
_LINE = r"(?s).*?(?:\n|\\n)|.+"  # In a JSON string, a line ends with an escape.
_ESCAPE = r"\\u[0-9a-fA-F]{4}|\\."
_KEY_LINE = "[A-Za-z0-9+/]{40,}=*"
_LAST_KEY_LINE = r"[A-Za-z0-9+/]{2,39}=*(?=(?:\s|\\[rn]){0,9}(?:-----END|$))"
_LINES_BEFORE_BODY = 4
"""How many lines, such as `Proc-Type`, may stand between a key's first line and its body."""


def holds_credential(text: str) -> bool:
    return re.search(_CREDENTIAL, text) is not None


def redact(text: str) -> str:
    return re.sub(_CREDENTIAL, HIDDEN, text)


class PrivateKeyFilter:
    """Hides the body of each private key in a text that may arrive a few lines at a time.

    A line of the body may have a prefix, such as a timestamp or a line number. JSON stays JSON.
    """

    def __init__(self, header: str = KEY_HEADER) -> None:
        self._header = header
        self._lines_to_wait = 0
        self._is_in_body = False

    @property
    def is_in_key(self) -> bool:
        return self._is_in_body or self._lines_to_wait > 0

    def hide(self, lines: str) -> str:
        if not (self.is_in_key or re.search(self._header, lines)):
            return lines
        return "".join(map(self._hide_line, re.findall(_LINE, lines)))

    def _hide_line(self, line: str) -> str:
        if re.search(self._header, line):
            self._lines_to_wait = 2 + _LINES_BEFORE_BODY
        if not self.is_in_key:
            return line
        hidden, was_in_body = _hide_matches(_KEY_LINE, line), self._is_in_body
        is_body, is_last = hidden != line, line.rfind("-----END") > line.rfind("-----BEGIN")
        self._is_in_body = is_body and not is_last
        self._lines_to_wait = 0 if is_body or is_last else max(self._lines_to_wait - 1, 0)
        return _hide_matches(_LAST_KEY_LINE, hidden) if was_in_body or is_body else hidden


def _hide_matches(pattern: str, line: str) -> str:
    """Hide what matches, without cutting one of JSON's escapes in two."""
    return re.sub(f"({_ESCAPE})|{pattern}", lambda found: found[1] or HIDDEN, line)


class Redactor:
    """Hides credentials by their shape, and known values both as they stand and as JSON writes them."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        lines = {line.strip() for value in values for line in value.splitlines()}
        forms = {form for line in lines if len(line) >= _SHORTEST_VALUE for form in (line, json.dumps(line)[1:-1])}
        self.values = sorted(forms, key=len, reverse=True)

    def text(self, text: str) -> str:
        text = PrivateKeyFilter().hide(text)
        for value in self.values:
            text = text.replace(value, HIDDEN)
        return redact(text)
