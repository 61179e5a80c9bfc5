"""Who may use a database, and who makes its tables."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from fleet.store.migrate import MIGRATIONS
from fleet.store.store import Store
from tests.cluster.nodes import await_log, finish, kill
from tests.support.builders import a_run
from tests.support.postgres import query
from tests.support.waiting import until


def test_nodes_that_start_together_migrate_once_and_admit_one_run_to_a_repo(database_url):
    together = Barrier(8, timeout=60)

    def join(name):
        together.wait()
        with Store.connect(database_url, name) as store:
            together.wait()
            return store.runs.admit(a_run(name, "org/api", node=name, at=store.now()), slots=1, profile_slots=None)

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(join, "abcdefgh")) == 1
    assert len(query(database_url, "SELECT * FROM migrations")) == len(list(MIGRATIONS.glob("*.sql")))


@pytest.mark.parametrize("command", [["status"], ["run", "--once"]])
def test_newer_schema_is_refused(cluster, command):
    cluster.with_task()
    query(cluster.url, "INSERT INTO migrations VALUES (9999)")
    assert "newer release" in cluster.node("a").run(*command, code=2).stderr
    assert (cluster.store.nodes.all(), cluster.history()) == ([], [])


def test_running_node_starts_nothing_once_the_schema_is_newer(cluster):
    remote = cluster.remote()
    cluster.configure(remote, poll_interval="500ms")
    daemon = cluster.node("a").daemon()
    query(cluster.url, "INSERT INTO migrations VALUES (9999)")
    await_log(daemon, "newer release")
    cluster.add(remote)
    refusals = daemon.log.read_text().count("newer release")
    until(lambda: daemon.log.read_text().count("newer release") > refusals + 2)
    assert cluster.history() == []


def test_namesake_is_refused_until_the_first_has_left(cluster):
    cluster.configure(cluster.remote())
    first, second = cluster.node("a"), cluster.node("copy", node_id="a")
    kill(first.daemon())
    refusal = second.run("run", "--once", code=2).stderr
    assert f'the node_id "a" is in use by {cluster.store.nodes.get("a").place}' in refusal

    restarted = first.daemon()
    restarted.terminate()
    finish(restarted)
    second.run("run", "--once")


def test_stop_on_a_namesake_leaves_the_other_nodes_run_alone(cluster):
    cluster.with_task()
    first, second = cluster.node("a"), cluster.node("copy", node_id="a")
    first.run("run", "--once")
    run = cluster.at_work(first)
    second.run("stop", "--immediate")
    assert cluster.store.runs.get(run.id).outcome is None


def test_slip_in_a_new_database_line_does_not_leave_the_node_working_alone(fleet):
    remote = fleet.with_repo()
    fleet.drain()
    fleet.add(remote)
    fleet.configure_node(database="postgresql://fleet:made-up@127.0.0.1/fleet")
    assert "~/.pgpass" in fleet.run("run", "--once").stderr
    assert fleet.runs() == []
    fleet.run("task", "add", remote.name, "More", code=2)


def test_resume_outranks_an_earlier_stop_of_all_nodes(cluster):
    cluster.configure(cluster.remote())
    a, b = cluster.node("a"), cluster.node("b")
    b.run("run", "--once")
    a.run("stop", "--all-nodes")
    b.run("run", "--once", "--resume")
    assert (a.status()["stop"], b.status()["stop"]) == ("graceful", None)
