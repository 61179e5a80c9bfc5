"""What the tests that use a warm fork take for granted."""

import pytest

from fleet.cli.main import COMMANDS
from tests.support.clock import WallClock
from tests.support.managers import stand_in
from tests.support.warm import can_run_warm


@pytest.mark.parametrize("command", COMMANDS)
def test_command_starts_with_nothing_imported_before_it(fleet, command):
    fleet.may_fork = False
    assert fleet.run(command, "--help").stdout.startswith(f"Usage: autospec-fleet {command}")


def test_fork_answers_as_the_installed_command_does(fleet):
    fleet.with_repo()

    def answers(may_fork):
        fleet.may_fork = may_fork
        unread = "é" * 100_000  # More than a pipe holds.
        done = fleet.run("check", stdin=unread), fleet.run("statsu", code=2)
        return [(each.stdout, each.stderr) for each in done]

    assert can_run_warm(fleet.env)
    assert answers(True) == answers(False)


@pytest.mark.parametrize("change", [WallClock, lambda fleet: stand_in(fleet, "autospec-fleet", "true")])
def test_no_fork_is_used_where_it_would_differ(fleet, change):
    change(fleet)
    assert not can_run_warm(fleet.env)
