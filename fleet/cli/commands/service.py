"""`service install`, `service uninstall` and `service print`"""

import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

import click

from fleet.cli.options import FILE, config_options, here
from fleet.cli.output import say, warn
from fleet.config import snapshot
from fleet.host.service import env_file as env_files
from fleet.host.service.definition import ServiceKind
from fleet.host.service.draft import ServiceDraft, draft_service
from fleet.host.service.hand_written import hand_written_services
from fleet.host.service.installed import BACKENDS
from fleet.model.config import Sources
from fleet.model.errors import FleetError, UsageError
from fleet.process.stopfile import read_stop

# Cron counts from the full hour, so any other step would be uneven.
_STEPS = {**{f"{minutes}m": minutes * 60.0 for minutes in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)}, "1h": 3600.0}

_every_option = click.option(
    "--every", type=click.Choice(list(_STEPS)), help="How often cron starts the fleet.  [default: 5m]"
)
_env_file_option = click.option(
    "--env-file",
    type=FILE,
    help=f"A file of NAME=value lines with the service's tokens and keys.  [default: {env_files.DEFAULT}]",
)


def _kind_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds a flag for each system, and passes the choice on as `kind`."""

    @click.option("--systemd", is_flag=True, help="Use a systemd user unit.")
    @click.option("--launchd", is_flag=True, help="Use a launchd agent.")
    @click.option("--cron", is_flag=True, help="Use a line in your crontab.")
    @wraps(command)
    def with_kind(**options: Any) -> None:
        chosen = [kind for kind in ServiceKind if options.pop(kind)]
        if len(chosen) > 1:
            raise UsageError("Choose one of --systemd, --launchd and --cron.")
        command(kind=next(iter(chosen), None), **options)

    return with_kind


@click.group()
def service() -> None:
    """Start the fleet unattended, with systemd, launchd or cron."""


@service.command()
@_kind_options
@_every_option
@_env_file_option
@click.option(
    "--force",
    is_flag=True,
    help="Install it even if a program is missing, or a cron line that you wrote starts the fleet.",
)
@config_options
def install(sources: Sources, kind: ServiceKind | None, every: str | None, env_file: Path | None, force: bool) -> None:
    """Install the service and start it. Repeat it after an upgrade: live runs carry on."""
    draft = _draft(sources, kind, every, env_file)
    if draft.missing and not force:
        remedy = "Nothing was installed. Repeat this in a shell that finds each program, or add --force."
        raise FleetError("\n".join((*draft.missing, remedy)))
    warn(*draft.missing)
    new = draft.service
    if by_hand := _hand_written_lines(sources):
        if not force and new.kind not in _installed(sources):  # An upgrade adds nothing, and must not be held up.
            raise FleetError("\n".join((*by_hand, "Nothing was installed. Repeat this afterwards, or add --force.")))
        warn(*by_hand)
    sources.state.create()
    BACKENDS[new.kind].install(sources, new)
    say(f"Installed {new.place}.")
    if new.kind is ServiceKind.SYSTEMD:
        say("To keep it running while you are logged out: loginctl enable-linger")
    for other in _installed(sources):
        if other is not new.kind:
            warn(f"{other} also starts this fleet. Remove that with `autospec-fleet service uninstall --{other}`.")
    if stop := read_stop(sources.state.stop):
        say(f"The fleet is {stop}")
    say("`autospec-fleet doctor` checks the fleet in the service's environment.")


@service.command()
@_kind_options
@config_options
def uninstall(sources: Sources, kind: ServiceKind | None) -> None:
    """Stop the service and remove it. Live runs finish, and the fleet's state stays."""
    removed, installed = False, _installed(sources)
    for each in [kind] if kind else installed:
        if each in installed and each is not ServiceKind.CRON:
            say("Stopping the service, which waits for its live runs.")
        if BACKENDS[each].uninstall(sources):
            say(f"Removed {BACKENDS[each].place(sources)}.")
            removed = True
    if removed:
        say("Any run that is still live carries on; `autospec-fleet run --once` collects it afterwards.")
    else:
        say(f"No {f'{kind} ' if kind else ''}service is installed for {sources.fleet_file}.")
    warn(*_hand_written_lines(sources))


@service.command("print")
@_kind_options
@_every_option
@_env_file_option
@config_options
def show(sources: Sources, kind: ServiceKind | None, every: str | None, env_file: Path | None) -> None:
    """Print what `install` would write, and change nothing."""
    draft = _draft(sources, kind, every, env_file)
    warn(*draft.missing)
    click.echo(BACKENDS[draft.service.kind].render(sources, draft.service).encode(), nl=False)


def _draft(sources: Sources, kind: ServiceKind | None, every: str | None, env_file: Path | None) -> ServiceDraft:
    config = snapshot.valid(sources, save=False).config
    kind = kind or next(iter(_installed(sources)), None) or _native_kind()
    if every and kind is not ServiceKind.CRON:
        raise UsageError(
            f"--every works only with --cron. Under {kind} the supervisor keeps running, so set poll_interval instead."
        )
    if env_file and not here(env_file).exists():
        raise UsageError(f"--env-file: {here(env_file)} does not exist. Create it, with a NAME=value on each line.")
    interval, variables = _STEPS["5m"], Path(env_files.DEFAULT)
    # A plain `install` after an upgrade keeps the choices of the first.
    with suppress(ValueError, IndexError, OSError):
        if old := BACKENDS[kind].read(sources):
            interval = old.interval or interval
            variables = Path(old.argv[old.argv.index("--env-file") + 1])
    draft = draft_service(
        kind, sources, config, os.environ, here(env_file or variables), _STEPS.get(every or "", interval)
    )
    warn(*draft.warnings)
    return draft


def _installed(sources: Sources) -> list[ServiceKind]:
    def is_there(kind: ServiceKind) -> bool:
        try:
            return BACKENDS[kind].read(sources) is not None
        except (ValueError, OSError):
            return True  # Damaged, but there to be replaced or removed.

    return list(filter(is_there, ServiceKind))


def _hand_written_lines(sources: Sources) -> list[str]:
    return [
        f"{service.place} starts this fleet. It was written by hand, so it is left for you to remove with `crontab -e`."
        for service in hand_written_services(sources)
    ]


def _native_kind() -> ServiceKind:
    if sys.platform == "darwin":
        return ServiceKind.LAUNCHD
    has_systemd = Path("/run/systemd/system").is_dir() and shutil.which("systemctl")
    return ServiceKind.SYSTEMD if has_systemd else ServiceKind.CRON
