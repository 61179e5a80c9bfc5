"""Every release's state folder must open in this one, and mean the same."""

import json
from importlib.metadata import version

import pytest

from fleet.model.follow_up import PullStatus, Signal, Trigger
from fleet.store.store import Store
from tests.compatibility.releases import CORRECTED, RELEASES, Restored, assert_kept, migration_digests

each_release = pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)


def states(fleet):
    """Those of the six tasks that every recording has."""
    return [fleet.task(f"org/api#{number}")["state"] for number in range(1, 7)]


def test_this_version_has_been_recorded():
    assert (RELEASES / version("autospec-fleet")).is_dir(), "Run scripts/record-state."


@each_release
def test_released_migrations_are_unchanged(release):
    released = json.loads((release / "migrations.json").read_text())
    assert released.items() <= migration_digests().items(), "Put the change in a new numbered file."


@each_release
def test_state_reads_as_it_did(release, fleet):
    restored = Restored(release, fleet)
    for question, arguments in restored.questions().items():
        assert_kept(restored.answer(question), json.loads(fleet.ask(*arguments, "--json")), question)

    status = fleet.status()
    assert (status["stop"], status["supervisor"]["state"]) == ("graceful", "absent")
    assert {hold["cause"] for hold in status["holds"]} == {"branch_taken", "paused"}
    assert "Adding the totals" in fleet.ask("logs", "org/api#1")
    assert "Ending late" in fleet.ask("logs", "org/api#5")
    assert json.loads(fleet.ask("route", CORRECTED, "--json"))["workflow"] == "tdd"


@each_release
def test_waiting_result_is_collected_and_published_and_work_goes_on(release, fleet):
    restored = Restored(release, fleet)
    remote = restored.remote
    *earlier, waiting = restored.answer("runs")["runs"]
    assert "fleet/task-5" not in remote.branches()

    assert "user@host" in fleet.run("run", "--once").stderr
    assert remote.git("rev-parse", "fleet/task-5") == waiting["commit"]
    assert states(fleet) == ["published", "parked", "held", "cancelled", "published", "ready"]

    runs = fleet.drain("--resume")
    assert [run["outcome"] for run in runs] == [*(run["outcome"] for run in earlier), "verified", "verified"]
    assert states(fleet) == ["published", "parked", "held", "cancelled", "published", "published"]
    assert "broken" in remote.local("ls-tree", "--name-only", runs[1]["rescue_ref"])


def test_what_the_first_release_published_is_followed_only_on_request(fleet):
    Restored(RELEASES / "0.1.0", fleet)
    before = len(fleet.drain("--resume"))
    with Store.open(fleet.state / "fleet.db") as store:
        task = store.tasks.find("org/api", "1")
        red = (Signal("ci:1", Trigger.CI),)
        store.tasks.save_status(task, PullStatus(task.change.head, task.change.head, signals=red))
    assert len(fleet.drain()) == before
    fleet.run("task", "follow-up", task.name, "Go on.")
    assert [run["kind"] for run in fleet.drain()[before:]] == ["follow_up"]
