import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fleet.model.routes import Kind, Role
from fleet.routing.reading import read
from fleet.routing.role import EDITS_CODE, choose_role


@pytest.mark.parametrize("kind", [None, Kind.FEATURE])
@pytest.mark.parametrize(
    ("title", "role", "band"),
    [
        ("Add a GraphQL endpoint backed by Redis", Role.BACKEND, "high"),
        ("Add a tooltip", Role.FRONTEND, "medium"),
        ("Write more tests for the OAuth database schema", Role.TESTER, "high"),
        ("Could you please compare Angular with Svelte", Role.RESEARCHER, "high"),
        ("Audit the JWT session code", Role.REVIEWER, "high"),
        ("Containerize the React app", Role.DEVOPS, "high"),
        ("Make things better", Role.BACKEND, "low"),
        ("Add a theme", Role.BACKEND, "low"),
    ],
)
def test_keywords_and_verbs_pick_one_role(title, role, band, kind):
    choice = choose_role(read(title), kind)
    assert (choice.role, choice.band, choice.steps) == (role, band, ())


@pytest.mark.parametrize(
    ("title", "steps"),
    [
        ("Build a full-stack wiki", (Role.BACKEND, Role.FRONTEND)),
        ("Test and deploy the importer", (Role.TESTER, Role.DEVOPS)),
        ("Research and implement rate limits", (Role.RESEARCHER, Role.BACKEND)),
        ("Research and implement a CSS grid", (Role.RESEARCHER, Role.FRONTEND)),
        ("Write tests for the parser, then set up Terraform", (Role.TESTER, Role.DEVOPS)),
        ("Add an endpoint and update the schema", ()),
        ("Print the full stack trace", ()),
    ],
)
def test_several_roles_become_ordered_steps(title, steps):
    assert choose_role(read(title), None).steps == steps


def test_incidental_words_do_not_take_a_feature_from_its_builder():
    reading = read("Exports for review", "Our research on best practices found a security bottleneck.")
    assert choose_role(reading, Kind.FEATURE).role is Role.BACKEND


@given(st.lists(st.sampled_from(["review", "research", "test", "deploy", "and", "add", "css", "full-stack", ":"])))
@example(["review", "and", "test"])  # The reviewer comes first, and cannot lead.
def test_a_task_that_needs_an_edit_gets_a_role_that_makes_one(parts):
    reading = read(" ".join(parts))
    bug = choose_role(reading, Kind.BUG)
    assert {bug.role, *bug.steps} <= EDITS_CODE
    for kind in (None, *Kind):
        choice = choose_role(reading, kind, must_edit=True)
        assert choice.role not in (Role.RESEARCHER, Role.REVIEWER)
        assert choice.band == ("high" if choice.score >= 80 else "medium" if choice.score >= 50 else "low")
        assert 0 <= choice.score <= 100
        assert choice.reason
        assert not choice.steps or (len(choice.steps) > 1 and choice.role in choice.steps)
