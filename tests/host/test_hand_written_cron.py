"""Crontab lines that people write themselves."""

import os
import signal
import sys
from pathlib import Path

import pytest

from fleet.cli.options import sources_from
from fleet.host.service.installed import installed_services
from tests.support.managers import private_cron, stand_in_managers
from tests.support.waiting import until

PROGRAM = Path(sys.executable).with_name("autospec-fleet")


@pytest.fixture
def fleet(fleet):
    (fleet.home / "my fleet").symlink_to(fleet.folder)
    (fleet.home / "fleet").symlink_to(fleet.folder)
    return fleet


@pytest.fixture
def services(fleet, monkeypatch):
    def services(crontab):
        (fleet.home / "crontab").write_text(f"{crontab}\n")
        monkeypatch.setattr(os, "environ", fleet.env)
        return installed_services(sources_from(fleet.file, None))

    return services


def findings(fleet, code=0):
    return {check["subject"]: check for check in fleet.json("doctor", code=code)["checks"]}


@pytest.mark.parametrize(
    ("line", "program", "interval"),
    [
        ("*/5 * * * * cd ~/fleet && autospec-fleet run --once", "autospec-fleet", 300),
        ("@hourly cd fleet; /opt/bin/autospec-fleet run --once >>run.log 2>&1", "/opt/bin/autospec-fleet", 3600),
        ('0 3 * * mon-fri cd "$HOME/my fleet" && autospec-fleet run --once &>/dev/null', "autospec-fleet", 86400),
        (r"0,30 * * * * cd my\ fleet || exit; autospec-fleet run --once # --config /x/y.yml", "autospec-fleet", 1800),
        ("*\t*\t*\t*\t*\tautospec-fleet run --once --config=${HOME}/fleet/other-name.yml", "autospec-fleet", 60),
        ("*/10 22-23,0-6 * * * autospec-fleet run --config 'my fleet/a.yml' --once | logger", "autospec-fleet", 600),
        (
            "@hourly cd fleet && flock -n /tmp/autospec-fleet nice autospec-fleet run --once",
            "autospec-fleet",
            3600,
        ),
        ("@hourly env -C fleet autospec-fleet run --once", "autospec-fleet", 3600),
        ("@hourly /usr/bin/flock -w 5 /tmp/l -c 'cd ~/fleet && autospec-fleet run --once'", "autospec-fleet", 3600),
        ('@daily (cd fleet && timeout 8h autospec-fleet run --drain) > "$(date +\\%F).log"', "autospec-fleet", None),
        ("@reboot sleep 9; cd fleet && nohup /v/bin/python3.12 -P -m fleet run --stay &", "/v/bin/python3.12", None),
        ("DIR = fleet\n@hourly cd $DIR && /opt/uv run autospec-fleet run --once", "/opt/uv", 3600),
        ("@hourly D=fleet; if cd $D; then exec autospec-fleet run --once; fi%input", "autospec-fleet", 3600),
    ],
)
def test_line_is_found_however_it_is_written(services, line, program, interval):
    [service] = services(line)
    assert (service.argv[0], service.interval) == (program, interval)


@pytest.mark.parametrize(
    "line",
    [
        "# */5 * * * * cd fleet && autospec-fleet run --once",
        "@hourly autospec-fleet run --once",
        "@hourly cd fleet/inner && autospec-fleet run --once",
        "@hourly cd fleet && autospec-fleet run --once --config ~/other/autospec-fleet.yml",
        "@hourly cd fleet && autospec-fleet report --notify",
        "@hourly cd fleet && autospec-fleet run --dry-run",
        "@hourly cd fleet && echo autospec-fleet run --once",
        "@hourly cd fleet && pgrep -f 'autospec-fleet run'",
        "@hourly cd fleet && ssh mini autospec-fleet run --once",
        "@hourly cd fleet && true # autospec-fleet run --once",
        "@hourly cd '$HOME/fleet' && autospec-fleet run --once",
        "@hourly cd 'unclosed && >",
    ],
)
def test_line_that_does_not_start_this_fleet_is_passed_over(services, line):
    assert services(line) == []


def test_line_gets_the_variables_above_it_and_in_it_and_no_others(fleet, services):
    (fleet.folder / "secrets").write_text("D=4\n")
    fleet.env["SHELLS_OWN"] = "1"
    [service] = services(
        'PATH="/a:/b"\n'
        "@hourly export B=2; cd fleet && PATH=~/bin:$PATH env C=3 ./run/autospec-fleet run --env-file secrets\n"
        "LATER=1"
    )
    assert service.argv[0] == f"{fleet.home}/fleet/run/autospec-fleet"
    names = ("PATH", "B", "C", "D", "LATER", "SHELLS_OWN")
    assert list(map(service.env.get, names)) == [f"{fleet.home}/bin:/a:/b", "2", "3", "4", None, None]


def test_pasted_output_of_service_print_counts_as_installed(fleet, services):
    fleet.with_repo()
    [service] = services(fleet.ask("service", "print", "--cron"))
    assert (service.hand_written, service.interval) == (None, 300)


def test_doctor_finds_that_the_program_is_not_on_crons_path(fleet):
    fleet.with_repo()
    (fleet.home / "crontab").write_text("PATH=/nowhere\n@hourly cd fleet && autospec-fleet run --once\n")
    finding = findings(fleet, code=1)["service cron"]
    assert finding["detail"] == "line 2 of the crontab starts autospec-fleet, which cannot be run."
    assert "full path" in finding["remedy"]


@pytest.mark.parametrize("command", [". ~/.profile; cd fleet && {}", "bash -lc 'cd fleet && {}'"])
def test_doctor_does_not_blame_crons_path_for_a_line_that_reads_a_profile(fleet, command):
    fleet.with_repo()
    (fleet.home / "crontab").write_text(f"@hourly {command.format('autospec-fleet run --once')}\n")
    assert "used this shell's variables" in findings(fleet)["environment under cron"]["detail"]


def test_real_crons_tick_is_credited_to_the_line_and_the_same_command_elsewhere_is_not(fleet):
    fleet.with_repo()
    crontab = f"HOME={fleet.home}\n*/5 * * * * cd fleet && flock ~/lock {PROGRAM} run --once 2>&1; touch ~/over\n"
    (fleet.home / "crontab").write_text(crontab)
    assert fleet.start("run", "--once").wait() == 0
    assert "has not ticked yet" in findings(fleet)["service cron"]["detail"]

    cron = private_cron(fleet, "crontab ~/crontab")
    until(lambda: cron.poll() is not None or (fleet.home / "over").exists())
    cron.send_signal(signal.SIGTERM)

    finding = findings(fleet)["service cron"]
    assert (finding["level"], "line 2 of the crontab, and the last tick was" in finding["detail"]) == ("ok", True)
    (fleet.home / "crontab").write_text("*/5 * * * * ~/my-script\n")
    assert "though cron started the fleet" in findings(fleet)["service"]["detail"]


@pytest.mark.parametrize("kind", ["--cron", "--systemd"])
def test_install_does_not_double_the_line_unless_forced_and_uninstall_leaves_it(fleet, kind):
    stand_in_managers(fleet)
    fleet.with_repo()
    crontab, line = fleet.home / "crontab", f"@hourly cd fleet && {PROGRAM} run --once\n"
    crontab.write_text(line)
    notice = "line 1 of the crontab starts this fleet"

    assert notice in fleet.run("service", "install", kind, code=1).stderr
    assert notice in fleet.run("service", "uninstall").stderr
    assert (crontab.read_text(), (fleet.home / "calls").exists()) == (line, False)

    assert notice in fleet.run("service", "install", kind, "--force").stderr
    assert notice in fleet.run("service", "install").stderr
    assert "each start the fleet" in findings(fleet)["service"]["detail"]
    done = fleet.run("service", "uninstall")
    assert ("Removed" in done.stdout, notice in done.stderr, crontab.read_text()) == (True, True, line)
