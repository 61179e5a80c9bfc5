"""Logistic regression over the classifier's features. Only this module needs scikit-learn, and only when it runs."""

import math
from collections import Counter
from collections.abc import Sequence

from fleet.model.frozen import frozen
from fleet.model.routes import Kind
from fleet.routing.classifier import FeatureTable, KindModel, Weights, features_of, signals_of
from fleet.routing.kind import KindGuess
from fleet.routing.reading import ParsedTask

_MAX_FEATURES = 25_000
"""The size of the vocabulary. At about 55 bytes for a feature, the model stays under 2 MB."""
_LONGEST_FEATURE = 60
_MAX_REPOS = 50
_MIN_PER_REPO = 20

RepoScope = str | None
"""A repo, or None for what all repos share."""
FeatureKey = tuple[RepoScope, str, str]


@frozen
class TrainingCase:
    reading: ParsedTask
    guess: KindGuess
    kind: Kind
    repo: str


def fit(cases: Sequence[TrainingCase]) -> KindModel:
    from sklearn.feature_extraction import DictVectorizer  # type: ignore[import-untyped]
    from sklearn.linear_model import LogisticRegression  # type: ignore[import-untyped]
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    sizes = Counter(case.repo for case in cases)
    repos = [repo for repo, size in sizes.most_common(_MAX_REPOS) if _MIN_PER_REPO <= size < len(cases)]
    scopes: list[list[RepoScope]] = [[None, case.repo] if case.repo in repos else [None] for case in cases]
    features = [features_of(case.reading) for case in cases]
    idf = _vocabulary(features, scopes)
    vectorizer = DictVectorizer(sort=False)
    matrix = vectorizer.fit_transform(_row(*parts, idf) for parts in zip(cases, features, scopes, strict=True))
    matrix.indices, matrix.indptr = matrix.indices.astype("int32"), matrix.indptr.astype("int32")
    regression = LogisticRegression(class_weight="balanced", max_iter=300, fit_intercept=False)
    # On a problem this small, threads only wait for each other, and the machine has agents to run.
    with threadpool_limits(1):
        regression.fit(matrix, [case.kind.value for case in cases])
    columns = regression.coef_.T.tolist()
    if len(regression.classes_) == 2:
        columns = [[0.0, *column] for column in columns]
    learned = dict(zip(vectorizer.feature_names_, columns, strict=True))
    return KindModel(
        tuple(Kind(name) for name in regression.classes_),
        _weights(None, learned, idf),
        {repo: _weights(repo, learned, idf) for repo in repos},
    )


def _vocabulary(features: list[dict[str, set[str]]], scopes: list[list[RepoScope]]) -> dict[FeatureKey, float]:
    """The commonest features, each with its inverse document frequency."""
    sizes = Counter(scope for within in scopes for scope in within)
    counts = Counter(
        (scope, group, name)
        for groups, within in zip(features, scopes, strict=True)
        for group, names in groups.items()
        for name in sorted(names)
        if len(name) <= _LONGEST_FEATURE and name.isascii()
        for scope in within
    )
    common = counts.most_common(_MAX_FEATURES)
    return {key: 1 + math.log((1 + sizes[key[0]]) / (1 + count)) for key, count in common if count > 1}


def _row(
    case: TrainingCase, features: dict[str, set[str]], scopes: list[RepoScope], idf: dict[FeatureKey, float]
) -> dict[FeatureKey, float]:
    """One case's feature vector. A value is there for all repos and for its own, so the weights can be summed ahead."""
    values = {("", str(at)): value for at, value in enumerate(signals_of(case.reading, case.guess))}
    for group, names in features.items():
        known = {(group, name): value for name in sorted(names) if (value := idf.get((scopes[-1], group, name)))}
        length = math.hypot(*known.values())
        values |= {key: value / length for key, value in known.items()}
    return {(scope, *key): value for scope in scopes for key, value in values.items()}


def _weights(scope: RepoScope, learned: dict[FeatureKey, list[float]], idf: dict[FeatureKey, float]) -> Weights:
    table: FeatureTable = {}
    signals: list[tuple[float, ...]] = []
    for key, column in learned.items():
        owner, group, name = key
        if owner != scope:
            continue
        if scope is not None:
            column = [own + shared for own, shared in zip(column, learned[None, group, name], strict=True)]
        if not group:
            signals.append(tuple(round(weight, 3) for weight in column))
        elif key in idf:
            row = (idf[key] ** 2, *(idf[key] * weight for weight in column))
            table.setdefault(group, {})[name] = tuple(round(value, 3) for value in row)
    return Weights(table, tuple(signals))
