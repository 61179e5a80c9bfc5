"""What trusted people have said outright about a route: in directives, labels and answers."""

import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import chain, islice

from fleet.model.fit import REASONING, parse_ctx
from fleet.model.frozen import frozen
from fleet.model.routes import Question, Source, Thinking, Tier, Workflow
from fleet.model.routing import FIELDS, TaskText, allowed
from fleet.model.subtasks import EPIC_LABEL, is_epic, origin_of
from fleet.routing.kind import kind_of_labels
from fleet.routing.markdown import Markup, spans_in, without

_NAMES = {"t": "thinking", "think": "thinking"} | {
    name: name for name in ("kind", "workflow", "role", "tier", "thinking")
}
_ANY_NAME = "|".join(_NAMES)
_SLASH_DIRECTIVE = re.compile(rf"/(?<!\S/)(?i:({_ANY_NAME}))[: \t]{{1,4}}([\w-]{{1,30}})(?![\w/\\-]|\.\S)")
_LINE_DIRECTIVE = re.compile(rf"\n(?i:(?!t:)({_ANY_NAME})): ?([\w-]{{1,30}})[ \t\r]{{0,9}}(?![^\n])")
_BLANK_LINE = re.compile(r"\n[ \t\r]{0,9}\n")
_EDGE = 20_000
"""Directives are looked for within so many characters of a text's start or end."""
_MAX_DIRECTIVES = 20
_PLAIN_WORDS = {"bug": "debug", "feature": "develop", "documentation": "docs", "research": "discover"}

_BY_REASONING = {1: Thinking.LOW, 2: Thinking.MEDIUM, 3: Thinking.HIGH}


@frozen
class FieldChoice:
    """A value for one field of a route, with the source that chose it and the reason."""

    field: str
    value: StrEnum
    source: Source
    reason: str
    is_general: bool = False
    """Whether it was chosen for all tasks like this one, rather than for this very task."""


def stated(task_text: TaskText) -> Iterator[FieldChoice]:
    """The choices in directives and labels, strongest first. Older comments count only if they hold nothing else."""
    if is_epic(task_text.labels):
        yield FieldChoice("workflow", Workflow.PLAN, Source.LABEL, f"it has the label {EPIC_LABEL}")
    comments = [text for _, text in reversed(task_text.comments)]
    sticky = [text for text in comments if _is_only_directives(text)]
    if comments and comments[0] not in sticky:
        yield from _directives(comments[0], "the latest comment")
    if task_text.author_is_trusted and not origin_of(task_text.body):  # An agent wrote a subtask's text.
        yield from _directives(task_text.title, "its text")
        yield from _directives(task_text.body, "its text")
    for text in sticky:
        yield from _directives(text, "a comment")
    yield from _labels(task_text.labels)


def choice_in(reply: str, question: Question) -> str | None:
    """The choice that a reply begins with or sets in backticks, or None. Elsewhere "plan" is just a word."""
    text = reply[:2000].lower()
    # A reply often quotes the question, which lists every choice.
    text = without(text, (span for span in spans_in(text) if span.markup is Markup.QUOTATION))
    text = text.strip().removeprefix("/answer")
    for word in (*re.findall(r"\w[\w-]*", text)[:1], *re.findall(r"`([\w-]+)`", text)):
        if re.fullmatch("[0-9]{1,2}", word) and 0 < int(word) <= len(question.choices):
            return question.choices[int(word) - 1]
        if value := allowed(question.about, _PLAIN_WORDS.get(word, word)):
            return value.value
    return None


def label_warnings(labels: Iterable[str]) -> Iterator[str]:
    """A sentence for each label that names a field of the route, but none of its values."""
    for label in labels:
        key, colon, text = (part.strip() for part in label.lower().partition(":"))
        if colon and key in _NAMES.keys() - {"t", "kind"} and not allowed(_NAMES[key], text):
            yield (
                f'the label "{label}" is ignored, because its value is unknown. '
                f"A {key} is one of {', '.join(FIELDS[_NAMES[key]])}."
            )


def _directives(text: str, where: str) -> Iterator[FieldChoice]:
    text = f"\n{text}"
    edges = [(0, len(text))] if len(text) <= 2 * _EDGE else [(0, _EDGE), (len(text) - _EDGE, len(text))]
    found = chain.from_iterable(
        pattern.finditer(text, *edge) for edge in edges for pattern in (_SLASH_DIRECTIVE, _LINE_DIRECTIVE)
    )
    matches = sorted(islice(found, _MAX_DIRECTIVES), key=re.Match.start, reverse=True)
    quoted = spans_in(text) if matches else []
    for match in matches:
        name = _NAMES[match[1].lower()] if match[1].isascii() else ""
        if match.re is _LINE_DIRECTIVE and not _is_only_directives(_paragraph_at(text, match.start(1))):
            continue  # A line of some pasted YAML.
        is_quoted = any(span.start <= match.start(1) < span.end for span in quoted)
        if name and (value := allowed(name, match[2])) and not is_quoted:
            yield FieldChoice(name, value, Source.DIRECTIVE, f"{where} has a directive for {value}")


def _is_only_directives(text: str) -> bool:
    return not _LINE_DIRECTIVE.sub("", _SLASH_DIRECTIVE.sub("", f"\n{text}")).strip()


def _paragraph_at(text: str, position: int) -> str:
    before, after = text[max(position - 500, 0) : position], text[position : position + 500]
    return _BLANK_LINE.split(before)[-1] + _BLANK_LINE.split(after)[0]


def _labels(labels: Iterable[str]) -> Iterator[FieldChoice]:
    """The choices that labels make, ours before the suite's. Of several of the suite's, the most demanding counts."""
    pairs = [(key.strip(), value.strip()) for key, _, value in (label.lower().partition(":") for label in labels)]
    for key, text in pairs:
        if key in _NAMES and (value := allowed(_NAMES[key], text)):
            yield FieldChoice(_NAMES[key], value, Source.LABEL, f"it has the label {key}:{value}")
    if found := kind_of_labels(labels):
        yield FieldChoice("kind", found[0], Source.LABEL, f"a label marks it as {found[0]}")
    if depths := [(REASONING[text], text) for key, text in pairs if key == "reasoning" and text in REASONING]:
        depth, text = max(depths)
        yield FieldChoice("thinking", _BY_REASONING[depth], Source.LABEL, f"it has the label reasoning:{text}")
    if sizes := [(size, text) for key, text in pairs if key == "ctx" and (size := parse_ctx(text))]:
        size, text = max(sizes)
        # The suite's 32k is up to three files, which is quick only if the edit is also mechanical.
        is_quick = size <= 32_000 and bool(depths) and max(depths)[0] == 1
        tier = Tier.HEAVY if size > 64_000 else Tier.QUICK if is_quick else Tier.STANDARD
        yield FieldChoice("tier", tier, Source.LABEL, f"it has the label ctx:{text}")
