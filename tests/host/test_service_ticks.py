"""Whose tick `doctor` takes for the service's."""

import shlex
import time
from dataclasses import replace

import pytest

from fleet.host.doctor.service import check_services
from fleet.host.service.definition import HandWritten, Service, ServiceKind
from fleet.model.config import Sources
from fleet.model.folders import StateFolder
from fleet.model.units import DAY, HOUR
from fleet.observe.heartbeat import Heartbeat
from fleet.observe.starts import RunInvocation, SupervisorStart
from fleet.process.files import write_record
from tests.support.managers import stand_in_managers
from tests.support.terminal import on_terminal

CRON = Service(ServiceKind.CRON, ("/bin/sh", "run", "--once", "--quiet"), {}, 300, "a line")
BY_CRON = RunInvocation(("--once", "--quiet"), has_terminal=False, is_under_cron=True)
BY_A_PERSON = RunInvocation(("--once",), has_terminal=True, is_under_cron=False)


@pytest.fixture
def crons_arguments(fleet):
    stand_in_managers(fleet)
    fleet.with_repo()
    fleet.ask("service", "install", "--cron")
    words = shlex.split((fleet.home / "crontab").read_text(), comments=True)
    return words[words.index("run") :]


def verdict(fleet, kind="cron"):
    checks = fleet.json("doctor")["checks"]
    return next(f"{check['level']}: {check['detail']}" for check in checks if check["subject"] == f"service {kind}")


def test_tick_in_a_terminal_is_not_the_services_even_with_the_same_arguments(fleet, crons_arguments):
    assert on_terminal(fleet, *crons_arguments)[0] == 0
    assert verdict(fleet).startswith("warn")
    assert verdict(fleet).endswith("has not ticked yet. The last tick was that of another supervisor.")


def test_tick_of_one_kind_of_service_is_not_the_others(fleet, crons_arguments):
    fleet.ask("service", "install", "--systemd")
    assert fleet.start(*crons_arguments).wait() == 0
    assert verdict(fleet).startswith("ok")
    assert "has not ticked yet" in verdict(fleet, "systemd")


def test_supervisor_in_the_services_way_is_named_and_the_service_is_well_again_once_it_has_gone(fleet, crons_arguments):
    daemon = fleet.daemon()
    assert fleet.start(*crons_arguments).wait() == 0
    found = verdict(fleet)
    assert found.startswith("warn")
    assert f"ago. Another supervisor (pid {daemon.pid}) is running the fleet" in found

    daemon.terminate()
    daemon.wait()
    assert verdict(fleet).startswith("ok")


def level_of(service, folder, tick_age, invocation):
    state, now = StateFolder(folder), time.time()
    beat = Heartbeat(1, Sources(folder, folder, folder), now - tick_age, 0, 60, invocation=invocation)
    write_record(state.heartbeat, beat)
    [finding] = check_services([service], state, now)
    return finding.level


@pytest.mark.parametrize(("start_age", "level"), [(60, "ok"), (HOUR, "fail")])
def test_fresh_tick_by_a_person_does_not_hide_that_cron_has_stopped(tmp_path, start_age, level):
    (tmp_path / "starts").mkdir()
    write_record(tmp_path / "starts" / "cron.json", SupervisorStart(BY_CRON, time.time() - start_age))
    assert level_of(CRON, tmp_path, 1, BY_A_PERSON) == level


@pytest.mark.parametrize(("schedule", "level"), [("*/5 * * * *", "fail"), ("0,5 3 29 2 *", "ok")])
def test_line_with_long_breaks_is_judged_by_the_passes_that_were_due(tmp_path, schedule, level):
    service = replace(CRON, hand_written=HandWritten(schedule, has_unknown_env=False, is_detached=False))
    assert level_of(service, tmp_path, DAY, BY_CRON) == level


@pytest.mark.parametrize(
    ("is_detached", "is_under_cron", "expected"), [(False, False, False), (False, None, True), (True, False, True)]
)
def test_cron_need_not_be_seen_above_a_detached_line_or_in_hidden_processes(is_detached, is_under_cron, expected):
    service = replace(CRON, hand_written=HandWritten(None, has_unknown_env=False, is_detached=is_detached))
    assert service.started(replace(BY_CRON, is_under_cron=is_under_cron)) is expected
