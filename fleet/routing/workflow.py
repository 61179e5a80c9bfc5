"""Which workflow a task asks for: keywords in three priority levels, steered by the task's kind."""

import re

from fleet.model.frozen import frozen
from fleet.model.routes import Confidence, Kind, Workflow
from fleet.routing.lexicon import vocabulary
from fleet.routing.phrases import PUNCTUATION, IntentWords, KeywordMatch, KeywordMatcher, intent_words
from fleet.routing.reading import ParsedTask

MENU: dict[str, dict[Workflow, str]] = {
    "Think it through": {
        Workflow.DISCOVER: "Research a question and write up the findings",
        Workflow.DEBATE: "Argue each option and recommend one",
        Workflow.BRAINSTORM: "Collect many ideas, then rank them",
        Workflow.PLAN: "Turn a vague wish into concrete steps",
    },
    "Write it down": {
        Workflow.SPEC: "Specify behaviour, scope and acceptance criteria",
        Workflow.PRD: "State a product's users, goals and requirements",
        Workflow.DOCS: "Write or correct documentation",
        Workflow.DECK: "Draft the slides for a talk",
    },
    "Build it": {
        Workflow.DEVELOP: "Implement a change, with tests",
        Workflow.QUICK: "Make a small change directly",
        Workflow.TDD: "Write failing tests first, then make them pass",
        Workflow.DESIGN_UI_UX: "Design and build a user interface",
        Workflow.PARALLEL: "Split the work into independent packages",
        Workflow.EMBRACE: "Take a project from research to delivery",
    },
    "Check and repair it": {
        Workflow.DEBUG: "Reproduce a fault, find its cause and fix it",
        Workflow.SECURITY: "Find and close security weaknesses",
        Workflow.REVIEW: "Examine code and report what is wrong with it",
        Workflow.MULTI: "Weigh several independent approaches against each other",
    },
}

_SPECIALISED = {
    Workflow.EMBRACE: "end-to-end, complete lifecycle, full lifecycle, full workflow, entire project, whole system",
    Workflow.MULTI: "multi, multi-llm, multi-provider, all providers, force multi, cross-model",
    Workflow.PARALLEL: "parallel, team of teams, decompose, work packages, split into, split this into, split it into",
    Workflow.SPEC: "spec, nlspec, specification, requirements doc, requirements document, define scope, write spec",
    Workflow.SECURITY: """security, security audit, security review, security issue, security hole, security flaw,
        security bug, owasp, vulnerability, vulnerable, pentest, threat model, cve, attack surface, xss, sql injection,
        command injection, path traversal, remote code execution""",
    Workflow.TDD: """tdd, test-driven, write test, add tests, test first, unit test, integration test, end-to-end test,
        test coverage""",
    Workflow.DEBUG: "debug, fix bug, troubleshoot, broken, error trace, stacktrace, stack trace, failing, crash",
    Workflow.DESIGN_UI_UX: "ui design, ux design, design ui, wireframe, mockup, design system, layout, prototype",
    Workflow.PRD: "prd, product requirements, product requirements document, product spec, feature requirements",
    Workflow.BRAINSTORM: "brainstorm, ideate, ideas, creative, thought experiment, what if",
    Workflow.DECK: "presentation, slides, deck, pitch deck, slide deck",
    Workflow.DOCS: "document, documentation, docs, readme, readme.md, api docs, write docs, docstring",
}
_CORE = {
    Workflow.DISCOVER: "research, investigate, explore, study, understand patterns, analyze ecosystem",
    Workflow.REVIEW: "validate, review, review code, check quality, audit, audit code, inspect, verify, code review",
    Workflow.DEBATE: "should we, vs, compare, versus, decide between, which is better, trade-off, tradeoff",
}
_BUILD = {
    Workflow.DEVELOP: "build, create, implement, develop, make",
    Workflow.QUICK: "quick, quickly, just do it, simple, fast, straightforward",
}
_PRIORITY = {Workflow.PLAN: 3} | {
    workflow: level for level, table in enumerate((_SPECIALISED, _CORE, _BUILD), 1) for workflow in table
}
_KEYWORDS = KeywordMatcher(
    _SPECIALISED | _CORE | _BUILD,
    unless="vs code, vs studio, vs 2015, vs 2017, vs 2019, vs 2022, creative commons, debug log, debug mode",
)

# These say how to work wherever they stand. Any other keyword in a feature's body only describes the feature.
_DELIBERATE = frozenset(
    {"tdd", "test-driven", "test first", "security audit", "owasp", "pentest", "threat model", "cve", "wireframe"}
    | {"multi-llm", "force multi", "team of teams", "work packages", "complete lifecycle"}
)
# In "how do I change the layout?" these are what is asked about, and an answer is still what is wanted.
_TOPICS = vocabulary("""end-to-end parallel spec specification layout prototype document documentation docs readme
    readme.md docstring debug build create implement develop make quick quickly simple fast""")
# In "add a flag to validate the config" these are the product's job and not the agent's.
_PRODUCT_VERBS = vocabulary("validate verify inspect compare explore study review audit decompose debug")
# In "add parallel downloads" these describe the feature.
_QUALITIES = vocabulary("parallel end-to-end document presentation creative")
_CORE_VERBS = vocabulary("research investigate explore review audit analyze compare")
_ADDING = vocabulary("add support allow enable introduce provide expose")
_JOINING = vocabulary("and plus including")
_VAGUE = vocabulary("""it this that these those them something anything everything stuff thing things one some all new
    better good nice cool great work please me us my our your i we you can could should would want need let's help to
    for of in on with and or is be do just now up here there more""")
_ALTERNATIVE = {
    Workflow.DEVELOP: Workflow.PLAN,
    Workflow.DISCOVER: Workflow.DEBATE,
    Workflow.DEBATE: Workflow.DISCOVER,
    Workflow.SECURITY: Workflow.REVIEW,
    Workflow.BRAINSTORM: Workflow.DISCOVER,
    Workflow.SPEC: Workflow.PRD,
    Workflow.PRD: Workflow.SPEC,
    Workflow.DECK: Workflow.DOCS,
}
_META = frozenset({"help", "list", "commands", "what can you do", "capabilities", "options", "workflows"})
_NAMED_OPTIONS = re.compile(r"\b[A-Z][\w.+#-]{0,30},? or [A-Z]")
_SUBSTANTIAL = 40


@frozen
class WorkflowChoice:
    workflow: Workflow
    confidence: Confidence
    reason: str
    candidates: tuple[Workflow, ...] = ()
    """The workflows to offer: the top two at medium confidence, and the whole menu at low."""


def asks_for_help(text: str) -> bool:
    return " ".join(text.lower().split(maxsplit=4)).strip("/?!. ") in _META


def choose_workflow(reading: ParsedTask, kind: Kind | None) -> WorkflowChoice:
    words = intent_words(reading)
    if kind is Kind.DOCUMENTATION:
        return WorkflowChoice(Workflow.DOCS, Confidence.HIGH, "it is about documentation")
    if kind is Kind.BUG:
        for hit in _KEYWORDS.find(words.title):
            if hit.value is Workflow.SECURITY and hit.keyword != "security":
                return WorkflowChoice(Workflow.SECURITY, Confidence.HIGH, f'its title says "{hit.keyword}"')
        return WorkflowChoice(Workflow.DEBUG, Confidence.HIGH, "it reports a bug")

    intents = _intents(words, kind)
    if not intents:
        return _without_intent(reading, words, kind)
    # The sort is stable: within a level, what is said first wins.
    best, *others = sorted(intents, key=_PRIORITY.__getitem__)
    reason = f'it says "{intents[best]}"'
    if others and _PRIORITY[others[0]] == _PRIORITY[best]:
        return _medium(best, f'{reason}, but also "{intents[others[0]]}"', others[0])
    if not others and (best is Workflow.PLAN or not _has_target(words)):
        return _medium(best, f"{reason} but does not say what to work on")
    return WorkflowChoice(best, Confidence.HIGH, reason)


def _intents(words: IntentWords, kind: Kind | None) -> dict[Workflow, str]:
    """Each intent with its first keyword, in the order of the text."""
    intents = {Workflow.DEVELOP: words.verb} if words.verb in _ADDING and _has_target(words) else {}
    if words.verb == "fix" and not {"bug", "bugs"}.isdisjoint(words.title):
        intents[Workflow.DEBUG] = "fix bug"
    hits = [hit for hit in _KEYWORDS.find(words.title) if _is_meant(hit, words, kind)]
    if kind is not Kind.QUESTION:
        body = _KEYWORDS.find(words.body)
        hits += [hit for hit in body if hit.keyword in _DELIBERATE or (kind is None and hit.keyword != "multi")]
    for hit in hits:
        is_vague = hit.value is Workflow.DEVELOP and not _has_target(words)
        intents.setdefault(Workflow.PLAN if is_vague else hit.value, hit.keyword)
    return intents


def _is_meant(hit: KeywordMatch[Workflow], words: IntentWords, kind: Kind | None) -> bool:
    following = words.title[hit.end] if hit.end < len(words.title) else "."
    if hit.keyword == "multi":
        return following in PUNCTUATION or following in _VAGUE or (hit.start == 0 and following in _CORE_VERBS)
    if hit.keyword == "vs":
        return hit.start > 0 and hit.end < len(words.title) and words.title[hit.start - 1] not in _VAGUE
    if kind is None or hit.start == words.verb_at:
        return True
    if words.verb in _ADDING and hit.keyword in _QUALITIES:
        return False
    if hit.value is Workflow.DOCS and kind is Kind.FEATURE and _follows_other_work(hit, words):
        return False
    is_topic = kind is Kind.QUESTION and words.verb_at is None and hit.keyword in _TOPICS
    return not is_topic and hit.keyword not in _PRODUCT_VERBS


def _follows_other_work(hit: KeywordMatch[Workflow], words: IntentWords) -> bool:
    """Whether the keyword is only a later item of a list of work, as in "add a CLI and docs"."""
    start = (words.verb_at or 0) + 2  # In "write and publish docs", the verbs are what is joined.
    return not _JOINING.isdisjoint(words.title[max(start, hit.start - 3) : hit.start])


def _has_target(words: IntentWords) -> bool:
    for text in (words.title, words.body):
        keywords = {at for hit in _KEYWORDS.find(text) for at in range(hit.start, hit.end)}
        for at, word in enumerate(text):
            if at not in keywords and word not in _VAGUE and word not in PUNCTUATION and word != words.verb:
                return True
    return False


def _without_intent(reading: ParsedTask, words: IntentWords, kind: Kind | None) -> WorkflowChoice:
    if words.verb_at is None or "?" in words.title:
        is_open = kind is not Kind.FEATURE or "?" in words.title
        is_bare_choice = words.title[1:2] == ("or",) and words.is_question
        if is_open and (is_bare_choice or _NAMED_OPTIONS.search(reading.intent.partition("\n")[0])):
            return _medium(Workflow.DEBATE, "it asks for a choice between two options")
    if kind is Kind.FEATURE:
        return _medium(Workflow.DEVELOP, "it asks for a feature")
    if kind is Kind.QUESTION or (words.is_question and len(reading.intent) >= _SUBSTANTIAL):
        return _medium(Workflow.DISCOVER, "it asks a question")
    menu = tuple(workflow for group in MENU.values() for workflow in group)
    return WorkflowChoice(Workflow.DEVELOP, Confidence.LOW, "no keyword shows its intent", menu)


def _medium(workflow: Workflow, reason: str, other: Workflow | None = None) -> WorkflowChoice:
    second = other or _ALTERNATIVE.get(workflow, Workflow.DEVELOP)
    return WorkflowChoice(workflow, Confidence.MEDIUM, reason, (workflow, second))
