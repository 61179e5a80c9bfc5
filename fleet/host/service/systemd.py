"""A systemd user unit."""

import os
import re
import shlex
from pathlib import Path

from fleet.host.service.definition import Service, ServiceKind, failure, run_program, service_name
from fleet.model.config import Sources
from fleet.process.files import write_atomically

_UNIT = """\
# Written by `autospec-fleet service install`, which replaces it. Put your changes in a drop-in.
[Unit]
Description=autospec-fleet in {folder}/
StartLimitIntervalSec=0

[Service]
ExecStart={command}
{environment}
Restart=always
RestartSec=10
# Only the supervisor is signalled. A stop drains, however long that takes; a restart hands the workers over.
KillMode=process
KillSignal=SIGTERM
RestartKillSignal=SIGUSR2
TimeoutStopSec=infinity
# One run that is killed for its memory must not stop the fleet.
OOMPolicy=continue

[Install]
WantedBy=default.target
"""
_ENV = "/usr/bin/env"
_REMEDY = "It needs systemd's user manager: log in as this user, not through su or sudo. Or use --cron."


def place(sources: Sources) -> str:
    folder = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return str(Path(folder, "systemd", "user", _unit(sources)))


def render(sources: Sources, service: Service) -> str:
    # systemd refuses these in a program's path, though not in an argument.
    argv = (_ENV, *service.argv) if re.search(r"""["'\\$]""", service.argv[0]) else service.argv
    return _UNIT.format(
        folder=str(sources.fleet_file.parent).replace("%", "%%"),
        command=" ".join(_quote(word).replace("$", "$$") for word in argv),
        environment="\n".join(f"Environment={_quote(f'{name}={value}')}" for name, value in service.env.items()),
    )


def read(sources: Sources) -> Service | None:
    path = Path(place(sources))
    if not path.exists():
        return None
    argv: list[str] = []
    env: dict[str, str] = {}
    for file in (path, *sorted(path.with_name(f"{path.name}.d").glob("*.conf"))):
        for key, value in re.findall(r"(?m)^(ExecStart|Environment)=(.*)$", os.fsdecode(file.read_bytes())):
            words = shlex.split(value.replace("%%", "%"))
            if key == "ExecStart":
                argv = [word.replace("$$", "$") for word in words]
            else:
                env.update(word.partition("=")[::2] for word in words)
    return Service(ServiceKind.SYSTEMD, tuple(argv[1:] if argv[:1] == [_ENV] else argv), env, None, str(path))


def install(sources: Sources, service: Service) -> None:
    _systemctl("daemon-reload")  # With no manager to talk to, fail before anything is written.
    path = Path(place(sources))
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, os.fsencode(render(sources, service)))
    _systemctl("daemon-reload")
    _systemctl("enable", path.name)
    _systemctl("restart", path.name)  # Even if the unit is unchanged: the package may be new.


def uninstall(sources: Sources) -> bool:
    path = Path(place(sources))
    if not path.exists():
        return False
    # This waits for the drain. Were the file to go first, a reload would lose KillMode, and the workers with it.
    _systemctl("disable", "--now", path.name)
    path.unlink(missing_ok=True)
    _systemctl("daemon-reload")
    return True


def _unit(sources: Sources) -> str:
    return f"{service_name(sources)}.service"


def _quote(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _systemctl(*arguments: str) -> None:
    if (done := run_program("systemctl", "--user", *arguments)).returncode:
        raise failure(done, _REMEDY)
