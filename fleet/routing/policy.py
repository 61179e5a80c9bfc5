"""Joins the routers into one route: which source outranks which, and how one field steers the next."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import TypeVar

from fleet.model.routes import (
    NON_CODE_TIERS,
    YIELDS_NO_CODE,
    Confidence,
    Kind,
    Question,
    Role,
    Route,
    Source,
    TaskHints,
    Thinking,
    Tier,
    Workflow,
)
from fleet.model.routing import FIELDS, Correction, OnDoubt, Routing, TaskText, allowed
from fleet.model.subtasks import as_proposed, origin_of
from fleet.model.tasks import Task
from fleet.routing.classifier import KindModel, predict
from fleet.routing.corrections import choices_from_corrections, corrected_tier
from fleet.routing.directives import FieldChoice, choice_in, stated
from fleet.routing.kind import guess_kind
from fleet.routing.patterns import matcher
from fleet.routing.reading import ParsedTask, read
from fleet.routing.role import EDITS_CODE, choose_role
from fleet.routing.thinking import choose_thinking
from fleet.routing.tier import QUESTIONS, choose_tier
from fleet.routing.workflow import choose_workflow

E = TypeVar("E", bound=StrEnum)

_LIGHTEST_FIRST = (Tier.QUICK, Tier.STANDARD, Tier.HEAVY)
_LOWEST_THINKING = (Thinking.OFF, Thinking.MINIMAL)
"""The levels that suit small talk. Work that is merely put briefly does not get them."""
_CHANGES_CODE = {Kind.BUG: Workflow.DEBUG, Kind.DOCUMENTATION: Workflow.DOCS}


class Router:
    def __init__(
        self, routing: Routing, corrections: Sequence[Correction] = (), model: KindModel | None = None
    ) -> None:
        self.routing = routing
        self.corrections = corrections
        self.model = model

    def route(self, task_text: TaskText, task: Task | None = None) -> Route:
        """Decide every field of the route. Pass `task` if the text is queued for work, and not only asked about."""
        body = as_proposed(task_text.body) if origin_of(task_text.body) else task_text.body
        reading, hints = read(task_text.title, body), task.hints if task else TaskHints()
        choices = [
            *stated(task_text),
            *self._rules(reading),
            *choices_from_corrections(self.corrections, reading, task.name if task else None),
            *_advice(hints),
        ]
        route = _RouteBuilder(self, task_text, reading, choices, task).route()
        if task and task.campaign:  # The same question would be asked, or paid for, once in each repo.
            return replace(route, question=None)
        replies = [*(task_text.replies if self.routing.on_doubt is OnDoubt.ASK else ()), *filter(None, [hints.answer])]
        if route.question and (answer := _answer(route.question, replies)):
            route = _RouteBuilder(self, task_text, reading, [answer, *choices], task).route()
        # One question or one router run, whatever came of it.
        return replace(route, question=None) if replies or hints.advice is not None else route

    def _rules(self, reading: ParsedTask) -> Iterator[FieldChoice]:
        for rule in self.routing.rules:
            if matcher(rule.match)(f"{reading.title}\n{reading.prose}".strip()):
                for name, text in rule.sets.items():
                    if (value := allowed(name, text)) and (name != "thinking" or self.routing.auto_think.enabled):
                        reason = f'it matches the rule "{rule.match}"'
                        yield FieldChoice(name, value, Source.RULE, reason, is_general=True)


def _advice(hints: TaskHints) -> Iterator[FieldChoice]:
    for name, text in (hints.advice or {}).items():
        if name in FIELDS and (value := allowed(name, text)):
            yield FieldChoice(name, value, Source.ROUTER, "a router run chose it")


def _answer(question: Question, replies: list[str]) -> FieldChoice | None:
    values = (allowed(question.about, choice_in(reply, question)) for reply in reversed(replies))
    value = next(filter(None, values), None)
    return (
        FieldChoice(question.about, value, Source.ANSWER, "a person chose it in answer to the question")
        if value
        else None
    )


class _RouteBuilder:
    """Decides one route, field by field. Each takes the strongest choice given, or else asks its own router."""

    def __init__(
        self, router: Router, task_text: TaskText, reading: ParsedTask, choices: list[FieldChoice], task: Task | None
    ) -> None:
        self._router = router
        self._repo = task_text.repo
        self._reading = reading
        self._task = task
        self._chosen = {choice.field: choice for choice in reversed(choices)}
        self._signals: tuple[str, ...] = ()

    def route(self) -> Route:
        kind = self._kind()
        evidence = None if self._chosen["kind"].source is Source.DEFAULT else kind
        workflow, confidence, candidates = self._workflow(evidence)
        role, score, steps = self._role(evidence, workflow)
        tier, rival = self._tier(evidence)
        thinking = self._thinking(evidence, workflow, tier)
        reasons = {name: self._chosen[name].reason for name in FIELDS}
        sources = {name: self._chosen[name].source for name in FIELDS}
        question = _question(confidence, tier if sources["tier"] is Source.HEURISTIC else None, rival)
        fields = (kind, workflow, role, tier, thinking)
        return Route(*fields, confidence, reasons, sources, candidates, score, steps, question, self._signals)

    def _kind(self) -> Kind:
        if "kind" not in self._chosen:
            guess = guess_kind(self._reading)
            if model := self._router.model:
                kind, chance = predict(model, self._reading, guess, self._repo)
                self._set("kind", kind, Source.HEURISTIC, f"the trained model is {chance:.0%} sure of it")
            else:
                self._set("kind", guess.kind, Source.DEFAULT if guess.is_default else Source.HEURISTIC, guess.reason)
        return Kind(self._chosen["kind"].value)

    def _workflow(self, kind: Kind | None) -> tuple[Workflow, Confidence, tuple[Workflow, ...]]:
        confidence, candidates = Confidence.HIGH, tuple[Workflow, ...]()
        if "workflow" not in self._chosen:
            choice = choose_workflow(self._reading, kind)
            confidence, candidates = choice.confidence, choice.candidates
            source = Source.DEFAULT if confidence is Confidence.LOW else Source.HEURISTIC
            self._set("workflow", choice.workflow, source, choice.reason)
        chosen = self._chosen["workflow"]
        # So that a misroute cannot pass for a fix.
        is_explicit = chosen.source.is_manual and not (chosen.is_general and kind is Kind.BUG)
        wants_code = self._task and not is_explicit and kind is not Kind.QUESTION
        if chosen.value in YIELDS_NO_CODE and (wants_code or self._must_yield_code(chosen)):
            instead = _CHANGES_CODE.get(kind or Kind.FEATURE, Workflow.DEVELOP)
            wanted = chosen.value
            reason = (
                f"{chosen.reason}, but {wanted} yields no code, so it is used only with the label workflow:{wanted}"
            )
            self._set("workflow", instead, Source.HEURISTIC, reason)
            if confidence is not Confidence.LOW:
                confidence, candidates = Confidence.MEDIUM, (instead, Workflow(chosen.value))
        return Workflow(self._chosen["workflow"].value), confidence, candidates

    def _role(self, kind: Kind | None, workflow: Workflow) -> tuple[Role, int, tuple[Role, ...]]:
        chosen = self._chosen.get("role")
        if chosen and (chosen.source.is_manual or kind is not Kind.BUG or chosen.value in EDITS_CODE):
            return Role(chosen.value), 100, ()
        choice = choose_role(self._reading, kind, must_edit=self._task is not None and workflow not in YIELDS_NO_CODE)
        source = Source.DEFAULT if choice.band is Confidence.LOW else Source.HEURISTIC
        return self._set("role", choice.role, source, choice.reason), choice.score, choice.steps

    def _tier(self, kind: Kind | None) -> tuple[Tier, Tier | None]:
        rival = None
        if "tier" not in self._chosen:
            choice = choose_tier(self._reading, kind)
            self._signals = tuple(sorted(choice.signals))
            if corrected := corrected_tier(self._router.corrections, self._reading, choice):
                self._chosen["tier"] = corrected
            elif choice.tier is Tier.NONE and self._chosen["workflow"].source is not Source.DEFAULT:
                self._set("tier", Tier.STANDARD, Source.DEFAULT, "it has no instruction, but its workflow is known")
            else:
                rival = choice.rival
                self._set("tier", choice.tier, Source.HEURISTIC, choice.reason)
        if self._chosen["tier"].value in NON_CODE_TIERS and self._must_yield_code(self._chosen["tier"]):
            self._set("tier", Tier.STANDARD, Source.DEFAULT, "a campaign's tasks are expected to change code")
        tier, least = Tier(self._chosen["tier"].value), self._task.hints.least_tier if self._task else None
        if least and tier not in _LIGHTEST_FIRST[_LIGHTEST_FIRST.index(least) :]:
            return self._set("tier", least, Source.ESCALATION, "a run at a lighter tier failed"), None
        return tier, rival

    def _thinking(self, kind: Kind | None, workflow: Workflow, tier: Tier) -> Thinking:
        routing = self._router.routing
        if "thinking" not in self._chosen:
            choice = choose_thinking(self._reading, kind) if routing.auto_think.enabled else None
            is_work = self._task is not None and tier is not Tier.NONE
            if choice and workflow is Workflow.SECURITY:
                self._set("thinking", Thinking.HIGH, Source.HEURISTIC, "it is about security")
            elif choice and choice.level and not (choice.level in _LOWEST_THINKING and is_work):
                self._set("thinking", choice.level, Source.HEURISTIC, choice.reason)
            else:
                why = choice.reason if choice else "auto_think is off"
                self._set("thinking", routing.thinking_default or Thinking.MEDIUM, Source.DEFAULT, why)
        chosen, bounds, order = self._chosen["thinking"], routing.auto_think, list(Thinking)
        level = Thinking(chosen.value)
        if bounds.enabled and chosen.source not in (Source.DIRECTIVE, Source.LABEL):
            bounded = sorted((bounds.floor, level, bounds.ceiling), key=order.index)[1]
            if bounded is not level:
                bound = "floor" if bounded is bounds.floor and order.index(level) < order.index(bounded) else "ceiling"
                return self._set("thinking", bounded, chosen.source, f"{chosen.reason}; the {bound} is {bounded}")
        return level

    def _must_yield_code(self, choice: FieldChoice) -> bool:
        """Whether a choice for a document is overruled. A campaign gets documents only if a person asked for them."""
        return bool(self._task and self._task.campaign) and (choice.is_general or not choice.source.is_manual)

    def _set(self, name: str, value: E, source: Source, reason: str) -> E:
        self._chosen[name] = FieldChoice(name, value, source, reason)
        return value


def _question(confidence: Confidence, guessed_tier: Tier | None, rival: Tier | None) -> Question | None:
    if confidence is Confidence.LOW and guessed_tier not in NON_CODE_TIERS:
        return Question("workflow", "What kind of work is this?", tuple(map(str, Workflow)))
    if guessed_tier is Tier.NONE:
        return Question("tier", "This seems to ask for no work. How much is there?", tuple(map(str, _LIGHTEST_FIRST)))
    if guessed_tier and rival:
        return Question("tier", QUESTIONS[guessed_tier], (guessed_tier.value, rival.value))
    return None
