import os
import plistlib
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from fleet.cli.options import sources_from
from fleet.host.service.env_file import read_env_file
from fleet.host.service.installed import installed_services
from fleet.model.errors import ConfigError
from tests.support.fleet import SCRIPTED_AGENT, Fleet
from tests.support.managers import private_cron, stand_in, stand_in_managers
from tests.support.waiting import missing, until

AWKWARD = r"""a b%h $HOME'"\%\\#é"""
SECRET = "opaque-value-123"


@pytest.fixture
def fleet():
    # Not under tmp_path, whose length would use up a crontab line.
    with tempfile.TemporaryDirectory() as root, Fleet(Path(root), Path(root).resolve() / AWKWARD) as fleet:
        stand_in_managers(fleet)
        yield fleet


def write_env_file(fleet, text):
    path = fleet.home / ".autospec" / "fleet.env"
    path.parent.mkdir(exist_ok=True)
    path.touch(0o600)
    path.write_text(text)


def calls(fleet):
    lines = (fleet.home / "calls").read_text().splitlines()
    (fleet.home / "calls").unlink()
    return [line.removeprefix("--user ").partition(" autospec-fleet")[0] for line in lines]


def test_real_cron_gets_a_task_done(fleet):
    stand_in(fleet, "agent", SCRIPTED_AGENT)
    remote = fleet.with_repo(model_profiles={"own": {"harness": "command", "command": ["agent"], "pass_env": ["KEY"]}})
    write_env_file(fleet, f"KEY={SECRET}\n")
    task = fleet.add(remote, f'test "$KEY" = {SECRET} && echo done > work')

    cron = private_cron(fleet, "autospec-fleet service install --cron")
    until(lambda: cron.poll() is not None or list(fleet.state.glob("runs/*/result.json")))
    assert cron.poll() is None
    os.kill(cron.pid, signal.SIGTERM)
    until(lambda: fleet.status()["supervisor"]["state"] == "absent")

    # The later passes, as cron hands them to the shell.
    command = fleet.ask("service", "print", "--cron").split(" ", 5)[5].replace("\\%", "%")
    passes = [subprocess.run(["/bin/sh", "-c", command], env={}, capture_output=True, check=True) for _ in range(2)]
    assert fleet.task(task)["state"] == "published"
    assert "work" in remote.files("fleet/task-1")
    assert passes[1].stdout + passes[1].stderr == b""


def test_systemd_accepts_the_unit(fleet):
    if not shutil.which("systemd-analyze"):
        missing("run `scripts/install-test-tools systemd`")
    fleet.with_repo()
    fleet.env["CODEX_HOME"] = str(fleet.folder)
    unit = fleet.root / "fleet.service"
    (fleet.folder / "venv").symlink_to(sys.prefix)
    argv = [fleet.folder / "venv" / "bin" / "python", "-m", "fleet", "service", "print", "--systemd"]
    unit.write_bytes(subprocess.check_output(argv, cwd=fleet.folder, env=fleet.env))

    argv = ["systemd-analyze", "verify", "--recursive-errors=no", unit]
    done = subprocess.run(argv, env={**fleet.env, "SYSTEMD_LOG_LEVEL": "debug"}, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert f"Environment: CODEX_HOME={fleet.folder}\n" in done.stdout
    assert "KillMode: process" in done.stdout
    assert "RestartKillSignal: SIGUSR2" in done.stdout


def test_the_plist_parses(fleet):
    fleet.with_repo()
    agent = plistlib.loads(fleet.ask("service", "print", "--launchd").encode())
    assert agent["ProgramArguments"][4:8] == ["run", "--stay", "--config", str(fleet.file)]
    assert agent["AbandonProcessGroup"]
    assert not fleet.state.exists()


def test_launchd_is_told_not_to_throttle_the_runs(fleet):
    fleet.with_repo()
    assert plistlib.loads(fleet.ask("service", "print", "--launchd").encode())["ProcessType"] == "Interactive"


@pytest.mark.parametrize("kind", ["systemd", "launchd", "cron"])
def test_a_service_reads_back_as_installed_and_holds_no_secret(fleet, monkeypatch, kind):
    fleet.with_repo(model_profiles={"own": {"harness": "command", "command": "true", "pass_env": ["KEY", "OTHER"]}})
    write_env_file(fleet, f"KEY={SECRET}\n")
    fleet.env |= {"KEY": SECRET, "OTHER": SECRET, "HTTPS_PROXY": f"me:{SECRET}@127.0.0.1:9", "TZ": AWKWARD}

    done = fleet.run("service", "install", f"--{kind}")

    assert "not in the service: HTTPS_PROXY, OTHER." in done.stderr
    monkeypatch.setattr(os, "environ", fleet.env)
    [service] = installed_services(sources_from(fleet.file, None))
    assert Path(service.argv[0]).parent == Path(sys.executable).parent
    assert service.argv[5:8] == ("--once" if kind == "cron" else "--stay", "--config", str(fleet.file))
    assert (service.env["KEY"], service.env["TZ"], "OTHER" in service.env) == (SECRET, AWKWARD, False)
    assert service.interval == (300 if kind == "cron" else None)
    assert SECRET not in (fleet.home / "crontab" if kind == "cron" else Path(service.place)).read_text() + done.stderr

    fleet.file.unlink()
    assert "Removed" in fleet.ask("service", "uninstall")
    assert installed_services(sources_from(fleet.file, None)) == []
    assert "No service" in fleet.ask("service", "uninstall")


def test_socks_proxy_is_recorded_unless_it_has_a_login(fleet):
    fleet.with_repo()
    fleet.env |= {"ALL_PROXY": "socks5://127.0.0.1:9", "all_proxy": f"socks5://me:{SECRET}@127.0.0.1:9"}
    done = fleet.run("service", "print", "--cron")
    assert ("ALL_PROXY=socks5://127.0.0.1:9 " in done.stdout, SECRET in done.stdout) == (True, False)
    assert "not in the service: all_proxy." in done.stderr


def test_other_cron_lines_and_other_fleets_are_left_alone(fleet):
    fleet.with_repo()
    other = fleet.root / "elsewhere" / AWKWARD / fleet.file.name
    other.parent.mkdir(parents=True)
    shutil.copy(fleet.file, other)
    crontab = fleet.home / "crontab"
    crontab.write_bytes(theirs := b"MAILTO=me\n\n# caf\xe9\n0 3 * * * backup  \n")

    fleet.ask("service", "install", "--cron", "--every", "1h")
    fleet.ask("service", "install", "--cron", "--config", other)
    both = crontab.read_bytes()
    fleet.ask("service", "install")

    assert crontab.read_bytes() == both
    assert both.startswith(theirs + b"0 * * * * PATH=")
    fleet.ask("service", "uninstall")
    assert crontab.read_bytes() == theirs + both.splitlines(keepends=True)[-1]


def test_a_crontab_that_cannot_be_read_is_not_replaced(fleet):
    fleet.with_repo()
    stand_in(fleet, "crontab", '[ "$1" = -l ] || touch "$HOME/written"; echo "Permission denied" >&2; exit 1')
    assert "Permission denied" in fleet.run("service", "install", "--cron", code=1).stderr
    assert not (fleet.home / "written").exists()
    assert "Installed" in fleet.ask("service", "install", "--systemd")


def test_a_path_too_long_for_cron_is_cut_to_what_is_needed(fleet):
    stand_in(fleet, "checker", "")
    fleet.with_repo(verify="checker --all")
    for notification in "abcde":
        (fleet.root / (notification * 200)).mkdir()
        fleet.env["PATH"] += f":{fleet.root / (notification * 200)}"
    assert f"PATH={fleet.root}/bin:/" in (line := fleet.ask("service", "print", "--cron"))
    assert "a" * 200 not in line


def test_installing_again_hands_the_workers_over(fleet):
    fleet.with_repo()
    fleet.ask("service", "install", "--systemd")
    assert calls(fleet)[-2:] == ["enable", "restart"]
    fleet.ask("service", "uninstall")
    assert calls(fleet) == ["disable --now", "daemon-reload"]

    fleet.ask("service", "install", "--launchd")
    assert calls(fleet) == ["enable", "bootstrap"]
    fleet.ask("service", "install")
    assert calls(fleet) == ["kill"]
    fleet.env["TZ"] = "UTC"
    fleet.ask("service", "install")
    assert calls(fleet) == ["kill", "bootout", "enable", "bootstrap"]


def test_missing_tools_are_found_at_install_time(fleet):
    stand_in(fleet, "claude", "", interpreter="/usr/bin/env absent-node")
    profiles = {
        "main": {"harness": "claude", "fallback_to": "spare"},
        "spare": {"harness": "command", "command": ["ai"]},
    }
    fleet.with_repo(model_profiles=profiles, default_profile="main", setup="CI=1 absent-npm ci", verify="cd a && b")

    said = fleet.run("service", "install", "--cron", code=1).stderr

    assert [line.split()[0] for line in said.splitlines()] == ["absent-node", "ai", "absent-npm", "Nothing"]
    assert not (fleet.home / "crontab").exists()
    fleet.ask("service", "install", "--cron", "--force")
    assert (fleet.home / "crontab").exists()


def test_the_env_file_expands_nothing_and_never_repeats_a_bad_line(tmp_path):
    path = tmp_path / "env"
    assert read_env_file(path) == {}
    path.write_text("# note\n\nexport A=\"$HOME #1\"\r\nB='x=y'\nC=\n")
    assert read_env_file(path) == {"A": "$HOME #1", "B": "x=y", "C": ""}
    path.write_text(f'A=1\nB="{SECRET}\n')
    with pytest.raises(ConfigError, match=r"env:2: this is not NAME=value\. Give"):
        read_env_file(path)


def test_a_comment_after_a_value_is_not_part_of_it(tmp_path):
    (tmp_path / "env").write_text("A=one  # Why.\nB='two # three' # Why.\nC=four#five\nD= # None yet.\n")
    assert read_env_file(tmp_path / "env") == {"A": "one", "B": "two # three", "C": "four#five", "D": ""}
