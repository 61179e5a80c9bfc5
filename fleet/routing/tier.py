"""How much process a task needs. Between two adjacent tiers it takes the lighter, and names the other."""

from fleet.model.frozen import frozen
from fleet.model.routes import Kind, Tier
from fleet.routing.lexicon import vocabulary
from fleet.routing.phrases import VERBS, IntentWords, KeywordMatcher, intent_words
from fleet.routing.reading import ParsedTask

QUESTIONS: dict[Tier, str] = {
    Tier.QUICK: "Is this only an edit to text or settings (quick), or a change that needs a test (standard)?",
    Tier.STANDARD: "Is it clear what to build (standard), or should a design come first (heavy)?",
}

_CUES = KeywordMatcher(
    {
        "content": """typo, spelling, misspell, misspelt, grammar, wording, bump, broken link, dead link,
            copyright year, update version""",
        "small": "one-line, single-line, one-liner, single file, one file, trivial",
        "cleanup": "unused import, import cleanup, clean up import, cleanup import, sort import, tidy import",
        "setting": "config, configuration, setting, default, constant, value, timeout, label, message, text, comment",
        "behaviour": "bug, feature, refactor, cache, validation, error handling, tracing, retry, logic, endpoint",
        "migration": "migrate, migration, rewrite, port, convert, switch, move, replace",
        "contained": "schema, function, component, method, class",
        "breadth": """across whole, across entire, across all, across codebase, whole api, entire api, whole codebase,
            entire codebase, whole app, entire app, whole system, entire system, entire project, everywhere,
            all services, every service, cross-cutting""",
        "design": """architecture, let's build, lets build, redesign, rearchitect, overhaul, system design, design doc,
            design for, plan for, need design, need plan, from scratch""",
        "components": "multi-component, multiple components, several components, multiple services, several services",
        "subsystem": "auth, authentication, billing, replay, notification, collaboration, payments",
        "system": "subsystem, system, platform, engine",
        "vault": "create vault, save knowledge, vault init, vault search",
        "secrets": "hashicorp, ansible, azure, secret, token, unseal, password, key, credential, knowledge base,"
        "knowledge graph",
        "feedback": """misclassification, misclassified, misrouted, wrong tier, should have been quick,
            should have been standard, should have been heavy""",
        "routing": "router, task, route, issue",
        "risk": "breaking change, major version",
    },
    unless="file system, operating system, cpu architecture, model architecture, network architecture",
)
_BUILDING = vocabulary("add build create implement develop introduce")
_DESIGNING = vocabulary("design plan architect")
_EDITING = vocabulary("change set update increase decrease raise lower adjust tweak edit")
_EXPLAINING = vocabulary("explain describe summarize summarise tell look")
_COMMANDS = vocabulary("run rerun execute lint format reformat")
_TOOL_WORDS = vocabulary("test tests build lint linter linters format formatter suite pytest ruff make npm _")
_PREPOSITIONS = vocabulary("to for in on with about :")
_PRONOUNS = vocabulary("that this it you")
_AMBIGUOUS = vocabulary("misclassification misclassified misrouted")
_SHORT = 200


@frozen
class TierChoice:
    tier: Tier
    reason: str
    rival: Tier | None = None
    """The next heavier tier, if the case is borderline."""
    signals: frozenset[str] = frozenset()


def choose_tier(reading: ParsedTask, kind: Kind | None) -> TierChoice:
    words = intent_words(reading)
    cues = {hit.value: hit.keyword for hit in reversed(_CUES.find(words.title))}
    tier, reason, rival = (
        _about_the_fleet(reading, words, cues, kind)
        or _large(words, cues, kind)
        or _small(reading, words, cues, kind)
        or _ordinary(reading, words, cues, kind)
    )
    return TierChoice(tier, reason, rival, frozenset(cues))


_Decision = tuple[Tier, str, Tier | None]


def _about_the_fleet(
    reading: ParsedTask, words: IntentWords, cues: dict[str, str], kind: Kind | None
) -> _Decision | None:
    if kind is Kind.BUG or "secrets" in cues or "knowledge base" in " ".join(words.title):
        return None
    if "vault" in cues:
        hit = next(hit for hit in _CUES.find(words.title) if hit.value == "vault")
        # "Create vault client" is about a product's vault; ours is the whole object of the instruction.
        is_whole = hit.end == len(words.title) or words.title[hit.end] in ("for", "about", ":", ".")
        is_bare = reading.length < _SHORT and (is_whole or (kind is None and words.title[hit.start] == "vault"))
        if hit.start in (0, words.verb_at) and (is_bare or hit.keyword == "save knowledge"):
            return Tier.VAULT, f'it says "{hit.keyword}"', None
    if "feedback" in cues and reading.length < _SHORT and words.verb not in _BUILDING:
        # "Customers are misclassified as the standard tier" is about the product's tiers.
        is_about_a_task = "routing" in cues or words.title[0] in _PRONOUNS or cues["feedback"] not in _AMBIGUOUS
        names_a_tier = not {"quick", "standard", "heavy", "tier"}.isdisjoint(words.title)
        if is_about_a_task and (names_a_tier or cues["feedback"] != "misrouted"):
            return Tier.LEARN, f'it says "{cues["feedback"]}"', None
    return None


def _large(words: IntentWords, cues: dict[str, str], kind: Kind | None) -> _Decision | None:
    if kind in (Kind.BUG, Kind.DOCUMENTATION) or "content" in cues or words.verb in _EXPLAINING:
        return None
    if words.verb in _DESIGNING:
        return Tier.HEAVY, f'it says "{words.verb}"', None
    if words.is_question and "should" not in words.title:
        return None
    for group in ("design", "components"):
        if group in cues:
            return Tier.HEAVY, f'it says "{cues[group]}"', None
    if "breadth" in cues:
        if "migration" in cues:
            return Tier.HEAVY, f'it says "{cues["migration"]}" and "{cues["breadth"]}"', None
        return Tier.STANDARD, f'it says "{cues["breadth"]}"', Tier.HEAVY
    if words.verb_at is not None and words.verb in _BUILDING:
        rest = words.title[words.verb_at + 1 :]
        thing = rest[: next((at for at, word in enumerate(rest) if word in _PREPOSITIONS), len(rest))]
        # Only the head of the object counts: "add billing" is a subsystem, "add a billing address" is not.
        for hit in _CUES.find(thing):
            if hit.end == len(thing) and hit.value in ("subsystem", "system"):
                if len(thing) == 1 or "new" in thing or (hit.value == "system" and "subsystem" in cues):
                    return Tier.HEAVY, f'it asks for a new subsystem ("{hit.keyword}")', None
                if hit.keyword == "subsystem":
                    return Tier.HEAVY, 'it says "subsystem"', None
                return Tier.STANDARD, f'it may ask for a new subsystem ("{hit.keyword}")', Tier.HEAVY
    if words.verb in ("migrate", "rewrite", "port") and cues.keys().isdisjoint({"contained", "setting", "small"}):
        return Tier.STANDARD, f'it says "{words.verb}" and gives no scope', Tier.HEAVY
    return None


def _small(reading: ParsedTask, words: IntentWords, cues: dict[str, str], kind: Kind | None) -> _Decision | None:
    rival = Tier.STANDARD if "behaviour" in cues and "and" in words.title else None
    if "risk" in cues:
        return None
    if "content" in cues:
        return Tier.QUICK, f'it says "{cues["content"]}"', rival
    if kind is Kind.BUG:
        return None
    if (kind is Kind.QUESTION and words.verb_at is None) or (words.is_question and kind is None):
        return Tier.QUICK, "it asks a question", None
    if "cleanup" in cues or ("small" in cues and (kind is None or reading.length < _SHORT)):
        return Tier.QUICK, f'it says "{cues.get("cleanup") or cues["small"]}"', rival
    is_lookup = words.verb in ("find", "list", "show") and kind is not Kind.FEATURE
    is_command = words.verb in _COMMANDS and (words.verb != "run" or not _TOOL_WORDS.isdisjoint(words.title))
    if words.verb == "rename" or words.verb in _EXPLAINING or ((is_lookup or is_command) and reading.length < _SHORT):
        return Tier.QUICK, f'it says "{words.verb}"', rival
    if words.verb in _EDITING and "behaviour" not in cues and reading.length < _SHORT:
        if "to" in words.title and words.title[-1][0].isdigit():
            return Tier.QUICK, "it sets one value", None
        if "setting" in cues:
            return Tier.QUICK, f'it says "{words.verb}" and "{cues["setting"]}"', Tier.STANDARD
    return None


def _ordinary(reading: ParsedTask, words: IntentWords, cues: dict[str, str], kind: Kind | None) -> _Decision:
    if kind is Kind.BUG:
        return Tier.STANDARD, "it reports a bug", None
    if "behaviour" in cues:
        return Tier.STANDARD, f'it says "{cues["behaviour"]}"', None
    has_verb = not (VERBS.isdisjoint(words.title) and VERBS.isdisjoint(words.body))
    shows_code = reading.has_trace or reading.longest_code > 0
    if kind is None and not (has_verb or shows_code or "?" in words.body or "migration" in cues):
        return Tier.NONE, "it has no actionable verb or question", None
    return Tier.STANDARD, "nothing marks it as small or large", None
