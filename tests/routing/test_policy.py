"""Who outranks whom, and how the fields steer each other."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet.model.routes import TaskHints, Thinking, Tier
from fleet.model.routing import FIELDS, AutoThink, OnDoubt, Routing, Rule, TaskText
from fleet.model.tasks import Task
from fleet.model.units import DAY
from fleet.routing.corrections import correction_of, in_force
from fleet.routing.doubt import advice_in
from fleet.routing.parts import PARTS
from fleet.routing.policy import Router

BUG = "The export crashes with an exception"
BORDERLINE = "Change the default timeout and handle the error"
TASK = Task("org/api", "1", "")


def route(title=BUG, *, routing=None, corrections=(), task=None, **task_text):
    return Router(routing or Routing(), corrections).route(TaskText(title, **task_text), task)


def correction(title, name, value, at=0.0, **options):
    return correction_of(title, route(title), name, value, at, **{"task": None} | options)


def said(*texts):
    return tuple(("maintainer", text) for text in texts)


@pytest.mark.parametrize(("labels", "workflow"), [(("epic",), "plan"), (("Epic", "docs"), "plan"), ((), "develop")])
def test_list_of_work_that_ends_in_docs_is_planned_as_an_epic_and_otherwise_built(labels, workflow):
    assert (
        route("Rewrite the parser, add serde support, a CLI, and docs", labels=labels, task=TASK).workflow == workflow
    )


def test_each_source_outranks_the_next():
    given = {
        "body": "/workflow tdd",
        "labels": ("workflow:security",),
        "routing": Routing(rules=(Rule("export", {"workflow": "embrace"}),)),
        "corrections": [correction(BUG, "workflow", "multi")],
        "task": replace(TASK, hints=TaskHints(advice={"workflow": "parallel"})),
    }
    found = []
    for dropped in [*given, None]:
        taken = route(**given)
        found.append((taken.workflow, taken.sources["workflow"]))
        given.pop(dropped, None)
    assert found == [
        ("tdd", "directive"),
        ("security", "label"),
        ("embrace", "rule"),
        ("multi", "correction"),
        ("parallel", "router"),
        ("debug", "heuristic"),
    ]


@pytest.mark.parametrize(
    ("task_text", "level"),
    [
        ({"body": "Please. /t low"}, "low"),
        ({"body": "/THINK:Off."}, "off"),
        ({"body": "think: minimal\r\n\r\nThanks"}, "minimal"),
        ({"body": "My config:\nname: x\nthink: off\nport: 1"}, "high"),
        ({"body": "x" * 10**6 + " /think low"}, "low"),
        ({"body": "/t low", "comments": said("/think:off")}, "low"),
        ({"comments": said("/think:off", "/think:low", "Any news?")}, "low"),
        ({"comments": said("I tried /think low once", "Any news?")}, "high"),
        ({"body": "/t low", "author_is_trusted": False}, "high"),
        ({"body": "```\n/t low\n```\n`/t low` <!-- /t low -->\n> /t low\nhttp://x/t low a/t low /t lower"}, "high"),
        ({"labels": ("Think: Low", "reasoning:deep")}, "low"),
        ({"labels": ("reasoning:shallow",)}, "low"),
    ],
)
def test_thinking_by_directive_and_label(task_text, level):
    assert route(**task_text).thinking == level


@pytest.mark.parametrize(
    ("labels", "tier"),
    [(("ctx:120k",), "heavy"), (("ctx:32k",), "standard"), (("ctx:32k", "reasoning:shallow"), "quick")],
)
def test_suites_labels_set_the_tier(labels, tier):
    assert route(labels=labels).tier == tier


@pytest.mark.parametrize(
    ("title", "auto_think", "rules", "level"),
    [
        (BUG, {"ceiling": Thinking.LOW}, {}, "low"),
        (f"{BUG} /t high", {"ceiling": Thinking.LOW}, {}, "high"),
        ("hello", {"floor": Thinking.LOW}, {}, "low"),
        (BUG, {"enabled": False}, {"export": "low"}, "minimal"),
        (BUG, {}, {"nothing": "off", "EXP.RT": "low", "export": "medium"}, "low"),
        (f"{BUG} [a(", {}, {"[A(": "off"}, "off"),
        (f"{BUG} {'a' * 400}!\ud800", {}, {"(a+)+$": "off"}, "high"),
    ],
)
def test_auto_think_settings(title, auto_think, rules, level):
    rules = tuple(Rule(match, {"thinking": value}) for match, value in rules.items())
    routing = Routing(thinking_default=Thinking.MINIMAL, auto_think=AutoThink(**auto_think), rules=rules)
    assert route(title, routing=routing).thinking == level


def test_bug_by_label_alone_is_debugged_by_someone_who_edits():
    found = route("The totals, research and review", labels=("Type: Bug",))
    assert (found.kind, found.workflow, found.role, found.tier) == ("bug", "debug", "backend-dev", "standard")


@pytest.mark.parametrize(
    ("title", "labels", "workflow"),
    [
        ("Research caching strategies", (), "develop"),
        ("Research caching strategies", ("workflow:discover",), "discover"),
        ("Research caching strategies", ("question",), "discover"),
    ],
)
def test_queued_task_gets_a_workflow_without_code_only_on_purpose(title, labels, workflow):
    assert (route(title, labels=labels).workflow, route(title, labels=labels, task=TASK).workflow) == (
        "discover",
        workflow,
    )


def test_only_a_correction_of_that_very_bug_takes_its_code_away():
    rule = Routing(rules=(Rule("export", {"workflow": "review"}),))
    alike, own = (correction(BUG, "workflow", "review", task=name) for name in ("org/api#2", TASK.name))
    found = [route(routing=rule, task=TASK), *(route(corrections=[each], task=TASK) for each in (alike, own))]
    assert [each.workflow for each in found] == ["debug", "debug", "review"]


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("XSS in comments", {"workflow": "security", "tier": "standard", "thinking": "high"}),
        ("Data loss on restart", {"workflow": "debug", "tier": "standard", "thinking": "medium"}),
        ("Upload document button does nothing", {"workflow": "debug"}),
        ("Would it be possible to add a dark mode?", {"workflow": "develop"}),
        ("Add parallel downloads", {"workflow": "develop"}),
        ("Validate email addresses", {"workflow": "develop", "role": "backend-dev"}),
        ("Bump React from 16 to 19 and handle all breaking changes", {"tier": "standard"}),
        ("Fix a typo in the architecture doc", {"tier": "quick", "thinking": "low"}),
        ("Research and implement rate limiting", {"role": "backend-dev", "steps": ("researcher", "backend-dev")}),
        ("Create vault for storing API keys", {"tier": "standard", "yields_code": True}),
        ("Save knowledge base articles to S3", {"tier": "standard"}),
        ("Customers misclassified as the standard tier", {"yields_code": True}),
        ("Save knowledge about the release process", {"tier": "vault", "yields_code": False, "question": None}),
    ],
)
def test_queued_titles_that_keywords_alone_would_misroute(title, expected):
    found = route(title, task=TASK)
    assert {name: getattr(found, name) for name in expected} == expected


def test_only_recent_corrections_shift_a_tier_and_only_a_borderline_one():
    before = route(BORDERLINE)
    lighter, heavier = before.question.choices
    now, shift = 100 * DAY, correction(f"{BORDERLINE} again", "tier", heavier, at=99 * DAY)
    unrelated = [correction("Something else entirely", "tier", "vault", at=now)] * 20

    def tier(corrections, title=BORDERLINE):
        return route(title, corrections=in_force(corrections, now)).tier

    assert (before.tier, tier([shift])) == (lighter, heavier)
    assert tier([replace(shift, at=69 * DAY)]) == tier([*unrelated, shift]) == lighter
    assert (
        tier([correction("Fix a typo in the README again", "tier", "standard", now)], "Fix a typo in the README")
        == "quick"
    )


@pytest.mark.parametrize(
    ("reply", "choice"),
    [("2", 1), ("/answer 2", 1), ("2 please", 1), ("Is it not standard to wait?", 0), ("No idea, sorry.", 0)],
)
def test_one_reply_ends_the_doubt_and_an_unclear_one_leaves_the_lighter_tier(reply, choice):
    found = route(BORDERLINE, routing=Routing(on_doubt=OnDoubt.ASK), replies=(reply,))
    assert (found.tier, found.question) == (route(BORDERLINE).question.choices[choice], None)


def test_failed_quick_task_is_standard_whatever_its_label_says():
    task = replace(TASK, hints=TaskHints(least_tier=Tier.STANDARD))
    assert [route(labels=(f"tier:{tier}",), task=task).tier for tier in ("quick", "heavy")] == ["standard", "heavy"]


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (
            '```json\n{"workflow": "TDD", "tier": "std", "shell": "rm"}\n``` {x}',
            {"workflow": "tdd", "tier": "standard"},
        ),
        ('{"workflow": "../../etc/passwd", "role": ["qa-tester"]}', {}),
        ("I could not tell.", {}),
    ],
)
def test_routers_advice_is_checked_against_the_allow_lists(words, advice):
    assert advice_in(words) == advice


PIECES = st.sampled_from(["/workflow ", "/t ", "tier: ", "debug", "high", "../x", "/", "\n", " ", "`", "```", "İ", "ſ"])  # noqa: RUF001


@given(st.lists(PIECES).map("".join), st.lists(PIECES).map("".join) | st.text(), st.text())
def test_any_text_gets_an_allowed_route_with_a_reason_and_a_prompt_for_each_part(title, body, label):
    found = route(title, body=body, labels=(f"workflow:{label}", label), comments=said(body), task=TASK)
    assert all(getattr(found, name) in set(values) and found.reasons[name] for name, values in FIELDS.items())
    assert all(f"{name}:{getattr(found, name)}" in PARTS for name in ("workflow", "role", "tier"))
