import random
import sys

import pytest

from fleet.model.codec import dumps, loads
from fleet.model.errors import UsageError
from fleet.model.routes import Kind
from fleet.routing.classifier import KindModel, predict
from fleet.routing.kind import guess_kind
from fleet.routing.reading import read
from fleet.routing.training import Example, macro_f1, train

JARGON = {Kind.BUG: "gremlin", Kind.FEATURE: "sparkle", Kind.QUESTION: "riddle", Kind.DOCUMENTATION: "scroll"}
TWO = (Kind.BUG, Kind.FEATURE)


def history(kinds, each=16, repo="", jargon=JARGON):
    return [Example(f"{jargon[kind]} {repo}{n}", "On the ledger.", kind, repo) for kind in kinds for n in range(each)]


def predicted(model, title, repo=""):
    reading = read(title)
    return predict(model, reading, guess_kind(reading), repo)


@pytest.mark.parametrize("count", [2, 3, 4])
def test_a_stored_model_knows_the_projects_own_words(count):
    kinds = list(Kind)[:count]
    training = train(history(kinds))
    assert (training.examples, training.held_out, training.model_f1) == (16 * count, 4 * count, 1)
    assert training.is_better
    model = loads(KindModel, dumps(training.model))
    assert model == training.model
    for kind in kinds:
        guess, probability = predicted(model, f"{JARGON[kind]} again")
        assert guess is kind
        assert 1 / count < probability <= 1


def test_a_model_that_only_equals_the_rules_is_not_better():
    assert not train(history(TWO, jargon={Kind.BUG: "Fix", Kind.FEATURE: "Add"})).is_better


def test_each_repo_keeps_its_own_habits():
    swapped = {Kind.BUG: "sparkle", Kind.FEATURE: "gremlin"}
    model = train(history(TWO, repo="a") + history(TWO, repo="b", jargon=swapped)).model
    assert [predicted(model, "gremlin", repo)[0] for repo in "ab"] == [Kind.BUG, Kind.FEATURE]
    assert predicted(model, "gremlin", "new")[0] in TWO


def test_a_kind_that_the_history_lacks_is_reached_when_the_rules_are_sure():
    assert predicted(train(history(TWO)).model, "Fix typo in README")[0] is Kind.DOCUMENTATION


def test_the_order_of_the_examples_does_not_matter():
    examples = history(TWO)
    assert train(examples) == train(random.Random(0).sample(examples, len(examples)))


def test_duplicates_cannot_flatter_the_score():
    noise = [Example(f"w{n}", "", TWO[n % 2]) for n in range(40)]
    assert train(noise * 4).model_f1 < 0.6


@pytest.mark.parametrize("examples", [[], history(TWO, 4), history([Kind.BUG], 40), history(TWO, 2) * 20])
def test_too_little_history_is_refused_with_the_remedy(examples):
    with pytest.raises(UsageError, match="Label more issues"):
        train(examples)


def test_a_missing_scikit_learn_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(UsageError, match=r"\[train\]"):
        train(history(TWO))


def test_macro_f1_averages_over_the_kinds_that_occur():
    assert macro_f1([Kind.BUG, Kind.FEATURE], [Kind.BUG, Kind.QUESTION]) == 0.5
