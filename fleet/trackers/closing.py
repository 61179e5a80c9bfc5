"""Reads which issues a pull request says that it closes. It does no I/O."""

import re

_HIDDEN = re.compile(r"(?s)```.*?(?:```|\Z)|<!--.*?(?:-->|\Z)|`[^`\n]*`")
_NAME = r"[\w.-]{1,100}/[\w.-]{1,100}"
_CLOSES = re.compile(
    r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?[ \t]{1,9}"
    rf"(?:(?P<repo>{_NAME})?#|https?://\S{{1,200}}?/(?P<linked>{_NAME})/issues/)(?P<number>[0-9]{{1,9}})\b"
)


def closed_issues(title: str, body: str) -> tuple[str, ...]:
    """Return each as `#7`, or as `owner/name#7` in lower case. A template's example in a comment does not count."""
    found = _CLOSES.finditer(f"{title}\n{_HIDDEN.sub(' ', body)}")
    return tuple(f"{(match['repo'] or match['linked'] or '').casefold()}#{int(match['number'])}" for match in found)
