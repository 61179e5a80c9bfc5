"""What would keep work from being handed in is found before an agent is paid."""

import pytest

github_only = pytest.mark.parametrize("hub", ["github"], indirect=True)


def findings(fleet, check, code):
    checks = fleet.json("doctor", code=code)["checks"]
    return [(each["level"], each["detail"]) for each in checks if each["subject"].startswith(f"{check} of ")]


@github_only
@pytest.mark.parametrize("has_issue", [True, False])
def test_a_repo_with_pull_requests_turned_off_starts_no_agent(fleet, repo, has_issue):
    repo.open_issue() if has_issue else fleet.add(repo.name)
    repo.has_pulls = False
    assert findings(fleet, "tracker", code=1) == [("fail", "its pull requests are turned off.")]
    assert fleet.drain() == []
    assert "pull requests turned off" in fleet.run("why", repo.name).stdout


@github_only
@pytest.mark.parametrize(
    ("scopes", "visibility", "expected"),
    [
        ("repo, workflow", "PRIVATE", None),
        ("public_repo, workflow", "PUBLIC", None),
        ("public_repo, workflow", "PRIVATE", ("fail", "`repo` scope")),
        ("", "PUBLIC", ("fail", "`repo` scope")),
        ("gist, read:org, repo", "PUBLIC", ("warn", "`workflow` scope")),
    ],
)
def test_doctor_names_the_scope_that_a_token_lacks(fleet, hub, repo, scopes, visibility, expected):
    hub.scopes, repo.visibility = scopes, visibility
    found = findings(fleet, "token", code=int(expected is not None and expected[0] == "fail"))
    assert [(level, expected[1] in detail) for level, detail in found] == ([(expected[0], True)] if expected else [])


def test_a_token_that_may_not_open_pull_requests_starts_no_agent_until_it_may(fleet, hub, repo):
    repo.open_issue(body="#!\necho done >work")
    with hub.token_without_pulls(repo) as env:
        fleet.env |= env
        assert fleet.drain() == []
    (hold,) = fleet.status()["holds"]
    assert "may not open pull requests" in hold["detail"]

    fleet.env |= hub.env
    fleet.outwait_holds()
    assert [run["outcome"] for run in fleet.drain()] == ["verified"]
    assert len(repo.pulls()) == 1


def test_doctor_warns_until_the_queues_label_exists(fleet, repo):
    assert [level for level, _ in findings(fleet, "label", code=0)] == ["warn"]
    repo.close(repo.open_issue(labels=["Auto-Implement"]))
    assert findings(fleet, "label", code=0) == []
