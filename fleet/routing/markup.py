"""Tells code, logs and links from words. Every pattern here takes linear time, because strangers write the text."""

import re

BLOCK = "\x1f"
"""The placeholder for a code block that was taken out. It stands on a line of its own."""

_MAX_OPENERS = 1000
"""The most openers of comments, code and folded blocks that are read. The text is cut short after them."""
_OPENER = re.compile(r"<!--|``*|~~~~*|<(?:details|pre)\b")
_CLOSERS = {"<!--": "-->", "<pre": "</pre>", "<details": "</details>"}
_SPAN = re.compile(r"``[^`\n](?:[^`\n]|`(?!`)){0,200}+``|`[^`\n]*+`|<code>[^<\n]*+</code>")
_IMAGE = re.compile(r"!\[[^\[\]\n]*+\](?:\([^()\n]*+\))?")
_LINK = re.compile(r"\[([^\[\]\n]*+)\]\([^()\s]*+\)")
_URL = re.compile(r"(?:https?://|ftp://|file://|www\.)\S+")
_TAG = re.compile(
    r"<summary>[^<\n]*+|</?(?:a|b|i|p|br|hr|em|strong|img|video|details|summary|sub|sup|kbd|ul|ol|li|h\d)\b[^<>\n]*+>"
)
_LOG = re.compile(
    r"""at\ (?:new\ |async\ )?[^\s(]++\ ?(?:\[[^\]]{0,40}\]\ )?\([^()]{0,200}(?::\d|native|Native|<anon|created\ by)
    | at\ \S{1,200}:\d | in\ \w++\ \((?:at|created\ by)\  | File\ "[^"]*+",\ line | Traceback\ \( | Caused\ by:
    | (?:Uncaught\ )?[\w.$]{0,80}(?:Error|Exception|Warning)(?::|\ in\ thread|\ \[)
    | (?:error|fatal|panic|warning|ERROR|FATAL)(?:\[\w++\])?:
    | \[?(?:ERROR|WARN|WARNING|INFO|DEBUG|TRACE|FATAL|FAIL|FAILED)\b[\]:\ ] | \[(?:error|warn|info|debug)\]
    | npm\ (?:ERR!|WARN) | goroutine\ \d | thread\ '[^']*+'\ panicked | \#\d++\ +0x
    | \[?\d{4}[-/]\d\d[-/]\d\d[T\ ]\d\d:\d\d | \[?\d\d:\d\d:\d\d | [^\s:]++:\d++(?::\d++)?:
    | [\w/.-]++:\ [^:]{1,80}:\ (?:command\ not|No\ such|Permission) | [$%➜]\ | >>>\ | diff\ --git | @@\ """,
    re.VERBOSE,
)
_SOURCE = re.compile(
    r"(?:const|let|var) \w++ ?=|(?:def|function|func|fn) \w++\(|from [\w.]++ import |import [\w.]++(?: as \w++)?$"
    r"|#include|[\w.\[\]]++ [-+]?= \S|[\w.]++\(.*\)$|</?\w[^<>]*+>$|//"
)
_SIGNS_OF_FAILURE = (
    *("Traceback", "Error:", "error:", "ERROR", "Exception", "ERR!", "panic", "fatal", "FATAL", "FAILED", "error["),
    *("Segmentation fault", "core dumped", "Uncaught", "    at ", "\tat ", "not found", "No such file"),
)


def extract_blocks(text: str) -> tuple[str, list[str]]:
    """Split text into its prose and its blocks, which are fenced code and folded dumps. Comments are dropped."""
    kept: list[str] = []
    blocks: list[str] = []
    start = position = 0
    for _ in range(_MAX_OPENERS):
        found = _OPENER.search(text, position)
        if not found:
            position = len(text)
            break
        opener, position = found[0], found.end()
        if opener in ("`", "``"):
            if span := _SPAN.match(text, found.start()):
                position = span.end()
            continue
        if opener[0] == "~" and text[found.start() - 1 : found.start()] not in ("", "\n"):
            continue
        # Some forms fold the whole report away, and a bare tag in a sentence is the subject of that sentence.
        if opener == "<details" and not found.start():
            continue
        if opener in ("<details", "<pre") and text[found.start() - 1 : found.start()] == " " and _in_sentence(found):
            continue
        closer = _CLOSERS.get(opener, opener)
        end = text.find(closer, position)
        end = len(text) if end < 0 else end
        kept.append(text[start : found.start()])
        if opener != "<!--":
            blocks.append(text[position:end])
            kept.append(f"\n{BLOCK}\n")
        start = position = end + len(closer)
    kept.append(text[start:position])
    return "".join(kept), blocks


def _in_sentence(found: re.Match[str]) -> bool:
    return found.string[max(0, found.start() - 2)].isalpha()


def strip_markup(text: str) -> str:
    """The text without images and URLs, and with the word CODE for each code span."""
    if "`" in text or "<code>" in text:
        text = _SPAN.sub("CODE", text)
    if "](" in text or "![" in text:
        text = _LINK.sub(r"\1", _IMAGE.sub("", text))
    if "://" in text or "www." in text:
        text = _URL.sub("", text)
    return text


def without_tags(text: str) -> str:
    return _TAG.sub("", text) if "<" in text else text


def is_machine_text(line: str) -> bool:
    """Whether a stripped line that nobody fenced is a log, a stack frame or source code."""
    if line[-1] in "{}" or (line[-1] == ";" and ("(" in line or "=" in line or ":" in line or len(line) < 30)):
        return line.count(" ") < 12
    return bool(_LOG.match(line) or _SOURCE.match(line))


def shows_failure(code: str) -> bool:
    return any(sign in code for sign in _SIGNS_OF_FAILURE)
