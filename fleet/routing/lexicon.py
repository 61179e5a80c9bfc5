"""Finds many phrases in one pass over a text's words."""

import itertools
import string
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T")

_SPACES = bytes(byte if chr(byte) in f"{string.ascii_lowercase}{string.digits}_'?" else 32 for byte in range(256))
_SPELLED_OUT = (
    *(("can't", "can not"), ("cannot", "can not"), ("won't", "will not"), ("n't", " not"), ("doesnt", "does not")),
    *(("i'm", "i am"), ("'d ", " would "), ("'", " "), ("?", " ? ")),
)


def tokens(text: str) -> list[str]:
    """Split text into lower-case ASCII words and question marks, with contractions spelled out."""
    # Translating bytes is several times faster than a regular expression.
    plain = text.replace("\u2019", "'").replace("\uff1f", "?").encode(errors="replace").lower().translate(_SPACES)
    text = plain.decode()
    for short, long in _SPELLED_OUT:
        text = text.replace(short, long)
    return text.split()


def vocabulary(text: str) -> frozenset[str]:
    """The set of the words in a text, which spaces separate."""
    return frozenset(text.split())


def expand_phrases(phrases: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each phrase of a comma-separated list, with each sequence of words that its `a/b` choices stand for."""
    for phrase in phrases.split(", "):
        for words in itertools.product(*(choice.split("/") for choice in phrase.split())):
            yield phrase, words


class Lexicon(Generic[T]):
    def __init__(self, lists: Iterable[tuple[str, T]]) -> None:
        self._values: dict[tuple[str, ...], tuple[str, T]] = {}
        self._lengths: dict[str, list[int]] = {}
        for phrases, value in lists:
            for phrase, words in expand_phrases(phrases):
                self._values.setdefault(words, (phrase, value))
                lengths = self._lengths.setdefault(words[0], [])
                if len(words) not in lengths:
                    lengths.append(len(words))
                    lengths.sort(reverse=True)

    def find(self, words: list[str]) -> list[tuple[str, T]]:
        """The words found and their values. The longest phrase at a place wins, and each phrase counts once."""
        found: dict[str, tuple[str, T]] = {}
        starts, end = self._lengths, 0
        for at in [at for at, word in enumerate(words) if word in starts]:
            if at < end:
                continue
            for length in starts[words[at]]:
                key = tuple(words[at : at + length])
                if hit := self._values.get(key):
                    found.setdefault(hit[0], (" ".join(key).removeprefix("^ "), hit[1]))
                    end = at + length
                    break
        return list(found.values())
