"""The trained model of `kind`: a linear model over TF-IDF features, kept as plain data and run in plain Python."""

import math
from dataclasses import field
from itertools import pairwise

from fleet.model.frozen import frozen
from fleet.model.routes import Kind
from fleet.routing.kind import KindGuess
from fleet.routing.lexicon import tokens
from fleet.routing.reading import ParsedTask

_DECISIVE_SCORE = 7.0
_SHORT = 200
_PROSE_READ = 600
_LINES = 60
_LINE_START = 40

FeatureTable = dict[str, dict[str, tuple[float, ...]]]
"""Maps a group, then a feature, to a row: the feature's squared IDF, then its IDF times its weight for each kind."""


@frozen
class Weights:
    table: FeatureTable
    signals: tuple[tuple[float, ...], ...]
    """A row for each value of `signals_of`, which holds its weight for each kind."""


@frozen
class KindModel:
    kinds: tuple[Kind, ...]
    shared: Weights
    repos: dict[str, Weights] = field(default_factory=dict)
    """The weights of each repo that has enough history. They are used in place of the shared ones."""
    schema: int = 1


def features_of(reading: ParsedTask) -> dict[str, set[str]]:
    """A task's features, by group. Each group is scaled on its own, so that a long body cannot drown the title."""
    title = tokens(reading.raw_title)
    return {
        "title": {*title, *map(" ".join, pairwise(["^", *title]))},
        "prose": set(tokens(reading.prose[:_PROSE_READ])),
        "form": {*reading.headings, *reading.choices},
        "raw": set(tokens(reading.raw_body)),
        "lines": {line.strip()[:_LINE_START] for line in reading.raw_body.split("\n", _LINES)[:_LINES]},
    }


def signals_of(reading: ParsedTask, guess: KindGuess) -> list[float]:
    """The numeric features: the intercept, the rules' score for each kind, and whether there is a stack trace."""
    return [1.0, *(min(guess.scores[kind], 12) / 5 for kind in Kind), reading.has_trace / 2]


def predict(model: KindModel, reading: ParsedTask, guess: KindGuess, repo: str) -> tuple[Kind, float]:
    """The likeliest kind and its probability."""
    # The history cannot speak for a kind that it lacks. On a full report, though, the project's habit is to file it
    # under one of the others.
    score = guess.scores[guess.kind]
    if guess.kind not in model.kinds and score >= _DECISIVE_SCORE and reading.length <= _SHORT:
        return guess.kind, score / sum(guess.scores.values())
    weights = model.repos.get(repo, model.shared)
    signals = zip(signals_of(reading, guess), weights.signals, strict=True)
    terms = [[signal * weight for weight in row] for signal, row in signals]
    for group, names in features_of(reading).items():
        if rows := list(filter(None, map(weights.table.get(group, {}).get, names))):
            square, *sums = map(sum, zip(*rows, strict=True))
            terms.append([total / math.sqrt(square) for total in sums])
    logits = list(map(sum, zip(*terms, strict=True)))
    top = max(logits)
    return model.kinds[logits.index(top)], 1 / sum(math.exp(logit - top) for logit in logits)
