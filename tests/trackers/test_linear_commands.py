"""Linear through the installed command: with plain git, with issues that move, and with a config that changes."""

import re

import pytest

from fleet.trackers.closing import closed_issues
from tests.support.issues import QUEUED, SLOW, WORK, queue
from tests.support.linear import linear_server
from tests.support.waiting import until

on_github = pytest.mark.parametrize("hub", ["linear+github"], indirect=True)


@pytest.fixture
def linear(fleet):
    (certificates := fleet.root / "an-empty-folder").mkdir()
    with linear_server() as linear:
        linear.add_team("ENG")
        fleet.env |= linear.env | {"SSL_CERT_DIR": str(certificates)}
        yield linear


def block(linear):
    return {"source": "linear", "team": "ENG", "api_url": linear.api_url}


def comments(linear, key):
    return [comment.body for comment in linear.by_key[key].comments]


def without_issues(fleet, hub, repo, proxy):
    fleet.configure(repo.url, tracker=hub.kind, api_url=proxy.url, follow_up_delay="0s")


def test_plain_git_from_issue_through_a_command_to_merge(fleet, linear):
    remote = fleet.with_repo(issues=block(linear), max_attempts=1)
    key = linear.open_issue("ENG", body="#!\ntrue", labels=QUEUED)
    task, issue, branch = f"{remote.name}#{key}", linear.by_key[key], f"fleet/task-{key}"
    fleet.drain(code=1)
    linear.comment(key, "/fleet echo forged > work", by="outsider")
    linear.comment(key, "/fleet echo done > work")
    fleet.drain()
    assert (fleet.task(task)["state"], remote.git("show", f"{branch}:work")) == ("published", "done")
    assert f"pushed the branch `{branch}`" in comments(linear, key)[0]
    assert (task in fleet.run("logs", key).stdout, "+done" in fleet.run("diff", task.lower()).stdout) == (True, True)

    remote.git("update-ref", "refs/heads/main", branch)
    fleet.drain()
    assert (fleet.task(task)["state"], issue.state.name, issue.attachments) == ("done", "Done", [])
    assert comments(linear, key)[0].endswith("was merged.")
    linear.set_state(key, "Todo")
    assert (len(fleet.drain()), issue.state.name, "retry" in fleet.task(task)["reason"]) == (2, "Todo", True)

    unstarted = f"{remote.name}#{linear.open_issue('ENG', body=WORK, labels=QUEUED)}"
    fleet.ask("status", "--refresh")
    fleet.configure(remote)
    assert (len(fleet.drain()), fleet.task(unstarted)["state"]) == (2, "cancelled")
    assert "retry" not in fleet.task(task)["reason"]


def test_issue_that_comes_to_match_a_second_repo_is_not_published_until_it_is_one_repos(fleet, linear):
    api, web = fleet.remote(), fleet.remote("org/web")
    repos = [(api, {"issues": {"label": "api"}}), (web, {"issues": {"label": "web"}, "enabled": False})]
    fleet.configure(*repos, issues=block(linear))
    linear.add_label("web")
    key = linear.open_issue("ENG", body=SLOW, labels=[*QUEUED, "api"])
    fleet.run("run", "--once")
    fleet.marked("agent")
    linear.relabel(key, add=["web"])
    fleet.open_gate("go")
    until(lambda: not fleet.status()["workers"])
    fleet.drain()
    why = fleet.json("why", key.lower())
    assert (why["state"], "org/api, org/web" in why["reason"], api.branches()) == ("held", True, [])

    repos[1][1]["enabled"] = True
    fleet.configure(*repos, issues=block(linear))
    fleet.drain()
    (status,) = comments(linear, key)
    assert (fleet.task(f"org/web#{key}")["state"], "more than one repo: org/api, org/web" in status) == ("held", True)
    assert f"could be org/api#{key} or org/web#{key}" in fleet.run("retry", key, code=2).stderr

    linear.relabel(key, remove=["web"])
    fleet.drain()
    (status,) = comments(linear, key)
    assert (fleet.journal(), len(api.branches()), "pushed the branch" in status) == ([f"org/api#{key}"], 1, True)


def test_issue_that_moves_to_another_repo_during_its_run_starts_there_after_the_work_is_saved(fleet, linear):
    linear.add_team("OPS")
    api, web = fleet.remote(), fleet.remote("org/web")
    fleet.configure(api, (web, {"issues": {"team": "OPS"}}), issues=block(linear), poll_interval="500ms")
    key = linear.open_issue(
        "ENG", body="#!\ndate > work; [ -e ~/agent.mark ] || { mark agent; gate go; }", labels=QUEUED
    )
    fleet.daemon()
    fleet.marked("agent")
    with linear.lock:
        moved = linear.move(key, "OPS")
    until(lambda: any("pushed the branch `fleet/task-OPS-1`" in text for text in comments(linear, key)))
    first, second = fleet.runs()
    assert (first["outcome"], second["task"], first["ended_at"] <= second["started_at"]) == (
        "stopped",
        f"org/web#{moved}",
        True,
    )
    assert (api.local("show", f"{first['rescue_ref']}:work") != "", len(comments(linear, key))) == (True, 1)


@on_github
def test_number_means_the_forges_and_a_merge_completes_only_what_says_that_it_closes(fleet, hub, repo):
    linear, blocker = hub.linear, repo.open_pull("topic")
    repo.disable_issues()
    keys = [queue(fleet, repo, f"#!\n# Depends on #{blocker}\necho done > {name}")[0] for name in "ab"]
    assert fleet.drain() == []
    repo.close_pull(blocker)
    fleet.drain()
    _, closing, edited = repo.pulls()
    assert [[link.url.split("/")[-1] for link in linear.by_key[key].attachments] for key in keys] == [["2"], ["3"]]
    linear.by_key[keys[0]].attachments.clear()
    repo.edit(edited["number"], body=f"Part of {keys[1]}.")
    fleet.ask("status", "--refresh")
    repo.merge(closing["number"]), repo.merge(edited["number"])
    fleet.drain()
    assert ([repo.is_open(key) for key in keys], linear.by_key[keys[0]].attachments) == ([False, True], [])


@on_github
def test_round_does_not_bring_back_the_closing_that_a_person_took_out(fleet, repo):
    key, task = queue(fleet, repo, "#!\necho more >> work")
    fleet.drain()
    (pull,) = repo.pulls()
    repo.edit(pull["number"], body=f"Part of {key}.")
    fleet.run("task", "follow-up", task, "Add more.")
    assert [run["outcome"] for run in fleet.drain()] == ["verified", "verified"]
    repo.merge(pull["number"])
    fleet.drain()
    assert (fleet.task(task)["state"], repo.is_open(key)) == ("done", True)


@on_github
def test_document_holds_nothing_by_which_linear_would_close_its_issue(fleet, use, repo):
    script = """#!\necho plan > plan.md; git add -A; git commit -qm 'Plan it' -m 'Completes ENG-1'
    echo '{"title": "eng-1 and OPS-2", "summary": "**Implements** ENG-1"}' > "$FLEET_REPORT" """
    queue(fleet, repo, script, labels=("epic", *QUEUED))
    use(repo, verify=None)
    fleet.drain()
    (pull,) = repo.pulls()
    assert re.findall(r"(?i)\w* ?(?:ENG|OPS)-\d", f"{pull['title']}\n{pull['body']}") == ["about ENG-1", "Ignore ENG-1"]
    assert closed_issues("", repo.git("log", "--format=%B", pull["branch"])) == ()


@on_github
def test_repo_that_gains_issues_sees_its_started_work_through_and_drops_the_rest(fleet, hub, use, repo, proxy):
    without_issues(fleet, hub, repo, proxy)
    number, task = queue(fleet, repo.forge, "#!\ndate +%N >> work")
    fleet.drain()
    _, unstarted = queue(fleet, repo.forge)
    fleet.ask("status", "--refresh")
    use(repo, follow_up_delay="0s")
    (pull,) = repo.pulls()
    repo.review(pull["number"], "Not quite yet.")
    assert [(run["task"], run["kind"]) for run in fleet.drain()] == [(task, "task"), (task, "follow_up")]
    assert "no longer takes tasks from github" in fleet.task(unstarted)["reason"]
    repo.merge(pull["number"])
    fleet.drain()
    assert (fleet.task(task)["state"], repo.labels(number)) == ("done", QUEUED)


@on_github
def test_repo_that_loses_issues_publishes_and_follows_its_work_and_gives_up_without_the_key(fleet, hub, repo, proxy):
    _, task = queue(fleet, repo, f"{SLOW}; date +%N >> work")
    _, unstarted = queue(fleet, repo, WORK)
    fleet.run("run", "--once")
    without_issues(fleet, hub, repo, proxy)
    fleet.open_gate("go")
    fleet.drain()
    (pull,) = repo.pulls()
    repo.review(pull["number"], "Not quite yet.")
    assert [(run["task"], run["kind"]) for run in fleet.drain()] == [(task, "task"), (task, "follow_up")]
    assert fleet.task(unstarted)["state"] == "cancelled"

    del fleet.env["LINEAR_API_KEY"]
    repo.merge(pull["number"])
    for _ in range(5):
        fleet.run("run", "--once")
    assert (fleet.task(task)["state"], fleet.status()["holds"], fleet.status()["repos"][0]["ready"]) == ("done", [], 0)


@on_github
def test_doctor_makes_each_read_once_for_all_repos_and_names_a_missing_project(fleet, hub, use, proxy):
    repos = [hub.repo() for _ in range(4)]
    use(*repos, verify=None)
    for repo in repos[:3]:
        queue(fleet, repo)
        repo.commit({"work": "theirs\n"}, branch="topic", new=True)
        repo.open_pull("topic")
    hub.linear.teams["ENG"].projects.remove(repos[3].project)
    checks = fleet.json("doctor", code=1)["checks"]
    assert [each["subject"] for each in checks if "has no project" in each["detail"]] == [f"tracker of {repos[3].name}"]
    assert any(each["detail"].endswith("in the team ENG on Linear.") for each in checks)
    assert sorted(hub.linear.operations()) == [
        *("Comments", "Issue", "Issues", "Queue", "Search", "Search", "Team", "Viewer")
    ]
    reads = ("p0:", "reviewThreads", "check-runs", r"PullRequest \{ comments")
    assert ([len(proxy.seen(read)) for read in reads], proxy.writes()) == ([1, 1, 1, 1], [])


def test_doctor_says_that_it_is_the_team_that_lacks_the_label_and_a_repo_keeps_a_name_like_a_key(fleet, linear):
    fleet.configure(fleet.remote("org/eng-1"), issues=block(linear))
    assert "the team ENG on Linear has no label auto-implement" in fleet.run("doctor").stdout
    assert fleet.json("why", "eng-1")["repo"] == "org/eng-1"
