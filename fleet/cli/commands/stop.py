"""`stop`"""

import click

from fleet.cli.options import config_options, require_fleet
from fleet.cli.output import say
from fleet.model.config import Sources
from fleet.model.errors import FleetError, UsageError
from fleet.model.runs import Run
from fleet.model.tasks import TaskState
from fleet.operations import nodes
from fleet.process.stopfile import StopMode
from fleet.store.store import Store
from fleet.supervisor import stops
from fleet.supervisor.cluster.broadcasts import wait_for_peers


@click.command()
@click.option("--graceful", is_flag=True, help="Let the live runs finish. This is the default.")
@click.option("--immediate", is_flag=True, help="End the live runs, and save their work.")
@click.option("--no-wait", is_flag=True, help="Return at once, instead of when the runs are gone.")
@click.option("--all-nodes", is_flag=True, help="Stop every node that shares the database.")
@click.option("--node", metavar="NAME", help="Stop the named node instead of this one, without waiting for it.")
@config_options
def stop(sources: Sources, graceful: bool, immediate: bool, no_wait: bool, all_nodes: bool, node: str | None) -> None:
    """Start nothing more until `resume`. It needs no supervisor, and no valid config."""
    if graceful and immediate:
        raise UsageError("--graceful and --immediate exclude each other. Choose one.")
    if node and all_nodes:
        raise UsageError("--node and --all-nodes exclude each other. Choose one.")
    require_fleet(sources)
    mode = StopMode.IMMEDIATE if immediate else StopMode.GRACEFUL
    if node and nodes.is_another_node(sources, node):
        say(*nodes.order_peer(sources, node, mode))
        return
    for line in nodes.stop(sources, mode, all_nodes=all_nodes):
        say(line)
    config = nodes.config_if_valid(sources)
    all_nodes = bool(all_nodes and config and config.database)
    resume = f"`autospec-fleet resume{' --all-nodes' * all_nodes}`"
    if no_wait:
        say(f"Nothing more will start until {resume}.")
        return
    state = sources.state
    with Store.of(state, config) as store:
        if not stops.wait_until_stopped(store, state, mode, config, _say_ended):
            raise FleetError("the fleet was resumed before its runs had ended. To stop it, run this command again.")
        if all_nodes:
            say(
                *(
                    f"node {name} has not answered; it will stop when it next reads the database."
                    for name in wait_for_peers(store, state)
                )
            )
        say(f"Stopped. Nothing will start until {resume}.")
        if unpushed := [task.name for task in store.tasks.open() if task.state is TaskState.PUBLISHING]:
            say(
                f"Finished but not pushed yet: {', '.join(unpushed)}. "
                "`autospec-fleet run --once` publishes finished work."
            )


def _say_ended(run: Run) -> None:
    say(f"{run.subject}: {run.outcome}" + (f"; its work is in {run.rescue_ref}" if run.rescue_ref else ""))
