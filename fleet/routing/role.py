"""Who should do a task: keywords weighted 3, 2 and 1, the leading verb, and a step for each clause that needs one."""

from fleet.model.frozen import frozen
from fleet.model.routes import Confidence, Kind, Role
from fleet.routing.lexicon import vocabulary
from fleet.routing.phrases import KeywordMatcher, Words, intent_words, leading_verb
from fleet.routing.reading import ParsedTask

EDITS_CODE = frozenset({Role.BACKEND, Role.FRONTEND, Role.DEVOPS})

_BY_WEIGHT = {
    Role.BACKEND: (
        "graphql, grpc, rest api, database, sql, nosql, postgres, mysql, sqlite, authentication, jwt, oauth, redis,"
        "celery, microservice, etl",
        "api, endpoint, server, query, schema, migration, session, backend, back-end, cache, queue, auth,"
        "authorization, webhook",
        "rest, service",
    ),
    Role.FRONTEND: (
        "html, css, react, vue, vue.js, angular, svelte, tailwind, dark mode, mobile-first",
        "ui, ux, frontend, front-end, component, javascript, responsive, layout, button, modal, navigation, animation,"
        "dashboard, menu, dom, tooltip, sidebar, dropdown, login form, landing page",
        "interface, mobile, design, form, style, transition, chart, toggle, page, browser, theme, real-time",
    ),
    Role.TESTER: (
        "pytest, unittest, jest, mocha, selenium, cypress, playwright, unit test, integration test, end-to-end test,qa",
        "test, coverage, assertion, mock, fixture, verify, flaky",
        "quality, validation, bug, error, issue, defect, automation, reproduction",
    ),
    Role.RESEARCHER: (
        "research, investigate, best practice, prior art",
        "compare, documentation, docs, guide, tutorial, how to, what is, explain, examples of",
        "analyze, pattern, approach, library, framework, tool, technology",
    ),
    Role.REVIEWER: (
        "review, audit, code quality, vulnerability, maintainability, readability",
        "inspect, refactor, security, exploit, bottleneck",
        "check, improve, optimize, clean, performance, slow",
    ),
    Role.DEVOPS: (
        "docker, dockerfile, kubernetes, k8s, helm, ci/cd, github actions, terraform, ansible, aws, gcp, azure,"
        "prometheus, grafana, nginx",
        "ci, deploy, deployment, infrastructure, cloud, monitoring, bash, container",
        "pipeline, logging, script, shell",
    ),
}
_KEYWORDS = KeywordMatcher(
    {(role, 3 - at): keywords for role, rows in _BY_WEIGHT.items() for at, keywords in enumerate(rows)},
    unless="rest of, pull request review",
)
_VERBS = {
    **dict.fromkeys(("test", "verify", "validate", "reproduce"), Role.TESTER),
    **dict.fromkeys(("research", "investigate", "compare", "explore", "study", "evaluate", "explain"), Role.RESEARCHER),
    **dict.fromkeys(("review", "analyze", "analyse", "audit", "inspect"), Role.REVIEWER),
    **dict.fromkeys(("deploy", "containerize", "dockerize", "provision"), Role.DEVOPS),
}
# These have other everyday senses, so they tip the balance and do not decide.
_HINTS = {
    "find": Role.RESEARCHER,
    "check": Role.REVIEWER,
    "suggest": Role.REVIEWER,
    "setup": Role.DEVOPS,
    "set up": Role.DEVOPS,
}
_BUILDING = vocabulary("create build implement develop add make write fix")
# Queued, "validate email addresses" asks for code that does so.
_ALSO_PRODUCT_VERBS = vocabulary("validate verify")
_TESTS = vocabulary("tests testing coverage")
_JOINS = vocabulary("and then , ; .")
_PREPOSITIONS = vocabulary("for to in on with of when that from")
_FULL_STACK = KeywordMatcher(
    {True: "full-stack, fullstack, frontend and backend, backend and frontend"}, unless="full stack trace"
)
_ADVISES = frozenset({Role.RESEARCHER, Role.REVIEWER})
_HIGH, _MEDIUM = 80, 50


@frozen
class RoleChoice:
    role: Role
    score: int
    band: Confidence
    steps: tuple[Role, ...]
    """The roles that the task needs, in order. It is empty if one role is enough."""
    reason: str


def choose_role(reading: ParsedTask, kind: Kind | None, *, must_edit: bool = False) -> RoleChoice:
    words = intent_words(reading)
    allowed = EDITS_CODE if kind is Kind.BUG else frozenset(Role) - _ADVISES if must_edit else frozenset(Role)
    if must_edit and words.verb in _ALSO_PRODUCT_VERBS and _TESTS.isdisjoint(words.title):
        allowed = EDITS_CODE
    steps = [role for role in _steps(words.title, words.verb_at, kind) if kind is not Kind.BUG or role in EDITS_CODE]
    if len(steps) > 1 and (lead := next((role for role in steps if role in allowed), None)):
        return RoleChoice(lead, _HIGH, Confidence.HIGH, tuple(steps), "it asks for work of several roles")

    role, score, reason = _rank(words.title, words.body, words.verb_at, kind, allowed)
    if score < _MEDIUM:
        return RoleChoice(Role.BACKEND, score, Confidence.LOW, (), "no role stands out")
    return RoleChoice(role, score, Confidence.HIGH if score >= _HIGH else Confidence.MEDIUM, (), reason)


def _rank(
    title: Words, body: Words, verb_at: int | None, kind: Kind | None, allowed: frozenset[Role]
) -> tuple[Role, int, str]:
    imperative = () if verb_at is None else title[verb_at:]
    verb = "set up" if imperative[:2] == ("set", "up") else "".join(imperative[:1])
    named, cue = (Role.TESTER, "tests") if _asks_for_tests(imperative) else (_VERBS.get(verb), verb)
    hinted = _HINTS.get(verb)
    if kind is Kind.FEATURE or verb in _BUILDING:
        allowed = allowed & (EDITS_CODE | {named, hinted})

    points = dict.fromkeys((role for role in Role if role in allowed), 0.0)
    cues: dict[Role, tuple[float, str]] = {}
    seen = set()
    # A body mentions much in passing, so its words count half.
    for text, share in ((title, 1.0), (body, 0.5)):
        for hit in _KEYWORDS.find(text):
            role, weight = hit.value
            if role in points and hit.keyword not in seen:
                seen.add(hit.keyword)
                points[role] += weight * share
                if weight * share > cues.get(role, (0, ""))[0]:
                    cues[role] = (weight * share, f'it says "{hit.keyword}"')
    if named is not None and named in points:
        # The verb is the job and the rest only its subject, however many technologies that names.
        points[named] = max(points.values()) + 5
        cues[named] = (5, "it asks for tests" if cue == "tests" else f'it begins with "{cue}"')
    elif hinted is not None and hinted in points:
        points[hinted] += 1
    elif kind is Kind.QUESTION and Role.RESEARCHER in points:
        points[Role.RESEARCHER] += 3
        cues[Role.RESEARCHER] = (3, "it asks a question")

    best, second = sorted(points, key=lambda role: -points[role])[:2]
    top = points[best]
    strength = 30 * top if top < 2 else min(100, 55 + 5 * top)
    score = round(strength - 15 * points[second] / top) if top else 0
    return best, score, cues.get(best, (0, ""))[1]


def _asks_for_tests(imperative: Words) -> bool:
    """Whether tests are the verb's object, as in "add more unit tests" and not in "add a flag for tests"."""
    for at, word in enumerate(imperative[1:6], 1):
        if word in _JOINS or (word in _PREPOSITIONS and imperative[at - 1 : at + 2] != ("end", "to", "end")):
            break
        if word in _TESTS or (word == "test" and imperative[at + 1 : at + 2] in ((), ("for",), ("case",), ("cases",))):
            return True
    return False


def _steps(title: Words, verb_at: int | None, kind: Kind | None) -> list[Role]:
    starts = [] if verb_at is None else [verb_at]
    if verb_at is not None:
        joins = (at + 1 for at in range(verb_at, len(title)) if title[at] in _JOINS)
        starts += sorted({at for start in joins if (at := leading_verb(title, start)) is not None})
    if len(starts) < 2:
        is_advice = verb_at is not None and title[verb_at] in _VERBS
        return [Role.BACKEND, Role.FRONTEND] if _FULL_STACK.find(title) and not is_advice else []

    roles = []
    builder, builder_score, _ = _rank(title, (), None, kind, frozenset({Role.BACKEND, Role.FRONTEND}))
    for start, end in zip(starts, [*starts[1:], len(title)], strict=True):
        clause = title[start:end]
        role, score, _ = _rank(clause, (), 0, kind, frozenset(Role))
        if _FULL_STACK.find(clause) and clause[0] not in _VERBS:
            roles += [Role.BACKEND, Role.FRONTEND]
        elif score >= _MEDIUM:
            roles.append(role)
        elif clause[0] in _BUILDING:
            roles.append(builder if builder_score >= _MEDIUM else Role.BACKEND)
    return list(dict.fromkeys(roles))
