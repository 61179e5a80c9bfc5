"""The options that every command takes."""

import os
import shlex
import shutil
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from fleet.harness.discovery import installed_harnesses
from fleet.model.address import Address, absolute, parse_address
from fleet.model.config import Machine, Sources
from fleet.model.errors import ConfigError, no_fleet_file
from fleet.model.secrets import holds_credential

DEFAULT_FLEET_FILE = "autospec-fleet.yml"
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON on stdout.")


def config_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --config and --node-config, and passes them on as `sources`."""

    @click.option("--config", type=FILE, default=DEFAULT_FLEET_FILE, show_default=True, help="The fleet file.")
    @click.option("--node-config", type=FILE, help="The node file.  [default: ~/.autospec/fleet-node.yml]")
    @wraps(command)
    def with_sources(config: Path, node_config: Path | None, **options: Any) -> None:
        command(sources=sources_from(config, node_config), **options)

    return with_sources


def sources_from(config: Path, node_config: Path | None) -> Sources:
    node_file = here(node_config or "~/.autospec/fleet-node.yml")
    profiles_file = here(os.environ.get("AUTOSPEC_MODEL_PROFILES") or "~/.autospec/model-profiles.yml")
    fleet_file = here(config)
    # One state folder has one name, through whichever link it is reached.
    fleet_file = fleet_file.parent.resolve() / fleet_file.name
    return Sources(fleet_file, node_file, profiles_file, (node_file,) if node_config else (), machine=_machine())


def _machine() -> Machine:
    def named_by(*variables: str) -> str | None:
        name = next(filter(None, map(os.environ.get, variables)), None)
        return name and (_program(name) or name)

    probe = named_by("AUTOSPEC_FLEET_QUEUE_BIN", "AUTOSPEC_QUEUE_BIN")
    return Machine(installed_harnesses(os.environ), probe, named_by("AUTOSPEC_BIN"), _program("autospec"))


def _program(name: str) -> str | None:
    found = shutil.which(name)
    return found and str(here(found))


def _queue_program(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    if name and not _program(name):
        raise click.BadParameter(
            f'"{name}" is not a program that can be run. Check its path, and that it is executable.'
        )
    return name and _program(name)


queue_bin_option = click.option(
    "--queue-bin",
    metavar="PATH",
    callback=_queue_program,
    help="The program that reads the queues of autospec-run repos.",
)


def here(path: str | Path) -> Path:
    """Make a path from the command line absolute, starting at the working folder."""
    return absolute(path, Path.cwd())


def parse_urls(urls: tuple[str, ...], *, may_be_pages: bool = False) -> list[Address]:
    """Parse the URLs, or raise an error that lists every bad one. One that holds a credential is not repeated."""
    addresses, problems = [], []
    for position, url in enumerate(urls, start=1):
        if holds_credential(url):
            problems.append(f"URL {position} holds a credential. Leave it out, and use a git credential helper.")
            continue
        try:
            addresses.append(parse_address(url, Path.cwd(), may_be_page=may_be_pages))
        except ValueError as error:
            problems.append(f'"{url}" {error}')
    if problems:
        raise ConfigError(*problems)
    return addresses


def command_line(sources: Sources, *arguments: str) -> str:
    """A command of ours for a person to run in the working folder, with the options that name the same files."""
    options = [] if sources.fleet_file == Path.cwd() / DEFAULT_FLEET_FILE else ["--config", str(sources.fleet_file)]
    options += ["--node-config", str(sources.node_file)] if sources.node_file in sources.required else []
    return shlex.join(["autospec-fleet", *arguments, *options])


def require_fleet(sources: Sources) -> None:
    """Raise unless there is a fleet here, so that a command that reads no config fails in the wrong folder."""
    if not sources.fleet_file.exists() and not sources.state.path.exists():
        raise ConfigError(no_fleet_file(sources.fleet_file))
