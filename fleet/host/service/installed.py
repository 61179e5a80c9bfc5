"""The services that start this fleet, read back from where they are installed."""

import getpass
import os
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from fleet.host.service import cron, launchd, systemd
from fleet.host.service.definition import Service, ServiceKind
from fleet.host.service.env_file import read_env_file
from fleet.model.config import Sources
from fleet.model.errors import FleetError

__all__ = ["BACKENDS", "Service", "ServiceKind", "installed_services", "whole_environment"]


class ServiceBackend(Protocol):
    def place(self, sources: Sources) -> str: ...
    def render(self, sources: Sources, service: Service) -> str: ...
    def read(self, sources: Sources) -> Service | None: ...
    def install(self, sources: Sources, service: Service) -> None: ...
    def uninstall(self, sources: Sources) -> bool: ...


BACKENDS: dict[ServiceKind, ServiceBackend] = {
    ServiceKind.SYSTEMD: systemd,
    ServiceKind.LAUNCHD: launchd,
    ServiceKind.CRON: cron,
}


def installed_services(sources: Sources) -> list[Service]:
    """This fleet's installed services. Raises FleetError if a definition, the crontab or an env file is unreadable."""
    found = []
    for system in BACKENDS.values():
        try:
            service = system.read(sources)
        except (ValueError, OSError) as error:
            remedy = "Write it again with `autospec-fleet service install`."
            raise FleetError(f"{system.place(sources)} cannot be read ({error}). {remedy}") from error
        if service:
            found.append(replace(service, env=whole_environment(service)))
    return found


def whole_environment(service: Service) -> dict[str, str]:
    """The environment that the service gets: the system's defaults, then its definition, then its env file."""
    user = getpass.getuser()
    env = {"HOME": str(Path.home()), "LOGNAME": user, "SHELL": "/bin/sh", "PATH": "/usr/bin:/bin"}
    if service.kind is not ServiceKind.CRON:
        env["USER"] = user
    # These come from the login session, so the shell's are the best guess.
    from_the_session = {
        ServiceKind.SYSTEMD: ("XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"),
        ServiceKind.LAUNCHD: ("TMPDIR", "SSH_AUTH_SOCK"),
    }
    env |= {name: os.environ[name] for name in from_the_session.get(service.kind, ()) if name in os.environ}
    env |= service.env
    if "--env-file" in service.argv[:-1]:
        env |= read_env_file(Path(service.argv[service.argv.index("--env-file") + 1]))
    return env
