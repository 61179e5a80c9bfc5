"""The services that start this fleet, read back from where they are installed."""

from dataclasses import replace
from pathlib import Path
from typing import Protocol

from fleet.host.service import cron, launchd, systemd
from fleet.host.service.definition import Service, ServiceKind, default_environment
from fleet.host.service.env_file import read_env_file
from fleet.host.service.hand_written import hand_written_services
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
    """This fleet's services, those written by hand first.

    Raises FleetError if a definition, an env file, or a crontab that has our line is unreadable.
    """
    found = []
    for system in BACKENDS.values():
        try:
            service = system.read(sources)
        except (ValueError, OSError) as error:
            remedy = "Write it again with `autospec-fleet service install`."
            raise FleetError(f"{system.place(sources)} cannot be read ({error}). {remedy}") from error
        if service:
            found.append(service)
    return [replace(each, env=whole_environment(each)) for each in (*hand_written_services(sources), *found)]


def whole_environment(service: Service) -> dict[str, str]:
    """The environment that the service gets: the system's defaults, then its definition, then its env file."""
    env = default_environment(service.kind) | service.env
    if "--env-file" in service.argv[:-1]:
        env |= read_env_file(Path(service.argv[service.argv.index("--env-file") + 1]))
    return env
