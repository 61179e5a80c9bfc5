"""Finding the past corrections that bear on a task."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set

from fleet.model.routes import Route, Source, Tier
from fleet.model.routing import FIELDS, Correction, allowed
from fleet.model.units import DAY
from fleet.routing.directives import FieldChoice
from fleet.routing.reading import ParsedTask, read
from fleet.routing.tier import TierChoice

TIER_CORRECTIONS = 20
TIER_CORRECTION_LIFETIME = 30 * DAY

_SIMILAR = 0.5
_RELATED = 0.25
_SIGNAL = "signal:"
_STOP_WORDS = frozenset(
    {"the", "and", "for", "with", "this", "that", "from", "our", "are", "not", "when", "into", "code"}
)


def in_force(corrections: Iterable[Correction], now: float) -> list[Correction]:
    """The corrections that still apply, from a list with the latest first. Only corrections of a tier expire."""
    corrections = list(corrections)
    tiers = [each for each in corrections if each.field == "tier"][:TIER_CORRECTIONS]
    return [each for each in corrections if each.field != "tier"] + [
        c for c in tiers if now - c.at <= TIER_CORRECTION_LIFETIME
    ]


def correction_of(
    title: str, route: Route | None, name: str, value: str, now: float, *, task: str | None, by_hand: bool = True
) -> Correction:
    words = _keywords(read(title), route.signals if route and name == "tier" else ())
    return Correction(name, value, words, now, getattr(route, name, ""), task, by_hand)


def _keywords(reading: ParsedTask, signals: Iterable[str] = ()) -> frozenset[str]:
    """The words by which tasks are compared. They come from the title, since the store keeps no issue's body."""
    words = {
        word.removesuffix("s") for word in re.findall(r"\w{3,}", reading.title[:500].lower()) if word not in _STOP_WORDS
    }
    return frozenset(words | {_SIGNAL + signal.replace(" ", "-") for signal in signals})


def choices_from_corrections(
    corrections: Sequence[Correction], reading: ParsedTask, task: str | None
) -> Iterator[FieldChoice]:
    """A person's corrections of this task, then of similar ones. For a tier, the keywords must all be the same."""
    by_hand = [each for each in corrections if each.by_hand and each.field in FIELDS]
    words = _keywords(reading) if by_hand else frozenset()
    own = [each for each in by_hand if task and each.task == task]
    similar = [each for each in by_hand if _similarity(each, words) >= (1 if each.field == "tier" else _SIMILAR)]
    for each in own + similar:
        if value := allowed(each.field, each.value):
            whose = "it" if each in own else "a task like it"
            yield FieldChoice(
                each.field, value, Source.CORRECTION, f"{whose} was corrected to {value}", each not in own
            )


def corrected_tier(corrections: Sequence[Correction], reading: ParsedTask, choice: TierChoice) -> FieldChoice | None:
    """The tier that most related tasks were corrected to. None if there are none, or this one is not borderline."""
    if not choice.rival or not corrections:
        return None
    words = _keywords(reading, choice.signals)
    votes = Counter(
        each.value
        for each in corrections
        if each.field == "tier"
        and each.value in (choice.tier, choice.rival)
        and (_similarity(each, words) >= _RELATED or (choice.signals and _signals(each.words) == _signals(words)))
    )
    if not votes:
        return None
    ((tier, times),) = votes.most_common(1)
    reason = f"it is borderline, and {times} of {votes.total()} recent corrections of such cases say {tier}"
    return FieldChoice("tier", Tier(tier), Source.CORRECTION, reason)


def _signals(words: Set[str]) -> set[str]:
    return {word for word in words if word.startswith(_SIGNAL)}


def _similarity(correction: Correction, words: Set[str]) -> float:
    theirs, ours = correction.words - _signals(correction.words), words - _signals(words)
    return len(theirs & ours) / (len(theirs | ours) or 1)
