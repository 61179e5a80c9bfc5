"""`check`"""

from dataclasses import replace
from pathlib import Path

import click

from fleet.cli.options import FILE, config_options, here, json_option
from fleet.cli.output import say, say_json, warn
from fleet.model.config import Sources
from fleet.model.errors import ConfigError
from fleet.model.text import count
from fleet.policy.config_warnings import warnings_about


@click.command()
@click.option("--profiles", type=FILE, help="The profiles file.  [default: ~/.autospec/model-profiles.yml]")
@json_option
@config_options
def check(sources: Sources, profiles: Path | None, as_json: bool) -> None:
    """Validate the config files, and list every error."""
    from fleet.config.load import load

    if profiles:
        sources = replace(sources, profiles_file=here(profiles), required=(*sources.required, here(profiles)))
    try:
        config = load(sources, needs_store=False)
    except ConfigError as error:
        if as_json:
            say_json(ok=False, errors=error.problems, warnings=[])
        raise
    if as_json:
        say_json(ok=True, errors=[], warnings=warnings_about(config))
    else:
        warn(*(f"warning: {warning}" for warning in warnings_about(config)))
        defined = sum(not profile.is_built_in for profile in config.profiles.values())
        say(f"OK: {count(len(config.repos), 'repo')}, {count(defined, 'profile')}.")
