"""Pull requests that are written from hand-made records, and what a forge would make of them."""

from dataclasses import replace

from markdown_it import MarkdownIt

from fleet.model.evidence import Check, Evidence
from fleet.model.routes import TaskHints
from fleet.model.runs import Assignment, Outcome
from fleet.model.settings import TrackerKind
from fleet.model.tasks import Task
from fleet.trackers.proposal.compose import Background, propose
from tests.support.builders import a_profile, a_repo, a_run

PASSED, FAILED = Check("c0ffee", 0, 12.3, "/verify.log"), Check("ba5e", 1, 2, "/base.log")
EVIDENCE = Evidence("make test", PASSED, PASSED)
FORGE = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def proposal(*, opinion=None, settings=None, background=None, **fields):
    repo = a_repo(verify=("make", "test"), pull_request=settings)
    task = Task(repo.name, "1", "Do it", source=TrackerKind.GITHUB, hints=TaskHints(second_opinion=opinion))
    run = replace(a_run("r", task, outcome=Outcome.VERIFIED, evidence=EVIDENCE), **fields)
    return propose(task, run, Assignment("r", repo, a_profile(), task, "ba5e", "main"), background or Background())


def in_order(text, *phrases):
    places = [text.index(phrase) for phrase in phrases]
    return places == sorted(places)
