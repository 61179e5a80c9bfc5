"""One campaign on two nodes."""

from tests.cluster.nodes import finish
from tests.support.waiting import until

ADD = ("campaign", "add", "node-22", "Move on", "--canary", "1")


def test_two_nodes_add_one_campaign_and_start_only_its_canary_until_it_is_resumed(cluster):
    remotes = [cluster.remote(f"org/{name}") for name in "abc"]
    cluster.configure(*remotes, model_profiles={"bump": {"harness": "command", "command": "echo 22 > version"}})
    nodes = [cluster.node(name) for name in ("mac", "box")]
    finish(*[node.start(*ADD) for node in nodes])
    finish(*[node.start("run", "--drain") for node in nodes])
    assert [run.task for run in cluster.store.runs.history()] == ["org/a#node-22"]

    nodes[0].daemon()
    assert "2 more repos" in nodes[1].ask("campaign", "resume", "node-22")
    until(lambda: [task.state for task in cluster.store.tasks.all()] == ["published"] * 3)
    assert len(cluster.store.runs.history()) == 3
