"""`resume`"""

import click

from fleet.cli.options import config_options, require_fleet
from fleet.cli.output import say
from fleet.model.config import Sources
from fleet.model.errors import UsageError
from fleet.operations import nodes


@click.command()
@click.option(
    "--profile", metavar="NAME", help="Let this profile and its account run again, instead of undoing `stop`."
)
@click.option("--all-nodes", is_flag=True, help="Resume every node that shares the database.")
@click.option("--node", metavar="NAME", help="Resume the named node instead of this one.")
@config_options
def resume(sources: Sources, profile: str | None, all_nodes: bool, node: str | None) -> None:
    """Let work start again after `stop` or `pause`.

    It also tells the fleet to carry on in a folder that was copied, or with a database that has lost its history.
    """
    if node and (profile or all_nodes):
        raise UsageError("--node cannot be used with --profile or --all-nodes. Choose one.")
    require_fleet(sources)
    if profile:
        say(*nodes.resume_profile(sources, profile, everywhere=all_nodes))
    elif node and nodes.is_another_node(sources, node):
        say(*nodes.order_peer(sources, node, None))
    else:
        say(*nodes.resume(sources, all_nodes=all_nodes))
