"""`pause`"""

import click

from fleet.cli.options import config_options
from fleet.cli.output import say
from fleet.model.config import Sources
from fleet.model.errors import UsageError
from fleet.model.units import DAY, parse_duration
from fleet.policy.holds import describe_hold
from fleet.reporting.view import open_view
from fleet.supervisor import requests


@click.command()
@click.option("--profile", metavar="NAME", required=True, help="The profile to pause.")
@click.option("--for", "duration", metavar="4h", help="How long to pause it.  [default: until `resume --profile`]")
@config_options
def pause(sources: Sources, profile: str, duration: str | None) -> None:
    """Start no more runs with a profile. Live runs carry on, and its tasks do not move to `fallback_to`."""
    seconds = None if duration is None else _seconds(duration)
    with open_view(sources, write=True) as view:
        hold = requests.pause(view.store, view.profile(profile), seconds)
    say(f"The {describe_hold(hold, hold.since)}")


def _seconds(text: str) -> float:
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        raise UsageError(f'--for: "{text}" {error}') from None
    if not 0 < seconds <= 365 * DAY:
        raise UsageError(f'--for: "{text}" is not between a second and a year. Leave it out to pause until `resume`.')
    return seconds
