"""Nodes that freeze, die or lose the database."""

import json
import os
import signal
from dataclasses import replace

from fleet.model.folders import RunFolder
from fleet.worker.recovery import end_processes
from tests.cluster.nodes import GATED, Cluster, await_log, finish, kill
from tests.cluster.relay import relay_to
from tests.support.fleet import SCRIPTED_AGENT
from tests.support.hooks import task_hook
from tests.support.postgres import postgres_server
from tests.support.waiting import is_alive, until

DOWN = "cannot be used"
AGENTS_WORDS = SCRIPTED_AGENT.partition('echo "$FLEET_TASK')[0]


def test_node_that_is_woken_past_its_lease_neither_publishes_nor_frees_its_successors_claim(cluster):
    remote = cluster.remote()
    cluster.configure(remote)
    nodes = {name: cluster.node(name) for name in "abc"}
    daemons = {name: node.start("run") for name, node in nodes.items()}
    for daemon in daemons.values():
        await_log(daemon, "supervising")
    cluster.add(remote, GATED)  # One notice wakes all three.
    winner = nodes[until(cluster.store.runs.live)[0].node]
    first = cluster.at_work(winner)
    assert len(cluster.history()) == 1

    os.kill(daemons[winner.name].pid, signal.SIGSTOP)
    winner.open_gate("go")
    until(winner.result_of(first).exists)
    cluster.expire(first)
    until(lambda: len(cluster.history()) == 2)
    successor = nodes[cluster.history()[1][0]]
    second = cluster.at_work(successor)

    os.kill(daemons[winner.name].pid, signal.SIGCONT)
    until(lambda: not cluster.store.runs.get(first.id).is_orphan)
    daemons[winner.name].terminate()
    finish(daemons[winner.name])
    assert cluster.history() == [(winner.name, "lost"), (successor.name, None)]
    assert (cluster.task(remote).state, cluster.task(remote).run_id, remote.branches()) == ("running", second.id, [])

    successor.open_gate("go")
    cluster.await_state(remote, "published")
    assert remote.git("show", "fleet/task-1:work") == successor.name


def test_push_that_was_in_flight_when_its_node_froze_does_not_replace_the_successors(cluster):
    remote = cluster.with_task()
    task_hook(remote, "pre-receive", f"{AGENTS_WORDS}mark push; gate push")
    a, b = cluster.node("a"), cluster.node("b")
    for node, gate in ((a, "go"), (b, "go"), (b, "push")):
        node.open_gate(gate)
    drain = a.start("run", "--drain")
    a.marked("push")
    os.kill(drain.pid, signal.SIGSTOP)
    cluster.store.nodes.save(replace(cluster.store.nodes.get("a"), last_tick_at=cluster.store.now() - 3600))
    b.ask("retry", "org/api#1")
    b.run("run", "--drain")

    a.open_gate("push")
    os.kill(drain.pid, signal.SIGCONT)
    finish(drain)
    assert [run.branch for run in cluster.store.runs.history()] == [None, "fleet/task-1"]
    assert (remote.git("show", "fleet/task-1:work"), cluster.task(remote).state) == ("b", "published")
    assert cluster.store.holds.all() == []


def test_task_of_a_node_killed_with_its_workers_moves_after_the_lease(cluster):
    remote = cluster.with_task()
    a, b = cluster.node("a"), cluster.node("b")
    daemon = a.daemon()
    run = cluster.at_work(a)
    b.open_gate("go")
    drain = b.start("run", "--drain")
    await_log(drain, "supervising")
    os.kill(run.pid, signal.SIGSTOP)  # Or on a slow machine it might stop itself first.
    cluster.shorten_lease(a, run, 3)
    kill(daemon)
    os.kill(run.pid, signal.SIGKILL)
    end_processes(RunFolder(a.state / "runs" / run.id), grace=0)
    cluster.store.notify_nodes()  # The other node's next look would be a poll away.

    finish(drain)
    lost, second = cluster.store.runs.history()
    assert cluster.history() == [("a", "lost"), ("b", "verified")]
    assert second.started_at >= lost.lease_ends_at
    assert (remote.git("show", "fleet/task-1:work"), cluster.task(remote).attempts) == ("b", 1)

    a.change(lease="15m")
    (lost, _) = a.drain()
    assert a.git(a.state / "repos" / "org__api", "show", f"{lost['rescue_ref']}:work") == "a"
    assert (cluster.task(remote).state, cluster.task(remote).attempts) == ("published", 1)


def test_worker_outlives_its_supervisor_and_no_other_node_touches_its_run(cluster):
    remote = cluster.with_task()
    a, b = cluster.node("a"), cluster.node("b")
    daemon = a.daemon()
    cluster.at_work(a)
    kill(daemon)
    b.run("run", "--once")
    b.run("stop", "--immediate")
    assert cluster.history() == [("a", None)]

    drain = a.start("run", "--drain")
    await_log(drain, "supervising")
    a.open_gate("go")
    finish(drain)
    assert (cluster.history(), remote.git("show", "fleet/task-1:work")) == ([("a", "verified")], "a")


def test_late_result_is_published_and_refunded_if_no_other_node_took_the_task(cluster):
    remote = cluster.with_task(max_attempts=1)
    a, b = cluster.node("a"), cluster.node("b")
    a.run("run", "--once")
    run = cluster.at_work(a)
    a.open_gate("go")
    until(a.result_of(run).exists)
    cluster.expire(run)
    b.run("run", "--drain", code=1)
    assert (cluster.history(), cluster.task(remote).state) == ([("a", "lost")], "parked")

    a.run("run", "--drain")
    task = cluster.task(remote)
    assert (cluster.history(), task.state, task.attempts) == ([("a", "verified")], "published", 0)


def test_database_restarted_mid_run_loses_nothing(fleet):
    with postgres_server() as server, Cluster(fleet, server.url("postgres")) as cluster:
        remote = cluster.with_task(poll_interval="500ms")
        a = cluster.node("a")
        drain = a.start("run", "--drain")
        run = cluster.at_work(a)
        cluster.add(remote)
        server.stop()
        await_log(drain, DOWN)
        a.open_gate("go")
        until(a.result_of(run).exists)
        server.start()
        finish(drain)
        assert (cluster.history(), remote.branches()) == ([("a", "verified")] * 2, ["fleet/task-1", "fleet/task-2"])


def test_node_that_is_cut_off_starts_nothing_and_saves_its_work_before_the_lease_ends(cluster):
    remote, other = cluster.remote(), cluster.remote("org/other")
    cluster.configure(remote, other, poll_interval="1s")
    cluster.add(remote, GATED)
    with relay_to(cluster.url) as relay:
        a = cluster.node("a", database=relay.url)
        daemon = a.daemon()
        run = cluster.at_work(a)
        cluster.shorten_lease(a, run, 28)
        relay.cut()
        cluster.add(other)

        until(a.result_of(run).exists)
        result = json.loads(a.result_of(run).read_text())
        assert (result["outcome"], is_alive(a.marked("agent"))) == ("stopped", False)
        assert result["ended_at"] < cluster.store.runs.get(run.id).lease_ends_at
        assert a.git(a.state / "repos" / "org__api", "show", f"{result['rescue_ref']}:work") == "a"
        await_log(daemon, DOWN)
        assert DOWN in a.run("task", "add", other.name, "More", code=1).stderr
        assert (a.journal(), list(a.root.rglob("fleet.db*"))) == ([run.task], [])

        a.change(lease="15m")
        a.open_gate("go")
        relay.mend()
        cluster.await_state(remote, "published")
        cluster.await_state(other, "published")
    assert (cluster.history()[0], cluster.task(remote).attempts) == (("a", "stopped"), 0)


def test_autospec_run_worker_is_not_cut_off_by_its_lease(cluster):
    profiles = {"local": {"command": AGENTS_WORDS + "mark agent; gate go"}}
    cluster.with_task(worker=None, model_profiles=profiles, poll_interval="1s")
    with relay_to(cluster.url) as relay:
        a, b = cluster.node("a", database=relay.url, lease="2s"), cluster.node("b", profiles=[])
        a.daemon()
        run = cluster.at_work(a)
        relay.cut()
        b.run("run", "--drain")
        assert cluster.history() == [("a", "lost")]

        relay.mend()
        mended_at = cluster.store.now()
        until(lambda: cluster.store.nodes.get("a").last_tick_at > mended_at + 1)
        assert (is_alive(a.marked("agent")), len(cluster.history())) == (True, 1)
        a.open_gate("go")
        until(lambda: cluster.store.runs.get(run.id).outcome == "finished")


def test_database_that_stops_answering_neither_blocks_the_supervisor_nor_ends_it(cluster):
    remote = cluster.remote()
    cluster.configure(remote, poll_interval="1s")
    with relay_to(cluster.url) as relay:
        node = cluster.node("a", database=relay.url)
        daemon = node.daemon()
        relay.stall()
        await_log(daemon, "did not answer")
        relay.mend()
        cluster.add(remote)
        cluster.await_state(remote, "published")
        assert daemon.poll() is None
