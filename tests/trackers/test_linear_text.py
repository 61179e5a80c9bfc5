"""Linear's keys and Markdown, its block in the config, and the script that checks the client against its schema."""

import importlib.util
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import anyio
import pytest

from fleet.model.errors import ConfigError
from fleet.model.runs import RunKind
from fleet.model.secrets import Redactor
from fleet.model.subtasks import Split, Subtask
from fleet.supervisor.runs.launch import worker_environment
from fleet.trackers import linear, rules
from fleet.trackers.closing import closed_issues
from fleet.trackers.issue_keys import escape_keys, without_closing_keys
from fleet.trackers.linear.markdown import from_linear, to_linear
from fleet.trackers.proposal.escaping import Escaper
from fleet.trackers.proposal.quoting import quoted
from fleet.trackers.protocols import TrackerError
from fleet.trackers.subtasks import is_same_body, issue_text
from tests.support.linear_graphql import SCHEMA_FILE, complexity
from tests.support.linear_rig import load_config
from tests.support.linear_workspace import normalised

TOP = {"source": "linear", "team": "eng"}
LINK = "https://linear.app/acme/issue"


def test_repos_block_adds_to_the_one_at_the_top_unless_it_opts_out_or_is_the_suites(tmp_path):
    repos = {
        "org/api": {"issues": {"project": "API"}},
        "org/ops": {"issues": {"team": "OPS"}},
        "org/suite": {"worker": "autospec-run"},
        "org/apart": {"issues": False},
    }
    api, ops, suite, apart = (
        repo.issues for repo in load_config(tmp_path, repos, issues=TOP | {"label": "ai"}).repos.values()
    )
    assert (api.server.api_url, api.team, api.project, api.label) == (linear.api_url(None, None), "ENG", "API", "ai")
    assert (ops, suite, apart) == (replace(api, team="OPS", project=None), None, None)


@pytest.mark.parametrize(
    ("top", "first", "second", "says"),
    [
        ({}, {"tracker": "linear"}, {}, "repos[0].tracker: says where the code is hosted, and Linear hosts no code"),
        ({}, {"issues": TOP, "worker": "autospec-run"}, {}, "repos[0].issues: needs `worker: builtin`"),
        ({"issues": TOP, "worker": "autospec-run"}, {}, {}, ": issues: needs `worker: builtin`"),
        ({"issues": TOP}, {}, {"enabled": False}, "org/web takes the very same issues as org/api"),
        ({"issues": TOP}, {"issues": {"label": "a"}}, {"issues": {"label": "A"}}, "the very same issues"),
        ({}, {"issues": {"source": "linear"}}, {}, "Add `team: ENG`"),
        ({}, {"issues": True}, {}, "is not false or a mapping"),
        ({}, {"issues": TOP | {"team": "Core Platform"}}, {}, "is not a team's key"),
    ],
)
def test_unusable_config_is_refused_with_the_way_out(tmp_path, top, first, second, says):
    with pytest.raises(ConfigError, match=re.escape(says)):
        load_config(tmp_path, {"org/api": first, "org/web": second}, **top)


def test_plain_key_goes_only_to_linears_own_host_when_there_are_two():
    hosts, env = {"api.linear.app", "relay.example.org"}, {"LINEAR_API_KEY": "lin_api_1"}
    assert anyio.run(linear.find_token, "api.linear.app", hosts, env) == "lin_api_1"
    with pytest.raises(TrackerError, match="set LINEAR_API_KEY_RELAY_EXAMPLE_ORG"):
        anyio.run(linear.find_token, "relay.example.org", hosts, env)


@pytest.mark.parametrize(
    ("kind", "is_named", "is_used", "given"),
    [
        (RunKind.TASK, False, False, set()),
        (RunKind.TASK, True, False, {"GITLAB_TOKEN", "LINEAR_API_KEY"}),
        (RunKind.TASK, True, True, set()),
        (RunKind.SUITE, False, True, {"GH_TOKEN", "GITLAB_TOKEN"}),
        (RunKind.SUITE, True, True, {"GH_TOKEN", "GITLAB_TOKEN", "LINEAR_API_KEY"}),
    ],
)
def test_which_tokens_a_worker_is_given(tmp_path, kind, is_named, is_used, given):
    env = dict.fromkeys(("GH_TOKEN", "GITLAB_TOKEN", "LINEAR_API_KEY"), "a-secret")
    other = {"url": "https://git.example.org/org/web.git", "tracker": "gitlab", "issues": TOP} if is_used else {}
    config = load_config(tmp_path, {"org/api": {}, "org/web": other})
    assignment = SimpleNamespace(kind=kind, pass_env=tuple(env) if is_named else ())
    assert worker_environment(assignment, config, env).keys() == given


@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("Depends on ENG-12, #3 and ops-4.", {"ENG-12": False, "a/b#3": True, "OPS-4": False}),
        (f"Blocked by [ENG-1]({LINK}/ENG-1/a-title), {LINK}/OPS-2/x", {"ENG-1": True, "OPS-2": True}),
        ("Depends on [the fix](https://example.org/c/d/pull/5) and ENG-2", {"c/d#5": True, "ENG-2": False}),
        ("## Dependencies\n\n* ENG-1\n* \\#2", {"ENG-1": False, "a/b#2": True}),
        ("See ENG-1. `Depends on ENG-2`", {}),
    ],
)
def test_dependencies_in_linears_spelling(body, found):
    assert rules.keyed_dependencies("a/b", body) == found


@pytest.mark.parametrize(
    ("text", "closed"),
    [
        ("Fixes ENG-1, des-5 and ENG-2. See ENG-3.", ("ENG-1", "DES-5", "ENG-2")),
        (f"Completes {LINK}/ENG-4/about-utf-8", ("ENG-4",)),
        (f"Implements: [ENG-4]({LINK}/ENG-4/x)", ("ENG-4", "ENG-4")),
        ("Part of ENG-1. Prefixes ENG-2. <!-- Fixes ENG-3 -->", ()),
    ],
)
def test_what_a_pull_request_closes(text, closed):
    assert closed_issues("", text) == closed
    assert closed_issues("", escape_keys(text, "ENG")) == ()
    assert closed_issues("", without_closing_keys(text, "ENG")) == ()


def test_agents_words_cannot_have_linear_create_an_issue():
    assert not re.search("(?i)-new", escape_keys("Fixes ENG-NEW, OPS-NEW and eng-new.", "ENG"))
    assert escape_keys("A brand-new ENG-NEWS", "ENG") == "A brand-new ENG-NEWS"


def test_rewording_leaves_what_is_no_issue_of_the_team():
    assert without_closing_keys("Fix UTF-8\n\nfixes eng-1", "ENG") == "Fix UTF-8\n\nrefers to eng-1"


def test_agents_words_mention_nobody_and_are_folded_in_linears_way():
    words = "@Linear and @ana, see https://linear.app/acme/profiles/cursor\n\n" + "A line.\n\n" * 30
    posted = to_linear(quoted(words, Escaper(Redactor(())), 6000))
    assert not re.search(r"@\w|/profiles/|</?details>", posted)
    assert re.findall(r"(?m)^\+\+\+.*", posted) == ["+++ The rest", "+++"]


def test_subtask_survives_linear_and_a_change_to_it_is_seen():
    code = "- rm [a] ~/b\n</details>\n[x](<y>)"
    split = Split("run", (Subtask("One"), Subtask("Two", code, (0,))), keys=("ENG-2",))
    _, body = issue_text(split, 1, "ENG-1", ())
    read = from_linear(normalised(to_linear(body)))
    assert ("of ENG-1.\n\nDepends on ENG-2\n" in body, read != body, is_same_body(read, body)) == (True, True, True)
    assert (read.startswith(split.marker(1)), rules.keyed_dependencies("a/b", read)) == (True, {"ENG-2": True})
    assert not is_same_body(read.replace("~/b", "~/ b"), body)


def test_fake_counts_points_as_linears_own_examples_do():
    assert complexity("query { viewer { displayName } }", {}) == 2
    assert complexity("query { viewer { id } issues { nodes { id title createdAt } } }", {}) == 67


@pytest.fixture(scope="module")
def check():
    spec = importlib.util.spec_from_file_location("check_linear", Path(__file__).parents[2] / "scripts/check_linear.py")
    spec.loader.exec_module(script := importlib.util.module_from_spec(spec))
    return script.problems


def test_script_accepts_a_schema_that_has_everything(check):
    assert check(SCHEMA_FILE.read_text()) == []


def test_script_names_each_difference(check):
    schema = SCHEMA_FILE.read_text()
    for ours, theirs in {
        "toTitle: String": "",
        "trashed: Boolean": 'trashed: Boolean @deprecated(reason: "Gone.")',
        "eqIgnoreCase: String": "",
        "app: Boolean!": '"[Internal] An app." app: Boolean!',
        "editedAt: DateTime": "editedAt: DateTime!",
        "url: String! title: String!": "url: String! title: String! kind: String!",
    }.items():
        schema = schema.replace(ours, theirs)
    said = "\n".join(check(schema))
    for words in (
        "ISSUE: Cannot query field 'toTitle'",
        "SEARCH: The field Issue.trashed is deprecated",
        "QUEUE: Variable '$labels'",
        "The fake's StringComparator.eqIgnoreCase is not in the schema.",
        "The fake's Comment.editedAt is DateTime, and the schema's is DateTime!.",
        "User.app is not part of the public API.",
        "The fake lacks AttachmentCreateInput.kind",
    ):
        assert words in said
