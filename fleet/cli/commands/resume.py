"""`resume`"""

import click

from fleet.cli.options import config_options, require_fleet
from fleet.cli.output import say
from fleet.model.config import Sources
from fleet.observe.snapshot import observe
from fleet.policy.holds import describe_hold
from fleet.process.locks import is_held
from fleet.reporting.view import open_view
from fleet.supervisor import requests
from fleet.supervisor.cluster.broadcasts import broadcast


@click.command()
@click.option("--profile", metavar="NAME", help="Lift the holds on this profile and its account, instead of the stop.")
@click.option("--all-nodes", is_flag=True, help="Lift the stop on every node that shares the database.")
@config_options
def resume(sources: Sources, profile: str | None, all_nodes: bool) -> None:
    """Lift a stop or a profile's hold, or go on with a copied folder or a database that lost its history."""
    require_fleet(sources)
    if profile:
        _resume_profile(sources, profile, everywhere=all_nodes)
        return
    say(*(accepted := requests.accept_stored_state(sources)))
    if all_nodes and _resume_all(sources):
        say("Resumed. Every node obeys at its next tick; one whose supervisor has exited needs `autospec-fleet run`.")
    elif not (requests.resume(sources.state) or accepted):
        say("The fleet was not stopped.")
    elif is_held(sources.state.supervisor_lock):
        say("Resumed.")
    else:
        say("Resumed. Work starts at the next `autospec-fleet run`.")


def _resume_all(sources: Sources) -> bool:
    """Lift the stop on every node. Returns False if there are no other nodes."""
    with open_view(sources, write=True) as view:
        if view.store.node:
            broadcast(view.store, view.state, None)
            requests.resume(view.state)
        return view.store.node is not None


def _resume_profile(sources: Sources, profile: str, *, everywhere: bool) -> None:
    with open_view(sources, write=True) as view:
        chosen, now = view.profile(profile), view.store.now()
        lifted = requests.resume_profile(view.store, chosen, everywhere=everywhere)
        limit = observe(view.store, sources.state, view.config, now).hold_on(chosen, now, needs_skill=True)
    if lifted:
        say(f"Lifted the hold on the {' and the '.join(lifted)}.")
    if limit:
        say(f"`resume` does not lift a limit that the config sets: {describe_hold(limit, now, view.config)}")
    elif not lifted:
        say(f"The profile {profile} was not held.")
