"""Healthy nodes with one queue, one set of limits and one tracker."""

import time
from collections import Counter
from itertools import pairwise

from fleet.model.holds import Scope
from tests.cluster.nodes import GATED, await_log, finish
from tests.support.agents import refused_by_claude
from tests.support.clock import WallClock
from tests.support.fleet import SCRIPTED_AGENT
from tests.support.github import github_hub
from tests.support.issues import QUEUED
from tests.support.proxy import proxy_to
from tests.support.waiting import until

SCRIPT = {"harness": "command", "command": SCRIPTED_AGENT}


def test_three_nodes_drain_sixty_tasks_within_one_accounts_limit(cluster):
    journal = cluster.root / "journal"
    remotes = [cluster.remote(f"org/r{number}") for number in range(20)]
    # The first agents wait for each other, so that the limit is reached, and with six slots could be passed.
    script = f"""
        echo "+ $FLEET_TASK" >> {journal}
        until [ $(wc -l < {journal}) -ge 5 ]; do sleep 0.05; done
        echo $FLEET_RUN_ID > work
        echo "- $FLEET_TASK" >> {journal}
    """
    for remote in remotes * 3:
        cluster.add(remote, script)
    profiles = {"script": SCRIPT | {"account": "team"}}
    cluster.configure(*remotes, model_profiles=profiles, accounts={"team": {"max_parallel": 5}})
    nodes = [cluster.node(name) for name in "abc"]
    finish(*[node.start("run", "--drain") for node in nodes])

    runs = cluster.store.runs.history()
    assert [run.outcome for run in runs] == ["verified"] * 60
    assert [task.state for task in cluster.store.tasks.all()] == ["published"] * 60
    for remote in remotes:
        pushed = remote.git("for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads/fleet")
        assert pushed.splitlines() == [f"{run.branch} {run.commit_id}" for run in runs if run.repo == remote.name]
    assert all(node.journal() for node in nodes)
    assert sorted(task for node in nodes for task in node.journal()) == sorted(run.task for run in runs)

    agents, most = Counter(), 0
    for sign, task in map(str.split, journal.read_text().splitlines()):
        agents[task.partition("#")[0]] += 1 if sign == "+" else -1
        assert max(agents.values()) <= 1
        most = max(most, agents.total())
    assert most == 5


def test_task_goes_to_the_node_with_its_profile_and_nodes_pins_a_repo(cluster):
    heavy, pinned = cluster.remote("org/heavy"), cluster.remote("org/pinned")
    repos = (heavy, {"profile": "big"}), (pinned, {"nodes": ["mac"]})
    cluster.configure(*repos, model_profiles={"small": SCRIPT, "big": SCRIPT}, default_profile="small")
    mac, box = cluster.node("mac", profiles=["small"]), cluster.node("box")
    cluster.add(heavy)
    mac.run("run", "--drain")
    assert cluster.history() == []

    cluster.add(pinned)
    box.run("run", "--drain")
    assert cluster.task(pinned).state == "ready"
    mac.run("run", "--drain")
    assert (box.journal(), mac.journal()) == (["org/heavy#1"], ["org/pinned#1"])


def two_nodes_on_one_account(cluster):
    """The first has Claude Code. For the second, the same profile and account are a script."""
    remote = cluster.with_task("echo done > work", model_profiles={"p": {"harness": "claude", "account": "team"}})
    first = cluster.node("a")
    cluster.configure(remote, model_profiles={"p": SCRIPT | {"account": "team"}})
    return first, cluster.node("b")


def test_usage_limit_on_one_node_holds_the_account_on_all(cluster):
    a, b = two_nodes_on_one_account(cluster)
    refused_by_claude(a, 429, "Limit reached.")
    a.run("run", "--drain")
    b.run("run", "--drain")
    assert cluster.history() == [("a", "usage_limit")]
    assert [(hold["scope"], hold["name"]) for hold in b.status()["holds"]] == [("account", "team")]

    b.ask("resume", "--profile", "p")
    assert cluster.store.holds.on(Scope.ACCOUNT, "team") == []


def test_login_hold_stays_on_its_node(cluster):
    a, b = two_nodes_on_one_account(cluster)
    refused_by_claude(a, 401, "Not logged in.")
    a.run("run", "--drain")
    assert b.status()["holds"] == []
    b.run("run", "--drain")
    assert cluster.history() == [("a", "auth_failed"), ("b", "verified")]
    assert [(hold["scope"], hold["name"]) for hold in a.status()["holds"]] == [("profile", "p")]


def test_nodes_whose_clocks_are_an_hour_off_keep_their_leases_and_take_no_others(cluster):
    remotes = {name: cluster.remote(f"org/{name}") for name in ("slow", "fast")}
    cluster.configure(*((remote, {"nodes": [name]}) for name, remote in remotes.items()), poll_interval="1s")
    nodes, began = [cluster.node(name) for name in remotes], time.time()
    for node, shift in zip(nodes, (-3600, 3600), strict=True):
        WallClock(node).jump(shift)
        cluster.add(remotes[node.name], GATED)
    drains = [node.start("run", "--drain") for node in nodes]
    for node in nodes:
        node.marked("agent")
    both_at_work = cluster.store.now()
    until(lambda: all(run.lease_ends_at > both_at_work + 900 for run in cluster.store.runs.live()))
    for node in nodes:
        assert node.json("status")["supervisor"]["state"] == "running"
        node.open_gate("go")
    finish(*drains)

    assert sorted(cluster.history()) == [("fast", "verified"), ("slow", "verified")]
    for run in cluster.store.runs.history():
        moments = (began, run.started_at, both_at_work, run.ended_at, time.time())
        assert all(earlier < later + 1 for earlier, later in pairwise(moments))
        assert run.lease_ends_at < time.time() + 901


def test_tracker_is_polled_by_one_node_and_an_issue_gets_one_comment_and_one_pull_request(cluster):
    with github_hub(cluster.root / "github") as hub, proxy_to(hub.api_url) as proxy:
        repo = hub.repo()
        cluster.configure(repo.url, tracker=hub.kind, api_url=proxy.url, poll_interval="1h")
        number = repo.open_issue(body=f"#!\n{GATED}")
        nodes = [cluster.node(name) for name in "abc"]
        for node in nodes:
            node.env |= hub.env
            node.open_gate("go")
        finish(*[node.start("run", "--drain") for node in nodes])
        assert (len(repo.comments(number)), len(repo.pulls()), len(cluster.history())) == (1, 1, 1)
        assert repo.labels(number) == {*QUEUED, "fleet:published"}
        assert cluster.store.job_claims.of_others() == {}, "a node that leaves hands the polling on"

        polling = []
        for node in nodes:
            proxy.requests.clear()
            node.run("run", "--once")
            polling.append(bool(proxy.requests))
        assert polling == [True, False, False]


def test_node_with_no_login_hands_the_polling_on_and_one_that_does_not_poll_still_works(cluster):
    with github_hub(cluster.root / "github") as hub:
        repo = hub.repo()
        cluster.configure(repo.url, tracker=hub.kind, api_url=hub.api_url, poll_interval="1h")
        repo.open_issue(body="#!\ntouch work")
        loginless, full, third = (cluster.node(name) for name in "abc")
        loginless.run("run", "--once")
        assert "on node a, " in cluster.store.queues.all()[repo.name].error
        full.env |= hub.env
        full.ask("pause", "--profile", "script")
        full.run("run", "--once")

        third.env |= hub.env
        third.state.mkdir(exist_ok=True)
        (third.state / "cleaned").touch()  # So that no other job brings a second tick.
        third.run("run", "--drain")
        assert cluster.history() == [("c", "verified")]


def test_node_that_cannot_reach_the_forge_does_not_keep_the_polling_while_it_tries_again(cluster):
    with github_hub(cluster.root / "github") as hub, proxy_to(hub.api_url) as proxy:
        repo = hub.repo()
        repo.open_issue(body="#!\ntouch work")
        nodes = []
        for name, api_url in (("a", proxy.url), ("b", hub.api_url)):
            cluster.configure(repo.url, tracker=hub.kind, api_url=api_url, poll_interval="1s")
            nodes.append(cluster.node(name))
            nodes[-1].env |= hub.env
        proxy.fail("", times=999)
        await_log(nodes[0].daemon(), "could not be read")
        with proxy.delayed("") as is_trying_again:
            until(is_trying_again)
            nodes[1].run("run", "--once")
            assert cluster.history() == [("b", None)]


def test_stop_and_resume_reach_all_nodes(cluster):
    remote = cluster.with_task()
    a, b = cluster.node("a"), cluster.node("b")
    a.daemon("--stay")
    run = cluster.at_work(a)

    assert "Stopped." in b.run("stop", "--all-nodes", "--immediate").stdout
    assert cluster.history() == [("a", "stopped")]
    assert a.git(a.state / "repos" / "org__api", "show", f"{cluster.store.runs.get(run.id).rescue_ref}:work") == "a"
    late = cluster.node("late")
    late.run("run", "--drain")
    assert (len(cluster.history()), cluster.task(remote).attempts) == (1, 0)

    a.open_gate("go")
    b.run("resume", "--all-nodes")
    cluster.await_state(remote, "published")
    assert cluster.history() == [("a", "stopped"), ("a", "verified")]


def test_cancel_on_another_node_ends_the_run_and_saves_its_work(cluster):
    remote = cluster.with_task()
    a, b = cluster.node("a"), cluster.node("b")
    drain = a.start("run", "--drain")
    run = cluster.at_work(a)
    b.run("task", "cancel", run.task)
    finish(drain)
    assert (cluster.history(), cluster.task(remote).state, remote.branches()) == ([("a", "stopped")], "cancelled", [])
    assert cluster.store.runs.get(run.id).rescue_ref


def test_two_nodes_share_a_repo_up_to_its_parallel_tasks(cluster):
    remote = cluster.remote()
    for _ in range(5):
        cluster.add(remote, GATED)
    cluster.configure(remote, parallel_tasks=3)
    nodes = [cluster.node(name) for name in "ab"]
    drains = [node.start("run", "--drain") for node in nodes]
    until(lambda: sum(len(node.journal()) for node in nodes) >= 3)
    assert len(cluster.store.runs.live()) == 3
    for node in nodes:
        node.open_gate("go")
    finish(*drains)
    assert [outcome for _, outcome in cluster.history()] == ["verified"] * 5
    assert len(remote.branches()) == 5
