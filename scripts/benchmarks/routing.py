"""How right and how quick routing is on labelled issues. Exits 1 if a target is missed.

The folder holds router-examples.jsonl.gz, and nlbse24.jsonl.gz and kinds-2021.jsonl.gz with `repo`, `title`, `body`
and `type` in each row. The router is given no labels.
"""

import argparse
import gzip
import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer  # type: ignore[import-untyped]
from sklearn.linear_model import LogisticRegression  # type: ignore[import-untyped]
from sklearn.model_selection import StratifiedKFold  # type: ignore[import-untyped]
from sklearn.pipeline import make_pipeline  # type: ignore[import-untyped]
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from fleet.model.routes import Kind, Thinking, Workflow
from fleet.model.routing import AutoThink, Routing, Rule, TaskText
from fleet.routing.fitting import fit
from fleet.routing.policy import Router
from fleet.routing.training import Example, case_of, macro_f1

EXAMPLES, NLBSE, KINDS = "router-examples", "nlbse24", "kinds-2021"
HELD_OUT = {"microsoft/vscode", "vuejs/vue", "nodejs/node"}
"""The rules and the model's features were chosen without these."""
FOLDS = 5
MEGABYTE = 1_000_000
SHAPES = (
    "The export fails when a name is long. ",
    *("a", "``\n", "a ", "a\n", "\n", " ", "?", "`", "`a` ", "```\n", "<!--", "<"),
    *("<!-- -->", "<details>", "[", "![a](", "**a", "- [ ] a b c d\n", "# a\n", "    at f (a.js:1)\n", "http://", "é"),
)

Predictor = Callable[[list[Example], list[Example]], list[Kind]]


@dataclass(frozen=True, slots=True)
class Figure:
    name: str
    value: float
    at_least: float | None = None
    under: float | None = None

    @property
    def is_missed(self) -> bool:
        return self.value < (self.at_least or 0) or (self.under is not None and self.value >= self.under)

    def __str__(self) -> str:
        target = f"at least {self.at_least:g}" if self.at_least else f"under {self.under:g}" if self.under else ""
        return f"{self.name:<72}{round(self.value, 3):>8g}  {target}{'  MISSED' * self.is_missed}".rstrip()


def rows(folder: Path, name: str) -> list[dict[str, Any]]:
    with gzip.open(folder / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def issues(folder: Path, name: str) -> list[Example]:
    return [Example(row["title"], row["body"] or "", Kind(row["type"]), row["repo"]) for row in rows(folder, name)]


def brief(issue: Example) -> TaskText:
    return TaskText(issue.title, issue.body, repo=issue.repo)


def examples(table: list[dict[str, Any]]) -> Iterator[Figure]:
    right = 0
    for row in table:
        config = row.get("config") or {}
        bounds = AutoThink(
            config.get("enabled", True), Thinking(config.get("floor", "off")), Thinking(config.get("ceiling", "high"))
        )
        rules = tuple(Rule(rule["match"], {"thinking": rule["level"]}) for rule in config.get("rules", ()))
        got = getattr(Router(Routing(auto_think=bounds, rules=rules)).route(TaskText(row["input"])), row["router"])
        right += got == row["expected"]
        if got != row["expected"]:
            print(f"  {row['id']}: {got}, but {row['expected']} was expected")
    yield Figure(f"examples right, of {len(table)}", right, at_least=86)


def untrained(name: str, data: list[Example]) -> Iterator[Figure]:
    """Only held-out projects count towards the targets."""
    router = Router(Routing())
    scores, shares = [], []
    for repo in sorted({issue.repo for issue in data}):
        routes = [(issue.kind, router.route(brief(issue))) for issue in data if issue.repo == repo]
        score = macro_f1([kind for kind, _ in routes], [route.kind for _, route in routes])
        debugged = [route.workflow is Workflow.DEBUG for kind, route in routes if kind is Kind.BUG]
        place = f"  {name}, {repo} ({'held out' if repo in HELD_OUT else 'tuned on'})"
        yield Figure(f"{place}: macro-F1", score)
        if debugged:
            yield Figure(f"{place}: bugs reaching debug", mean(debugged))
        if repo in HELD_OUT:
            scores.append(score)
            shares += debugged
    if scores:
        yield Figure(f"{name}, held-out projects: mean macro-F1", mean(scores), at_least=0.6)
    if shares:
        yield Figure(f"{name}, held-out projects: bugs reaching debug", mean(shares), at_least=0.8)


def ours(history: list[Example], unseen: list[Example]) -> list[Kind]:
    router = Router(Routing(), model=fit([case_of(issue) for issue in history]))
    return [router.route(brief(issue)).kind for issue in unseen]


def tf_idf(history: list[Example], unseen: list[Example]) -> list[Kind]:
    model = make_pipeline(TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2), min_df=2), LogisticRegression(C=10))
    model.fit([f"{issue.title} {issue.body}" for issue in history], [issue.kind.value for issue in history])
    return [Kind(name) for name in model.predict([f"{issue.title} {issue.body}" for issue in unseen])]


def cross_validated(data: list[Example], predictor: Predictor, *, is_pooled: bool) -> dict[str, float]:
    """Macro-F1 by project. Every call has the same folds."""
    repos = sorted({issue.repo for issue in data})
    results: dict[str, list[tuple[Kind, Kind]]] = {repo: [] for repo in repos}
    strata = [f"{issue.repo} {issue.kind}" for issue in data]
    for fold in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(strata, strata):
        for scope in [repos] if is_pooled else [[repo] for repo in repos]:
            history, unseen = ([data[at] for at in part if data[at].repo in scope] for part in fold)
            for issue, guess in zip(unseen, predictor(history, unseen), strict=True):
                results[issue.repo].append((issue.kind, guess))
    return {repo: macro_f1(*zip(*pairs, strict=True)) for repo, pairs in results.items()}


def trained(data: list[Example]) -> Iterator[Figure]:
    for name, predictor, is_pooled, target in (
        ("plain TF-IDF, a model per project", tf_idf, False, None),
        ("trained, a model per project", ours, False, 0.78),
        ("trained, one model for all", ours, True, 0.78),
    ):
        scores = cross_validated(data, predictor, is_pooled=is_pooled)
        yield from (Figure(f"  {name}: {repo}", score) for repo, score in scores.items())
        yield Figure(f"{name}: mean macro-F1 over {FOLDS} folds", mean(scores.values()), at_least=target)


def milliseconds(router: Router, task: TaskText) -> float:
    """Of processor time, which other programs on the machine disturb least."""
    start = time.thread_time()
    router.route(task)
    return (time.thread_time() - start) * 1000


def speed(name: str, router: Router, data: dict[str, list[Example]]) -> Iterator[Figure]:
    for source, some in data.items():
        middle = median(milliseconds(router, brief(issue)) for issue in some)
        yield Figure(f"{name}: median route on {source}, ms", middle, under=1)
    bodies = ((shape * MEGABYTE)[:MEGABYTE] for shape in SHAPES)
    worst = max(milliseconds(router, task) for body in bodies for task in (TaskText("Export", body), TaskText(body)))
    yield Figure(f"{name}: slowest of {len(SHAPES)} shapes of 1 MB, as body or title, ms", worst, under=50)


def figures(folder: Path) -> Iterator[Figure]:
    data = {name: issues(folder, name) for name in (NLBSE, KINDS)}
    yield from examples(rows(folder, EXAMPLES))
    for name, some in data.items():
        yield from untrained(name, some)
    yield from trained(data[NLBSE])
    yield from speed("untrained", Router(Routing()), data)
    yield from speed("trained", Router(Routing(), model=fit([case_of(issue) for issue in data[NLBSE]])), data)


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DATA_FOLDER")
    folder = parser.parse_args(arguments).folder
    for name in (EXAMPLES, NLBSE, KINDS):
        if not (folder / f"{name}.jsonl.gz").is_file():
            parser.error(f"{folder} holds no {name}.jsonl.gz")
    is_missed = False
    with threadpool_limits(1):
        for figure in figures(folder):
            print(figure, flush=True)
            is_missed |= figure.is_missed
    return int(is_missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
