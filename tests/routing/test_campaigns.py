"""A campaign's task asks nothing, yields code, and keeps to its own profile."""

from dataclasses import replace

import pytest

from fleet.model.routes import TaskHints
from fleet.model.routing import Routing, TaskText
from fleet.model.tasks import Task
from fleet.routing.policy import Router
from tests.support.builders import a_config, a_profile, a_repo

TASK = Task("org/api", "node-22", "Title", campaign="node-22", profile="bump")


@pytest.mark.parametrize(
    "title", ["Hm", "How does this compare with Deno? Research the options", "Remember that we use Node 22"]
)
def test_route_has_no_question_and_yields_code(title):
    text, router = TaskText(title, "", (), TASK.repo), Router(Routing())
    ordinary, route = router.route(text, replace(TASK, campaign=None)), router.route(text, TASK)
    assert ordinary.question or not ordinary.yields_code
    assert (route.question, route.yields_code) == (None, True)


@pytest.mark.parametrize(("escalate_to", "expected"), [(None, "bump"), ("p", "p")])
def test_only_its_own_profile_leads_to_another(escalate_to, expected):
    config = a_config([a_repo()], [a_profile(), a_profile("bump", escalate_to=escalate_to)])
    assert config.profile_for(replace(TASK, hints=TaskHints(failed_with=("bump",)))).name == expected
