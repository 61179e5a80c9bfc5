"""Fits the model of `kind` to labelled issues, and scores it against the rules on issues that it never saw."""

import hashlib
import importlib
from collections import Counter
from collections.abc import Iterable, Sequence

from fleet.model.errors import UsageError
from fleet.model.frozen import frozen
from fleet.model.routes import Kind
from fleet.routing.classifier import KindModel, predict
from fleet.routing.fitting import TrainingCase, fit
from fleet.routing.kind import guess_kind
from fleet.routing.reading import read

MIN_EXAMPLES = 20
MIN_PER_KIND = 5
_HELD_OUT_ONE_IN = 4


@frozen
class Example:
    title: str
    body: str
    kind: Kind
    repo: str = ""


@frozen
class TrainingResult:
    model: KindModel
    """The model, fitted to all the examples."""
    model_f1: float
    """Macro-F1 on the held-out part, of a model fitted to the rest."""
    rules_f1: float
    examples: int
    held_out: int

    @property
    def is_better(self) -> bool:
        return self.model_f1 > self.rules_f1


def train(examples: Iterable[Example]) -> TrainingResult:
    """Raises UsageError if scikit-learn is absent, or if the examples are too few or all of one kind."""
    try:
        importlib.import_module("sklearn")
    except ImportError:
        remedy = "Install autospec-fleet again with its extra, as `autospec-fleet[train]`."
        raise UsageError(f"training needs scikit-learn. {remedy}") from None
    groups = _grouped(examples)
    _require_enough(Counter(group[0].kind for group in groups))
    seen: Counter[Kind] = Counter()
    fitted: list[TrainingCase] = []
    held_out: list[TrainingCase] = []
    for group in groups:
        seen[group[0].kind] += 1
        (fitted if seen[group[0].kind] % _HELD_OUT_ONE_IN else held_out).extend(group)
    trial = fit(fitted)
    truth = [case.kind for case in held_out]
    return TrainingResult(
        fit(fitted + held_out),
        macro_f1(truth, [predict(trial, case.reading, case.guess, case.repo)[0] for case in held_out]),
        macro_f1(truth, [case.guess.kind for case in held_out]),
        len(fitted) + len(held_out),
        len(held_out),
    )


def case_of(example: Example) -> TrainingCase:
    reading = read(example.title, example.body)
    return TrainingCase(reading, guess_kind(reading), example.kind, example.repo)


def macro_f1(truth: Sequence[Kind], guesses: Sequence[Kind]) -> float:
    """The F1 score, averaged over the kinds that `truth` holds."""
    actual, guessed = Counter(truth), Counter(guesses)
    right = Counter(kind for kind, guess in zip(truth, guesses, strict=True) if kind == guess)
    return sum(2 * right[kind] / (actual[kind] + guessed[kind]) for kind in actual) / len(actual)


def _grouped(examples: Iterable[Example]) -> list[list[TrainingCase]]:
    """Group duplicate examples together. The groups' order does not depend on the order given."""
    groups: dict[bytes, list[TrainingCase]] = {}
    for example in sorted(examples, key=lambda example: (example.kind, example.repo, example.title, example.body)):
        text = " ".join(f"{example.title} {example.body}".casefold().split())
        groups.setdefault(hashlib.sha256(text.encode(errors="replace")).digest(), []).append(case_of(example))
    return [groups[key] for key in sorted(groups)]


def _require_enough(counts: Counter[Kind]) -> None:
    if counts.total() >= MIN_EXAMPLES and sum(count >= MIN_PER_KIND for count in counts.values()) >= 2:
        return
    found = ", ".join(f"{counts[kind]} {kind}" for kind in Kind if counts[kind]) or "none"
    raise UsageError(
        f"too few labelled issues to train on (found: {found}). It takes {MIN_EXAMPLES} different ones, with "
        f"{MIN_PER_KIND} each of two kinds or more. Label more issues as bug, feature, question or documentation."
    )
