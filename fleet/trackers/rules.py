"""Applies the autospec suite's queue rules: which labels hold an issue back, and what it depends on. It does no I/O."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from fleet.model.tasks import Gate, as_reference
from fleet.routing.markdown import without_code
from fleet.trackers.issue_keys import KEY, LINK_TO_KEY
from fleet.trackers.labels import CLAIM_LABEL
from fleet.trackers.protocols import Issue

BLOCKING_LABELS = (
    "paused-by-user",
    "needs-classify",
    "groom:proposed",
    "autospec:needs-human",
    "autospec:blocked-prerequisite",
    "security:quarantined",
)
MOST_DEPENDENCIES = 50

_NO_TASK_LABEL = "autospec:run-accountability"
_UMBRELLA_LABELS = {"epic", "umbrella"}
_SUITE_PHRASE = re.compile(r"(?i)depends on\s+(?:issue\s+)?#?([0-9]{1,9})\b")
_PHRASE = re.compile(r"(?i)\b(?:depends?[ -]on|blocked[ -]by)\b[*_: \t]{0,20}")
_NAME = r"[\w.-]{1,100}/[\w.-]{1,100}"
_PATH = r"[\w.-]{1,100}(?:/[\w.-]{1,100}){1,21}"  # GitLab's groups nest.
_JOINT = r"(?:[\s,;&*+-]|(?:and|issues?)\b(?![\w.-]{0,100}/)|\[[ x]\]){0,30}"  # An owner may be called "issue-bot".
_NUMBERED = (
    rf"(?:(?P<repo>{_PATH})?#|https?://[^\s/]{{1,200}}/(?P<nested>{_PATH})/-/(?:issues|work_items)/"
    rf"|https?://\S{{1,200}}?/(?P<linked>{_NAME})/(?:issues|pulls?)/)"
    r"(?P<number>[0-9]{1,9})\b"
)
_REFERENCE = re.compile(rf"(?i){_JOINT}{_NUMBERED}")
# An issue tracker writes a mention or an address as a link, and may put a backslash before `#`.
_REFERENCE_OR_KEY = re.compile(
    rf"(?i){_JOINT}(?:\[[^\[\]\n]{{1,300}}\]\(|\\)?"
    rf"(?:{_NUMBERED}|(?P<link>{LINK_TO_KEY})?(?P<key>{KEY}))(?:[/#?][^\s),]{{0,300}})?\)?"
)


def has_label(labels: Iterable[str], name: str) -> bool:
    return any(label.casefold() == name.casefold() for label in labels)


def gate_by_labels(issue: Issue | None, queue_label: str, *, claim_is_ours: bool) -> tuple[Gate, str] | None:
    """Return the gate that the issue's state or labels put on its task, with the reason, or None if there is none."""
    if issue is None or not issue.is_open:
        return Gate.WITHDRAWN, "the issue was closed."
    if has_label(issue.labels, CLAIM_LABEL) and not claim_is_ours:
        return Gate.CLAIMED, f"another worker has claimed it. If none is working on it, remove the label {CLAIM_LABEL}."
    for label in BLOCKING_LABELS:
        if has_label(issue.labels, label):
            return Gate.BLOCKED, f"it has the label {label}."
    if not has_label(issue.labels, queue_label) or has_label(issue.labels, _NO_TASK_LABEL):
        return Gate.WITHDRAWN, f"the issue is no longer queued by the label {queue_label}."
    return (Gate.BLOCKED, issue.obstacle) if issue.obstacle else None


def gate_by_repos(issue: Issue, repo: str) -> tuple[Gate, str] | None:
    """Return the gate of a task whose issue the config does not give to its repo alone, with the reason."""
    if issue.repos is None or issue.repos == (repo,):
        return None
    if repo in issue.repos:
        return Gate.AMBIGUOUS, f"its issue matches more than one repo: {', '.join(issue.repos)}."
    return Gate.WITHDRAWN, f"the issue was moved, and now belongs to {' and '.join(issue.repos) or 'no repo'}."


def dependencies(repo: str, body: str, *, as_the_suite_reads: bool, path: str = "") -> list[str]:
    """Return the issues that `body` says it depends on, each as `owner/name#7`.

    The suite reads one number a phrase, in one section; people write far more freely.
    `path` is the repo's on its host, which in nested groups is longer than its name.
    """
    section = _section(body, "dependencies")
    found = [f"{repo}#{int(number)}" for number in _SUITE_PHRASE.findall(section)]
    if not as_the_suite_reads:
        found += [_name(repo, path, match) for match in _references(body, _REFERENCE)]
    return list(dict.fromkeys(found))


def keyed_dependencies(repo: str, body: str, *, path: str = "") -> dict[str, bool]:
    """Return what a text on an issue tracker depends on, each as `owner/name#7` or as `ENG-12`, and if that is sure.

    Only the tracker can tell whether a key that is not a link, such as `UTF-8`, names an issue.
    """
    found: dict[str, bool] = {}
    for match in _references(body, _REFERENCE_OR_KEY):
        name = match["key"].upper() if match["key"] else _name(repo, path, match)
        found[name] = found.get(name) or bool(match["link"] or not match["key"])
    return found


def is_met(dependency: Issue | None, dependent: str, *, is_subtask: bool = False) -> bool:
    """Return whether `dependency` has stopped blocking the issue whose key is `dependent`.

    One that cannot be read still blocks. One that only gathers other issues never blocks them.
    But a subtask depends only on earlier parts of its list, whose work it needs even if they become epics.
    """
    if dependency is None or (is_subtask and dependency.is_open):
        return False
    if not dependency.is_open or _UMBRELLA_LABELS & {label.casefold() for label in dependency.labels}:
        return True
    children = _section(dependency.body, "children|child issues|tasks|task list|subtasks")
    return bool(re.search(rf"(?m)^[ \t]*[-*] .*{re.escape(as_reference(dependent))}\b", children))


def find_cycle(start: str, waits_for: Mapping[str, Sequence[str]]) -> list[str] | None:
    """Return the shortest path from `start` back to itself, or None if there is none."""
    paths, seen = [[start]], set()
    for path in paths:
        for name in waits_for.get(path[-1], ()):
            if name == start:
                return [*path, start]
            if name not in seen:
                seen.add(name)
                paths.append([*path, name])
    return None


def _section(body: str, titles: str) -> str:
    match = re.search(rf"(?ims)^## +(?:{titles})[ \t\r]*$(.*?)(?=^## |\Z)", body)
    return match[1] if match else ""


def _references(body: str, reference: re.Pattern[str]) -> Iterator[re.Match[str]]:
    """Yield the references that follow a phrase such as "depends on", or start a line of that section."""
    if not (_PHRASE.search(body) or _section(body, "dependencies")):  # Most issues need not be parsed.
        return
    text = without_code(body)
    starts = [
        *((text, phrase.end()) for phrase in _PHRASE.finditer(text)),
        *((line, 0) for line in _section(text, "dependencies").splitlines()),
    ]
    for searched, start in starts:
        position = start
        while match := reference.match(searched, position):
            yield match
            position = match.end()


def _name(repo: str, path: str, match: re.Match[str]) -> str:
    named = match["repo"] or match["nested"] or match["linked"] or repo
    # A path may or may not start with that of a server which sits below one.
    is_own_path = named.count("/") > 1 and f"/{path}".casefold().endswith(f"/{named}".casefold())
    return f"{repo if is_own_path or named.casefold() == repo.casefold() else named}#{int(match['number'])}"
