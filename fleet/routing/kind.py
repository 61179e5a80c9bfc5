"""Whether a task is a bug, a feature, a question or documentation: by its labels, or else by weighted cues."""

import re
from collections.abc import Iterable, Iterator
from itertools import dropwhile, pairwise, takewhile

from fleet.model.frozen import frozen
from fleet.model.routes import Kind
from fleet.routing import kind_cues as cues
from fleet.routing.lexicon import Lexicon, expand_phrases, tokens
from fleet.routing.reading import ParsedTask

_TITLE_READ = 300
_PROSE_READ = 1500
_TAG = re.compile(r"\[([^\[\]]{1,40})\]|^([\w /-]{1,30}?)(?:\([^()]{0,30}\))?(?::| - )")
_ERROR_NAME = re.compile(r"[a-z](?:Error|Exception)\b")
_STATEMENT = re.compile(r" (?:is|are|was|has|have|[a-z]{3,20}(?:ed|[^su ]s(?= \w)))\b")
_LABEL_PREFIXES = frozenset({"type", "kind", "t", "c", "category", "is", "issue", "a", "an"})
_CLAUSE_STARTS = frozenset({"that", "if", "when", "whether", "why", "which", "what", "the", "a", "an", "all", "for"})
_POLITE = frozenset({"please", "pls", "can", "could", "would", "you", "we", "help", "me"})

WeightedCue = tuple[Kind, float, str]


def _phrases(table: cues.Cues) -> Lexicon[tuple[Kind, float]]:
    return Lexicon((text, (kind, weight)) for kind, lists in table.items() for weight, text in lists.items())


_NAMES = {words: kind for kind, names in cues.NAMES.items() for _, words in expand_phrases(names)}
_WORK = frozenset(words for _, words in expand_phrases(f"{cues.WORK}, {cues.FIXES}"))
_FIXES = frozenset(cues.FIXES.split(", "))
_NOT_VERBS = frozenset(words for _, words in expand_phrases(cues.NOT_VERBS))
_ALSO_NOUNS = frozenset(cues.ALSO_NOUNS.split(", "))
_FAILURE_PHRASES = Lexicon([(cues.FAILURE_PHRASES, True)])
_TITLE, _PROSE, _HEADINGS = _phrases(cues.TITLE), _phrases(cues.PROSE), _phrases(cues.HEADINGS)


@frozen
class KindGuess:
    kind: Kind
    reason: str
    is_default: bool
    """Whether no cue pointed to any kind, so that the task is taken for a feature."""
    scores: dict[Kind, float]


def kind_of_labels(labels: Iterable[str]) -> tuple[Kind, str] | None:
    """The kind that the labels name, and the label that does. None if no label names one, or if they disagree."""
    named: dict[Kind, str] = {}
    for label in labels:
        if kind := _kind_named(re.sub(r":[a-z_]+:(?!\S)", "", label[:100])):
            named.setdefault(kind, label)
    return next(iter(named.items())) if len(named) == 1 else None


def guess_kind(reading: ParsedTask) -> KindGuess:
    title = reading.title[:_TITLE_READ]
    prefix, rest = _untagged(title)
    words = tokens(rest)
    verb = _verb(words)
    prose = tokens(f"{reading.title[_TITLE_READ:]} {reading.prose}"[:_PROSE_READ])
    evidence = [
        *_of_tags(title),
        *_of_sentence(reading, words, verb),
        *_of_words("title", _TITLE, [*tokens(prefix), "^", *words], cues.WORK_LIMITS if verb else cues.TITLE_LIMITS),
        *_of_structure(reading),
        *_of_words("text", _PROSE, prose, cues.WORK_PROSE_LIMITS if verb else cues.PROSE_LIMITS),
    ]
    scores = dict.fromkeys(Kind, 0.0)
    for kind, weight, _ in evidence:
        scores[kind] += weight
    needed = cues.NEEDED if reading.length > len(reading.raw_title) else cues.NEEDED_OF_A_PROMPT
    best = max((kind for kind in Kind if scores[kind] >= needed[kind]), key=scores.__getitem__)
    reasons = sorted((item for item in evidence if item[0] is best), key=lambda item: -item[1])
    if not reasons:
        return KindGuess(Kind.FEATURE, "nothing marks it as a bug, a question or documentation", True, scores)
    return KindGuess(best, " and ".join(reason for _, _, reason in reasons[:2]), False, scores)


def _kind_named(text: str) -> Kind | None:
    words = tokens(text.replace("_", " ").replace("?", " "))
    while len(words) > 1 and words[0] in _LABEL_PREFIXES:
        del words[0]
    return _NAMES.get(tuple(words))


def _untagged(title: str) -> tuple[str, str]:
    """Split a title into its leading tags, such as "[ui] parser:", and the rest."""
    start = 0
    for tag in _TAG.finditer(title):
        if not title[start : tag.start()].strip() and (tag[1] or " " not in tag[2] or _kind_named(tag[2])):
            start = tag.end()
    return title[:start], title[start:]


def _of_tags(title: str) -> Iterator[WeightedCue]:
    for kind in dict.fromkeys(_kind_named(tag[1] or tag[2]) for tag in _TAG.finditer(title)):
        if kind:
            yield kind, cues.TAG, f"its title is tagged as {kind}"


def _of_sentence(reading: ParsedTask, words: list[str], verb: str) -> Iterator[WeightedCue]:
    asks = f'its title asks to "{verb}"'
    if verb in _FIXES:
        yield Kind.BUG, cues.ASKS_FOR_A_FIX, asks
    elif verb == "document":
        yield Kind.DOCUMENTATION, cues.TAG, asks
    elif verb:
        yield Kind.FEATURE, cues.ASKS_FOR_WORK, asks
    elif _ERROR_NAME.search(reading.title, 0, _TITLE_READ):
        yield Kind.BUG, cues.EXCEPTION, "its title names an exception"
    elif reading.prose and _STATEMENT.search(" ".join(words)):
        yield Kind.BUG, cues.STATEMENT, "its title describes what happens"


def _verb(words: list[str]) -> str:
    """The verb of a title that asks for work, or "" for any other title."""
    words = list(dropwhile(_POLITE.__contains__, words))
    verb = next((" ".join(words[:size]) for size in (2, 1) if tuple(words[:size]) in _WORK), "")
    if verb and ("and", "fix") in pairwise(words[:4]):
        return "fix"
    if tuple(words[:2]) in _NOT_VERBS or (verb in _ALSO_NOUNS and _FAILURE_PHRASES.find(_subject(words[1:6]))):
        return ""
    return verb


def _subject(words: list[str]) -> list[str]:
    """The words before a second clause or an object would start, as at "that" in "test that it fails"."""
    return list(takewhile(lambda word: word not in _CLAUSE_STARTS, words))


def _of_structure(reading: ParsedTask) -> Iterator[WeightedCue]:
    chosen = {kind for choice in reading.choices if (kind := _kind_named(choice.partition("(")[0]))}
    if len(chosen) == 1:
        (kind,) = chosen
        yield kind, cues.CHOICE, f"its author chose {kind} in the form"
    # "If this is a bug, ..." is put to everyone, and says nothing about this issue.
    headings = " ".join(heading for heading in reading.headings[:30] if not heading.startswith(("if ", "do you ")))
    for phrase, (kind, weight) in _HEADINGS.find(tokens(headings)):
        yield kind, weight, f'a heading says "{phrase}"'
    if reading.has_trace:
        yield Kind.BUG, cues.TRACE, "it shows an error or a stack trace"


def _of_words(
    place: str, lexicon: Lexicon[tuple[Kind, float]], words: list[str], limits: dict[Kind, float]
) -> Iterator[WeightedCue]:
    left = dict(limits)
    for phrase, (kind, weight) in lexicon.find(words):
        if weight := min(weight, left.get(kind, weight)):
            if kind in left:
                left[kind] -= weight
            yield kind, weight, f"its {place} asks a question" if phrase == "?" else f'its {place} says "{phrase}"'
