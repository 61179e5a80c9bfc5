"""Upgrading from 0.1.0 while it is at work. The old side of each test is that release's real code."""

import json
import os
import signal

import pytest

from fleet.model.folders import RunFolder
from fleet.model.runs import RunKind
from fleet.store.store import Store
from fleet.worker.run_files import read_assignment
from tests.cluster.nodes import Node, await_log, finish
from tests.compatibility.old_release import OldRelease
from tests.compatibility.releases import assert_kept
from tests.support.fleet import SCRIPTED_AGENT
from tests.support.github import github_hub
from tests.support.issues import QUEUED, SLOW, queue
from tests.support.postgres import query
from tests.support.waiting import until

GATED = "echo done > live; mark agent; gate go"
AGENTS_WORDS = SCRIPTED_AGENT.rpartition("eval")[0]
ASKS_FOR_UPGRADE = "Upgrade autospec-fleet."


@pytest.fixture(scope="session")
def old(tmp_path_factory):
    return OldRelease("469ced8", tmp_path_factory.mktemp("release"))


def live_run(fleet, old):
    """The folder of the one live run, once its agent has started. Its worker must be the old release's."""
    fleet.marked("agent")
    (folder,) = (folder for folder in map(RunFolder, fleet.state.glob("runs/*")) if not folder.result.exists())
    assert old.is_run_by(worker_of(folder))
    return folder


def worker_of(folder):
    return json.loads(folder.progress.read_text())["pid"]


def answer(fleet, *question):
    return json.loads(fleet.ask(*question, "--json"))


def states(tasks):
    return {task["task"]: task["state"] for task in tasks["tasks"]}


def await_another(daemon, text):
    seen = daemon.log.read_text().count(text)
    until(lambda: daemon.log.read_text().count(text) > seen)


def write_tasks_in_every_state(fleet):
    """Returns the two remotes, and the hook with which the second refuses every push."""
    api, web = fleet.remote("org/api"), fleet.remote("org/web")
    fleet.configure(
        (api, {"max_attempts": 1}),
        web,
        verify="! grep -h wrong answer 2>/dev/null",
        default_profile="cheap",
        model_profiles={
            "cheap": {"command": SCRIPTED_AGENT, "escalate_to": "strong"},
            "strong": {"command": SCRIPTED_AGENT},
        },
        accounts={"cheap": {"daily_usd": 100}},
    )
    api.git("branch", "fleet/task-4", api.push({"theirs": ""}, branch="aside"))
    refusal = web.path / "hooks" / "pre-receive"
    refusal.parent.mkdir(exist_ok=True)
    refusal.write_text("#!/bin/sh\nexit 1\n")
    refusal.chmod(0o755)

    for script in ("echo 1 > merged", "echo 2 > published", "echo wrong > answer", "echo 4 > taken"):
        fleet.add(api, script)
    fleet.ask("task", "cancel", fleet.add(api))
    needs_strong = "if [ $FLEET_PROFILE = cheap ]; then echo half > notes; echo wrong; else echo right; fi > answer"
    fleet.add(web, needs_strong, "--label", "tier:standard")
    fleet.add(web)
    fleet.ask("pause", "--profile", "strong")
    fleet.run("run", "--drain", code=1)

    api.git("update-ref", "refs/heads/main", "fleet/task-1")
    fleet.add(api, GATED)
    fleet.add(api)
    fleet.run("run", "--once")
    return api, web, refusal


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_upgrade_with_a_live_run_loses_and_repeats_nothing(fleet, old, database, request):
    if database == "postgres":
        fleet.configure_node(node_id="a", database=request.getfixturevalue("database_url"))
    with old.installed_on(fleet):
        api, web, refusal = write_tasks_in_every_state(fleet)
        live = live_run(fleet, old)
        tasks, runs, holds = answer(fleet, "task", "list"), answer(fleet, "runs"), fleet.status()["holds"]
        spending = answer(fleet, "report")["spending"]
    before = {
        "org/api#1": "done",
        "org/api#2": "published",
        "org/api#3": "parked",
        "org/api#4": "held",
        "org/api#5": "cancelled",
        "org/api#6": "running",
        "org/api#7": "ready",
        "org/web#1": "ready",
        "org/web#2": "publishing",
    }
    assert states(tasks) == before
    assert {hold["cause"] for hold in holds} == {"branch_taken", "push_failed", "paused"}
    assert [account["counted_usd"] > 0 for account in spending["accounts"]] == [True]
    started = fleet.journal()

    assert_kept(tasks, fleet.json("task", "list"), "tasks")
    assert_kept(runs, answer(fleet, "runs"), "runs")
    assert_kept(holds, fleet.status()["holds"], "holds")
    assert_kept(spending, answer(fleet, "report")["spending"], "spending")

    refusal.unlink()
    fleet.ask("resume", "--profile", "strong")
    fleet.git(api.clone, "fetch", "-q")
    fleet.git(api.clone, "checkout", "-q", "--detach", "origin/main")
    fleet.git(api.clone, "merge", "-q", "--no-edit", "origin/fleet/task-2")
    fleet.git(api.clone, "push", "-q", "origin", "HEAD:main")
    drain = fleet.start("run", "--drain")
    await_log(drain, "supervising")
    assert not live.result.exists()
    fleet.open_gate("go")
    finish(drain)

    published = dict.fromkeys(("org/api#6", "org/api#7", "org/web#1", "org/web#2"), "published")
    assert states(answer(fleet, "task", "list")) == before | published | {"org/api#2": "done"}
    assert "merged" in fleet.task("org/api#2")["reason"]
    assert sorted(fleet.journal()) == sorted([*started, "org/api#7", "org/web#1"])
    assert (api.git("show", "fleet/task-6:live"), api.files("fleet/task-4")) == ("done", ["README", "theirs"])
    latest = {run["task"]: run for run in fleet.runs()}
    assert (latest["org/api#6"]["id"], latest["org/api#6"]["outcome"]) == (live.run_id, "verified")
    assert (latest["org/web#1"]["profile"], latest["org/web#1"]["route"]["tier"]) == ("strong", "heavy")
    assert web.git("show", "fleet/task-1:notes") == "half"


def test_old_pull_request_is_followed_and_old_live_run_gets_its_own(fleet, old, tmp_path):
    with github_hub(tmp_path / "github") as hub:
        repo = hub.repo()
        fleet.env |= hub.env
        fleet.configure(repo.url, tracker="github", api_url=hub.api_url, poll_interval="500ms")
        (first, first_task), (second, second_task) = queue(fleet, repo), queue(fleet, repo, SLOW)
        with old.installed_on(fleet):
            daemon = fleet.daemon()
            live_run(fleet, old)
            until(lambda: "fleet:published" in repo.labels(first) and repo.comments(first) and repo.comments(second))
            daemon.send_signal(signal.SIGUSR2)
            finish(daemon)
        (pull,) = repo.pulls()

        fleet.daemon()
        fleet.open_gate("go")
        until(lambda: repo.labels(second) == {*QUEUED, "fleet:published"})
        repo.merge(pull["number"])
        fleet.await_state(first_task, "done")
        until(lambda: "was merged" in repo.comments(first)[0])

        assert [(pull["branch"], pull["state"]) for pull in repo.pulls()] == [
            (f"fleet/task-{first}", "merged"),
            (f"fleet/task-{second}", "open"),
        ]
        assert repo.pulls()[1]["body"].startswith(f"Closes #{second}.")
        assert (len(repo.comments(first)), len(repo.comments(second)), repo.labels(first)) == (1, 1, QUEUED)
        assert fleet.journal() == [first_task, second_task]


@pytest.fixture
def nodes(fleet, database_url):
    """Two nodes and their two repos. Nothing has opened the database yet."""
    remotes = fleet.remote("org/api"), fleet.remote("org/web")
    with (
        Node(fleet.root / "a", "a", database=database_url) as a,
        Node(fleet.root / "b", "b", database=database_url) as b,
    ):
        for node in (a, b):
            node.configure(*remotes, poll_interval="500ms")
        yield a, b, *remotes


def history(node):
    return [(run["task"], run["node"], run["outcome"]) for run in node.runs()]


def test_old_node_starts_nothing_and_its_finished_run_is_published_once_it_is_upgraded(nodes, old):
    a, b, api, web = nodes
    with old.installed_on(a):
        task = a.add(api, GATED)
        daemon = a.daemon()
        live = live_run(a, old)

    later = b.add(web)
    a.open_gate("go")
    until(live.result.exists)
    for _ in range(2):  # The first may come from a tick that began earlier.
        await_another(daemon, ASKS_FOR_UPGRADE)
    assert (history(b), api.branches()) == ([(task, "a", None)], [])

    daemon.send_signal(signal.SIGUSR2)
    daemon.wait(60)
    a.run("run", "--drain")
    assert history(b) == [(task, "a", "verified"), (later, "a", "verified")]
    assert (api.git("show", "fleet/task-1:live"), a.journal()) == ("done", [task, later])


def test_old_nodes_run_is_not_repeated_after_its_lease_and_goes_on_from_its_saved_work(nodes, old, database_url):
    a, b, api, web = nodes

    def lease_left():
        (row,) = query(database_url, "SELECT lease_ends_at - EXTRACT(EPOCH FROM clock_timestamp()) AS s FROM runs")
        return row["s"]

    with old.installed_on(a):
        task = a.add(api, "echo $FLEET_RUN_ID >> work; mark agent; gate go")
        daemon = a.daemon()
        live = live_run(a, old)
    os.kill(worker_of(live), signal.SIGSTOP)  # Or on a slow machine it might stop itself before the migration.
    a.change(lease="2s")
    until(lambda: lease_left() <= 2)

    with Store.connect(database_url, "observer") as store:
        lease_has_passed = store.now() + 2
        b.open_gate("go")
        b.daemon()
        os.kill(worker_of(live), signal.SIGCONT)
        until(lambda: live.result.exists() and store.now() > lease_has_passed)
    later = b.add(web)
    b.await_state(later, "published")  # So the new node has planned since then.
    assert history(b) == [(task, "a", None), (later, "b", "verified")]
    # If the old daemon had run long enough to prepare its queries, PostgreSQL refuses one before it sees the version.
    assert any(words in daemon.log.read_text() for words in (ASKS_FOR_UPGRADE, "cached plan must not change"))

    b.run("stop")
    daemon.send_signal(signal.SIGUSR2)
    daemon.wait(60)
    a.change(lease="15m")
    a.open_gate("go")
    stopped, _, resumed = a.drain()
    assert (stopped["outcome"], resumed["outcome"], a.task(task)["attempts"]) == ("stopped", "verified", 0)
    assert api.git("show", "fleet/task-1:work").split() == [live.run_id, resumed["id"]]
    assert (a.journal(), b.journal()) == ([task, task], [later])


def test_old_daemon_on_a_migrated_file_starts_nothing_and_status_says_how_to_replace_it(fleet, old):
    api, web = fleet.remote("org/api"), fleet.remote("org/web")
    fleet.configure(api, web)
    with old.installed_on(fleet):
        task = fleet.add(api, GATED)
        daemon = fleet.daemon()
        live = live_run(fleet, old)

    later = fleet.add(web)
    fleet.open_gate("go")
    until(live.result.exists)
    said = fleet.run("status")
    assert "is of an earlier release" in said.stdout
    assert f"`kill -USR2 {daemon.pid}` and `autospec-fleet run`" in said.stdout
    await_another(daemon, "Z error ")  # A tick that could have collected the run and started the next.
    daemon.send_signal(signal.SIGUSR2)
    daemon.wait(60)
    assert (len(fleet.runs()), fleet.journal(), api.branches()) == (1, [task], [])

    assert [run["outcome"] for run in fleet.drain()] == ["verified", "verified"]
    assert (api.git("show", "fleet/task-1:live"), web.branches()) == ("done", ["fleet/task-1"])
    assert fleet.journal() == [task, later]


def test_worktree_of_an_old_worker_that_died_is_saved_and_removed(fleet, old):
    remote = fleet.with_repo(setup="echo local > from-setup", max_attempts=1)
    with old.installed_on(fleet):
        fleet.add(
            remote, f"date > aside; git add aside; git stash -q; date > own; git add own; git commit -qm Own; {GATED}"
        )
        fleet.run("run", "--once")
        live = live_run(fleet, old)
    os.kill(worker_of(live), signal.SIGKILL)
    (run,) = fleet.drain(code=1)
    assert remote.local("ls-tree", "--name-only", run["rescue_ref"]).split() == ["README", "live", "own"]
    assert remote.local("ls-tree", "--name-only", f"{run['rescue_ref']}^2", "aside") == "aside"
    assert (list(fleet.state.glob("worktrees/*")), remote.local("branch", "--format=%(refname:short)")) == ([], "main")


def kinds(fleet, folder):
    """The run's kind by its assignment, and by the store."""
    with Store.open(fleet.state / "fleet.db") as store:
        return read_assignment(folder).kind, store.runs.get(folder.run_id).kind


def test_old_router_run_is_collected_as_advice(fleet, old):
    scout = f"{AGENTS_WORDS}mark agent; gate go; echo '{json.dumps({'workflow': 'tdd'})}'"
    remote = fleet.with_repo(
        routing={"on_doubt": "router", "router_profile": "scout"},
        model_profiles={"script": {"command": SCRIPTED_AGENT}, "scout": {"command": scout}},
        default_profile="script",
    )
    with old.installed_on(fleet):
        task = fleet.add(remote, title="Odds and ends")
        fleet.run("run", "--once")
        live = live_run(fleet, old)
    assert kinds(fleet, live) == (RunKind.ROUTER, RunKind.ROUTER)

    fleet.open_gate("go")
    look, work = fleet.drain()
    assert (look["outcome"], work["route"]["workflow"]) == ("routed", "tdd")
    assert (fleet.task(task)["state"], fleet.task(task)["attempts"]) == ("published", 0)


def test_old_suite_run_is_collected_and_not_started_again_for_the_same_queue(fleet, old):
    probe = fleet.root / "probe"
    probe.write_text(f"#!/bin/sh\necho '{json.dumps({'ready': [{'number': 1}], 'batch': [{'number': 1}]})}'\n")
    probe.chmod(0o755)
    fleet.env["AUTOSPEC_FLEET_QUEUE_BIN"] = str(probe)
    fleet.with_repo(worker=None, model_profiles={"local": {"command": f"{AGENTS_WORDS}mark agent; gate go"}})
    with old.installed_on(fleet):
        fleet.run("run", "--once")
        live = live_run(fleet, old)
    assert kinds(fleet, live) == (RunKind.SUITE, RunKind.SUITE)

    fleet.open_gate("go")
    assert [(run["id"], run["outcome"], run["task"]) for run in fleet.drain()] == [(live.run_id, "finished", None)]
    assert [hold["cause"] for hold in fleet.status()["holds"]] == ["no_progress"]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_repo_on_gitlab_com_with_local_tasks_keeps_them_until_its_tracker_is_named(fleet, old, database, request):
    if database == "postgres":
        fleet.configure_node(node_id="a", database=request.getfixturevalue("database_url"))
    used, unused = (f"https://gitlab.com/acme/tools/{name}.git" for name in ("api", "web"))
    remote = fleet.remote("tools/api")
    fleet.git(fleet.root, "config", "--global", f"url.{remote.path}.insteadOf", used)
    with old.installed_on(fleet):
        fleet.configure(used, (unused, {"enabled": False}))
        first = fleet.add("tools/api")
    (warning,) = fleet.json("check")["warnings"]
    assert warning.startswith("tools/api: it keeps using the local task list")
    with old.installed_on(fleet):
        fleet.run("task", "list")  # `check` has migrated nothing.
    second = fleet.add("tools/api")
    assert sorted(run["task"] for run in fleet.drain()) == [first, second] == ["tools/api#1", "tools/api#2"]
    assert remote.branches() == ["fleet/task-1", "fleet/task-2"]

    fleet.configure((used, {"tracker": "gitlab"}), unused)
    assert [fleet.add(name) for name in ("tools/api", "tools/web")] == ["tools/api#local-1", "tools/web#local-1"]
