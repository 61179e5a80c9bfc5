"""How hard the model should think about a task, from the strongest signal in it."""

from fleet.model.frozen import frozen
from fleet.model.routes import Kind, Thinking
from fleet.routing.lexicon import vocabulary
from fleet.routing.phrases import KeywordMatcher, intent_words
from fleet.routing.reading import ParsedTask

_IN_TITLE = KeywordMatcher(
    {
        Thinking.HIGH: """debug, error, exception, stack trace, stacktrace, traceback, segfault, security,
            vulnerability, vulnerable, audit, architect, architecture, design pattern, system design, refactor,
            optimize, optimise, optimization, optimisation""",
        Thinking.MEDIUM: """how do, how does, how would, how should, how can, how to, explain, analyze, analyse,
            compare, comparison, step-by-step, walk me through, implement, implementation, plan, strategy""",
        Thinking.LOW: "translate, convert, reformat, enumerate, define, definition, meaning of",
    }
)
# Nearly every report mentions an error or an implementation somewhere, so a body counts only through rarer words.
_IN_BODY = KeywordMatcher(
    {
        Thinking.HIGH: """stack trace, stacktrace, segfault, vulnerability, security audit, design pattern,
            system design, refactor, please debug, help debug, help me debug""",
        Thinking.MEDIUM: "how do i, how would, how should, how can, please explain, step-by-step",
    }
)
_BUILDING = vocabulary("build create develop")
_TYPO_WORDS = vocabulary("typo typos misspelling")
_LISTING = vocabulary("list name")
_LOOKUPS = vocabulary("what what's when where where's who")
_LARGE_CODE, _SOME_CODE, _LONG, _BRIEF, _VERY_SHORT = 500, 100, 2000, 200, 50


@frozen
class ThinkingChoice:
    level: Thinking | None
    """The chosen level, or None if the user's default applies."""
    reason: str


def choose_thinking(reading: ParsedTask, kind: Kind | None) -> ThinkingChoice:
    words = intent_words(reading)
    hits = [*_IN_TITLE.find(words.title), *_IN_BODY.find(words.body)]
    says = {hit.value: f'it says "{hit.keyword}"' for hit in reversed(hits)}
    # "Convert" in a bug report, or above pages of detail, is no simple request.
    is_simple = kind is not Kind.BUG and reading.length <= _BRIEF
    opening = words.title[0] if words.title else ""
    signals: tuple[tuple[bool, Thinking | None, str], ...] = (
        (
            not _TYPO_WORDS.isdisjoint(words.title) and reading.length <= _BRIEF,
            Thinking.LOW,
            "it is about a typo",
        ),
        (Thinking.HIGH in says, Thinking.HIGH, says.get(Thinking.HIGH, "")),
        (any(word.endswith(("error", "exception")) for word in words.title), Thinking.HIGH, "its title names an error"),
        (reading.has_trace, Thinking.HIGH, "it shows a stack trace or an error message"),
        (reading.longest_code > _LARGE_CODE, Thinking.HIGH, f"it has a code block of over {_LARGE_CODE} characters"),
        (Thinking.MEDIUM in says, Thinking.MEDIUM, says.get(Thinking.MEDIUM, "")),
        (words.verb in _BUILDING, Thinking.MEDIUM, f'it says "{words.verb}"'),
        (reading.longest_code > _SOME_CODE, Thinking.MEDIUM, f"it has a code block of over {_SOME_CODE} characters"),
        (reading.length > _LONG, Thinking.MEDIUM, f"it is over {_LONG} characters long"),
        (is_simple and Thinking.LOW in says, Thinking.LOW, says.get(Thinking.LOW, "")),
        (is_simple and words.verb in _LISTING, Thinking.LOW, f'it says "{words.verb}"'),
        (is_simple and opening in _LOOKUPS, Thinking.LOW, "it asks for a fact"),
        (kind is not None or words.verb_at is not None, None, "it asks for work of no particular difficulty"),
        (reading.length < _VERY_SHORT, Thinking.OFF, f"it is under {_VERY_SHORT} characters long"),
    )
    for is_present, level, reason in signals:
        if is_present:
            return ThinkingChoice(level, reason)
    return ThinkingChoice(Thinking.MINIMAL, "it shows no sign of difficulty")
