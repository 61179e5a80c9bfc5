"""The routers' keyword matcher: whole words and phrases, in any letter case, with simple inflections."""

import re
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Generic, TypeVar

from fleet.model.frozen import frozen
from fleet.routing.lexicon import vocabulary
from fleet.routing.reading import ParsedTask

T = TypeVar("T")
Words = tuple[str, ...]

# A dotted name stays one word, so that "form.spec.ts" mentions neither a form nor a spec. Punctuation is kept, so
# that no phrase spans two sentences.
_WORD = re.compile(r"\w+(?:[.']\w+)*|[.,;:?!\]\n]")
_CODE_SPAN = re.compile(r"CODE(?<!VS CODE)\b")
_ARTICLES = frozenset({"a", "an", "the"})
_TAG_REACH = 8


PUNCTUATION = frozenset(".,;:?!]\n")
VERBS = vocabulary("""
    accept add adjust adopt align allow analyse analyze apply architect archive audit automate avoid backport benchmark
    brainstorm bring build bump cache change check clarify clean cleanup clear close combine commit compare compile
    complete compute configure connect consider consolidate containerize convert copy correct cover create debug decide
    decompose decouple decrease deduplicate define delete deploy deprecate describe design detect develop diagnose
    disable display do dockerize document downgrade draft drop edit emit enable encrypt enforce enhance ensure
    enumerate evaluate execute expand explain explore export expose extend extract fetch figure fill filter find finish
    fix format generate get give handle harden hide ideate ignore implement import improve include increase inline
    insert inspect install integrate introduce investigate keep let limit lint list load localize log look lower make
    mark measure mention merge migrate modernize modify monitor move name normalize open optimise optimize overhaul
    parse pass patch pin plan polish port prepare preserve prevent print profile propose prototype provide provision
    prune publish put raise read rebase rebuild record redesign reduce refactor reformat refresh reject release remove
    rename render reorder reorganize repair replace report reproduce require rerun research reset resolve respect
    restore restructure retry return reuse revert review revise reword rework rewrite run save scan search secure send
    set setup ship show simplify skip solve sort speed split start stop store strip study suggest summarise summarize
    support swap switch sync teach tell test tidy trace track translate trim troubleshoot try tune turn tweak unify
    update upgrade upload use validate verify walk warn wire wrap write
""")
_LEAD_IN = vocabulary("""
    please pls kindly just quickly quick now also then first finally hey hi ok can could would will you we i i'd let's
    lets us me help should must need needs want like to go ahead ,
""")
_AFTER_A_NOUN = vocabulary("is are was were has does doesn't isn't fails failed crashes hangs breaks of")
_PERSONS = vocabulary("i we you they")
_QUESTION_WORDS = vocabulary("what what's how why which when where where's who is are does")


@frozen
class KeywordMatch(Generic[T]):
    value: T
    keyword: str
    """The keyword as our table spells it."""
    start: int
    end: int


class KeywordMatcher(Generic[T]):
    """Finds keywords, given a comma-separated list for each value.

    The longest match takes its words. An `unless` phrase takes its words too, but is not reported.
    """

    def __init__(self, table: Mapping[T, str], unless: str = "") -> None:
        self._rows: list[tuple[T | None, str]] = [*table.items(), (None, unless)]

    @cached_property
    def _index(self) -> dict[str, list[tuple[list[frozenset[str]], T | None, str]]]:
        entries = [(words(key.strip()), value, key.strip()) for value, keys in self._rows for key in keys.split(",")]
        index: dict[str, list[tuple[list[frozenset[str]], T | None, str]]] = {}
        # Longer keywords come first, so that "testing" is found as itself and not as a form of "test".
        for parts, value, keyword in sorted(entries, key=lambda entry: (-len(entry[0]), -len(entry[2]))):
            if parts:
                rest = [_forms(part) for part in parts[1:]]
                for form in _forms(parts[0]):
                    index.setdefault(form, []).append((rest, value, keyword))
        return index

    def find(self, text: Words) -> list[KeywordMatch[T]]:
        index, hits, taken = self._index, [], 0
        for start in [at for at, word in enumerate(text) if word in index]:
            if start < taken:
                continue
            for rest, value, keyword in index[text[start]]:
                end = start + 1 + len(rest)
                if end <= len(text) and all(map(frozenset.__contains__, rest, text[start + 1 : end])):
                    taken = end
                    if value is not None:
                        hits.append(KeywordMatch(value, keyword, start, end))
                    break
        return hits


@frozen
class IntentWords:
    """The words of a task's intent."""

    title: Words
    body: Words
    verb_at: int | None
    """The index of the title's leading verb, if the title is an imperative."""
    is_question: bool

    @property
    def verb(self) -> str:
        return "" if self.verb_at is None else self.title[self.verb_at]


def words(text: str) -> Words:
    """Split text into lower-case words and punctuation, without articles. A code span becomes the word `_`."""
    plain = _CODE_SPAN.sub("_", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return tuple([word for word in _WORD.findall(plain) if word not in _ARTICLES])


def intent_words(reading: ParsedTask) -> IntentWords:
    intent = reading.intent
    return _intent_words(intent, len(reading.title.strip()) or len(intent.partition("\n")[0]))


def leading_verb(text: Words, start: int = 0) -> int | None:
    """The index of the verb of an imperative that begins at `start`, past any "could you please". Otherwise None."""
    while start < len(text) and text[start] in _LEAD_IN:
        start += 1
    if start == len(text) or text[start] not in VERBS:
        return None
    following = text[start + 1] if start + 1 < len(text) else ""
    return None if following in _AFTER_A_NOUN or (text[start] == "do" and following in _PERSONS) else start


@lru_cache(maxsize=8)
def _intent_words(intent: str, title_length: int) -> IntentWords:
    title = words(intent[:title_length])
    # In "build: bump the parser" and "[test] add a case", the imperative comes after the tag.
    starts = [0, *(at + 1 for at, word in enumerate(title[:_TAG_REACH]) if word in (":", "]"))]
    verbs = [at for start in starts if (at := leading_verb(title, start)) is not None]
    imperatives = [at for at in verbs if title[at + 1 : at + 2] not in ((":",), ("]",))]
    verb_at = next(iter(imperatives or verbs), None)
    asks = "?" in title or any(title[start] in _QUESTION_WORDS for start in starts if start < len(title))
    return IntentWords(title, words(intent[title_length:]), verb_at, asks and verb_at is None)


def _forms(word: str) -> frozenset[str]:
    if len(word) < 3:
        return frozenset({word})
    stem = word.removesuffix("e")
    forms = {word, f"{word}s", f"{stem}ed", f"{stem}ing", f"{word}{word[-1]}ed", f"{word}{word[-1]}ing"}
    if word[-1] == "y":
        forms |= {f"{word[:-1]}ies", f"{word[:-1]}ied"}
    elif word[-1] in "sxh":
        forms.add(f"{word}es")
    return frozenset(forms)
