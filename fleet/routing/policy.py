"""The one policy that joins the routers: who outranks whom, and how one field steers the next."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import TypeVar

from fleet.model.routes import (
    ABOUT_THE_FLEET,
    YIELDS_NO_CODE,
    Confidence,
    Kind,
    Question,
    Role,
    Route,
    RouteHints,
    Source,
    Thinking,
    Tier,
    Workflow,
)
from fleet.model.routing import FIELDS, Correction, OnDoubt, Routing, TaskText, allowed
from fleet.model.tasks import Task
from fleet.routing.classifier import KindModel, predict
from fleet.routing.corrections import learned, shifted
from fleet.routing.directives import Claim, choice_in, stated
from fleet.routing.kind import judge_kind
from fleet.routing.patterns import matcher
from fleet.routing.reading import Reading, read
from fleet.routing.role import EDITS_CODE, choose_role
from fleet.routing.thinking import choose_thinking
from fleet.routing.tier import QUESTIONS, choose_tier
from fleet.routing.workflow import choose_workflow

E = TypeVar("E", bound=StrEnum)

_BY_WEIGHT = (Tier.QUICK, Tier.STANDARD, Tier.HEAVY)
_NO_THOUGHT = (Thinking.OFF, Thinking.MINIMAL)
"""Right for small talk, but not for work that is merely put briefly."""
_CHANGES_CODE = {Kind.BUG: Workflow.DEBUG, Kind.DOCUMENTATION: Workflow.DOCS}


class Router:
    def __init__(
        self, routing: Routing, corrections: Sequence[Correction] = (), model: KindModel | None = None
    ) -> None:
        self.routing = routing
        self.corrections = corrections
        self.model = model

    def route(self, brief: TaskText, task: Task | None = None) -> Route:
        """With a `task` the text is queued for work, and not only asked about."""
        reading, steering = read(brief.title, brief.body), task.steering if task else RouteHints()
        claims = [
            *stated(brief),
            *self._rules(reading),
            *learned(self.corrections, reading, task.name if task else None),
            *_advice(steering),
        ]
        route = _Draft(self, brief, reading, claims, task).route()
        replies = [*(brief.replies if self.routing.on_doubt is OnDoubt.ASK else ()), *filter(None, [steering.answer])]
        if route.question and (answer := _answer(route.question, replies)):
            route = _Draft(self, brief, reading, [answer, *claims], task).route()
        # One question or one router run, whatever came of it.
        return replace(route, question=None) if replies or steering.advice is not None else route

    def _rules(self, reading: Reading) -> Iterator[Claim]:
        for rule in self.routing.rules:
            if matcher(rule.match)(f"{reading.title}\n{reading.prose}".strip()):
                for name, text in rule.sets.items():
                    if (value := allowed(name, text)) and (name != "thinking" or self.routing.auto_think.enabled):
                        yield Claim(name, value, Source.RULE, f'it matches the rule "{rule.match}"', is_general=True)


def _advice(steering: RouteHints) -> Iterator[Claim]:
    for name, text in (steering.advice or {}).items():
        if name in FIELDS and (value := allowed(name, text)):
            yield Claim(name, value, Source.ROUTER, "a router run chose it")


def _answer(question: Question, replies: list[str]) -> Claim | None:
    choices = (allowed(question.about, choice_in(reply, question)) for reply in reversed(replies))
    value = next(filter(None, choices), None)
    return Claim(question.about, value, Source.ANSWER, "its question was answered so") if value else None


class _Draft:
    """One route being decided, field by field. Each takes the strongest claim, and else its own router's choice."""

    def __init__(
        self, router: Router, brief: TaskText, reading: Reading, claims: list[Claim], task: Task | None
    ) -> None:
        self._router = router
        self._repo = brief.repo
        self._reading = reading
        self._task = task
        self._claims = {claim.field: claim for claim in reversed(claims)}
        self._signals: tuple[str, ...] = ()

    def route(self) -> Route:
        kind = self._kind()
        evidence = None if self._claims["kind"].source is Source.DEFAULT else kind
        workflow, confidence, candidates = self._workflow(evidence)
        role, score, steps = self._role(evidence, workflow)
        tier, rival = self._tier(evidence)
        thinking = self._thinking(evidence, workflow, tier)
        reasons = {name: self._claims[name].reason for name in FIELDS}
        sources = {name: self._claims[name].source for name in FIELDS}
        question = _question(confidence, tier if sources["tier"] is Source.HEURISTIC else None, rival)
        fields = (kind, workflow, role, tier, thinking)
        return Route(*fields, confidence, reasons, sources, candidates, score, steps, question, self._signals)

    def _kind(self) -> Kind:
        if "kind" not in self._claims:
            guess = judge_kind(self._reading)
            if model := self._router.model:
                kind, chance = predict(model, self._reading, guess, self._repo)
                self._set("kind", kind, Source.HEURISTIC, f"the trained model gives it {chance:.0%}")
            else:
                self._set("kind", guess.kind, Source.DEFAULT if guess.is_default else Source.HEURISTIC, guess.reason)
        return Kind(self._claims["kind"].value)

    def _workflow(self, kind: Kind | None) -> tuple[Workflow, Confidence, tuple[Workflow, ...]]:
        confidence, candidates = Confidence.HIGH, tuple[Workflow, ...]()
        if "workflow" not in self._claims:
            choice = choose_workflow(self._reading, kind)
            confidence, candidates = choice.confidence, choice.candidates
            source = Source.DEFAULT if confidence is Confidence.LOW else Source.HEURISTIC
            self._set("workflow", choice.workflow, source, choice.reason)
        claim = self._claims["workflow"]
        # So that a misroute cannot pass for a fix.
        is_chosen = claim.source.is_a_persons and not (claim.is_general and kind is Kind.BUG)
        if self._task and claim.value in YIELDS_NO_CODE and not is_chosen and kind is not Kind.QUESTION:
            instead = _CHANGES_CODE.get(kind or Kind.FEATURE, Workflow.DEVELOP)
            reason = f"{claim.reason}, but {claim.value} yields no code, so it takes the label workflow:{claim.value}"
            self._set("workflow", instead, Source.HEURISTIC, reason)
            if confidence is not Confidence.LOW:
                confidence, candidates = Confidence.MEDIUM, (instead, Workflow(claim.value))
        return Workflow(self._claims["workflow"].value), confidence, candidates

    def _role(self, kind: Kind | None, workflow: Workflow) -> tuple[Role, int, tuple[Role, ...]]:
        claim = self._claims.get("role")
        if claim and (claim.source.is_a_persons or kind is not Kind.BUG or claim.value in EDITS_CODE):
            return Role(claim.value), 100, ()
        choice = choose_role(self._reading, kind, must_edit=self._task is not None and workflow not in YIELDS_NO_CODE)
        source = Source.DEFAULT if choice.band is Confidence.LOW else Source.HEURISTIC
        return self._set("role", choice.role, source, choice.reason), choice.score, choice.steps

    def _tier(self, kind: Kind | None) -> tuple[Tier, Tier | None]:
        rival = None
        if "tier" not in self._claims:
            choice = choose_tier(self._reading, kind)
            self._signals = tuple(sorted(choice.signals))
            if shift := shifted(self._router.corrections, self._reading, choice):
                self._claims["tier"] = shift
            elif choice.tier is Tier.NONE and self._claims["workflow"].source is not Source.DEFAULT:
                self._set("tier", Tier.STANDARD, Source.DEFAULT, "it gives no order, but it has a workflow")
            else:
                rival = choice.rival
                self._set("tier", choice.tier, Source.HEURISTIC, choice.reason)
        tier, least = Tier(self._claims["tier"].value), self._task.steering.least_tier if self._task else None
        if least and tier not in _BY_WEIGHT[_BY_WEIGHT.index(least) :]:
            return self._set("tier", least, Source.ESCALATION, "a run at a lighter tier failed"), None
        return tier, rival

    def _thinking(self, kind: Kind | None, workflow: Workflow, tier: Tier) -> Thinking:
        routing = self._router.routing
        if "thinking" not in self._claims:
            choice = choose_thinking(self._reading, kind) if routing.auto_think.enabled else None
            if choice and workflow is Workflow.SECURITY:
                self._set("thinking", Thinking.HIGH, Source.HEURISTIC, "it is about security")
            elif choice and choice.level and not (choice.level in _NO_THOUGHT and self._task and tier is not Tier.NONE):
                self._set("thinking", choice.level, Source.HEURISTIC, choice.reason)
            else:
                why = choice.reason if choice else "auto_think is off"
                self._set("thinking", routing.thinking_default or Thinking.MEDIUM, Source.DEFAULT, why)
        claim, bounds, order = self._claims["thinking"], routing.auto_think, list(Thinking)
        level = Thinking(claim.value)
        if bounds.enabled and claim.source not in (Source.DIRECTIVE, Source.LABEL):
            bounded = sorted((bounds.floor, level, bounds.ceiling), key=order.index)[1]
            if bounded is not level:
                bound = "floor" if bounded is bounds.floor and order.index(level) < order.index(bounded) else "ceiling"
                return self._set("thinking", bounded, claim.source, f"{claim.reason}; the {bound} is {bounded}")
        return level

    def _set(self, name: str, value: E, source: Source, reason: str) -> E:
        self._claims[name] = Claim(name, value, source, reason)
        return value


def _question(confidence: Confidence, guessed_tier: Tier | None, rival: Tier | None) -> Question | None:
    if confidence is Confidence.LOW and guessed_tier not in ABOUT_THE_FLEET:
        return Question("workflow", "What kind of work is this?", tuple(map(str, Workflow)))
    if guessed_tier is Tier.NONE:
        return Question("tier", "This seems to ask for no work. How much is there?", tuple(map(str, _BY_WEIGHT)))
    if guessed_tier and rival:
        return Question("tier", QUESTIONS[guessed_tier], (guessed_tier.value, rival.value))
    return None
