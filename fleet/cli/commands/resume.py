"""`resume`"""

import click

from fleet.cli.options import config_options, require_fleet
from fleet.cli.output import say
from fleet.model.config import Sources
from fleet.model.errors import UsageError
from fleet.operations import nodes


@click.command()
@click.option("--profile", metavar="NAME", help="Lift the holds on this profile and its account, instead of the stop.")
@click.option("--all-nodes", is_flag=True, help="Lift the stop on every node that shares the database.")
@click.option("--node", metavar="NAME", help="Lift the stop on that node instead.")
@config_options
def resume(sources: Sources, profile: str | None, all_nodes: bool, node: str | None) -> None:
    """Lift a stop or a profile's hold, or go on with a copied folder or a database that lost its history."""
    if node and (profile or all_nodes):
        raise UsageError("--node lifts one node's stop, so it goes with neither --profile nor --all-nodes.")
    require_fleet(sources)
    if profile:
        say(*nodes.resume_profile(sources, profile, everywhere=all_nodes))
    elif node and nodes.is_another_node(sources, node):
        say(*nodes.order_peer(sources, node, None))
    else:
        say(*nodes.resume(sources, all_nodes=all_nodes))
